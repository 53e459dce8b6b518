import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import type { JSX } from "preact";
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { TopologyEdge, TopologyNode } from "../../api/types";
import { counted, latency, percent, rate } from "../../format";
import { HEALTH, isTroubled } from "../../ui/figures";
import { Icon } from "../../ui/Icon";
import type { Tone } from "../../ui/parts";
import { arrange, type Call, type Layout, type Point } from "./layout";

interface Props {
  nodes: TopologyNode[];
  edges: TopologyEdge[];
  selected: string;
  /** The node that all the others lead to or from. */
  focus: string;
  /** The nodes that a search found. The others are dimmed. */
  found: Set<string> | undefined;
  onSelect: (name: string) => void;
}

const MARGIN = 36;
const TONES: Tone[] = ["good", "bad", "refused", "muted"];

/** What a node is, under its name. */
export function caption({ kind, instances, foreign, namespace }: TopologyNode): string {
  if (kind !== "service")
    return { "address-book": "address book", client: "nameless client", external: "external host" }[kind] ?? kind;
  return `${counted(instances ?? 0, "instance")}${foreign ? ` in ${namespace}` : ""}`;
}

const cut = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 6)}…${text.slice(-5)}` : text;

export function Graph({ nodes, edges, selected, focus, found, onSelect }: Props): JSX.Element {
  // The figures change every few seconds. Only another shape is laid out again.
  const shape = JSON.stringify([nodes.map((node) => node.name), edges.map((edge) => [edge.caller, edge.callee])]);
  const layout = useMemo(() => arrange(...(JSON.parse(shape) as [string[], Call[]])), [shape]);
  const [hovered, setHovered] = useState("");
  const svg = useRef<SVGSVGElement>(null);
  const view = useRef<SVGGElement>(null);
  const isMoved = useRef(false);
  const zooming = useMemo(
    () =>
      zoom<SVGSVGElement, unknown>()
        .scaleExtent([0.1, 3])
        .clickDistance(4)
        .on("zoom", (event: D3ZoomEvent<SVGSVGElement, unknown>) => {
          isMoved.current ||= event.sourceEvent != null;
          view.current?.setAttribute("transform", String(event.transform));
        }),
    [],
  );
  const fit = useCallback((): void => {
    if (!svg.current) return;
    const { clientWidth: width, clientHeight: height } = svg.current;
    const scale = Math.max(
      0.1,
      Math.min(1.15, (width - 2 * MARGIN) / layout.width, (height - 3 * MARGIN) / layout.height),
    );
    const centred = zoomIdentity.translate(
      (width - layout.width * scale) / 2,
      (height - MARGIN - layout.height * scale) / 2,
    );
    select(svg.current).call(zooming.transform, centred.scale(scale));
    isMoved.current = false;
  }, [layout, zooming]);
  useLayoutEffect(() => {
    if (!svg.current) return;
    select(svg.current).call(zooming);
    const sizes = new ResizeObserver(() => isMoved.current || fit());
    sizes.observe(svg.current);
    return () => sizes.disconnect();
  }, [fit, zooming]);
  const scaleBy = (factor: number): void => {
    isMoved.current = true;
    if (svg.current) select(svg.current).call(zooming.scaleBy, factor);
  };

  const lit = hovered || (layout.centres.has(selected) && (layout.isDense || selected !== focus) ? selected : "");
  const isLit = (edge: TopologyEdge): boolean => edge.caller === lit || edge.callee === lit;
  const bright = lit ? new Set([lit, ...edges.filter(isLit).flatMap((edge) => [edge.caller, edge.callee])]) : found;
  const busiest = Math.max(1, ...edges.map((edge) => edge.rate));
  const state = (edge: TopologyEdge): string => (lit && isLit(edge) ? "lit" : bright ? "dim" : "");
  return (
    <div class={layout.isDense ? "graph dense" : "graph"}>
      <svg ref={svg} role="application" aria-label="Who calls whom">
        <defs>
          {TONES.map((tone) => (
            <marker
              key={tone}
              id={`arrow-${tone}`}
              class={tone}
              viewBox="0 0 10 10"
              refX="9"
              refY="5"
              markerWidth="10"
              markerHeight="10"
              markerUnits="userSpaceOnUse"
              orient="auto"
            >
              <path d="M1 1l9 4-9 4z" />
            </marker>
          ))}
        </defs>
        <g ref={view}>
          {edges.map(
            (edge, index) =>
              (!layout.isDense || isTroubled(edge) || isLit(edge)) && (
                <path
                  key={`${edge.caller} ${edge.callee}`}
                  class={`edge ${HEALTH[edge.health].tone} ${state(edge)}`}
                  d={layout.edges[index]?.path}
                  stroke-width={1 + 2.2 * Math.sqrt(edge.rate / busiest)}
                  marker-end={`url(#arrow-${HEALTH[edge.health].tone})`}
                />
              ),
          )}
          {nodes.map((node) => (
            <Node
              key={node.name}
              {...{ node, layout, onSelect }}
              state={node.name === selected ? "selected" : bright && !bright.has(node.name) ? "dim" : ""}
              onHover={setHovered}
            />
          ))}
          {edges.map(
            (edge, index) =>
              !layout.isDense && (
                <Label
                  key={`${edge.caller} ${edge.callee}`}
                  edge={edge}
                  at={layout.edges[index]?.label}
                  state={state(edge)}
                />
              ),
          )}
        </g>
      </svg>
      {layout.isDense && <p class="hint">Only edges in trouble are drawn. Point at a node to see all of its own.</p>}
      <div class="zooms">
        <button type="button" aria-label="Closer" title="Closer" onClick={() => scaleBy(1.4)}>
          <Icon name="plus" />
        </button>
        <button type="button" aria-label="Further" title="Further" onClick={() => scaleBy(1 / 1.4)}>
          <Icon name="minus" />
        </button>
        <button type="button" aria-label="Fit" title="Fit" onClick={fit}>
          <Icon name="fit" />
        </button>
      </div>
    </div>
  );
}

