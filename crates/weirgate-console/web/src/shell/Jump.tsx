import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import { useOverview } from "../api/queries";
import { rate } from "../format";
import { link, serviceLink } from "../location";
import { RECENT } from "../range";
import { Dialog } from "../ui/Dialog";
import { HealthDot } from "../ui/figures";
import { Icon } from "../ui/Icon";
import { matches } from "../ui/inputs";
import { SECTIONS } from "./sections";

const SHOWN = 9;

/** Goes to a service or a page by its name. */
export function Jump({ onClose }: { onClose: () => void }): JSX.Element {
  const [[search, at], setState] = useState(["", 0]);
  const services = useOverview(RECENT).data?.services ?? [];
  const isExact = (name: string): number => Number(name.toLowerCase() === search.trim().toLowerCase());
  const found = [
    ...services.map((row) => ({
      name: row.service,
      href: serviceLink(row.service),
      sign: <HealthDot health={row.health} />,
      hint: rate(row.rate),
    })),
    ...SECTIONS.map(({ label, path, icon }) => ({
      name: label,
      href: link(path),
      sign: <Icon name={icon} />,
      hint: "",
    })),
  ]
    .filter(({ name }) => matches(search, name))
    .toSorted((a, b) => isExact(b.name) - isExact(a.name))
    .slice(0, SHOWN);
  const move = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (step === undefined || found.length === 0) return;
    event.preventDefault();
    setState([search, (at + step) % found.length]);
  };
  const go = (): void => {
    if (found[at]) navigate(found[at].href);
    onClose();
  };
  return (
    <Dialog title="Go to" onClose={onClose} action={{ label: "Go", run: go, disabled: found.length === 0 }}>
      <input
        aria-label="A service or a page"
        placeholder="A service or a page"
        value={search}
        onInput={(event) => setState([event.currentTarget.value, 0])}
        onKeyDown={move}
      />
      <div class="results">
        {found.map(({ name, href, sign, hint }, index) => (
          <Link key={href} href={href} aria-current={index === at} onClick={onClose}>
            {sign}
            <span class="grow cut">{name}</span>
            <span class="hint">{hint}</span>
          </Link>
        ))}
        {found.length === 0 && <p class="muted">Nothing has that name.</p>}
      </div>
    </Dialog>
  );
}
