/** The small parts that every page is made of. */
import type { ComponentChildren, JSX } from "preact";
import { ago, moment } from "../format";
import { Icon, type IconName } from "./Icon";

export type Tone = "good" | "warn" | "bad" | "info" | "refused" | "muted";

interface Parent {
  children?: ComponentChildren;
}

export function Badge({ tone = "muted", children }: Parent & { tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Dot({ tone, label }: { tone: Tone; label: string }): JSX.Element {
  return <span class={`dot ${tone}`} role="img" aria-label={label} title={label} />;
}

interface CardProps extends Parent {
  title: string;
  hint?: ComponentChildren;
  tools?: ComponentChildren;
}

export function Card({ title, hint, tools, children }: CardProps): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="hint">{hint}</span>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function Tile(props: Parent & { label: string; value: string; tone?: Tone; hint?: string }): JSX.Element {
  return (
    <div class={`tile ${props.tone ?? ""}`}>
      <span class="label">{props.label}</span>
      <strong>{props.value}</strong>
      <span class="hint">{props.hint}</span>
      {props.children}
    </div>
  );
}

const NOTICE_ICONS: Partial<Record<Tone, IconName>> = { good: "check", warn: "warning", bad: "warning" };

export function Notice({ tone, tools, children }: Parent & { tone: Tone; tools?: ComponentChildren }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={NOTICE_ICONS[tone] ?? "info"} />
      <div class="grow">{children}</div>
      {tools}
    </div>
  );
}

export function Failure({ error }: { error: Error | null }): JSX.Element | null {
  return error && <Notice tone="bad">{error.message}</Notice>;
}

/** What stands in for a list with nothing in it. Its children say what to do next. */
export function Empty({ icon, title, children }: Parent & { icon: IconName; title: string }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h3>{title}</h3>
      {children}
    </div>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: Error | null };
  children: (data: T) => ComponentChildren;
}

/** Shows a query's answer. While it is failing, the last answer stays, under the cause. */
export function Loaded<T>({ query, children }: LoadedProps<T>): JSX.Element {
  return (
    <>
      <Failure error={query.error} />
      {query.data !== undefined
        ? children(query.data)
        : !query.error && <div class="loading" role="status" aria-busy="true" aria-label="Loading" />}
    </>
  );
}

export function Ago({ time }: { time: number }): JSX.Element {
  return <time title={moment(time)}>{ago(time)}</time>;
}

export function Facts({ facts }: { facts: [string, ComponentChildren][] }): JSX.Element {
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A route's name, with its verb set apart. */
export function RouteName({ route }: { route: string }): JSX.Element {
  const [, verb, path = route] = route.match(/^([A-Z]+) (.*)$/s) ?? [];
  return (
    <span class="route" title={route}>
      {verb && <span class="verb">{verb} </span>}
      {path}
    </span>
  );
}
