/** Colours that read on both themes. Red is kept for failures. */
const PALETTE = ["#3987f0", "#f08c2e", "#22b3a0", "#a56de2", "#d6b41f", "#e668ad", "#6cb33f", "#42bde6"];

export const REST = "#8b96a8";

export const OUTCOME_COLORS = {
  ok: "#2fae72",
  limited: "#9a6bf0",
  denied: "#e668ad",
  degraded: "#f0a22e",
  cancelled: REST,
  failed: "#ea4453",
} as const;

export const LATENCY_COLORS = { p50: "#22b3a0", p90: "#3987f0", p99: "#f08c2e" } as const;

/** Gives each name a colour of its own. A name in `before` keeps its colour, so lines do not swap as ranks change. */
export function assignColors(names: string[], before: ReadonlyMap<string, string>): Map<string, string> {
  const colors = new Map([...before].filter(([name]) => names.includes(name)));
  for (const name of names.filter((name) => !colors.has(name))) {
    colors.set(name, PALETTE.find((color) => ![...colors.values()].includes(color)) ?? REST);
  }
  return colors;
}
