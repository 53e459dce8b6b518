import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { type Slice, useIsAdmin } from "../../api/queries";
import type { Alerts, Incident } from "../../api/types";
import { counted, MINUTE, moment, rfc3339, span } from "../../format";
import { link, serviceLink } from "../../location";
import { Ago, Badge, Card, Dot, Empty, Notice } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { canRestrain, Restrain, RestrainButton } from "../rules/Restrain";
import { headline, severityTone, words } from "./Firing";
import { NewSilence } from "./Silences";

const MARGIN = 10 * MINUTE;
/** The findings that holding a caller back can mend. */
const LOAD = ["rate", "failure_rate", "p99"];

/** The service's charts around an incident. */
function chartsOf({ service, started, resolved }: Incident): string {
  const range =
    resolved == null
      ? {}
      : { since: rfc3339(started - MARGIN), until: rfc3339(Math.min(Date.now(), resolved + MARGIN)) };
  return service ? serviceLink(service, "", { since: undefined, until: undefined, ...range }) : link("/");
}

function Deliveries({ incident }: { incident: Incident }): JSX.Element {
  if (!incident.announced) return <Badge>{incident.silenced ? "silenced" : "not sent"}</Badge>;
  if (incident.deliveries.length === 0) return <Badge>no destination</Badge>;
  return (
    <div class="wrap">
      {incident.deliveries.map(({ destination, sent, attempts, error }) => (
        <Badge key={destination} tone={error ? "bad" : sent ? "good" : "muted"}>
          <span title={error ?? undefined}>
            {error
              ? `${destination}: failed ${counted(attempts, "time")}`
              : `${sent ? "sent" : "going"} to ${destination}`}
          </span>
        </Badge>
      ))}
    </div>
  );
}

const PAST: Column<Incident>[] = [
  {
    title: "Service",
    order: (row) => row.service ?? "",
    cell: (row) => (
      <div class="row">
        <Dot tone={severityTone(row.severity)} label={row.severity} />
        <Link href={chartsOf(row)}>{row.service ?? "Store"}</Link>
      </div>
    ),
  },
  { title: "What", kind: "text", cell: headline },
  { title: "Delivery", cell: (row) => <Deliveries incident={row} /> },
  { title: "Started", kind: "number", order: (row) => row.started, cell: (row) => moment(row.started) },
  { title: "Lasted", kind: "number", cell: (row) => span((row.resolved ?? row.started) - row.started) },
];

export function Incidents({ incidents, destinations, rules }: Alerts): JSX.Element {
  const [open, past] = [
    incidents.filter((each) => each.resolved == null),
    incidents.filter((each) => each.resolved != null),
  ];
  return (
    <>
      {destinations.length === 0 && (
        <Notice tone="info">
          Alerts wake nobody until they have <Link href={link("/alerts/destinations")}>a destination</Link>.
        </Notice>
      )}
      <Card title="Firing" hint={open.length > 0 && counted(open.length, "incident")}>
        {open.map((incident) => (
          <Open key={incident.id} incident={incident} />
        ))}
        {open.length === 0 && (
          <Empty icon="check" title="Nothing is firing">
            <p>
              <Link href={link("/alerts/rules")}>{counted(rules.length, "alert rule")}</Link> keep watch.
            </p>
          </Empty>
        )}
      </Card>
      {past.length > 0 && (
        <Card title="Resolved" hint="Newest first">
          <Table id="resolved" columns={PAST} rows={past} rowKey={(row) => row.id} />
        </Card>
      )}
    </>
  );
}

function Open({ incident }: { incident: Incident }): JSX.Element {
  const { service, severity, started, findings, change } = incident;
  const [target, setTarget] = useState<Slice>();
  const [isSilencing, setSilencing] = useState(false);
  const isAdmin = useIsAdmin();
  return (
    <article class={`incident ${severityTone(severity)}`}>
      <div class="wrap">
        <h3>{service ?? "Store"}</h3>
        <Badge tone={severityTone(severity)}>{severity}</Badge>
        <span class="hint">
          started <Ago time={started} />
        </span>
        <Deliveries incident={incident} />
        <span class="grow" />
        {isAdmin && !incident.silenced && (
          <button type="button" class="small" onClick={() => setSilencing(true)}>
            Silence
          </button>
        )}
        {service && (
          <Link class="button small" href={chartsOf(incident)}>
            Charts
          </Link>
        )}
      </div>
      {findings.map((finding) => {
        const { rule, kind, route, caller, active } = finding;
        const slice = { route: route ?? undefined, caller: caller ?? undefined };
        const isMendable = isAdmin && active && LOAD.includes(kind) && (route || caller) && canRestrain(slice);
        return (
          <div key={rule + route + caller} class="row">
            <Badge>{rule}</Badge>
            <span class={active ? undefined : "muted"}>
              {words(finding)}
              {!active && " (over)"}
            </span>
            {isMendable && <RestrainButton name={caller ?? route ?? ""} onClick={() => setTarget(slice)} />}
          </div>
        );
      })}
      {change && service && (
        <p class="hint">
          <Link href={serviceLink(service, "rules", { revision: String(change.revision) })}>
            Revision {change.revision}
          </Link>{" "}
          by {change.author} changed {change.rules.join(", ")} at {moment(change.at)}. {change.note}
        </p>
      )}
      {target && service && <Restrain service={service} target={target} onClose={() => setTarget(undefined)} />}
      {isSilencing && (
        <NewSilence
          service={service ?? ""}
          rule={service ? "" : findings[0]?.rule}
          onClose={() => setSilencing(false)}
        />
      )}
    </article>
  );
}
