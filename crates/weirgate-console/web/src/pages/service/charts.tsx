/** A service's four charts. */
import type { JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Slice } from "../../api/queries";
import type { Traffic } from "../../api/types";
import { Chart, Swatch } from "../../chart/Chart";
import { assignColors, LATENCY_COLORS, OUTCOME_COLORS, REST } from "../../chart/colors";
import type { Line, Mark, Picture } from "../../chart/plot";
import { count, latency, moment, percent, rate } from "../../format";
import { serviceLink } from "../../location";
import { failureTone } from "../../ui/figures";
import { Card, RouteName } from "../../ui/parts";
import { canRestrain, RestrainButton } from "../rules/Restrain";

interface Props {
  service: string;
  traffic: Traffic;
}

function picture({ times, range }: Traffic, lines: Line[], format: Picture["format"], stacked = true): Picture {
  return { times, from: times[0] ?? range.from, until: times.at(-1) ?? range.until, lines, format, stacked };
}

function marks({ service, traffic }: Props): Mark[] {
  return traffic.changes.map(({ revision, at, author, note, rules }) => ({
    time: at,
    label: `r${revision}`,
    text: `Revision ${revision} at ${moment(at)}: ${author} changed ${rules.join(", ")}. ${note}`,
    href: serviceLink(service, "rules", { revision: String(revision) }),
  }));
}

interface BreakdownProps extends Props {
  by: "caller" | "route";
  title: string;
  slice: Slice;
  restrain?: (part: Slice) => void;
}

export function Breakdown({ by, title, slice, restrain, ...props }: BreakdownProps): JSX.Element {
  const { service, traffic } = props;
  const rows = by === "caller" ? traffic.callers : traffic.routes;
  const colors = useRef(new Map<string, string>());
  const drawn = useMemo(() => {
    const names = rows.filter((row) => !row.rest).map((row) => row.name);
    colors.current = assignColors(names, colors.current);
    const lines = rows.map(({ name, rates }) => ({ name, values: rates, color: colors.current.get(name) ?? REST }));
    // The busiest lies on top, where its swings do not shake the others.
    return picture(traffic, lines.toReversed(), rate);
  }, [traffic, rows]);
  const isTarget = (name: string): boolean => colors.current.has(name) && canRestrain({ ...slice, [by]: name });
  const pick = restrain && {
    hint: (line: Line) => (isTarget(line.name) ? "Click to limit, block or degrade" : undefined),
    run: (line: Line) => isTarget(line.name) && restrain({ [by]: line.name }),
  };
  return (
    <Card title={title} hint="Requests a second">
      <Chart label={title} picture={drawn} marks={marks(props)} pick={pick}>
        <ul class="legend">
          {rows.map(({ name, rest, ...row }) => (
            <li key={name}>
              <Swatch color={colors.current.get(name) ?? REST} />
              <span class="grow cut">
                {rest ? (
                  name
                ) : (
                  <Link href={serviceLink(service, "", { ...slice, [by]: name })} title={`Show only ${name}`}>
                    <RouteName route={name} />
                  </Link>
                )}
              </span>
              {failureTone(row.failure_share) && (
                <small class={failureTone(row.failure_share)}>{percent(row.failure_share)} failed</small>
              )}
              <span class="figure">
                {rate(row.rates.at(-1))} <span class="hint">last</span>
              </span>
              {restrain && (
                <span class="action">
                  {isTarget(name) && <RestrainButton name={name} onClick={() => restrain({ [by]: name })} />}
                </span>
              )}
            </li>
          ))}
        </ul>
      </Chart>
    </Card>
  );
}

function Keys({ lines, value }: { lines: Line[]; value: (name: string) => string }): JSX.Element {
  return (
    <ul class="keys">
      {lines.map(({ name, color }) => (
        <li key={name}>
          <Swatch color={color} />
          {name} <span class="muted">{value(name)}</span>
        </li>
      ))}
    </ul>
  );
}

type Outcome = keyof typeof OUTCOME_COLORS;

export function Outcomes(props: Props): JSX.Element {
  const { traffic } = props;
  const drawn = useMemo(() => {
    const names = (Object.keys(OUTCOME_COLORS) as Outcome[]).filter((name) => traffic.totals[name] > 0);
    const lines = names.map((name) => ({ name, color: OUTCOME_COLORS[name], values: traffic.outcomes[name] ?? [] }));
    // Failures lie on the axis, where a few of them do not outline all the rest in red.
    return picture(traffic, lines.toReversed(), rate);
  }, [traffic]);
  return (
    <Card title="By outcome" hint="Requests a second">
      <Chart label="By outcome" picture={drawn} marks={marks(props)}>
        <Keys lines={drawn.lines.toReversed()} value={(name) => count(traffic.totals[name as Outcome])} />
      </Chart>
    </Card>
  );
}

type Quantile = keyof typeof LATENCY_COLORS;

export function Latency(props: Props): JSX.Element {
  const { traffic } = props;
  const drawn = useMemo(() => {
    const names = Object.keys(LATENCY_COLORS) as Quantile[];
    const lines = names.map((name) => ({ name, color: LATENCY_COLORS[name], values: traffic.latency[`${name}_ms`] }));
    return picture(traffic, lines, latency, false);
  }, [traffic]);
  return (
    <Card title="Latency" hint="To the response's head, kept by the minute">
      <Chart label="Latency" picture={drawn} marks={marks(props)}>
        <Keys lines={drawn.lines} value={(name) => latency(traffic.totals[`${name as Quantile}_ms`])} />
      </Chart>
    </Card>
  );
}
