/** Which line of a chart has risen, and from what. */
import type { Traffic, TrafficLine } from "../../api/types";
import { sum } from "../../format";

const RECENT_STEPS = 2;
const LEAST_FACTOR = 4;
/** Below these, a rise is noise: in requests a second, and as a share of the traffic. */
const [LEAST_RATE, LEAST_SHARE] = [10, 0.3];

export interface Rise {
  line: TrafficLine;
  /** Its rate in the last steps, and in the calmest fortieth of the range. */
  now: number;
  before: number;
}

export function recent(rates: number[]): number {
  const last = rates.slice(-RECENT_STEPS);
  return sum(last, Number) / (last.length || 1);
}

export function calm(traffic: Traffic, rates: number[]): number {
  // The steps before the service had traffic say nothing, and its first is only a part of one.
  const first = traffic.times.findIndex((_, at) => traffic.callers.some((line) => line.rates[at]));
  const ordered = rates.slice(first + 1).toSorted((a, b) => a - b);
  return ordered[Math.floor(ordered.length / 40)] ?? recent(rates);
}

export function steepest(traffic: Traffic, lines: TrafficLine[]): Rise | undefined {
  return lines
    .filter((line) => !line.rest)
    .map((line) => ({ line, now: recent(line.rates), before: calm(traffic, line.rates) }))
    .toSorted((a, b) => b.now - b.before - (a.now - a.before))[0];
}

/** The caller whose rise accounts for much of the traffic at the end of the range. */
export function surge(traffic: Traffic): Rise | undefined {
  const rise = steepest(traffic, traffic.callers);
  if (!rise || rise.now < LEAST_FACTOR * rise.before) return undefined;
  const total = sum(traffic.callers, (line) => recent(line.rates));
  return rise.now - rise.before >= Math.max(LEAST_RATE, LEAST_SHARE * total) ? rise : undefined;
}
