import { useMutation } from "@tanstack/preact-query";
import type { JSX } from "preact";
import { answer, api } from "../../api/client";
import { useAlerts, useIsAdmin } from "../../api/queries";
import type { Alerts } from "../../api/types";
import { link } from "../../location";
import { Page } from "../../shell/Page";
import { Badge, Card, Empty, Failure, Loaded } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { AlertRules } from "./AlertRules";
import { Incidents } from "./Incidents";
import { Silences } from "./Silences";

const TABS: [path: string, label: string, view: (alerts: Alerts) => JSX.Element][] = [
  ["", "Incidents", Incidents],
  ["rules", "Alert rules", AlertRules],
  ["silences", "Silences", Silences],
  ["destinations", "Destinations", Destinations],
];

export function AlertsPage({ tab = "" }: { tab?: string }): JSX.Element {
  const alerts = useAlerts();
  const View = TABS.find(([path]) => path === tab)?.[2] ?? Incidents;
  const tabs = TABS.map(([path, label, view]) => ({
    label,
    href: link(`/alerts${path && `/${path}`}`),
    isCurrent: view === View,
  }));
  return (
    <Page title="Alerts" tabs={tabs}>
      <Loaded query={alerts}>{(alerts) => <View {...alerts} />}</Loaded>
    </Page>
  );
}

function Destinations({ destinations }: Alerts): JSX.Element {
  const test = useMutation({ mutationFn: () => answer(api.POST("/api/v1/alerts/test")) });
  const columns: Column<Alerts["destinations"][number]>[] = [
    { title: "Destination", cell: (row) => <b>{row.name}</b> },
    { title: "Kind", cell: (row) => row.kind },
    {
      title: "Test",
      kind: "text",
      cell: ({ name }) => {
        const result = test.data?.find(({ destination }) => destination === name);
        return (
          result && (result.error ? <span class="bad">{result.error}</span> : <Badge tone="good">delivered</Badge>)
        );
      },
    },
  ];
  const tools = useIsAdmin() && destinations.length > 0 && (
    <button type="button" disabled={test.isPending} onClick={() => test.mutate()}>
      Send a test
    </button>
  );
  return (
    <Card title="Destinations" hint="Set by the console's flags" tools={tools}>
      <Failure error={test.error} />
      {destinations.length > 0 ? (
        <Table id="destinations" columns={columns} rows={destinations} rowKey={(row) => row.name} />
      ) : (
        <Empty icon="alerts" title="Alerts show here, and wake nobody">
          <p>Start the console with one or more destinations:</p>
          <pre>
            {
              "weirgate console --slack URL\nweirgate console --webhook URL\nweirgate console --smtp URL --mail-to ADDRESS"
            }
          </pre>
        </Empty>
      )}
    </Card>
  );
}
