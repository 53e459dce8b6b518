import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { MINUTE, moment, span } from "../format";
import { DEFAULT_SINCE, goLive, instant, PRESETS, type Range, useRange, zoomOut, zoomTo } from "../range";
import { Icon } from "../ui/Icon";
import { Field } from "../ui/inputs";

/** A time as a `datetime-local` input holds it. */
function local(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * MINUTE).toISOString().slice(0, 16);
}

function describe({ since, until, length }: Range): string {
  if (until) return `${moment(instant(since))} to ${moment(instant(until))}`;
  return PRESETS.find(([preset]) => preset === since)?.[1] ?? `Last ${span(length)}`;
}

export function RangePicker(): JSX.Element {
  const range = useRange();
  const menu = useRef<HTMLDivElement>(null);
  const [[from, until], setTyped] = useState(["", ""]);
  const [start, end] = [Date.parse(from), Date.parse(until)];
  const error =
    start >= end ? "It must end after it starts." : start > Date.now() ? "It must start in the past." : undefined;
  const apply = (event: Event): void => {
    event.preventDefault();
    zoomTo(start, end);
    menu.current?.hidePopover();
  };
  return (
    <div class="range">
      {range.until ? (
        <button type="button" class="plain" onClick={() => goLive(DEFAULT_SINCE)}>
          Back to live
        </button>
      ) : (
        <span class="live">Live</span>
      )}
      <button
        type="button"
        popovertarget="ranges"
        onClick={() => setTyped([local(instant(range.since)), local(instant(range.until))])}
      >
        <Icon name="clock" />
        {describe(range)}
        <Icon name="down" />
      </button>
      <button type="button" aria-label="Zoom out" title="Zoom out" onClick={() => zoomOut(range)}>
        <Icon name="wider" />
      </button>
      <div id="ranges" popover="auto" ref={menu}>
        <div>
          {PRESETS.map(([since, label]) => (
            <button
              key={since}
              type="button"
              class="plain"
              aria-current={since === range.since}
              popovertarget="ranges"
              onClick={() => goLive(since)}
            >
              {label}
            </button>
          ))}
        </div>
        <form onSubmit={apply}>
          <Field label="From" type="datetime-local" required value={from} onChange={(to) => setTyped([to, until])} />
          <Field
            label="To"
            type="datetime-local"
            required
            value={until}
            error={error}
            hint={`Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`}
            onChange={(to) => setTyped([from, to])}
          />
          <button type="submit" class="primary" disabled={error !== undefined}>
            Show this range
          </button>
        </form>
      </div>
    </div>
  );
}
