import type { JSX } from "preact";

const [WIDTH, HEIGHT] = [120, 28];

interface Props {
  values: readonly number[];
  /** Parts of `values`, drawn over it in their own colours. */
  failed?: readonly number[];
  refused?: readonly number[];
}

export function Sparkline({ values, failed, refused }: Props): JSX.Element {
  const top = Math.max(...values) || 1;
  const x = (index: number): string => ((index * WIDTH) / Math.max(1, values.length - 1)).toFixed(1);
  const line = (series: readonly number[]): string =>
    series.map((value, index) => `${x(index)},${(HEIGHT - 1 - (value / top) * (HEIGHT - 3)).toFixed(1)}`).join(" ");
  const area = (series: readonly number[]): string => `0,${HEIGHT - 1} ${line(series)} ${WIDTH},${HEIGHT - 1}`;
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
      <polygon points={area(values)} />
      {refused?.some(Boolean) && (
        <polygon class="part refused" points={area(refused.map((value, at) => value + (failed?.[at] ?? 0)))} />
      )}
      {failed?.some(Boolean) && <polygon class="part bad" points={area(failed)} />}
      <polyline points={line(values)} />
    </svg>
  );
}
