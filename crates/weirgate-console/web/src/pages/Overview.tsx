import type { ComponentChildren, JSX } from "preact";
import { Link } from "wouter-preact";
import { useOverview } from "../api/queries";
import type { ServiceRow } from "../api/types";
import { Sparkline } from "../chart/Sparkline";
import { count, counted, HOUR, MINUTE, percent, rate, sum } from "../format";
import { serviceLink, useParam } from "../location";
import { useRange } from "../range";
import { Page } from "../shell/Page";
import { failureTone, figureColumns, HEALTH, HealthDot, isTroubled, refusalTone } from "../ui/figures";
import { matches, Search, Segments } from "../ui/inputs";
import { Badge, Card, Empty, Loaded, Tile } from "../ui/parts";
import { type Column, Table } from "../ui/Table";
import { Firing } from "./alerts/Firing";

const COLUMNS: Column<ServiceRow>[] = [
  {
    title: "Service",
    order: (row) => row.service,
    cell: (row) => (
      <div class="row">
        <HealthDot health={row.health} />
        <Link class="cut" href={serviceLink(row.service)}>
          {row.service}
        </Link>
        {isTroubled(row) && <Badge tone={HEALTH[row.health].tone}>{HEALTH[row.health].label}</Badge>}
        {row.open_breakers > 0 && <Badge tone="warn">{counted(row.open_breakers, "open breaker")}</Badge>}
        {row.alerts > 0 && <Badge tone="warn">{counted(row.alerts, "alert")}</Badge>}
      </div>
    ),
  },
  {
    title: "Traffic",
    kind: "number",
    cell: ({ spark }) => spark.rate.some(Boolean) && <Sparkline values={spark.rate} {...spark} />,
  },
  ...figureColumns<ServiceRow>(),
  {
    title: "Instances",
    kind: "number",
    order: (row) => row.instances,
    cell: (row) => <span class={row.health === "down" ? "bad" : undefined}>{count(row.instances)}</span>,
  },
];

export function NoServices(): JSX.Element {
  return (
    <Empty icon="overview" title="No service has reported yet">
      <p>Put a sidecar in front of an app, with this console's store and namespace. It shows here within seconds.</p>
      <pre>weirgate sidecar --service orders --listen 0.0.0.0:8080 --upstream 3000</pre>
      <p>
        To look around first, run <code>weirgate demo</code>.
      </p>
    </Empty>
  );
}

export function OverviewPage(): JSX.Element {
  const range = useRange();
  const overview = useOverview(range);
  // Who looks at the present wants the latest figures, and who looks at the past wants those of the whole range.
  const [figures, setFigures] = useParam("figures", range.until || range.length > HOUR ? "range" : "recent");
  return (
    <Page title="Overview" ranged>
      <Firing />
      <Loaded query={overview}>
        {({ services, step_ms }) => {
          if (services.length === 0) return <NoServices />;
          const rows = figures === "recent" ? services.map((row) => ({ ...row, ...row.recent })) : services;
          const lately = step_ms > MINUTE ? "Latest step" : "Last minute";
          const options = [
            ["recent", lately],
            ["range", "Whole range"],
          ] as const;
          return (
            <>
              <Totals services={rows} when={figures === "recent" ? lately.toLowerCase() : "whole range"} />
              <Services services={rows}>
                <Segments label="Figures of" value={figures} options={options} onChange={setFigures} />
              </Services>
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Totals({ services, when }: { services: ServiceRow[]; when: string }): JSX.Element {
  const [requests, failed, refused] = (["requests", "failed", "refused"] as const).map((name) =>
    sum(services, (row) => row[name]),
  ) as [number, number, number];
  const spark = (name: keyof ServiceRow["spark"]): JSX.Element => (
    <Sparkline
      values={services[0]?.spark[name].map((_, at) => sum(services, (row) => row.spark[name][at] ?? 0)) ?? []}
    />
  );
  const [failures, refusals] = [failed / (requests || 1), refused / (requests || 1)];
  const troubled = services.filter(isTroubled).length;
  return (
    <div class="tiles">
      <Tile
        label={`Requests, ${when}`}
        value={rate(sum(services, (row) => row.rate))}
        hint={`${count(requests)} in all`}
      >
        {spark("rate")}
      </Tile>
      <Tile label="Failed" value={percent(failures)} tone={failureTone(failures)} hint={counted(failed, "request")}>
        {spark("failed")}
      </Tile>
      <Tile label="Refused" value={percent(refusals)} tone={refusalTone(refusals)} hint={counted(refused, "request")}>
        {spark("refused")}
      </Tile>
      <Tile
        label="Services in trouble"
        value={`${troubled} of ${count(services.length)}`}
        tone={troubled ? "bad" : undefined}
        hint={counted(
          sum(services, (row) => row.instances),
          "instance",
        )}
      />
    </div>
  );
}

function Services({ services, children }: { services: ServiceRow[]; children: ComponentChildren }): JSX.Element {
  const [search, setSearch] = useParam("search");
  const [show, setShow] = useParam("show", "all");
  const rows = services.filter((row) => matches(search, row.service) && (show !== "trouble" || isTroubled(row)));
  const options = [
    ["all", "All"],
    ["trouble", "In trouble"],
  ] as const;
  const tools = (
    <>
      {children}
      <Segments label="Show" value={show} options={options} onChange={setShow} />
      <Search label="Filter services" value={search} onChange={setSearch} />
    </>
  );
  return (
    <Card title="Services" hint="Worst first" tools={tools}>
      {rows.length > 0 ? (
        <Table id="services" columns={COLUMNS} rows={rows} rowKey={(row) => row.service} page={250} />
      ) : search ? (
        <Empty icon="search" title="No service matches">
          <p>Clear the filter, or try another namespace.</p>
        </Empty>
      ) : (
        <Empty icon="check" title="No service is in trouble" />
      )}
    </Card>
  );
}
