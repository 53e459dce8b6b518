/** Figures and times, as they are shown. Times are Unix milliseconds, and lengths of time are milliseconds. */

export const NONE = "–";

type Figure = number | null | undefined;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** Three significant digits. What is not zero never reads as zero. */
export function figure(value: Figure): string {
  if (value == null) return NONE;
  if (value > 0 && value < 0.01) return "<0.01";
  if (value < 1) return String(Number(value.toFixed(2)));
  return (value >= 10_000 ? compact : short).format(value);
}

export const count = (value: Figure): string => (value == null ? NONE : whole.format(value));

export const rate = (perSecond: Figure): string => (perSecond == null ? NONE : `${figure(perSecond)}/s`);

export function percent(share: Figure): string {
  if (share == null) return NONE;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export function latency(ms: Figure): string {
  if (ms == null) return NONE;
  return ms >= 1000 ? `${figure(ms / 1000)} s` : `${figure(ms)} ms`;
}

export const counted = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

const UNITS = [
  ["d", DAY],
  ["h", HOUR],
  ["min", MINUTE],
] as const;

/** A length of time in its largest unit that leaves at least two. */
export function span(length: number): string {
  const [unit, size] = UNITS.find(([, size]) => length >= 2 * size || length === size) ?? ["s", SECOND];
  return `${Math.max(0, Math.round(length / size))} ${unit}`;
}

export const ago = (time: number): string => `${span(Date.now() - time)} ago`;

const clockFormat = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const dayFormat = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export const day = (time: number): string => dayFormat.format(time);
export const clock = (time: number): string => clockFormat.format(time);

/** A time in the browser's zone, with its day unless that is today. */
export function moment(time: number): string {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return isToday ? clock(time) : `${day(time)}, ${clock(time)}`;
}

export const rfc3339 = (time: number): string => new Date(time).toISOString().replace(/\.\d+/, "");

/** The order of names in which `web-2` comes before `web-10`. */
export const byName: (a: string, b: string) => number = new Intl.Collator("en", { numeric: true }).compare;

export const sum = <T>(items: readonly T[], of: (item: T) => number): number =>
  items.reduce((total, item) => total + of(item), 0);
