import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api, NAMESPACE } from "../api/client";
import { type Ledger, useEdit, useLedger } from "../api/ledger";
import { useIsAdmin, useLive, useSession } from "../api/queries";
import type { Address } from "../api/types";
import { Confirm, removal } from "../ledger/Confirm";
import { FileButton } from "../ledger/FileEditor";
import { History } from "../ledger/History";
import { Page } from "../shell/Page";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { Field, items } from "../ui/inputs";
import { Card, Empty, Loaded } from "../ui/parts";
import { type Column, Table } from "../ui/Table";

export function Addresses(): JSX.Element {
  const params = { path: { namespace: useSession().namespace } };
  const book = useLive(["addresses"], () => api.GET(`${NAMESPACE}/addresses`, { params }));
  const ledger = useLedger("addresses");
  const isAdmin = useIsAdmin();
  const [edited, setEdited] = useState<Address | "new">();
  const [removed, setRemoved] = useState<string>();
  const columns: Column<Address>[] = [
    { title: "Name", order: (row) => row.name, cell: (row) => <b>{row.name}</b> },
    {
      title: "Addresses and networks",
      kind: "text",
      cell: (row) => (row.error ? <span class="bad">{row.error}</span> : <code>{row.addresses.join(", ")}</code>),
    },
    {
      title: "Actions",
      kind: "tools",
      cell: (row) =>
        isAdmin && (
          <>
            <button type="button" class="small" aria-label={`Edit ${row.name}`} onClick={() => setEdited(row)}>
              Edit
            </button>
            <button type="button" class="small" aria-label={`Remove ${row.name}`} onClick={() => setRemoved(row.name)}>
              Remove
            </button>
          </>
        ),
    },
  ];
  const tools = (
    <>
      <FileButton title="Address book" ledger={ledger} />
      {isAdmin && (
        <button type="button" class="primary" onClick={() => setEdited("new")}>
          <Icon name="plus" />
          New name
        </button>
      )}
    </>
  );
  return (
    <Page title="Address book">
      <Loaded query={book}>
        {({ revision, names }) => (
          <>
            <Card title="Names" hint="For callers that do not sign their requests" tools={tools}>
              {names.length > 0 ? (
                <Table id="names" columns={columns} rows={names} rowKey={(row) => row.name} />
              ) : (
                <Empty icon="addresses" title="No addresses have names">
                  <p>
                    Name a network, such as the office's. Its requests then show under that name, and rules can use it.
                  </p>
                </Empty>
              )}
            </Card>
            <History ledger={ledger} revision={revision} />
            {edited && (
              <Editor
                {...{ ledger, revision, names }}
                row={edited === "new" ? undefined : edited}
                onClose={() => setEdited(undefined)}
              />
            )}
            {removed && (
              <Confirm
                {...{ ledger, revision }}
                proposal={removal(ledger, removed)}
                onClose={() => setRemoved(undefined)}
              />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

interface EditorProps {
  ledger: Ledger;
  revision: number;
  names: Address[];
  row?: Address;
  onClose: () => void;
}

function Editor({ ledger, revision, names, row, onClose }: EditorProps): JSX.Element {
  const [name, setName] = useState(row?.name ?? "");
  const [addresses, setAddresses] = useState(row?.addresses.join("\n") ?? "");
  const { state } = useEdit(ledger, revision, `${name} is saved`, onClose);
  const isTaken = !row && names.some((other) => other.name === name.trim().toLowerCase());
  const run = (): void =>
    state.mutate((base) => ledger.patch({ base_revision: base, set: { [name]: items(addresses) } }));
  return (
    <Dialog
      title={row ? `Edit ${row.name}` : "New name"}
      onClose={onClose}
      state={state}
      action={{ label: "Save", run, disabled: isTaken }}
    >
      <Field
        label="Name"
        required
        placeholder="office"
        disabled={row !== undefined}
        value={name}
        onChange={setName}
        error={isTaken ? "This name is in the book. Edit it there." : undefined}
      />
      <Field
        label="Addresses and networks"
        required
        lines={5}
        placeholder="10.1.0.0/16"
        value={addresses}
        onChange={setAddresses}
      />
    </Dialog>
  );
}
