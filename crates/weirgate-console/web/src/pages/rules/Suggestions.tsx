import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { api, SERVICE } from "../../api/client";
import { useEdit, useLedger } from "../../api/ledger";
import { useIsAdmin, useLive, useSession } from "../../api/queries";
import { fieldsOf, type Suggestion } from "../../api/types";
import { counted } from "../../format";
import { text } from "../../ledger/form";
import { serviceLink, useParam } from "../../location";
import { Select } from "../../ui/inputs";
import { Card, Empty, Failure, Loaded } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { Summary } from "./ServiceRules";

export const LOOKS_BACK = [
  ["1h", "From the last hour"],
  ["24h", "From the last 24 hours"],
  ["2d", "From the last 2 days"],
  ["7d", "From the last 7 days"],
  ["30d", "From the last 30 days"],
] as const;

const HEADROOMS = ["10%", "25%", "50%", "100%"].map((share) => [share, `${share} headroom`] as const);

export function Suggestions({ service }: { service: string }): JSX.Element {
  const [since, setSince] = useParam("back", "2d");
  const [headroom, setHeadroom] = useParam("headroom", "25%");
  const params = { path: { namespace: useSession().namespace, service }, query: { since, headroom } };
  const query = useLive(["suggest", params], () => api.GET(`${SERVICE}/rules/suggest`, { params }), false);
  return (
    <>
      <div class="wrap">
        <p class="grow muted">
          Rules that would have refused nothing of this traffic. They are added in shadow mode, and one step enforces
          them.
        </p>
        <Select label="History" value={since} options={LOOKS_BACK.slice(0, 3)} onChange={setSince} />
        <Select label="Headroom" value={headroom} options={HEADROOMS} onChange={setHeadroom} />
      </div>
      <Loaded query={query}>
        {({ revision, rules, notes }) => (
          <>
            <Offer key={revision} {...{ service, revision, rules }} />
            {notes.length > 0 && (
              <Card title="Left out">
                <div class="inset muted">
                  {notes.map((note) => (
                    <p key={note} class="sentence">
                      {note}.
                    </p>
                  ))}
                </div>
              </Card>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Offer({ service, revision, rules }: { service: string; revision: number; rules: Suggestion[] }): JSX.Element {
  const [declined, setDeclined] = useState<string[]>([]);
  const chosen = rules.filter(({ id }) => !declined.includes(id));
  const ledger = useLedger("rules", service);
  const { state } = useEdit(ledger, revision, "Added in shadow mode", () => navigate(serviceLink(service, "rules")));
  const set = Object.fromEntries(chosen.map(({ id, rule }) => [id, fieldsOf(rule)]));
  const add = (): void =>
    state.mutate((base) => ledger.patch({ base_revision: base, set, note: "Suggested from traffic" }));
  const isAdmin = useIsAdmin();
  if (rules.length === 0) {
    return (
      <Empty icon="spark" title="Nothing to suggest">
        <p>Suggestions come from traffic that no rule covers yet. Look again once {service} has served more.</p>
      </Empty>
    );
  }
  const columns: Column<Suggestion>[] = [
    {
      title: "Rule",
      cell: ({ id, rule }) => (
        <label class="row">
          <input
            type="checkbox"
            disabled={!isAdmin}
            checked={!declined.includes(id)}
            onChange={() =>
              setDeclined(declined.includes(id) ? declined.filter((other) => other !== id) : [...declined, id])
            }
          />
          <span>
            <b class="cut id">{id}</b>
            <span class="hint">{text(fieldsOf(rule).kind)}</span>
          </span>
        </label>
      ),
    },
    { title: "Does", kind: "text", cell: ({ rule }) => <Summary rule={{ ...fieldsOf(rule), note: undefined }} /> },
    { title: "Evidence", kind: "text", cell: ({ evidence }) => <span class="muted">{evidence}</span> },
  ];
  const tools = isAdmin && (
    <>
      <button type="button" onClick={() => setDeclined(chosen.length ? rules.map(({ id }) => id) : [])}>
        {chosen.length ? "Choose none" : "Choose all"}
      </button>
      <button type="button" class="primary" disabled={chosen.length === 0 || state.isPending} onClick={add}>
        Add {counted(chosen.length, "rule")} in shadow mode
      </button>
    </>
  );
  return (
    <Card title="Suggested rules" tools={tools}>
      <Failure error={state.error} />
      <Table id="suggestions" columns={columns} rows={rules} rowKey={(row) => row.id} />
    </Card>
  );
}
