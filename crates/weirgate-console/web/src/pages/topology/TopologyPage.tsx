import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { api, NAMESPACE } from "../../api/client";
import { rangeQuery, useLive, useSession } from "../../api/queries";
import type { Topology, TopologyEdge, TopologyNode } from "../../api/types";
import { byName, counted, latency, percent, rate } from "../../format";
import { serviceLink, setParams, useParam } from "../../location";
import { refreshMs, useRange } from "../../range";
import { Page } from "../../shell/Page";
import { failureTone, HEALTH, HealthDot, isTroubled } from "../../ui/figures";
import { Icon } from "../../ui/Icon";
import { matches, Search, Segments } from "../../ui/inputs";
import { Badge, Empty, Loaded } from "../../ui/parts";
import { NoServices } from "../Overview";
import { caption, Graph } from "./Graph";

const DEPTHS = [
  ["1", "Neighbours"],
  ["2", "Two calls away"],
  ["all", "All the way"],
] as const;

const SHOWS = [
  ["all", "All"],
  ["trouble", "In trouble"],
] as const;

/** The calls that lead to a node or from it, up to `depth` calls away. */
function around(edges: TopologyEdge[], name: string, depth: number): TopologyEdge[] {
  const kept = new Set<TopologyEdge>();
  for (const [near, far] of [["caller", "callee"] as const, ["callee", "caller"] as const]) {
    const leaving = Map.groupBy(edges, (edge) => edge[near]);
    const distances = new Map([[name, 0]]);
    for (const [node, distance] of distances) {
      for (const edge of distance < depth ? (leaving.get(node) ?? []) : []) {
        kept.add(edge);
        if (!distances.has(edge[far])) distances.set(edge[far], distance + 1);
      }
    }
  }
  return edges.filter((edge) => kept.has(edge));
}

export function TopologyPage(): JSX.Element {
  const range = useRange();
  const params = { path: { namespace: useSession().namespace }, query: rangeQuery(range) };
  const topology = useLive(["topology", range], () => api.GET(`${NAMESPACE}/topology`, { params }), refreshMs(range));
  return (
    <Page title="Topology" ranged>
      <Loaded query={topology}>
        {(topology) => (topology.nodes.length > 0 ? <View {...topology} /> : <NoServices />)}
      </Loaded>
    </Page>
  );
}

function View(all: Topology): JSX.Element {
  const [search, setSearch] = useParam("search");
  const [show, setShow] = useParam("show", "all");
  const [depth, setDepth] = useParam("depth", "1");
  const [selected, select] = useParam("node");
  const [focus] = useParam("focus");
  const wanted = focus
    ? around(all.edges, focus, Number(depth) || Number.POSITIVE_INFINITY)
    : all.edges.filter((edge) => show !== "trouble" || isTroubled(edge));
  const edges = wanted.toSorted((a, b) => byName(a.caller, b.caller) || byName(a.callee, b.callee));
  const ends = new Set(edges.flatMap((edge) => [edge.caller, edge.callee]));
  const nodes = all.nodes
    .filter((node) => ends.has(node.name) || (focus ? node.name === focus : show !== "trouble" || isTroubled(node)))
    .toSorted((a, b) => byName(a.name, b.name));
  const hits = all.nodes.map((node) => node.name).filter((name) => matches(search, name));
  const focusOn = (name: string | undefined): void => setParams({ focus: name, node: name, search: undefined });
  const node = all.nodes.find(({ name }) => name === selected);
  return (
    <>
      <div class="wrap">
        <Search
          label="Find a node; Enter focuses"
          value={search}
          onChange={setSearch}
          onEnter={() => search.trim() && hits[0] && focusOn(hits.find((name) => name === search.trim()) ?? hits[0])}
        />
        {focus ? (
          <>
            <button type="button" class="chip" title="Show every node" onClick={() => focusOn(undefined)}>
              <span class="muted">Focus</span>
              <span class="cut">{focus}</span>
              <Icon name="close" />
            </button>
            <Segments label="Depth" value={depth} options={DEPTHS} onChange={setDepth} />
          </>
        ) : (
          <Segments label="Show" value={show} options={SHOWS} onChange={setShow} />
        )}
        <span class="grow" />
        <span class="hint">
          {counted(nodes.length, "node")}, {counted(edges.length, "edge")}
          {all.edges.length === 0 && ". Calls through the outbound layer or the sidecar's --egress port make edges."}
        </span>
      </div>
      <div class="topology">
        <div class="card">
          {nodes.length > 0 ? (
            <Graph
              key={focus + depth + show}
              {...{ nodes, edges, selected, focus }}
              found={search.trim() ? new Set(hits) : undefined}
              onSelect={(name) => select(name === selected ? "" : name)}
            />
          ) : focus ? (
            <Empty icon="search" title={`${focus} is not in this graph`}>
              <p>Remove the focus, or choose a longer range.</p>
            </Empty>
          ) : (
            <Empty icon="check" title="Nothing is in trouble" />
          )}
          <ul class="keys">
            {(["ok", "failing", "refusing", "idle"] as const).map((health) => (
              <li key={health}>
                <HealthDot health={health} /> {HEALTH[health].label}
              </li>
            ))}
            <li>
              <i class="shape foreign" /> Other namespace
            </li>
            <li>
              <i class="shape outside" /> Outside the fleet
            </li>
          </ul>
        </div>
        {node && <Panel node={node} edges={all.edges} onSelect={select} onFocus={() => focusOn(node.name)} />}
      </div>
    </>
  );
}

interface PanelProps {
  node: TopologyNode;
  edges: TopologyEdge[];
  onSelect: (name: string) => void;
  onFocus: () => void;
}

function Panel({ node, edges, onSelect, onFocus }: PanelProps): JSX.Element {
  const list = (title: string, near: "caller" | "callee", far: "caller" | "callee"): JSX.Element | false => {
    const own = edges.filter((edge) => edge[near] === node.name).toSorted((a, b) => b.rate - a.rate);
    return (
      own.length > 0 && (
        <div>
          <h4>{title}</h4>
          {own.map((edge) => (
            <button key={edge[far]} type="button" class="plain call" onClick={() => onSelect(edge[far])}>
              <HealthDot health={edge.health} />
              <span class="cut">{edge[far]}</span>
              <span>{rate(edge.rate)}</span>
              <span class="hint">
                <span class={failureTone(edge.failure_share)}>{percent(edge.failure_share)} failed</span>
                {edge.refused > 0 && `, ${percent(edge.refusal_share)} refused`}, p99 {latency(edge.p99_ms)}
              </span>
            </button>
          ))}
        </div>
      )
    );
  };
  return (
    <aside class="card stack" aria-label={node.name}>
      <div>
        <div class="row">
          <h2 class="cut">{node.name}</h2>
          <Badge tone={HEALTH[node.health].tone}>{HEALTH[node.health].label}</Badge>
          <span class="grow" />
          <button type="button" class="plain small" aria-label="Close" onClick={() => onSelect("")}>
            <Icon name="close" />
          </button>
        </div>
        <span class="hint">{caption(node)}</span>
      </div>
      <div class="row">
        {node.service && (
          <Link
            class="button"
            href={serviceLink(node.service, "", node.foreign ? { namespace: node.namespace ?? "" } : {})}
          >
            <Icon name="overview" />
            Charts
          </Link>
        )}
        <button type="button" onClick={onFocus}>
          <Icon name="fit" />
          Focus
        </button>
      </div>
      {list("Called by", "callee", "caller")}
      {list("Calls", "caller", "callee")}
    </aside>
  );
}
