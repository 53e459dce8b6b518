/** What a draft would have refused in the stored history. */
import type { UseQueryResult } from "@tanstack/preact-query";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { api, isProblem, type Problem, SERVICE } from "../../api/client";
import { useLive, useSession, useSettled } from "../../api/queries";
import type { Backtest, Fields } from "../../api/types";
import { Chart } from "../../chart/Chart";
import { OUTCOME_COLORS } from "../../chart/colors";
import type { Picture } from "../../chart/plot";
import { count, counted, figure, percent, span } from "../../format";
import { Bar } from "../../ui/figures";
import { Failure, RouteName } from "../../ui/parts";

type Tried = Backtest["rules"][number];
type Refused = Pick<Tried, "refused_min" | "refused_max">;

export interface Trial {
  query: UseQueryResult<Backtest>;
  /** What is wrong with the draft. */
  mistake: Problem | undefined;
}

/** Tries a draft once the typing pauses. */
export function useBacktest(
  service: string,
  draft: { set?: Record<string, Fields>; file?: string },
  since = "2d",
): Trial {
  const body = useSettled(draft);
  const params = { path: { namespace: useSession().namespace, service }, query: { since } };
  const query = useLive(
    ["backtest", service, since, body],
    (signal) => api.POST(`${SERVICE}/rules/backtest`, { params, body, signal }),
    false,
  );
  return { query, mistake: isProblem(query.error, 422) ? query.error : undefined };
}

const amount = ({ refused_min: least, refused_max: most }: Refused): string =>
  least === most ? count(least) : `${count(least)} to ${count(most)}`;

interface Props {
  backtest: Trial;
  /** The one rule to show. Left out, a line for each. */
  only?: string;
  brief?: boolean;
}

export function BacktestPanel({ backtest: { query, mistake }, only, brief }: Props): JSX.Element {
  const { data } = query;
  const tried = data?.rules.find(({ rule }) => rule === only);
  let body: ComponentChildren;
  if (mistake) body = <p class="muted">Nothing to try yet: {mistake.detail}</p>;
  else if (query.error) body = <Failure error={query.error} />;
  else if (!data) body = <p class="muted">Trying it on the history…</p>;
  else if (data.from == null || data.until == null) body = <p class="muted">There is no history to try it on yet.</p>;
  else if (only !== undefined && !tried) {
    body = <p class="muted">{query.isFetching ? "Trying it on the history…" : "It refuses nothing."}</p>;
  } else {
    const whole = tried ?? data;
    const share = whole.refused_max / (whole.requests || 1);
    body = (
      <>
        <p>
          <strong class={whole.refused_max ? "verdict refused" : "verdict good"}>
            Would have refused {whole.refused_max ? amount(whole) : "nothing"}
          </strong>
          <span class="hint">
            of {counted(whole.requests, "request")} in {span(data.until - data.from)} of history
            {share > 0 &&
              `, ${whole.refused_min === whole.refused_max || share < 0.001 ? "" : "up to "}${percent(share)}`}
            {tried &&
              tried.refused_worst > tried.refused_max &&
              `; ${count(tried.refused_worst)} if they came in bursts`}
          </span>
        </p>
        {tried && !brief && <Detail backtest={data} tried={tried} />}
        {/* A template can cover more than the route that it was taken from. */}
        {tried && brief && tried.routes.length > 1 && <Parts title="On which routes" parts={tried.routes} />}
        {!tried && <Parts title="By rule" parts={data.rules.map((row) => ({ ...row, name: row.rule }))} />}
        {(tried ? [tried] : data.rules).flatMap(({ rule, unknowns }) =>
          unknowns.map(({ text }) => (
            <p key={rule + text} class="hint sentence">
              {text}
              {tried ? "." : ` (${rule}).`}
            </p>
          )),
        )}
      </>
    );
  }
  return (
    <section class="backtest stack" aria-label="Backtest" aria-live="polite" aria-busy={query.isFetching}>
      {!brief && <h3>On past traffic</h3>}
      {body}
    </section>
  );
}

function Detail({ backtest, tried }: { backtest: Backtest; tried: Tried }): JSX.Element | null {
  const picture = useMemo((): Picture => {
    const { step_ms: step } = backtest;
    const start = Math.min(backtest.from ?? 0, tried.times[0]?.at ?? Number.POSITIVE_INFINITY);
    const times = Array.from(
      { length: Math.ceil(((backtest.until ?? 0) - start) / step) },
      (_, at) => start + at * step,
    );
    const steps = new Map(tried.times.map((each) => [Math.round((each.at - start) / step), each]));
    const line = (key: keyof Refused): number[] => times.map((_, at) => steps.get(at)?.[key] ?? 0);
    const lines = [
      { name: "at most", color: "#c9b2f7", values: line("refused_max") },
      { name: "at least", color: OUTCOME_COLORS.limited, values: line("refused_min") },
    ];
    return { times, from: start, until: times.at(-1) ?? start + step, lines, format: figure };
  }, [backtest, tried]);
  if (tried.refused_max === 0) return null;
  return (
    <>
      <div>
        <h4>When, for each {span(backtest.step_ms)}</h4>
        <Chart label="Refusals over time" picture={picture} zooms={false} />
      </div>
      <Parts title="Whose" parts={tried.callers} />
      <Parts title="On which routes" parts={tried.routes} />
    </>
  );
}

const PARTS_SHOWN = 8;

function Parts({
  title,
  parts,
}: {
  title: string;
  parts: (Refused & { name: string; requests: number })[];
}): JSX.Element | null {
  const refused = parts.filter((part) => part.refused_max > 0).toSorted((a, b) => b.refused_max - a.refused_max);
  if (refused.length === 0) return null;
  return (
    <div>
      <h4>{title}</h4>
      {refused.slice(0, PARTS_SHOWN).map((part) => (
        <div key={part.name} class="row part">
          <span class="grow cut">
            <RouteName route={part.name} />
          </span>
          <span>{amount(part)}</span>
          <span class="hint">of {count(part.requests)}</span>
          <Bar share={part.refused_min / (part.requests || 1)} most={part.refused_max / (part.requests || 1)} />
        </div>
      ))}
      {refused.length > PARTS_SHOWN && <span class="hint">and {refused.length - PARTS_SHOWN} more</span>}
    </div>
  );
}
