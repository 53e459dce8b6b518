import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isProblem } from "../../api/client";
import { type Ledger, useEdit, useLedger } from "../../api/ledger";
import { useIsAdmin } from "../../api/queries";
import { type AlertRule, type Alerts, fieldsOf } from "../../api/types";
import { Confirm, type Proposal, removal } from "../../ledger/Confirm";
import { FileButton } from "../../ledger/FileEditor";
import { Inputs, toFields, toTexts } from "../../ledger/form";
import { History } from "../../ledger/History";
import { Dialog } from "../../ui/Dialog";
import { Icon } from "../../ui/Icon";
import { Field, Select } from "../../ui/inputs";
import { Badge, Card } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { severityTone } from "./Firing";
import { describe, KINDS, specsOf } from "./kinds";

export function AlertRules({ rules, revision }: Alerts): JSX.Element {
  const ledger = useLedger("alert-rules");
  const isAdmin = useIsAdmin();
  const [edited, setEdited] = useState<AlertRule | "new">();
  const [proposal, setProposal] = useState<Proposal>();
  const remove = ({ id, built_in }: AlertRule): void =>
    setProposal({
      ...removal(ledger, id),
      ...(built_in && { title: `Reset ${id} to its default`, verb: "Reset", done: `${id} is reset` }),
    });
  const columns: Column<AlertRule>[] = [
    {
      title: "Rule",
      order: (row) => row.id,
      cell: (row) => (
        <>
          <b class="cut id">{row.id}</b>
          <span class="hint">{row.built_in ? (row.changed ? "built in, changed" : "built in") : "your own"}</span>
        </>
      ),
    },
    {
      title: "Fires when",
      kind: "text",
      cell: (row) => (row.error ? <span class="bad">{row.error}</span> : describe(fieldsOf(row.rule))),
    },
    { title: "Severity", cell: ({ severity }) => severity && <Badge tone={severityTone(severity)}>{severity}</Badge> },
    {
      title: "Mode",
      cell: ({ rule }) => {
        const mode = String(fieldsOf(rule).mode ?? "on");
        return <Badge tone={mode === "on" ? "good" : "muted"}>{mode}</Badge>;
      },
    },
    {
      title: "Actions",
      kind: "tools",
      cell: (row) =>
        isAdmin && (
          <>
            {(row.changed || !row.built_in) && (
              <button type="button" class="small" onClick={() => remove(row)}>
                {row.built_in ? "Reset" : "Remove"}
              </button>
            )}
            <button type="button" class="small" aria-label={`Edit ${row.id}`} onClick={() => setEdited(row)}>
              Edit
            </button>
          </>
        ),
    },
  ];
  const tools = (
    <>
      <FileButton title="Alert rules" ledger={ledger} />
      {isAdmin && (
        <button type="button" class="primary" onClick={() => setEdited("new")}>
          <Icon name="plus" />
          New alert rule
        </button>
      )}
    </>
  );
  return (
    <>
      <Card title="Alert rules" tools={tools}>
        <Table id="alert-rules" columns={columns} rows={rules} rowKey={(row) => row.id} />
      </Card>
      <History ledger={ledger} revision={revision} />
      {edited && (
        <Editor
          {...{ ledger, revision, rules }}
          row={edited === "new" ? undefined : edited}
          onClose={() => setEdited(undefined)}
        />
      )}
      {proposal && <Confirm {...{ ledger, revision, proposal }} onClose={() => setProposal(undefined)} />}
    </>
  );
}

interface EditorProps {
  ledger: Ledger;
  revision: number;
  rules: AlertRule[];
  row?: AlertRule;
  onClose: () => void;
}

function Editor({ ledger, revision, rules, row, onClose }: EditorProps): JSX.Element {
  const before = fieldsOf(row?.rule);
  const [id, setId] = useState(row?.id ?? "");
  const [kind, setKind] = useState(String(before.kind ?? "failure_rate"));
  const [texts, setTexts] = useState(toTexts(before));
  const specs = specsOf(kind);
  const { state } = useEdit(ledger, revision, `${id} is saved`, onClose);
  const set = { [id]: { kind, ...toFields(specs, texts, before) } };
  const isTaken = !row && rules.some((other) => other.id === id.trim());
  const run = (): void => state.mutate((base) => ledger.patch({ base_revision: base, set }));
  return (
    <Dialog
      title={row ? `Edit ${row.id}` : "New alert rule"}
      onClose={onClose}
      state={state}
      action={{ label: "Save", run, disabled: isTaken }}
    >
      <div class="fields">
        <Field
          label="Id"
          required
          disabled={row !== undefined}
          value={id}
          onChange={setId}
          error={isTaken ? "Another rule has this id." : undefined}
        />
        <div class="field">
          <span>Watches</span>
          <Select
            label="Watches"
            value={kind}
            options={Object.entries(KINDS).map(([name, { label }]) => [name, label])}
            onChange={setKind}
          />
        </div>
        <Inputs
          specs={specs}
          texts={texts}
          onChange={setTexts}
          mistake={isProblem(state.error, 422) ? state.error : undefined}
        />
      </div>
    </Dialog>
  );
}
