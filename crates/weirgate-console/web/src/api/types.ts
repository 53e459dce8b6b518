/** Names for what the API answers. `schema.d.ts` is made from its description, by `npm run schema`. */
import type { NAMESPACE, SERVICE } from "./client";
import type { paths } from "./schema";

type Answer<Operation> = Operation extends { responses: { 200: { content: { "application/json": infer T } } } }
  ? T
  : never;
type Got<Path extends keyof paths> = paths[Path] extends { get: infer Operation } ? Answer<Operation> : never;
type InNamespace = typeof NAMESPACE;
type InService = typeof SERVICE;

export type Session = Got<"/api/v1/session">;
export type Token = Got<"/api/v1/tokens">[number];

export type Overview = Got<`${InNamespace}/overview`>;
export type ServiceRow = Overview["services"][number];
export type Health = ServiceRow["health"];

export type Traffic = Got<`${InService}/traffic`>;
export type Figures = Traffic["totals"];
export type TrafficLine = Traffic["callers"][number];
export type Pair = Traffic["pairs"][number];

export type Topology = Got<`${InNamespace}/topology`>;
export type TopologyNode = Topology["nodes"][number];
export type TopologyEdge = Topology["edges"][number];

export type Instance = Got<`${InNamespace}/instances`>[number];
export type InstanceEvent = Got<`${InNamespace}/instances/history`>[number];

export type Rules = Got<`${InService}/rules`>;
export type RuleRow = Rules["rules"][number];
export type Revision = Got<`${InService}/rules/history`>[number];
export type Edited = Answer<paths[`${InService}/rules`]["patch"]>;
export type Change = Edited["changes"][number];
export type Address = Got<`${InNamespace}/addresses`>["names"][number];

export type Alerts = Got<`${InNamespace}/alerts`>;
export type Incident = Alerts["incidents"][number];
export type Silence = Alerts["silences"][number];
export type AlertRule = Alerts["rules"][number];

export type Backtest = Answer<paths[`${InService}/rules/backtest`]["post"]>;
export type Suggestion = Got<`${InService}/rules/suggest`>["rules"][number];
export type Impact = Got<`${InService}/impact`>;
export type Explanation = Got<`${InService}/explain`>;

/** A rule's fields. The API checks them; the pages only carry them. */
export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Fields) : {};