interface NodeProps {
  node: TopologyNode;
  layout: Layout;
  state: string;
  onSelect: (name: string) => void;
  onHover: (name: string) => void;
}

function Node({ node, layout, state, onSelect, onHover }: NodeProps): JSX.Element {
  const { name, health } = node;
  const { width, height } = layout.node;
  const { x = 0, y = 0 } = layout.centres.get(name) ?? {};
  const kind = node.kind === "service" ? (node.foreign ? "foreign" : "") : "outside";
  const words = `${name}: ${caption(node)}, ${HEALTH[health].label.toLowerCase()}`;
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onSelect(name);
  };
  return (
    // biome-ignore lint/a11y/useSemanticElements: SVG has no button.
    <g
      class={`node ${HEALTH[health].tone} ${kind} ${state}`}
      transform={`translate(${x - width / 2} ${y - height / 2})`}
      role="button"
      tabindex={0}
      aria-label={words}
      onClick={() => onSelect(name)}
      onKeyDown={onKeyDown}
      onMouseEnter={() => onHover(name)}
      onMouseLeave={() => onHover("")}
    >
      <title>{words}</title>
      <rect width={width} height={height} rx={kind === "outside" ? height / 2 : layout.isDense ? 6 : 9} />
      <circle cx={layout.isDense ? 11 : 20} cy={height / 2} r={layout.isDense ? 3.5 : 5} />
      {layout.isDense ? (
        <>
          <text x={20} y={16} class="name">
            {cut(name, 14)}
          </text>
          <text x={width - 7} y={16} class="caption" text-anchor="end">
            {node.instances}
          </text>
        </>
      ) : (
        <>
          <text x={35} y={23} class="name">
            {cut(name, 17)}
          </text>
          <text x={35} y={39} class="caption">
            {cut(caption(node), 22)}
          </text>
        </>
      )}
    </g>
  );
}

function Label({ edge, at, state }: { edge: TopologyEdge; at: Point | undefined; state: string }): JSX.Element {
  const trouble =
    edge.health === "refusing" ? `${percent(edge.refusal_share)} refused` : `${percent(edge.failure_share)} failed`;
  const [width, height] = isTroubled(edge) ? [88, 32] : [50, 19];
  return (
    <g class={`label ${HEALTH[edge.health].tone} ${state}`} transform={`translate(${at?.x} ${at?.y})`}>
      <title>{`${edge.caller} to ${edge.callee}: ${percent(edge.failure_share)} failed, p99 ${latency(edge.p99_ms)}`}</title>
      <rect x={-width / 2} y={-height / 2} width={width} height={height} rx={6} />
      <text y={isTroubled(edge) ? -3 : 4}>{edge.requests ? rate(edge.rate) : "quiet"}</text>
      {isTroubled(edge) && (
        <text y={11} class="trouble">
          {trouble}
        </text>
      )}
    </g>
  );
}
