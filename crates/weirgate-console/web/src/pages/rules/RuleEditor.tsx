import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useEdit, useLedger } from "../../api/ledger";
import { useIsAdmin, useTraffic } from "../../api/queries";
import { fieldsOf, type RuleRow, type Rules, type TrafficLine } from "../../api/types";
import { Inputs, type Texts, toFields, toTexts } from "../../ledger/form";
import { RECENT } from "../../range";
import { Dialog } from "../../ui/Dialog";
import { Choice, Field } from "../../ui/inputs";
import { BacktestPanel, useBacktest } from "./Backtest";
import { KINDS, type Kind, specsOf } from "./kinds";

interface Props {
  service: string;
  rules: Rules;
  /** Left out for a new rule. */
  row?: RuleRow;
  onClose: () => void;
}

const names = (lines: TrafficLine[] = []): string[] => lines.filter((line) => !line.rest).map((line) => line.name);

/** One rule's form, beside what it would have done. A viewer may try drafts, and cannot save them. */
export function RuleEditor({ service, rules, row, onClose }: Props): JSX.Element {
  const [before] = useState(fieldsOf(row?.rule));
  const [typedId, setId] = useState(row?.id ?? "");
  const [kind, setKind] = useState(Object.hasOwn(KINDS, String(before.kind)) ? (before.kind as Kind) : "limit");
  const [texts, setTexts] = useState({
    // A fallback with no fields is one all the same, and an empty form would remove it.
    ...(JSON.stringify(before.fallback) === "{}" && { "fallback.status": "200" }),
    ...toTexts(before),
  } as Texts);
  const traffic = useTraffic(service, RECENT).data;
  const specs = specsOf(kind, texts, { routes: names(traffic?.routes), callers: names(traffic?.callers) });
  const { until, ...fields } = toFields(specs, texts, before);
  // A length of time is counted from the store's clock when the rule is saved.
  const lasts = typeof until === "string" && !/^\d{4}-/.test(until) ? until : undefined;
  const rule = { kind, ...fields, until: lasts ? undefined : until };

  const isFree = (id: string): boolean => id === row?.id || !rules.rules.some((other) => other.id === id);
  let unnamed: string = kind;
  for (let number = 2; !isFree(unnamed); number++) unnamed = `${kind}-${number}`;
  const id = typedId.trim() || unnamed;
  const ledger = useLedger("rules", service);
  const { state } = useEdit(ledger, rules.revision, `${id} is saved`, onClose);
  const backtest = useBacktest(service, {
    set: { [row?.id ?? unnamed]: { ...rule, mode: undefined, until: undefined } },
  });
  const remove = row && row.id !== id ? [row.id] : [];
  const run = (): void =>
    state.mutate((base) => ledger.patch({ base_revision: base, set: { [id]: rule }, remove, lasts }));
  return (
    <Dialog
      title={row ? `Edit ${row.id}` : `New rule for ${service}`}
      wide
      onClose={onClose}
      state={state}
      action={useIsAdmin() ? { label: "Save", run, disabled: !isFree(id) } : undefined}
    >
      <div class="halves">
        <div class="fields">
          <Choice
            label="Kind"
            wide
            value={kind}
            options={Object.entries(KINDS).map(([name, [label]]) => [name as Kind, label])}
            onChange={setKind}
            hint={KINDS[kind][1]}
          />
          <Field
            label="Id"
            wide={specs[0]?.name !== "callee"}
            placeholder={unnamed}
            value={typedId}
            onChange={setId}
            error={isFree(id) ? undefined : "Another rule has this id."}
          />
          <Inputs specs={specs} texts={texts} onChange={setTexts} mistake={backtest.mistake} />
        </div>
        <BacktestPanel backtest={backtest} only={row?.id ?? unnamed} />
      </div>
    </Dialog>
  );
}
