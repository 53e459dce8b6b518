/** Where each node and edge of a graph goes. Calls run to the right, or downwards if that fits better. */
import { Graph, layout } from "@dagrejs/dagre";

export interface Point {
  x: number;
  y: number;
}

interface Size {
  width: number;
  height: number;
}

export type Call = [caller: string, callee: string];

export interface Layout extends Size {
  /** Whether nodes are single lines, and edges have no labels. */
  isDense: boolean;
  node: Size;
  /** The middle of each node. */
  centres: Map<string, Point>;
  /** In the order of the calls. */
  edges: { path: string; label?: Point }[];
}

/** Beyond these, a layered drawing is slow to make and too small to read. */
const [MOST_LAYERED_NODES, MOST_LAYERED_CALLS] = [45, 90];
const CARD = { width: 168, height: 52 };
const LABEL = { width: 84, height: 30 };
/** About what a laptop shows of it. */
const ROOM = { width: 950, height: 650 };
const CHIP = { width: 124, height: 24 };
const CHIP_PITCH = { x: 158, y: 32 };

export function arrange(names: string[], calls: Call[]): Layout {
  if (names.length > MOST_LAYERED_NODES || calls.length > MOST_LAYERED_CALLS) return packed(names, calls);
  const scale = ({ width, height }: Size): number => Math.min(1, ROOM.width / width, ROOM.height / height);
  const across = layered(names, calls, false);
  const down = scale(across) < 1 ? layered(names, calls, true) : across;
  return scale(down) > scale(across) ? down : across;
}

/** A smooth curve through points, which leaves the first and reaches the last along the x axis. */
function curve(points: Point[], place = ({ x, y }: Point): string => `${x},${y}`): string {
  const slope = (index: number): number => {
    const [before, at, after] = [points[index - 1], points[index], points[index + 1]];
    if (!before || !at || !after) return 0;
    const [into, onward] = [(at.y - before.y) / (at.x - before.x), (after.y - at.y) / (after.x - at.x)];
    // The harmonic mean never swings past a point.
    return into * onward > 0 ? (3 * into * onward) / (into + onward) : 0;
  };
  const parts = points.map((to, index) => {
    const from = points[index - 1];
    if (!from) return `M${place(to)}`;
    const pull = points.length > 2 ? (to.x - from.x) / 3 : Math.max(40, (to.x - from.x) / 2);
    const leaving = { x: from.x + pull, y: from.y + pull * slope(index - 1) };
    return `C${place(leaving)} ${place({ x: to.x - pull, y: to.y - pull * slope(index) })} ${place(to)}`;
  });
  return parts.join("");
}

/** Laid out from left to right. For `isDown`, with everything's sides swapped, and then turned. */
function layered(names: string[], calls: Call[], isDown: boolean): Layout {
  const turn = ({ x, y }: Point): Point => (isDown ? { x: y, y: x } : { x, y });
  const sides = ({ width, height }: Size): Size => (isDown ? { width: height, height: width } : { width, height });
  const card = sides(CARD);
  // Names come from the network, and the library keeps its nodes in plain objects.
  const ids = new Map(names.map((name, index) => [name, `n${index}`]));
  const id = (name: string): string => ids.get(name) ?? "";
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 28, edgesep: 14, ranksep: isDown ? 62 : 50 });
  for (const name of names) graph.setNode(id(name), { ...card });
  for (const [caller, callee] of calls) graph.setEdge(id(caller), id(callee), { ...sides(LABEL), labelpos: "c" });
  layout(graph);
  const edges = calls.map(([caller, callee]) => {
    const [from, to] = [graph.node(id(caller)) as Point, graph.node(id(callee)) as Point];
    const { points, ...label } = graph.edge(id(caller), id(callee)) as Point & { points: Point[] };
    const side = (Math.sign(to.x - from.x) * card.width) / 2;
    // Edges meet a card's side in the order in which they come to it.
    const port = (centre: Point, toward: Point | undefined, offset: number): Point => ({
      x: centre.x + offset,
      y: centre.y + 0.33 * card.height * Math.tanh(((toward?.y ?? centre.y) - centre.y) / card.height),
    });
    const between = points.slice(1, -1);
    const route = [port(from, between[0], side), ...between, port(to, between.at(-1), -side)];
    return { path: curve(route, (point) => `${turn(point).x},${turn(point).y}`), label: turn(label) };
  });
  const { width = 0, height = 0 } = graph.graph();
  const centres = new Map(names.map((name) => [name, turn(graph.node(id(name)) as Point)]));
  return { isDense: false, node: CARD, ...sides({ width, height }), centres, edges };
}

/** A grid that is filled column by column, callers before their callees, and those that nothing links at the end. */
function packed(names: string[], calls: Call[]): Layout {
  const callees = Map.groupBy(calls, ([caller]) => caller);
  const called = new Set(calls.map(([, callee]) => callee));
  const order = new Set<string>();
  const follow = (starts: string[]): void => {
    const queue = new Set(starts.filter((name) => !order.has(name)));
    for (const name of queue) {
      order.add(name);
      for (const [, callee] of callees.get(name) ?? []) if (!order.has(callee)) queue.add(callee);
    }
  };
  follow(names.filter((name) => callees.has(name) && !called.has(name)));
  follow(names.filter((name) => callees.has(name)));
  follow(names);

  const rows = Math.ceil(Math.sqrt((names.length * CHIP_PITCH.x) / CHIP_PITCH.y / 1.6));
  const place = (index: number): Point => ({
    x: Math.floor(index / rows) * CHIP_PITCH.x + CHIP.width / 2,
    y: (index % rows) * CHIP_PITCH.y + CHIP.height / 2,
  });
  const centres = new Map([...order].map((name, index) => [name, place(index)]));
  const edges = calls.map((call) => {
    const [from = place(0), to = place(0)] = call.map((name) => centres.get(name));
    const path = curve([
      { x: from.x + CHIP.width / 2, y: from.y },
      { x: to.x - CHIP.width / 2, y: to.y },
    ]);
    return { path };
  });
  const width = place(names.length - 1).x + CHIP.width / 2;
  return { isDense: true, node: CHIP, width, height: rows * CHIP_PITCH.y, centres, edges };
}
