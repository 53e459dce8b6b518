import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Link, useLocation, useSearch } from "wouter-preact";
import { setToken } from "../api/client";
import { useSession } from "../api/queries";
import { link } from "../location";
import { Icon } from "../ui/Icon";
import { Badge } from "../ui/parts";
import { Jump } from "./Jump";
import { Brand } from "./Login";
import { SECTIONS } from "./sections";
import { switchTheme } from "./theme";

export function Sidebar(): JSX.Element {
  const { name, role, firing } = useSession();
  const section = `/${useLocation()[0].split("/")[1]}`.replace("/services", "/");
  const [isJumping, setJumping] = useState(false);
  // The links carry the range, so they follow it.
  useSearch();
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const isTyping = (event.target as Element).matches("input, textarea, select");
      const isAsked = event.ctrlKey || event.metaKey ? event.key === "k" : event.key === "/" && !isTyping;
      if (!isAsked || document.querySelector("dialog")) return;
      event.preventDefault();
      setJumping(true);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <>
      <nav class="side" aria-label="Sections">
        <Link class="brand" href={link("/")}>
          <Brand />
        </Link>
        <button type="button" class="jump" onClick={() => setJumping(true)}>
          <Icon name="search" />
          <span class="label grow">Go to…</span>
          <kbd>/</kbd>
        </button>
        {SECTIONS.map(({ label, path, icon }) => (
          <Link key={path} class="item" href={link(path)} aria-current={path === section ? "page" : undefined}>
            <Icon name={icon} />
            <span class="label grow">{label}</span>
            {icon === "alerts" && firing > 0 && <Badge tone="bad">{firing}</Badge>}
          </Link>
        ))}
        <footer>
          <div class="label grow">
            <div class="cut">{name}</div>
            <span class="hint">{role === "admin" ? "can change" : "can view"}</span>
          </div>
          <button type="button" class="plain" title="Light or dark" aria-label="Light or dark" onClick={switchTheme}>
            <Icon name="theme" />
          </button>
          <button type="button" class="plain" title="Log out" aria-label="Log out" onClick={() => setToken(null)}>
            <Icon name="leave" />
          </button>
        </footer>
      </nav>
      {isJumping && <Jump onClose={() => setJumping(false)} />}
    </>
  );
}
