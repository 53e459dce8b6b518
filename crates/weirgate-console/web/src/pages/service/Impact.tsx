import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { api, SERVICE } from "../../api/client";
import { useLive, useSession, useSettled, useTraffic } from "../../api/queries";
import type { Impact } from "../../api/types";
import { count, counted } from "../../format";
import { link, serviceLink, useParam } from "../../location";
import { RECENT } from "../../range";
import { Search, Select } from "../../ui/inputs";
import { Ago, Badge, Card, Empty, Loaded, RouteName } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { LOOKS_BACK } from "../rules/Suggestions";

const UNUSED = { route: "Route", whitelist_entry: "Whitelist entry", rule: "Rule" } as const;

const DEPENDENTS: Column<Impact["dependents"][number]>[] = [
  { title: "Name", cell: ({ name }) => <Link href={link("/topology", { focus: name })}>{name}</Link> },
  { title: "Through", cell: (row) => row.via },
  { title: "Calls away", kind: "number", cell: (row) => row.depth },
];

export function ImpactTab({ service }: { service: string }): JSX.Element {
  const [since, setSince] = useParam("back", "7d");
  const [typed, setRoute] = useParam("route");
  const route = useSettled(typed.trim()) || undefined;
  const params = { path: { namespace: useSession().namespace, service }, query: { since, route } };
  const impact = useLive(["impact", params], () => api.GET(`${SERVICE}/impact`, { params }), 60_000);
  const routes = useTraffic(service, RECENT).data?.pairs.map((pair) => pair.route);
  const callers: Column<Impact["callers"][number]>[] = [
    {
      title: "Caller",
      order: (row) => row.caller,
      cell: ({ caller, inferred }) => (
        <div class="row">
          <Link href={serviceLink(service, "", { caller })}>{caller}</Link>
          {inferred && <Badge>inferred</Badge>}
        </div>
      ),
    },
    {
      title: "Routes",
      kind: "text",
      cell: ({ routes }) => (
        <div class="wrap">
          {routes.slice(0, 6).map((route) => (
            <Badge key={route}>{route}</Badge>
          ))}
          {routes.length > 6 && <span class="hint">and {routes.length - 6} more</span>}
        </div>
      ),
    },
    { title: "Requests", kind: "number", order: (row) => row.requests, cell: (row) => count(row.requests) },
    { title: "Last seen", kind: "number", cell: (row) => <Ago time={row.last_seen} /> },
  ];
  const unused: Column<Impact["unused"][number]>[] = [
    { title: "What", cell: (row) => UNUSED[row.kind] },
    { title: "Name", kind: "text", cell: (row) => <RouteName route={row.name} /> },
    {
      title: "In rule",
      cell: ({ rule }) => rule && <Link href={serviceLink(service, "rules", { edit: rule })}>{rule}</Link>,
    },
    { title: "Last used", kind: "number", cell: ({ last_seen }) => (last_seen ? <Ago time={last_seen} /> : "never") },
  ];
  return (
    <>
      <div class="wrap">
        <p class="grow muted">Who would notice if {route ?? service} stopped.</p>
        <Search label="One route" value={typed} onChange={setRoute} suggestions={[...new Set(routes)]} />
        <Select label="History" value={since} options={LOOKS_BACK} onChange={setSince} />
      </div>
      <Loaded query={impact}>
        {(impact) => (
          <>
            <Card title="Callers" hint={counted(impact.callers.length, "caller")}>
              {impact.callers.length > 0 ? (
                <Table
                  id="callers"
                  columns={callers}
                  rows={impact.callers}
                  rowKey={(row) => row.caller + row.inferred}
                />
              ) : (
                <Empty icon="check" title="Nobody has called it in this time">
                  <p>Look further back before you remove it.</p>
                </Empty>
              )}
            </Card>
            <div class="columns">
              <Card title="Who depends on those">
                {impact.dependents.length > 0 ? (
                  <Table id="dependents" columns={DEPENDENTS} rows={impact.dependents} rowKey={(row) => row.name} />
                ) : (
                  <Empty icon="topology" title="Nothing is known to call its callers" />
                )}
              </Card>
              <Card title="Unused">
                {impact.unused.length > 0 ? (
                  <Table
                    id="unused"
                    columns={unused}
                    rows={impact.unused}
                    rowKey={(row) => row.kind + row.rule + row.name}
                  />
                ) : (
                  <Empty icon="check" title="Every route, rule and whitelist entry is in use" />
                )}
              </Card>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
