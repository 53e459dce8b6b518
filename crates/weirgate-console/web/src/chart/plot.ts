/** uPlot, set up as every chart has it. */
import uPlot from "uplot";
import { clock, DAY, day, MINUTE } from "../format";

export interface Line {
  name: string;
  color: string;
  values: (number | null)[];
}

/** An event on the time axis. */
export interface Mark {
  time: number;
  label: string;
  text: string;
  href: string;
}

export interface Picture {
  /** The start of each step. */
  times: number[];
  from: number;
  until: number;
  lines: Line[];
  stacked?: boolean;
  format: (value: number | null) => string;
}

/** Where the pointer is: its step, the line that it is on, and its place in the chart. */
export interface Pointer {
  index: number;
  line: Line | undefined;
  left: number;
  top: number;
}

interface Wiring {
  picture: () => Picture;
  isDark: boolean;
  onPoint: (pointer: Pointer | undefined) => void;
  onZoom: (from: number, until: number) => void;
  onDraw: (left: number, width: number) => void;
}

const FONT = "11px Inter, system-ui, sans-serif";
/** A shorter drag, in pixels, is a click. */
export const SHORTEST_DRAG = 6;

export function columns({ times, lines, stacked }: Picture): uPlot.AlignedData {
  let below: (number | null)[] = [];
  const drawn = lines.map(({ values }) => {
    if (stacked) below = values.map((value, index) => (value ?? 0) + (below[index] ?? 0));
    return stacked ? below : values;
  });
  return [times, ...drawn];
}

function lineAt(plot: uPlot, { lines, stacked }: Picture, index: number, top: number): Line | undefined {
  const height = (line: Line): number | null => plot.data[lines.indexOf(line) + 1]?.[index] ?? null;
  const value = plot.posToVal(top, "y");
  const present = lines.filter((line) => (stacked ? line.values[index] : line.values[index] != null));
  if (stacked) return present.find((line) => (height(line) ?? 0) >= value) ?? present.at(-1);
  const distance = (line: Line): number => Math.abs((height(line) ?? 0) - value);
  return present.toSorted((a, b) => distance(a) - distance(b))[0];
}

function tick(time: number, increment: number): string {
  const text = clock(time);
  const isMidnight = new Date(time).setHours(0, 0, 0, 0) === time;
  return increment >= DAY || isMidnight ? day(time) : increment >= MINUTE ? text.slice(0, 5) : text;
}

/** The values with a gap on both sides, which a line alone would not show. */
function lonely(plot: uPlot, series: number): number[] {
  const values = Array.from(plot.data[series] ?? []);
  return values.flatMap((value, at) => (value != null && values[at - 1] == null && values[at + 1] == null ? at : []));
}

export function createPlot(host: HTMLElement, { picture, isDark, onPoint, onZoom, onDraw }: Wiring): uPlot {
  const { lines, stacked } = picture();
  const grid = { stroke: isDark ? "#ffffff12" : "#0f172a10", width: 1 };
  const axis = { stroke: isDark ? "#909bad" : "#5f6b7e", font: FONT, grid, ticks: { show: false }, gap: 6 };
  const fill = (color: string): string => `${color}${isDark ? "48" : "40"}`;
  const series = lines.map(
    ({ color }, index): uPlot.Series => ({
      stroke: color,
      width: 1.5,
      fill: stacked ? fill(color) : undefined,
      points: { show: false, filter: lonely, size: 4, fill: color },
      // A layer's edge is left out where the layer is empty, or it would paint over the one below.
      paths: stacked ? edgeWhereFilled(() => picture().lines[index]?.values ?? []) : undefined,
    }),
  );
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: host.clientHeight,
    ms: 1,
    padding: [12, 20, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      sync: { key: "time", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
      // Left alone, uPlot swallows a click if the pointer has moved by one pixel.
      drag: { x: true, y: false, setScale: false, dist: SHORTEST_DRAG, click: () => {} },
    },
    scales: {
      x: { range: () => [picture().from, picture().until] },
      y: { range: (_plot, _low, high) => [0, (high || 1) * 1.08] },
    },
    axes: [
      { ...axis, size: 26, space: 84, values: (_plot, times, _axis, _space, step) => times.map((t) => tick(t, step)) },
      { ...axis, size: 62, space: 34, values: (_plot, values) => values.map((value) => picture().format(value)) },
    ],
    series: [{}, ...series],
    bands: stacked ? lines.slice(1).map((_, index) => ({ series: [index + 2, index + 1] })) : [],
    hooks: {
      draw: [(plot) => onDraw(plot.bbox.left / uPlot.pxRatio, plot.bbox.width / uPlot.pxRatio)],
      setCursor: [
        (plot) => {
          const { idx: index, left = -1, top = -1 } = plot.cursor;
          if (index == null || left < 0 || !plot.over.matches(":hover")) return onPoint(undefined);
          const line = lineAt(plot, picture(), index, top);
          onPoint({ index, line, left: left + plot.bbox.left / uPlot.pxRatio, top });
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          plot.setSelect({ left: 0, width: 0, top: 0, height: 0 }, false);
          if (width >= SHORTEST_DRAG) onZoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
        },
      ],
    },
  };
  return new uPlot(options, columns(picture()), host);
}

function edgeWhereFilled(own: () => (number | null)[]): uPlot.Series.PathBuilder {
  const linear = uPlot.paths.linear?.();
  return (plot, series, first, last) => {
    const [values, stroke] = [own(), new Path2D()];
    for (let at = first; at <= last; at++) {
      const x = plot.valToPos(plot.data[0][at] ?? 0, "x", true);
      const y = plot.valToPos(plot.data[series]?.[at] ?? 0, "y", true);
      if (at > first && (values[at] || values[at - 1])) stroke.lineTo(x, y);
      else stroke.moveTo(x, y);
    }
    return { ...linear?.(plot, series, first, last), stroke };
  };
}
