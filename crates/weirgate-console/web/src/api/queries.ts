/** What the pages read, kept fresh. */
import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/preact-query";
import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { duration, type Range, refreshMs } from "../range";
import { answer, api, NAMESPACE, type Reply, SERVICE } from "./client";
import type { Alerts, Overview, Rules, Session, Traffic } from "./types";

export const LIVE_MS = 4000;

/** The session, with the namespace that is being looked at. */
export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("a page was drawn before login");
  return session;
}

export const useIsAdmin = (): boolean => useSession().role === "admin";

/** Reads again and again. While a new key is read, the last answer stays. */
export function useLive<T>(
  key: unknown[],
  read: (signal: AbortSignal) => Reply<T>,
  every: number | false = LIVE_MS,
  enabled = true,
): UseQueryResult<T> {
  return useQuery({
    queryKey: [...key, useSession().namespace],
    queryFn: ({ signal }) => answer(read(signal)),
    refetchInterval: (query) => (query.state.error && every !== false ? LIVE_MS : every),
    refetchOnWindowFocus: every !== false,
    placeholderData: keepPreviousData,
    enabled,
  });
}

/** A value, once it has stopped changing for a moment. */
export function useSettled<T>(value: T): T {
  const json = JSON.stringify([value]);
  const [settled, setSettled] = useState(json);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(json), 300);
    return () => clearTimeout(timer);
  }, [json]);
  return JSON.parse(settled)[0] ?? undefined;
}

export function rangeQuery({ since, until }: Range): { since?: string; from?: string; until?: string } {
  return until === undefined && duration(since) !== undefined ? { since } : { from: since, until };
}

export function useOverview(range: Range): UseQueryResult<Overview> {
  const params = { path: { namespace: useSession().namespace }, query: rangeQuery(range) };
  return useLive(["overview", range], () => api.GET(`${NAMESPACE}/overview`, { params }), refreshMs(range));
}

export interface Slice {
  route?: string;
  /** The caller, or on the outbound side the callee. */
  caller?: string;
  side?: "inbound" | "outbound";
}

export function useTraffic(service: string, range: Range, slice: Slice = {}): UseQueryResult<Traffic> {
  const query = { route: slice.route || undefined, caller: slice.caller || undefined, side: slice.side ?? "inbound" };
  const params = { path: { namespace: useSession().namespace, service }, query: { ...rangeQuery(range), ...query } };
  return useLive(["traffic", service, range, query], () => api.GET(`${SERVICE}/traffic`, { params }), refreshMs(range));
}

export function useRules(service: string, range: Range): UseQueryResult<Rules> {
  const params = { path: { namespace: useSession().namespace, service }, query: rangeQuery(range) };
  return useLive(["rules", service, range], () => api.GET(`${SERVICE}/rules`, { params }));
}

export function useAlerts(): UseQueryResult<Alerts> {
  const params = { path: { namespace: useSession().namespace } };
  return useLive(["alerts"], () => api.GET(`${NAMESPACE}/alerts`, { params }));
}
