/** Traffic's figures, shown alike on every page. */
import type { JSX } from "preact";
import type { Figures, Health } from "../api/types";
import { count, latency, percent, rate } from "../format";
import { Dot, type Tone } from "./parts";
import type { Column } from "./Table";

export const HEALTH: Record<Health, { label: string; tone: Tone }> = {
  down: { label: "Down", tone: "bad" },
  failing: { label: "Failing", tone: "bad" },
  refusing: { label: "Refusing", tone: "refused" },
  ok: { label: "Healthy", tone: "good" },
  idle: { label: "Idle", tone: "muted" },
};

export const isTroubled = ({ health }: { health: Health }): boolean => health !== "ok" && health !== "idle";

export function HealthDot({ health }: { health: Health }): JSX.Element {
  return <Dot {...HEALTH[health]} />;
}

export const failureTone = (share: number): Tone | undefined =>
  share >= 0.02 ? "bad" : share >= 0.01 ? "warn" : undefined;
export const refusalTone = (share: number): Tone | undefined => (share >= 0.001 ? "refused" : undefined);

function Share({ share, of, tone }: { share: number; of: number; tone: Tone | undefined }): JSX.Element {
  const title = `${count(of)} requests`;
  if (tone === undefined) {
    return (
      <span class={share ? undefined : "muted"} title={title}>
        {percent(share)}
      </span>
    );
  }
  return (
    <b class={tone} title={title}>
      {percent(share)}
    </b>
  );
}

export function figureColumns<T extends Figures>(): Column<T>[] {
  return [
    { title: "Rate", kind: "number", order: (row) => row.rate, cell: (row) => rate(row.rate) },
    {
      title: "Failed",
      kind: "number",
      order: (row) => row.failure_share,
      cell: (row) => <Share share={row.failure_share} of={row.failed} tone={failureTone(row.failure_share)} />,
    },
    { title: "p99", kind: "number", order: (row) => row.p99_ms ?? -1, cell: (row) => latency(row.p99_ms) },
    {
      title: "Refused",
      kind: "number",
      order: (row) => row.refusal_share,
      cell: (row) => <Share share={row.refusal_share} of={row.refused} tone={refusalTone(row.refusal_share)} />,
    },
  ];
}

/** A small bar for a part of a whole. It goes on faintly to `most`. */
export function Bar({ share, most = share }: { share: number; most?: number }): JSX.Element {
  return <i class="share" style={{ "--share": `${100 * share}%`, "--most": `${100 * most}%` }} />;
}
