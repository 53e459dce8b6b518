import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, SERVICE } from "../../api/client";
import { useLedger } from "../../api/ledger";
import { useIsAdmin, useRules, useSession } from "../../api/queries";
import { fieldsOf, type RuleRow, type Rules } from "../../api/types";
import { Sparkline } from "../../chart/Sparkline";
import { count, counted, span } from "../../format";
import { Confirm, type Proposal, removal } from "../../ledger/Confirm";
import { FileButton } from "../../ledger/FileEditor";
import { text } from "../../ledger/form";
import { History } from "../../ledger/History";
import { serviceLink, setParams, useParam } from "../../location";
import { useRange } from "../../range";
import { Icon } from "../../ui/Icon";
import { Badge, Card, Empty, Loaded, Notice, RouteName } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";
import { BacktestPanel, useBacktest } from "./Backtest";
import { describe } from "./kinds";
import { RuleEditor } from "./RuleEditor";

const isShadow = (row: RuleRow): boolean => fieldsOf(row.rule).mode === "shadow" && !row.ended;

export function ServiceRules({ service }: { service: string }): JSX.Element {
  const query = useRules(service, useRange());
  const ledger = useLedger("rules", service);
  const [editing] = useParam("edit");
  const [adding] = useParam("new");
  const [proposal, setProposal] = useState<Proposal>();
  const lastEdited = useRef<RuleRow>();
  const isAdmin = useIsAdmin();
  const params = { path: { namespace: useSession().namespace, service } };
  const promote = (ids: string[]): void =>
    setProposal({
      title: `Enforce ${ids.length === 1 ? ids[0] : counted(ids.length, "shadow rule")}`,
      verb: "Enforce",
      done: "Enforced",
      send: (edit) => api.POST(`${SERVICE}/rules/promote`, { params, body: { ...edit, rules: ids } }),
    });
  const actions: Column<RuleRow> = {
    title: "Actions",
    kind: "tools",
    cell: (row) => (
      <>
        {isAdmin && isShadow(row) && (
          <button type="button" class="small" aria-label={`Enforce ${row.id}`} onClick={() => promote([row.id])}>
            Enforce
          </button>
        )}
        <button type="button" class="small" aria-label={`Edit ${row.id}`} onClick={() => setParams({ edit: row.id })}>
          {isAdmin ? "Edit" : "Try"}
        </button>
        {isAdmin && (
          <button
            type="button"
            class="small"
            aria-label={`Remove ${row.id}`}
            onClick={() => setProposal(removal(ledger, row.id))}
          >
            Remove
          </button>
        )}
      </>
    ),
  };
  return (
    <Loaded query={query}>
      {(rules) => {
        const shadows = rules.rules.filter(isShadow).map((row) => row.id);
        // A draft stays open if someone else removes its rule.
        const edited = [...rules.rules, lastEdited.current].find((row) => row?.id === editing);
        lastEdited.current = edited;
        const tools = (
          <>
            {isAdmin && shadows.length > 1 && (
              <button type="button" onClick={() => promote(shadows)}>
                Enforce {counted(shadows.length, "shadow rule")}
              </button>
            )}
            <FileButton
              title={`Rules of ${service}`}
              ledger={ledger}
              aside={(file) => <FileBacktest {...{ service, file }} />}
            />
            <button type="button" class="primary" onClick={() => setParams({ new: "rule" })}>
              <Icon name="plus" />
              {isAdmin ? "New rule" : "Try a rule"}
            </button>
          </>
        );
        return (
          <>
            <Rollout {...rules} />
            <Card
              title={`Rules of ${service}`}
              hint={rules.rules.length > 0 && "With what each refused in the range"}
              tools={tools}
            >
              {rules.rules.length > 0 ? (
                <Table id="rules" columns={[...COLUMNS, actions]} rows={rules.rules} rowKey={(row) => row.id} />
              ) : (
                <Empty icon="rules" title={`${service} has no rules in the store`}>
                  <p>
                    Add one, or have some <Link href={serviceLink(service, "suggest")}>suggested from its traffic</Link>
                    . In shadow mode a rule only counts what it would refuse.
                  </p>
                </Empty>
              )}
            </Card>
            <History ledger={ledger} revision={rules.revision} />
            {(edited || adding) && query.isFetchedAfterMount && (
              <RuleEditor
                {...{ service, rules }}
                row={edited}
                onClose={() => setParams({ edit: undefined, new: undefined }, true)}
              />
            )}
            {proposal && (
              <Confirm {...{ ledger, proposal }} revision={rules.revision} onClose={() => setProposal(undefined)} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function FileBacktest({ service, file }: { service: string; file: string }): JSX.Element {
  return <BacktestPanel backtest={useBacktest(service, { file })} />;
}

function Rollout({ revision, rollout: { nodes, current, behind } }: Rules): JSX.Element | null {
  if (revision === 0) return null;
  if (nodes === 0) return <Notice tone="info">Revision {revision} is stored, and no node is running.</Notice>;
  const late = behind
    .slice(0, 5)
    .map((node) => `${node.name ?? node.address ?? node.id} has ${node.revision ?? "none"}`);
  return (
    <Notice tone={current === nodes ? "good" : "warn"}>
      <b>
        Revision {revision} is on {current} of {counted(nodes, "node")}.
      </b>{" "}
      <span class="muted">{late.join(", ")}</span>
    </Notice>
  );
}

function State({ row: { rule, ended, error, breaker } }: { row: RuleRow }): JSX.Element {
  const { mode, until } = fieldsOf(rule);
  const isLive = !ended && mode !== "off";
  const nodes = breaker && breaker.closed + breaker.open + breaker.half_open;
  return (
    <div class="row">
      {error && <Badge tone="bad">Unreadable</Badge>}
      {!isLive && <Badge>{ended ? "Ended" : "Off"}</Badge>}
      {isLive && mode === "shadow" && <Badge tone="info">Shadow</Badge>}
      {isLive && mode !== "shadow" && !error && <Badge tone="good">Enforced</Badge>}
      {isLive && typeof until === "string" && <Badge tone="warn">{span(Date.parse(until) - Date.now())} left</Badge>}
      {isLive && breaker && breaker.open > 0 && (
        <Badge tone="bad">
          Open on {breaker.open} of {nodes}
        </Badge>
      )}
      {isLive && breaker && breaker.half_open > 0 && (
        <Badge tone="warn">
          Half-open on {breaker.half_open} of {nodes}
        </Badge>
      )}
      {isLive && breaker && breaker.closed > 0 && breaker.closed === nodes && <Badge>Closed</Badge>}
    </div>
  );
}

/** A rule's route, and what it does there. */
export function Summary({ rule }: { rule: unknown }): JSX.Element {
  const fields = fieldsOf(rule);
  return (
    <>
      {describe(fields)}
      <div class="hint">
        {fields.route ? <RouteName route={text(fields.route)} /> : "Every route"}
        {fields.note ? ` · ${text(fields.note)}` : ""}
      </div>
    </>
  );
}

const COLUMNS: Column<RuleRow>[] = [
  {
    title: "Rule",
    order: (row) => row.id,
    cell: (row) => (
      <>
        <b class="cut id" title={row.id}>
          {row.id}
        </b>
        <span class="hint">{text(fieldsOf(row.rule).kind)}</span>
      </>
    ),
  },
  {
    title: "Does",
    kind: "text",
    cell: (row) => (row.error ? <span class="bad">{row.error}</span> : <Summary rule={row.rule} />),
  },
  { title: "State", cell: (row) => <State row={row} /> },
  {
    title: "Refused",
    kind: "number",
    order: (row) => row.refused + row.shadowed,
    cell: (row) => (
      <>
        {(row.refused > 0 || row.shadowed === 0) && (
          <div class={row.refused ? undefined : "hint"}>{count(row.refused)}</div>
        )}
        {row.shadowed > 0 && (
          <div>
            <span class="info">{count(row.shadowed)}</span> <span class="hint">if enforced</span>
          </div>
        )}
      </>
    ),
  },
  {
    title: "When",
    kind: "tools",
    cell: (row) => (
      <div class={isShadow(row) ? "info" : "refused"}>
        {row.spark.some(Boolean) && <Sparkline values={row.spark} />}
      </div>
    ),
  },
];
