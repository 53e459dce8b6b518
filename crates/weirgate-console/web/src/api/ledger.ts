/** The three documents that have revisions, and how one is changed. */
import { type UseMutationResult, useMutation } from "@tanstack/preact-query";
import { useMemo, useState } from "preact/hooks";
import { toast } from "../ui/toasts";
import { answer, api, isProblem, NAMESPACE, Problem, queries, type Reply, SERVICE } from "./client";
import { useSession } from "./queries";
import type { Edited, Fields, Revision } from "./types";

interface Edit {
  base_revision: number;
  note?: string;
  dry_run?: boolean;
}

export interface Ledger {
  key: string[];
  patch: (body: Edit & { set?: Record<string, Fields | string[]>; remove?: string[]; lasts?: string }) => Reply<Edited>;
  put: (body: Edit & { file: string }) => Reply<Edited>;
  rollback: (body: Edit & { revision: number }) => Reply<Edited>;
  file: () => Reply<{ revision: number; file: string }>;
  history: (last: number) => Reply<Revision[]>;
}

/** A service's rules, or one of the namespace's documents. */
export function useLedger(name: "rules" | "addresses" | "alert-rules", service = ""): Ledger {
  const { namespace } = useSession();
  return useMemo(() => {
    const root = name === "rules" ? (`${SERVICE}/rules` as const) : (`${NAMESPACE}/${name}` as const);
    const params = { path: { namespace, service } };
    return {
      key: [name, service],
      patch: (body) => api.PATCH(root, { params, body }),
      put: (body) => api.PUT(root, { params, body }),
      rollback: (body) => api.POST(`${root}/rollback`, { params, body }),
      file: () => api.GET(`${root}/file`, { params }),
      history: (last) => api.GET(`${root}/history`, { params: { ...params, query: { last } } }),
    };
  }, [namespace, name, service]);
}

export const refreshAll = (): void => void queries.invalidateQueries();

interface Editing {
  /** The revision that the change is based on. */
  base: number;
  state: UseMutationResult<Edited, Error, (base: number) => Reply<Edited>>;
}

/**
 * A change to the revision that was in force when its dialog opened. If someone else gets in first, the user is told
 * what they changed, and a second try is based on that.
 */
export function useEdit(ledger: Ledger, revision: number, done: string, onDone: () => void): Editing {
  const [base, setBase] = useState(revision);
  const mutationFn = async (send: (base: number) => Reply<Edited>): Promise<Edited> => {
    try {
      return await answer(send(base));
    } catch (error) {
      if (!isProblem(error, 409)) throw error;
      const newer = (await answer(ledger.history(20))).filter((each) => each.revision > base);
      if (!newer[0]) throw error;
      setBase(newer[0].revision);
      const list = (names: string[]): string => [...new Set(names)].join(", ");
      const [who, what] = [newer.map((each) => each.author), newer.flatMap((each) => each.changes.map(({ id }) => id))];
      throw new Problem(409, `Not saved: ${list(who)} changed ${list(what)} meanwhile. Try again to save over that.`);
    }
  };
  const onSuccess = ({ revision, changes }: Edited): void => {
    const undo = (): void => {
      answer(ledger.rollback({ base_revision: revision, revision: base }))
        .then((back) => toast({ text: `Undone, as revision ${back.revision}.` }))
        .catch((error: Error) => toast({ text: error.message, tone: "bad" }))
        .finally(refreshAll);
    };
    toast(changes.length ? { text: `${done}, as revision ${revision}.`, undo } : { text: "That changed nothing." });
    onDone();
  };
  return { base, state: useMutation({ mutationFn, onSuccess, onSettled: refreshAll }) };
}
