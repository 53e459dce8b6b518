/** The fields of each kind of alert rule, and a rule in words. */
import type { Fields } from "../../api/types";
import { type Spec, text } from "../../ledger/form";

interface Kind {
  label: string;
  /** The start of the sentence that says when it fires. */
  words: string;
  /** Examples of its thresholds. */
  above?: string;
  below?: string;
  /** What it can be narrowed to. */
  scope: Spec[];
}

const SERVICE: Spec = { name: "service", label: "Services", placeholder: "Every service", hint: "Names or globs" };
const TRAFFIC: Spec[] = [
  SERVICE,
  { name: "route", label: "Route", placeholder: "Every route" },
  { name: "caller", label: "Caller", placeholder: "Every caller" },
  { name: "min_requests", label: "Least requests", hint: "Fewer are not judged" },
];

export const KINDS: Record<string, Kind> = {
  failure_rate: { label: "Failure rate", words: "The failure rate is", above: "5%", scope: TRAFFIC },
  p99: { label: "Latency", words: "p99 is", above: "500ms, or 4x the usual", scope: TRAFFIC },
  rate: { label: "Rate", words: "The rate is", above: "500/s, or 5x the usual", below: "1/s, or 0.2x", scope: TRAFFIC },
  refusals: { label: "Refusals", words: "The refused share is", above: "10%", scope: TRAFFIC },
  instances: { label: "Instances", words: "The instance count is", above: "20", below: "2", scope: [SERVICE] },
  breaker: { label: "An open breaker", words: "A breaker is open", scope: [SERVICE] },
  new_caller: { label: "A new caller", words: "A caller appears that was never seen", scope: TRAFFIC },
  silent_caller: { label: "A silent caller", words: "A steady caller is silent", scope: TRAFFIC },
  store_away: { label: "The store", words: "The store is away", scope: [] },
};

export function specsOf(name: string): Spec[] {
  const { above, below, scope = [] } = KINDS[name] ?? {};
  return [
    ...(above ? [{ name: "above", label: "Above", hint: `Such as ${above}`, required: !below, wide: !below }] : []),
    ...(below ? [{ name: "below", label: "Or below", hint: `Such as ${below}` }] : []),
    { name: "window", label: "Over the last", placeholder: "1m" },
    { name: "for", label: "For at least", placeholder: "Fires at once" },
    ...scope,
    {
      name: "severity",
      label: "Severity",
      wide: true,
      choices: [
        ["", "Usual for its kind"],
        ["critical", "Critical"],
        ["warning", "Warning"],
        ["info", "Info"],
      ],
    },
    {
      name: "mode",
      label: "Mode",
      hint: "In shadow it is listed, and sent nowhere",
      choices: [
        ["on", "On"],
        ["shadow", "Shadow"],
        ["off", "Off"],
      ],
    },
    { name: "note", label: "Note" },
  ];
}

const PHRASES = { above: "above", below: "below", service: "in", route: "on", caller: "from", for: "for" };

export function describe(rule: Fields): string {
  const phrases = Object.entries(PHRASES)
    .filter(([name]) => rule[name] != null)
    .map(([name, word]) => `${word} ${text(rule[name]).replace(/^([\d.]+)x$/, "$1 times the usual")}`);
  return [KINDS[text(rule.kind)]?.words, ...phrases].join(" ");
}
