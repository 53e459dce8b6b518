/** Requests to the API: the token that they carry, and the problems that they meet. */
import { QueryCache, QueryClient } from "@tanstack/preact-query";
import createClient from "openapi-fetch";
import type { paths } from "./schema";

const KEY = "weirgate-token";
const PATIENCE_MS = 30_000;

export const NAMESPACE = "/api/v1/namespaces/{namespace}";
export const SERVICE = `${NAMESPACE}/services/{service}`;

/** An answer that is not the one asked for. Status 0 is no answer at all. */
export class Problem extends Error {
  readonly status: number;
  /** The field of a rule that is wrong. */
  readonly field: string | undefined;

  constructor(status: number, message: string, field?: string) {
    super(message);
    this.status = status;
    this.field = field;
  }

  /** The message without the entry's id, for a form that has only one entry. */
  get detail(): string {
    return this.message.replace(/ \(in \w+ ".*"\)$/s, "");
  }
}

export const isProblem = (error: unknown, status: number): error is Problem =>
  error instanceof Problem && error.status === status;

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError: (error, { queryKey: [name] }) => {
      if (isProblem(error, 401) && name !== "session") void queries.refetchQueries({ queryKey: ["session"] });
    },
  }),
  // The browser's idea of being offline says nothing about a console on loopback.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

export const token = (): string | null => localStorage.getItem(KEY);

/** Takes a token, or a login link that holds one. Nothing logs out. */
export function setToken(text: string | null): void {
  if (text === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, text.replace(/^.*#token=/s, "").replace(/[^!-~]|["']/g, ""));
  void queries.resetQueries();
}

/** Logs in if the address is a login link, and takes the token out of the address. */
export function followLoginLink(): void {
  if (!location.hash.startsWith("#token=")) return;
  // Any site can open such a link, so it does not replace another token unasked.
  const held = token();
  const isNoChange = held === null || location.hash === `#token=${held}`;
  if (isNoChange || confirm("Log in with this link's token, in place of the one you have?")) setToken(location.hash);
  history.replaceState(null, "", location.pathname + location.search);
}

export const api = createClient<paths>({
  fetch: (request) => {
    request.headers.set("authorization", `Bearer ${token()}`);
    return fetch(request, { signal: AbortSignal.any([request.signal, AbortSignal.timeout(PATIENCE_MS)]) });
  },
});

export type Reply<T> = Promise<{ data?: T; error?: unknown; response: Response }>;

export async function answer<T>(reply: Reply<T>): Promise<T> {
  const { data, error, response } = await reply.catch(() => {
    throw new Problem(0, "The console does not answer. Check that it is running.");
  });
  if (response.ok && data !== undefined) return data;
  const { detail, field } = (error ?? {}) as { detail?: string; field?: string };
  throw new Problem(response.status, detail ?? `The console answered with status ${response.status}.`, field);
}
