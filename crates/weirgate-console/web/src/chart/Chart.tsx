import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { Link } from "wouter-preact";
import { moment } from "../format";
import { zoomTo } from "../range";
import { useTheme } from "../shell/theme";
import { columns, createPlot, type Line, type Mark, type Picture, type Pointer, SHORTEST_DRAG } from "./plot";

interface Props {
  label: string;
  picture: Picture;
  marks?: Mark[];
  /** What a click on a line does, and the words for that. */
  pick?: { hint: (line: Line) => string | undefined; run: (line: Line) => void };
  /** Whether a drag makes its span the page's range. */
  zooms?: boolean;
  children?: ComponentChildren;
}

/** A chart over time. Its children are its legend. */
export function Chart({ label, picture, marks = [], pick, zooms = true, children }: Props): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const [pointer, setPointer] = useState<Pointer>();
  const [[left, width], setArea] = useState([0, 0]);
  const latest = useRef({ picture, pick, pointer });
  latest.current = { picture, pick, pointer };
  const isDark = useTheme() === "dark";
  const colors = picture.lines.map((line) => line.color).join();

  // uPlot fixes its lines and their colours when it is made.
  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return;
    const made = createPlot(element, {
      picture: () => latest.current.picture,
      isDark,
      onPoint: setPointer,
      onZoom: (from, until) => zooms && zoomTo(from, until),
      onDraw: (left, width) => setArea((old) => (old[0] === left && old[1] === width ? old : [left, width])),
    });
    plot.current = made;
    let pressedAt = 0;
    made.over.addEventListener("mousedown", (event) => {
      pressedAt = event.clientX;
    });
    made.over.addEventListener("click", (event) => {
      const { pick, pointer } = latest.current;
      if (pointer?.line && Math.abs(event.clientX - pressedAt) < SHORTEST_DRAG) pick?.run(pointer.line);
    });
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: element.clientHeight }));
    sizes.observe(element);
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, [isDark, colors, zooms]);
  useLayoutEffect(() => plot.current?.setData(columns(picture)), [picture]);

  const { from, until } = picture;
  return (
    <figure class="chart" aria-label={label}>
      <div class={pick ? "plot picks" : "plot"} ref={host} />
      {marks
        .filter(({ time }) => time >= from && width > 0)
        .toSorted((a, b) => a.time - b.time)
        .map((mark) => (
          <Link
            key={mark.label}
            class="mark"
            href={mark.href}
            title={mark.text}
            style={{ left: left + Math.min(1, (mark.time - from) / (until - from)) * width }}
          >
            {mark.label}
          </Link>
        ))}
      {picture.lines.length === 0 && <p class="nothing">Nothing in this range</p>}
      {pointer?.line && (
        <Tooltip {...{ picture, pointer }} flip={pointer.left > left + width / 2} hint={pick?.hint(pointer.line)} />
      )}
      {children}
    </figure>
  );
}

function Tooltip(props: { picture: Picture; pointer: Pointer; flip: boolean; hint?: string }): JSX.Element {
  const { picture, pointer, flip, hint } = props;
  const value = (line: Line): number | null => line.values[pointer.index] ?? null;
  const lines = picture.lines.filter(value).toSorted((a, b) => (value(b) ?? 0) - (value(a) ?? 0));
  return (
    <div class={flip ? "tooltip flip" : "tooltip"} style={{ left: pointer.left, top: Math.min(pointer.top, 90) }}>
      <time>{moment(picture.times[pointer.index] ?? 0)}</time>
      {lines.map((line) => (
        <div key={line.name} class={line.name === pointer.line?.name ? "on" : undefined}>
          <Swatch color={line.color} />
          <span class="cut grow">{line.name}</span>
          <b>{picture.format(value(line))}</b>
        </div>
      ))}
      {hint && <small>{hint}</small>}
    </div>
  );
}

export function Swatch({ color }: { color: string }): JSX.Element {
  return <i class="swatch" style={{ background: color }} />;
}
