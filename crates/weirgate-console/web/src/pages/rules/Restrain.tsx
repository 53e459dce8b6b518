/** From a chart to "limit, block or degrade this for 30 minutes". */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useEdit, useLedger } from "../../api/ledger";
import { type Slice, useRules, useTraffic } from "../../api/queries";
import { type Fields, fieldsOf, type RuleRow, type Rules, type Traffic } from "../../api/types";
import { rate, sum } from "../../format";
import { RECENT } from "../../range";
import { Dialog } from "../../ui/Dialog";
import { Icon } from "../../ui/Icon";
import { Choice, Field } from "../../ui/inputs";
import { Failure } from "../../ui/parts";
import { calm, recent } from "../service/rise";
import { BacktestPanel, useBacktest } from "./Backtest";

/** The row that holds all names past the cap. No rule can name it. */
const OVERFLOW = "(other)";

const KINDS = { limit: "Limit", block: "Block", degrade: "Degrade" } as const;
type Kind = keyof typeof KINDS;

const EFFECTS: Record<Kind, string> = {
  limit: "Requests over the limit get 429.",
  block: "Every request gets 403.",
  degrade: "Every request gets 503 at once.",
};

export const LASTS = [
  ["10m", "10 minutes"],
  ["30m", "30 minutes"],
  ["2h", "2 hours"],
  ["24h", "24 hours"],
] as const;

export const canRestrain = ({ route, caller }: Slice): boolean => route !== OVERFLOW && caller !== OVERFLOW;

export function RestrainButton({ name, onClick }: { name: string; onClick: () => void }): JSX.Element {
  return (
    <button type="button" class="small" aria-label={`Limit ${name}`} title="Limit, block or degrade" onClick={onClick}>
      <Icon name="limit" />
      Limit
    </button>
  );
}

/** An id that says what the rule is. It is that of an earlier rule only if that is a passing one for the same thing. */
function idFor(rule: Fields, { caller, route }: Slice, others: RuleRow[]): string {
  const words =
    [rule.kind, caller, route]
      .join(" ")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const stem = words.join("-").slice(0, 80);
  const aim = ({ kind, route, callers, callee }: Fields): string => JSON.stringify([kind, route, callers, callee]);
  for (let number = 1; ; number++) {
    const id = number === 1 ? stem : `${stem}-${number}`;
    const taken = others.find((other) => other.id === id);
    if (!taken || (fieldsOf(taken.rule).until && aim(fieldsOf(taken.rule)) === aim(rule))) return id;
  }
}

interface Props {
  service: string;
  target: Slice;
  onClose: () => void;
}

export function Restrain(props: Props): JSX.Element | null {
  const rules = useRules(props.service, RECENT);
  const traffic = useTraffic(props.service, RECENT, props.target);
  // The change must be based on the revision that is in force, not on one that an earlier page read.
  if (rules.data && traffic.data && rules.isFetchedAfterMount)
    return <Form {...props} rules={rules.data} traffic={traffic.data} />;
  const error = rules.error ?? traffic.error;
  return (
    error && (
      <Dialog title="Limit, block or degrade" onClose={props.onClose}>
        <Failure error={error} />
      </Dialog>
    )
  );
}

function Form({ service, target, onClose, rules, traffic }: Props & { rules: Rules; traffic: Traffic }): JSX.Element {
  const isOutbound = target.side === "outbound";
  const rates = traffic.times.map((_, at) => sum(traffic.callers, (line) => line.rates[at] ?? 0));
  const [now, before] = [recent(rates), calm(traffic, rates)];
  const [kind, setKind] = useState<Kind>("limit");
  const [limit, setLimit] = useState(
    `${Math.ceil(Math.max(1, now > 4 * before ? Math.max(2 * before, now / 10) : now))}/s`,
  );
  const [lasts, setLasts] = useState<string>("30m");
  const [note, setNote] = useState("");
  const [peer, setPeer] = useState(target.caller ?? (isOutbound ? (traffic.callers[0]?.name ?? "") : ""));
  const [route, setRoute] = useState(target.route ?? "");
  const caller = peer.trim() || undefined;
  const rule: Fields = {
    kind,
    route: route.trim() || undefined,
    ...(isOutbound ? { callee: peer } : { callers: caller && [caller] }),
    ...(kind === "limit" && { limit, scope: "fleet" }),
    note: note.trim() || undefined,
  };
  const id = idFor(rule, { caller, route }, rules.rules);
  const ledger = useLedger("rules", service);
  const { state } = useEdit(ledger, rules.revision, `${id} is in force`, onClose);
  const backtest = useBacktest(service, { set: { [id]: rule } }, "1h");
  const problem = (field: string): string | undefined =>
    backtest.mistake?.field === field ? backtest.mistake.detail : undefined;
  const action = {
    label: `${KINDS[kind]} for ${LASTS.find(([value]) => value === lasts)?.[1]}`,
    danger: kind !== "limit",
    run: () => state.mutate((base) => ledger.patch({ base_revision: base, set: { [id]: rule }, lasts, note })),
  };
  const kinds = (Object.entries(KINDS) as [Kind, string][]).filter(([name]) => !isOutbound || name !== "block");
  const title = isOutbound
    ? `Hold back calls from ${service} to ${peer}`
    : `Hold back ${caller ?? "every caller"} at ${service}`;
  return (
    <Dialog title={title} onClose={onClose} action={action} state={state}>
      <div class="fields">
        <Choice label="Action" value={kind} options={kinds} onChange={setKind} hint={EFFECTS[kind]} />
        {kind === "limit" ? (
          <Field
            label="Limit, for all instances together"
            autofocus
            required
            value={limit}
            onChange={setLimit}
            error={problem("limit")}
            hint={`Now ${rate(now)}; ${rate(before)} when calm.`}
          />
        ) : (
          <span />
        )}
        <Field
          label={isOutbound ? "Callee" : "Caller"}
          placeholder="Every caller"
          required={isOutbound}
          value={peer}
          onChange={setPeer}
          error={problem(isOutbound ? "callee" : "callers")}
          suggestions={traffic.callers.filter((line) => !line.rest).map((line) => line.name)}
        />
        <Field
          label="Route"
          placeholder="Every route"
          value={route}
          onChange={setRoute}
          error={problem("route")}
          suggestions={traffic.routes.filter((line) => !line.rest).map((line) => line.name)}
        />
        <Choice label="For" wide value={lasts} options={LASTS} onChange={setLasts} />
        <Field label="Note" wide placeholder="Why, for whoever reads the history" value={note} onChange={setNote} />
      </div>
      <BacktestPanel backtest={backtest} only={id} brief />
    </Dialog>
  );
}
