import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { type Ledger, useEdit } from "../api/ledger";
import { useIsAdmin, useLive, useSettled } from "../api/queries";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/inputs";
import { Failure, Loaded } from "../ui/parts";
import { Changes } from "./Changes";
import { NoteField } from "./Confirm";

interface Props {
  title: string;
  ledger: Ledger;
  /** More to say about the text as it stands. */
  aside?: (file: string) => ComponentChildren;
}

/** A button that opens the whole document as TOML. */
export function FileButton(props: Props): JSX.Element {
  const [opened, setOpened] = useState<number>();
  return (
    <>
      <button type="button" onClick={() => setOpened(Math.random())}>
        {useIsAdmin() ? "Edit as a file" : "Show as a file"}
      </button>
      {opened !== undefined && <Opening {...props} opened={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function Opening({ opened, ...props }: Props & { opened: number; onClose: () => void }): JSX.Element | null {
  const { data, error } = useLive(["file", opened], props.ledger.file, false);
  if (data) return <Editor {...props} stored={data} />;
  return (
    error && (
      <Dialog title={props.title} onClose={props.onClose}>
        <Failure error={error} />
      </Dialog>
    )
  );
}

function Editor(props: Props & { stored: { revision: number; file: string }; onClose: () => void }): JSX.Element {
  const { title, ledger, aside, stored, onClose } = props;
  const [file, setFile] = useState(stored.file);
  const [note, setNote] = useState("");
  const isAdmin = useIsAdmin();
  const { base, state } = useEdit(ledger, stored.revision, "Saved", onClose);
  const edit = { base_revision: base, file: useSettled(file), dry_run: true };
  const preview = useLive(["preview", ledger.key, edit], () => ledger.put(edit), false, isAdmin);
  const run = (): void => state.mutate((base) => ledger.put({ base_revision: base, file, note }));
  return (
    <Dialog title={title} wide onClose={onClose} state={state} action={isAdmin ? { label: "Save", run } : undefined}>
      <div class="halves">
        <div class="stack">
          <Field label="TOML" lines={22} value={file} onChange={setFile} />
          {isAdmin && <NoteField note={note} onChange={setNote} />}
        </div>
        <div class="stack">
          {isAdmin && <h3>Changes to revision {base}</h3>}
          {isAdmin && <Loaded query={preview}>{({ changes }) => <Changes changes={changes} />}</Loaded>}
          {!preview.error && aside?.(file)}
        </div>
      </div>
    </Dialog>
  );
}
