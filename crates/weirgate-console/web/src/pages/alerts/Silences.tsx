import { useMutation } from "@tanstack/preact-query";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { answer, api, NAMESPACE } from "../../api/client";
import { refreshAll } from "../../api/ledger";
import { useAlerts, useIsAdmin, useSession } from "../../api/queries";
import type { Alerts, Silence } from "../../api/types";
import { moment } from "../../format";
import { Dialog } from "../../ui/Dialog";
import { Icon } from "../../ui/Icon";
import { Field } from "../../ui/inputs";
import { Card, Empty, Failure } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { toast } from "../../ui/toasts";

export function Silences({ silences }: Alerts): JSX.Element {
  const { namespace } = useSession();
  const isAdmin = useIsAdmin();
  const [isAdding, setAdding] = useState(false);
  const end = useMutation({
    mutationFn: (id: string) =>
      answer(api.DELETE(`${NAMESPACE}/silences/{id}`, { params: { path: { namespace, id } } })),
    onSettled: refreshAll,
  });
  const columns: Column<Silence>[] = [
    { title: "Service", cell: (row) => <b>{row.service ?? "Every service"}</b> },
    { title: "Alert rule", cell: (row) => row.rule ?? "Every rule" },
    { title: "Note", kind: "text", cell: (row) => row.note },
    { title: "By", cell: (row) => row.author },
    { title: "Until", kind: "number", cell: (row) => moment(row.until) },
    {
      title: "Actions",
      kind: "tools",
      cell: (row) =>
        isAdmin &&
        row.until > Date.now() && (
          <button type="button" class="small" onClick={() => end.mutate(row.id)}>
            End now
          </button>
        ),
    },
  ];
  const tools = isAdmin && (
    <button type="button" class="primary" onClick={() => setAdding(true)}>
      <Icon name="plus" />
      New silence
    </button>
  );
  return (
    <Card title="Silences" tools={tools}>
      <Failure error={end.error} />
      {silences.length > 0 ? (
        <Table id="silences" columns={columns} rows={silences} rowKey={(row) => row.id} />
      ) : (
        <Empty icon="alerts" title="Nothing is silenced">
          <p>Before planned work, silence a service. Its incidents are still listed, and are sent nowhere.</p>
        </Empty>
      )}
      {isAdding && <NewSilence onClose={() => setAdding(false)} />}
    </Card>
  );
}

export function NewSilence(props: { service?: string; rule?: string; onClose: () => void }): JSX.Element {
  const [service, setService] = useState(props.service ?? "");
  const [rule, setRule] = useState(props.rule ?? "");
  const [lasts, setLasts] = useState("1h");
  const [note, setNote] = useState("");
  const params = { path: { namespace: useSession().namespace } };
  const body = { service: service.trim() || undefined, rule: rule.trim() || undefined, lasts, note };
  const state = useMutation({
    mutationFn: () => answer(api.POST(`${NAMESPACE}/silences`, { params, body })),
    onSuccess: ({ until }) => {
      toast({ text: `Silenced until ${moment(until)}.` });
      props.onClose();
    },
    onSettled: refreshAll,
  });
  const rules = useAlerts().data?.rules.map(({ id }) => id);
  return (
    <Dialog
      title="Silence alerts"
      onClose={props.onClose}
      state={state}
      action={{ label: "Silence", run: state.mutate }}
    >
      <div class="fields">
        <Field label="Service" placeholder="Every service" value={service} onChange={setService} />
        <Field label="Alert rule" placeholder="Every rule" value={rule} onChange={setRule} suggestions={rules} />
        <Field label="For" required value={lasts} onChange={setLasts} suggestions={["30m", "1h", "8h", "2d"]} />
        <Field label="Note" placeholder="Why" value={note} onChange={setNote} />
      </div>
    </Dialog>
  );
}
