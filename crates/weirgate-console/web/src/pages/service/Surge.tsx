import type { JSX } from "preact";
import { type Slice, useTraffic } from "../../api/queries";
import type { Traffic } from "../../api/types";
import { percent, rate } from "../../format";
import type { Range } from "../../range";
import { Icon } from "../../ui/Icon";
import { Notice, RouteName } from "../../ui/parts";
import { canRestrain } from "../rules/Restrain";
import { type Rise, recent, steepest, surge } from "./rise";

interface Props {
  service: string;
  range: Range;
  slice: Slice;
  traffic: Traffic;
  restrain?: (part: Slice) => void;
}

/** Names the caller that has surged, and the route that takes it. */
export function Surge(props: Props): JSX.Element | null {
  const rise = surge(props.traffic);
  return rise ? <Finding key={rise.line.name} {...props} rise={rise} /> : null;
}

function Finding({ service, range, slice, restrain, rise }: Props & { rise: Rise }): JSX.Element | null {
  const caller = rise.line.name;
  const own = useTraffic(service, range, { ...slice, caller }).data;
  const route = own && steepest(own, own.routes)?.line.name;
  if (!own || !route) return null;
  const { limited = [], denied = [], degraded = [] } = own.outcomes;
  const refused = Math.min(1, (recent(limited) + recent(denied) + recent(degraded)) / rise.now);
  const tools = restrain && canRestrain({ route, caller }) && (
    <button type="button" class={refused > 0.1 ? undefined : "primary"} onClick={() => restrain({ route, caller })}>
      <Icon name="limit" />
      Limit this caller
    </button>
  );
  return (
    <Notice tone={refused > 0.1 ? "refused" : "warn"} tools={tools}>
      <b>{caller}</b> rose from {rate(rise.before)} to <b>{rate(rise.now)}</b>, most on{" "}
      <b>
        <RouteName route={route} />
      </b>
      . {refused > 0.1 && `Rules are refusing ${percent(refused)} of its requests.`}
    </Notice>
  );
}
