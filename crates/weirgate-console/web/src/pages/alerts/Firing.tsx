import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { useAlerts } from "../../api/queries";
import type { Incident } from "../../api/types";
import { counted } from "../../format";
import { link, serviceLink } from "../../location";
import { Icon } from "../../ui/Icon";
import { Ago, Notice, type Tone } from "../../ui/parts";

const SHOWN = 3;

export const severityTone = (severity: string): Tone =>
  severity === "critical" ? "bad" : severity === "info" ? "info" : "warn";

/** A finding in words: with its latest figures while it holds, and afterwards with its first. */
export const words = ({ active, latest, summary }: Incident["findings"][number]): string =>
  (active && latest) || summary;

export function headline({ findings }: Incident): string {
  const finding = findings.find(({ active }) => active) ?? findings[0];
  return finding ? words(finding) : "";
}

/** The open incidents of a service, or of the namespace. */
export function Firing({ service }: { service?: string }): JSX.Element | null {
  const open = (useAlerts().data?.incidents ?? []).filter(
    (each) => each.resolved == null && !each.silenced && (!service || each.service === service),
  );
  if (open.length === 0) return null;
  return (
    <section class="firing" aria-label="Firing alerts">
      {open.slice(0, SHOWN).map((incident) => (
        <Notice
          key={incident.id}
          tone={severityTone(incident.severity)}
          tools={
            <Link
              class="button small"
              href={incident.service && !service ? serviceLink(incident.service) : link("/alerts")}
            >
              {incident.service && !service ? `Open ${incident.service}` : "Details"}
              <Icon name="arrow" />
            </Link>
          }
        >
          {!service && <b>{incident.service ?? "Store"}: </b>}
          {headline(incident)}{" "}
          <span class="hint">
            · began <Ago time={incident.started} />
          </span>
        </Notice>
      ))}
      {open.length > SHOWN && <Link href={link("/alerts")}>and {counted(open.length - SHOWN, "more alert")}</Link>}
    </section>
  );
}
