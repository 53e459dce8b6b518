import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { type Slice, useIsAdmin, useTraffic } from "../../api/queries";
import type { Pair, Traffic } from "../../api/types";
import { count, counted, HOUR, latency, percent, rate, span } from "../../format";
import { link, serviceLink, setParams, useParam } from "../../location";
import { useRange } from "../../range";
import { Bar, failureTone, figureColumns, refusalTone } from "../../ui/figures";
import { Icon } from "../../ui/Icon";
import { Segments } from "../../ui/inputs";
import { Badge, Card, Empty, Loaded, RouteName, Tile } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { Firing } from "../alerts/Firing";
import { canRestrain, Restrain, RestrainButton } from "../rules/Restrain";
import { Breakdown, Latency, Outcomes } from "./charts";
import { Surge } from "./Surge";

const SIDES = [
  ["inbound", "Requests to it"],
  ["outbound", "Calls it makes"],
] as const;

export function TrafficTab({ service }: { service: string }): JSX.Element {
  const range = useRange();
  const side = useParam("side")[0] === "outbound" ? "outbound" : "inbound";
  const slice: Slice = { side, route: useParam("route")[0] || undefined, caller: useParam("caller")[0] || undefined };
  const traffic = useTraffic(service, range, slice);
  const [target, setTarget] = useState<Slice>();
  const restrain = useIsAdmin() ? (part: Slice): void => setTarget({ ...slice, ...part }) : undefined;
  const peer = side === "outbound" ? "Callee" : "Caller";
  const show = (side: string): void =>
    setParams({ side: side === "outbound" ? side : undefined, route: undefined, caller: undefined });
  return (
    <>
      <Firing service={service} />
      {traffic.data && side === "inbound" && range.length <= 6 * HOUR && (
        <Surge {...{ service, range, slice, restrain }} traffic={traffic.data} />
      )}
      <div class="wrap">
        <Segments label="Side" value={side} options={SIDES} onChange={show} />
        <Filter label="Route" name="route" value={slice.route} />
        <Filter label={peer} name="caller" value={slice.caller} />
        <span class="grow" />
        {traffic.data && (
          <span class="hint">A point for each {span(traffic.data.step_ms)}. Drag on a chart to zoom.</span>
        )}
        <Link class="button" href={link("/topology", { focus: service })}>
          <Icon name="topology" />
          In the topology
        </Link>
      </div>
      <Loaded query={traffic}>
        {(traffic) => {
          if (traffic.totals.requests === 0) return <Quiet {...{ service, slice }} instances={traffic.instances} />;
          const shared = { service, traffic, slice, restrain };
          return (
            <>
              <Totals service={service} traffic={traffic} />
              <div class="columns">
                <Breakdown {...shared} by="caller" title={`By ${peer.toLowerCase()}`} />
                <Breakdown {...shared} by="route" title="By route" />
                <Outcomes service={service} traffic={traffic} />
                <Latency service={service} traffic={traffic} />
              </div>
              <Pairs {...shared} peer={peer} />
            </>
          );
        }}
      </Loaded>
      {target && <Restrain service={service} target={target} onClose={() => setTarget(undefined)} />}
    </>
  );
}

function Filter({ label, name, value }: { label: string; name: string; value?: string }): JSX.Element | null {
  if (!value) return null;
  return (
    <button type="button" class="chip" title="Remove this filter" onClick={() => setParams({ [name]: undefined })}>
      <span class="muted">{label}</span>
      <span class="cut">{value}</span>
      <Icon name="close" />
    </button>
  );
}

function Quiet({ service, slice, instances }: { service: string; slice: Slice; instances: number }): JSX.Element {
  const advice =
    slice.route || slice.caller
      ? "Remove a filter, or choose a longer range."
      : slice.side === "outbound"
        ? "Calls are counted when they go through the outbound layer or the sidecar's --egress port."
        : instances > 0
          ? `${service} has ${counted(instances, "active instance")}. Send it a request, or choose a longer range.`
          : `${service} has no active instance. Check its name and namespace, or choose a longer range.`;
  return (
    <Empty icon="overview" title="No requests in this range">
      <p>{advice}</p>
    </Empty>
  );
}

function Totals({ service, traffic }: { service: string; traffic: Traffic }): JSX.Element {
  const { failure_share: failures, refusal_share: refusals, ...totals } = traffic.totals;
  return (
    <div class="tiles">
      <Tile label="Mean rate" value={rate(totals.rate)} hint={counted(totals.requests, "request")} />
      <Tile
        label="Failed"
        value={percent(failures)}
        tone={failureTone(failures)}
        hint={counted(totals.failed, "request")}
      />
      <Tile label="p99" value={latency(totals.p99_ms)} hint={`median ${latency(totals.p50_ms)}`} />
      <Tile
        label="Refused"
        value={percent(refusals)}
        tone={refusalTone(refusals)}
        hint={counted(totals.refused, "request")}
      />
      <Tile label="Instances" value={count(traffic.instances)} tone={traffic.instances ? undefined : "bad"}>
        <Link class="hint" href={serviceLink(service, "instances")}>
          active now
        </Link>
      </Tile>
    </div>
  );
}

interface PairsProps {
  service: string;
  traffic: Traffic;
  slice: Slice;
  peer: string;
  restrain?: (part: Slice) => void;
}

function Pairs({ service, traffic, slice, peer, restrain }: PairsProps): JSX.Element {
  const narrowed = (part: Slice): string => serviceLink(service, "", { ...slice, ...part });
  const share = (row: Pair): number => row.requests / traffic.totals.requests;
  const columns: Column<Pair>[] = [
    {
      title: peer,
      order: (row) => row.caller,
      cell: ({ caller, inferred }) => (
        <div class="row">
          <Link class="cut" href={narrowed({ caller })}>
            {caller}
          </Link>
          {inferred && <Badge>inferred</Badge>}
        </div>
      ),
    },
    {
      title: "Route",
      order: (row) => row.route,
      cell: ({ route }) => (
        <Link class="cut" href={narrowed({ route })}>
          <RouteName route={route} />
        </Link>
      ),
    },
    {
      title: "Share",
      kind: "number",
      cell: (row) => (
        <>
          {percent(share(row))}
          <Bar share={share(row)} />
        </>
      ),
    },
    { title: "Peak", kind: "number", order: (row) => row.peak_rate ?? -1, cell: (row) => rate(row.peak_rate) },
    ...figureColumns<Pair>(),
    {
      title: "Actions",
      kind: "tools",
      cell: ({ route, caller }) =>
        restrain &&
        canRestrain({ route, caller }) && (
          <RestrainButton name={`${caller} on ${route}`} onClick={() => restrain({ route, caller })} />
        ),
    },
  ];
  const rest = traffic.pairs_left_out ? `; ${count(traffic.pairs_left_out)} more show once you filter` : "";
  return (
    <Card title={`${peer}s and routes`} hint={`Busiest first${rest}`}>
      <Table
        id="pairs"
        columns={columns}
        rows={traffic.pairs}
        rowKey={(row) => `${row.inferred}${row.caller} ${row.route}`}
      />
    </Card>
  );
}
