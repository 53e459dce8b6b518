import { useMutation } from "@tanstack/preact-query";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { answer, api } from "../api/client";
import { refreshAll } from "../api/ledger";
import { useIsAdmin, useLive, useSession } from "../api/queries";
import type { Token } from "../api/types";
import { Page } from "../shell/Page";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { Choice, Field } from "../ui/inputs";
import { Ago, Badge, Card, Facts, Loaded, Notice } from "../ui/parts";
import { type Column, Table } from "../ui/Table";

const ROLES = [
  ["viewer", "Viewer"],
  ["admin", "Admin"],
] as const;

export function Access(): JSX.Element {
  const { name, role, store, version } = useSession();
  const links = (
    <div class="wrap">
      <a href="/api/v1/openapi.json">API description</a>·<a href="/assets/licences.txt">Licences of bundled packages</a>
    </div>
  );
  return (
    <Page title="Access">
      {useIsAdmin() ? (
        <Tokens />
      ) : (
        <Notice tone="info">A viewer's token changes nothing. An admin can make you another.</Notice>
      )}
      <Card title="This console">
        <div class="inset">
          <Facts
            facts={[
              ["Logged in as", `${name} (${role})`],
              ["Store", store],
              ["Version", version],
              ["More", links],
            ]}
          />
        </div>
      </Card>
    </Page>
  );
}

function Tokens(): JSX.Element {
  const tokens = useLive(["tokens"], () => api.GET("/api/v1/tokens"));
  const [isAdding, setAdding] = useState(false);
  const [revoked, setRevoked] = useState<string>();
  const columns: Column<Token>[] = [
    { title: "Name", order: (row) => row.name, cell: (row) => <b>{row.name}</b> },
    {
      title: "Role",
      order: (row) => row.role,
      cell: ({ role }) => <Badge tone={role === "admin" ? "warn" : "info"}>{role}</Badge>,
    },
    { title: "Made by", cell: (row) => row.author },
    { title: "Made", kind: "number", order: (row) => row.created, cell: (row) => <Ago time={row.created} /> },
    {
      title: "Actions",
      kind: "tools",
      cell: ({ name }) => (
        <button type="button" class="small" aria-label={`Revoke ${name}`} onClick={() => setRevoked(name)}>
          Revoke
        </button>
      ),
    },
  ];
  const tools = (
    <button type="button" class="primary" onClick={() => setAdding(true)}>
      <Icon name="plus" />
      New token
    </button>
  );
  return (
    <Card title="Tokens" hint="Each change is recorded under its token's name" tools={tools}>
      <Loaded query={tokens}>
        {(rows) => <Table id="tokens" columns={columns} rows={rows} rowKey={(row) => row.name} />}
      </Loaded>
      {isAdding && <NewToken onClose={() => setAdding(false)} />}
      {revoked && <Revoke name={revoked} onClose={() => setRevoked(undefined)} />}
    </Card>
  );
}

function NewToken({ onClose }: { onClose: () => void }): JSX.Element {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Token["role"]>("viewer");
  const state = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/tokens", { body: { name, role } })),
    onSuccess: refreshAll,
  });
  if (state.data) {
    return (
      <Dialog title={`Token for ${state.data.name}`} onClose={onClose}>
        <Notice tone="warn">Copy this login link now. It is not shown again.</Notice>
        <pre class="whole">{`${location.origin}/#token=${state.data.token}`}</pre>
      </Dialog>
    );
  }
  return (
    <Dialog title="New token" onClose={onClose} state={state} action={{ label: "Make it", run: state.mutate }}>
      <div class="fields">
        <Field label="Name" required hint="Of the person or program that will use it" value={name} onChange={setName} />
        <Choice
          label="Role"
          value={role}
          options={ROLES}
          onChange={setRole}
          hint="A viewer sees all, and changes nothing"
        />
      </div>
    </Dialog>
  );
}

function Revoke({ name, onClose }: { name: string; onClose: () => void }): JSX.Element {
  const state = useMutation({
    mutationFn: () => answer(api.DELETE("/api/v1/tokens/{id}", { params: { path: { id: name } } })),
    onSuccess: onClose,
    onSettled: refreshAll,
  });
  return (
    <Dialog
      title={`Revoke ${name}`}
      onClose={onClose}
      state={state}
      action={{ label: "Revoke", danger: true, run: state.mutate }}
    >
      <p>
        {name === useSession().name
          ? "This is your own token. You will be logged out."
          : "Whoever uses it is logged out."}
      </p>
    </Dialog>
  );
}
