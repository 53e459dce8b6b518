import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import { useSession } from "../api/queries";
import { link } from "../location";
import { Select } from "../ui/inputs";
import { RangePicker } from "./RangePicker";

interface Props {
  title: string;
  /** Whether the page is one service's, and so stands under the overview. */
  isService?: boolean;
  /** Whether what it shows depends on the range. */
  ranged?: boolean;
  tabs?: { label: string; href: string; isCurrent: boolean }[];
  children: ComponentChildren;
}

export function Page({ title, isService, ranged, tabs, children }: Props): JSX.Element {
  const { namespace, namespaces, firing } = useSession();
  useEffect(() => {
    document.title = `${firing ? `(${firing}) ` : ""}${title} · Weirgate`;
  }, [title, firing]);
  const known = [...new Set([...namespaces, namespace])];
  return (
    <>
      <header class="top">
        <div class="wrap">
          <h1 class="cut">
            {isService && <Link href={link("/")}>Services / </Link>}
            {title}
          </h1>
          <span class="grow" />
          {ranged && <RangePicker />}
          {known.length > 1 && (
            <Select
              label="Namespace"
              value={namespace}
              options={known.map((name) => [name, `Namespace: ${name}`])}
              onChange={(namespace) => navigate(link(isService ? "/" : location.pathname, { namespace }))}
            />
          )}
        </div>
        {tabs && (
          <nav class="tabs" aria-label={title}>
            {tabs.map(({ label, href, isCurrent }) => (
              <Link key={label} href={href} aria-current={isCurrent ? "page" : undefined}>
                {label}
              </Link>
            ))}
          </nav>
        )}
      </header>
      <div class="page stack">{children}</div>
    </>
  );
}
