/** The fields of each kind of rule, and a rule in words. */
import type { Fields } from "../../api/types";
import { type Spec, type Texts, text } from "../../ledger/form";

export const KINDS = {
  limit: ["Limit", "Caps the rate. Requests over it get 429."],
  concurrency: ["Concurrency", "Caps the requests in flight. Those over it get 429."],
  whitelist: ["Whitelist", "Only these callers may call; others get 403. The most specific route's whitelist decides."],
  block: ["Block", "These callers get 403."],
  breaker: ["Breaker", "Answers 503 for a while once too many requests fail or are slow."],
  degrade: ["Degrade", "Answers at once, with 503 or a fallback, and spares the app."],
  route: ["Route", "Only gives a route its name in charts. It refuses nothing."],
} as const;

export type Kind = keyof typeof KINDS;

const PER: Spec = {
  name: "per",
  label: "One budget per",
  placeholder: "node",
  suggestions: ["node", "caller", "address", "header:x-api-key", "query:user"],
  hint: "node, caller, address, header:NAME or query:NAME",
};

const FALLBACK: Spec[] = [
  { name: "fallback.status", label: "Status", placeholder: "200", heading: "Fallback, in place of the 503" },
  {
    name: "fallback.content_type",
    label: "Content type",
    placeholder: "text/plain",
    suggestions: ["application/json"],
  },
  { name: "fallback.body", label: "Body", shape: "body", wide: true },
];

function limit(texts: Texts): Spec[] {
  const isShared = ["", "node"].includes(texts.per?.trim().toLowerCase() ?? "");
  const fair: Spec = {
    name: "fair",
    label: "At the limit, refuse",
    choices: [
      ["true", "Heaviest first"],
      ["false", "Whoever is next"],
    ],
  };
  const priority: Spec = {
    name: "priority",
    label: "Priorities",
    shape: "table",
    placeholder: "Such as checkout = 1, batch-* = -1",
    hint: "Higher is served first. Others have 0.",
  };
  return [
    { name: "limit", label: "Limit", required: true, hint: "Such as 100/s or 6000/min" },
    {
      name: "scope",
      label: "Counted for",
      choices: [
        ["node", "Each node"],
        ["fleet", "The whole fleet"],
      ],
    },
    PER,
    { name: "burst", label: "Burst", hint: "Paces the limit: this many at once" },
    ...(isShared ? [fair] : []),
    ...(isShared && texts.fair !== "false" ? [priority] : []),
  ];
}

const BREAKER: Spec[] = [
  { name: "failure_rate", label: "Failure rate", placeholder: "Such as 50%", heading: "Opens on any of" },
  { name: "consecutive_failures", label: "Failures in a row" },
  { name: "slow_rate", label: "Slow rate", placeholder: "Such as 80%" },
  { name: "slower_than", label: "Slow means over", placeholder: "Such as 2s" },
  { name: "window", label: "Window", placeholder: "10s", heading: "Tuning" },
  { name: "min_requests", label: "Least requests in the window", placeholder: "20" },
  { name: "open_for", label: "Stays open for", placeholder: "5s" },
  { name: "probes", label: "Probes", placeholder: "1" },
  { name: "failure_statuses", label: "Statuses that are failures", shape: "list", placeholder: "5xx", wide: true },
];

export function specsOf(kind: Kind, texts: Texts, seen: { routes: string[]; callers: string[] }): Spec[] {
  const isAccess = kind === "whitelist" || kind === "block";
  const route: Spec = {
    name: "route",
    label: "Route",
    placeholder: kind === "route" ? "GET /orders/{id}" : "Every route",
    required: kind === "route",
    suggestions: seen.routes,
    hint: "{name} is one segment, {*name} the rest",
  };
  const callers: Spec = {
    name: "callers",
    label: "Callers",
    shape: "list",
    placeholder: kind === "whitelist" ? "Nobody" : "Everyone",
    suggestions: seen.callers,
    hint: "Names, globs or networks, with commas",
  };
  const own: Record<Kind, Spec[]> = {
    limit: limit(texts),
    concurrency: [{ name: "max_in_flight", label: "Most in flight", required: true }, PER],
    whitelist: [],
    block: [],
    breaker: [...BREAKER, ...FALLBACK],
    degrade: FALLBACK,
    route: [],
  };
  const callee: Spec = { name: "callee", label: "Callee", placeholder: "Only for a rule on its own calls" };
  return [
    ...(isAccess ? [] : [callee]),
    route,
    ...(kind === "route" ? [] : [callers]),
    ...own[kind],
    {
      name: "mode",
      label: "Mode",
      heading: "In force",
      hint: "Shadow counts, and refuses nothing",
      choices: [
        ["enforce", "Enforce"],
        ["shadow", "Shadow"],
        ["off", "Off"],
      ],
    },
    { name: "until", label: "Until", placeholder: "Always", hint: "For a while, as 30m, or 2030-01-31T18:00Z" },
    { name: "note", label: "Note", wide: true },
  ];
}

/** What a rule does, without its route. */
export function describe(rule: Fields): string {
  const given = (name: string, words: (value: string) => string): string[] =>
    rule[name] == null || text(rule[name]) === "" ? [] : [words(text(rule[name]))];
  const whom = [...given("callers", (names) => `for ${names}`), ...given("callee", (name) => `on calls to ${name}`)];
  const per = rule.per === "node" ? [] : given("per", (key) => `per ${key}`);
  const fallback = given("fallback", () => "with a fallback");
  const trips = [
    ...given("failure_rate", (share) => `${share} failed`),
    ...given("slow_rate", (share) => `${share} over ${rule.slower_than}`),
    ...given("consecutive_failures", (number) => `${number} failures in a row`),
  ];
  const words: Record<Kind, string[]> = {
    limit: [
      text(rule.limit),
      ...per,
      rule.scope === "fleet" ? "across the fleet" : "on each node",
      ...whom,
      ...given("burst", (burst) => `(burst ${burst})`),
      ...given("priority", (ranks) => `(priorities ${ranks})`),
    ],
    concurrency: [`${rule.max_in_flight} in flight`, ...per, ...whom],
    whitelist: [
      given("callers", (names) => (names === "*" ? "Open to anyone" : `Only ${names}`))[0] ?? "Closed to all",
    ],
    block: [`Blocks ${text(rule.callers) || "everyone"}`],
    breaker: [`Opens at ${trips.join(" or ")}`, ...whom, ...fallback],
    degrade: ["Answers at once", ...whom, ...fallback],
    route: ["Names the route", ...whom],
  };
  return words[rule.kind as Kind]?.join(" ") ?? "";
}
