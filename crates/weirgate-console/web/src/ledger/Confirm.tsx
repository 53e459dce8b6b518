import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Reply } from "../api/client";
import { type Ledger, useEdit } from "../api/ledger";
import { useLive } from "../api/queries";
import type { Edited } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/inputs";
import { Loaded } from "../ui/parts";
import { Changes } from "./Changes";

/** A change that needs no form. */
export interface Proposal {
  title: string;
  /** The button's word, and the notice afterwards. */
  verb: string;
  done: string;
  send: (edit: { base_revision: number; note?: string; dry_run?: boolean }) => Reply<Edited>;
}

export function removal(ledger: Ledger, id: string): Proposal {
  return {
    title: `Remove ${id}`,
    verb: "Remove",
    done: `${id} is removed`,
    send: (edit) => ledger.patch({ ...edit, remove: [id] }),
  };
}

export function NoteField({ note, onChange }: { note: string; onChange: (note: string) => void }): JSX.Element {
  return <Field label="Note for the history" wide placeholder="Why" value={note} onChange={onChange} />;
}

interface Props {
  ledger: Ledger;
  revision: number;
  proposal: Proposal;
  onClose: () => void;
}

/** Shows what a change would do, and makes it. */
export function Confirm({ ledger, revision, proposal, onClose }: Props): JSX.Element {
  const { title, verb, done, send } = proposal;
  const [note, setNote] = useState("");
  const { base, state } = useEdit(ledger, revision, done, onClose);
  const [opened] = useState(Math.random);
  const preview = useLive(["preview", opened, base], () => send({ base_revision: base, dry_run: true }), false);
  const run = (): void => state.mutate((base) => send({ base_revision: base, note: note.trim() || undefined }));
  return (
    <Dialog title={title} onClose={onClose} state={state} action={{ label: verb, run, danger: verb === "Remove" }}>
      <Loaded query={preview}>{({ changes }) => <Changes changes={changes} />}</Loaded>
      <NoteField note={note} onChange={setNote} />
    </Dialog>
  );
}
