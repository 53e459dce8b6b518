/** The span of time that the pages show. It is live unless it has an end. */
import { DAY, HOUR, MINUTE, rfc3339, SECOND } from "./format";
import { setParams, useParam } from "./location";

export const PRESETS = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["2d", "Last 2 days"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
] as const;

export const DEFAULT_SINCE = "15m";
const BUCKET = 4 * SECOND;
const SHORTEST = 10 * BUCKET;
const LONGEST = 30 * DAY;
const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };

export interface Range {
  /** As they stand in the link: a time ago, or a time. */
  since: string;
  until: string | undefined;
  length: number;
}

export const RECENT: Range = { since: DEFAULT_SINCE, until: undefined, length: 15 * MINUTE };

/** The length of a duration such as `15m`. */
export function duration(text: string): number | undefined {
  const [, amount, unit = ""] = text.match(/^(\d+)([smhd])$/) ?? [];
  return amount === undefined ? undefined : Number(amount) * (UNITS[unit] ?? 1);
}

export function instant(text: string | undefined): number {
  if (text === undefined) return Date.now();
  const past = duration(text);
  return past === undefined ? Date.parse(text) : Date.now() - past;
}

export function useRange(): Range {
  const [since] = useParam("since", DEFAULT_SINCE);
  const until = useParam("until")[0] || undefined;
  const length = Math.round((instant(until) - instant(since)) / SECOND) * SECOND;
  return length > 0 ? { since, until, length } : RECENT;
}

export function zoomTo(from: number, until: number): void {
  const spare = Math.max(0, SHORTEST - (until - from)) / 2;
  const [start, end] = [Math.floor((from - spare) / BUCKET), Math.ceil((until + spare) / BUCKET)];
  setParams({ since: rfc3339(start * BUCKET), until: rfc3339(end * BUCKET) });
}

export function goLive(since: string): void {
  setParams({ since: since === DEFAULT_SINCE ? undefined : since, until: undefined });
}

/** Triples the range about its middle. One that reaches the present is live again. */
export function zoomOut({ until, length }: Range): void {
  const end = instant(until);
  if (end + length < Date.now() && length < LONGEST) zoomTo(end - 2 * length, end + length);
  else
    goLive(
      PRESETS.find(([since]) => (duration(since) ?? 0) > Math.max(length, Date.now() - end + length))?.[0] ?? "30d",
    );
}

/** How often a range is read again. A long one changes slowly, and costs more. */
export function refreshMs({ until, length }: Range): number | false {
  if (instant(until) < Date.now() - MINUTE) return false;
  return Math.min(MINUTE, Math.max(BUCKET, length / 900));
}
