/** Form controls. */
import type { ComponentChildren, JSX } from "preact";
import { useId } from "preact/hooks";
import { Icon } from "./Icon";

interface Control<T = string> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

interface FieldProps extends Control {
  hint?: ComponentChildren;
  error?: string;
  placeholder?: string;
  /** Offered as one types. Other values are allowed. */
  suggestions?: readonly string[];
  lines?: number;
  type?: "password" | "datetime-local";
  required?: boolean;
  disabled?: boolean;
  autofocus?: boolean;
  wide?: boolean;
}

export function Field(props: FieldProps): JSX.Element {
  const { label, hint, error, suggestions, lines, type, wide, onChange, ...rest } = props;
  const id = useId();
  const shared = {
    ...rest,
    id,
    spellcheck: false,
    autocomplete: "off",
    "aria-invalid": error !== undefined,
    "aria-describedby": `${id}-hint`,
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  };
  return (
    <div class={wide ? "field wide" : "field"}>
      <label for={id}>{label}</label>
      {lines ? (
        <textarea {...shared} rows={lines} />
      ) : (
        <input {...shared} type={type ?? "text"} list={suggestions && `${id}-list`} />
      )}
      {suggestions && <Suggestions id={`${id}-list`} suggestions={suggestions} />}
      <small id={`${id}-hint`} class={error && "bad"}>
        {error ?? hint}
      </small>
    </div>
  );
}

type Options<T extends string> = readonly (readonly [value: T, label: string])[];

interface ChoiceProps<T extends string> extends Control<T> {
  options: Options<T>;
}

/** Radio buttons that look like one bar. */
export function Segments<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): JSX.Element {
  const name = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={label}>
      {options.map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}

export function Choice<T extends string>(props: ChoiceProps<T> & { hint?: string; wide?: boolean }): JSX.Element {
  return (
    <div class={props.wide ? "field wide" : "field"}>
      <span>{props.label}</span>
      <Segments {...props} />
      <small>{props.hint}</small>
    </div>
  );
}

export function Select<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): JSX.Element {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

function Suggestions({ id, suggestions }: { id: string; suggestions: readonly string[] }): JSX.Element {
  return (
    <datalist id={id}>
      {suggestions.map((suggestion) => (
        <option key={suggestion} value={suggestion} />
      ))}
    </datalist>
  );
}

export function Search(props: Control & { onEnter?: () => void; suggestions?: readonly string[] }): JSX.Element {
  const { label, value, onChange, onEnter, suggestions } = props;
  const id = useId();
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        spellcheck={false}
        list={suggestions && id}
        onInput={(event) => onChange(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && onEnter?.()}
      />
      {suggestions && <Suggestions id={id} suggestions={suggestions} />}
    </label>
  );
}

/** Whether each word of a search stands in one of the texts, in any letter case. */
export function matches(search: string, ...texts: (string | null | undefined)[]): boolean {
  const all = texts.join("\n").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

/** The items of a list that was typed with commas, semicolons, spaces or line ends between them. */
export const items = (text: string): string[] => text.split(/[\s,;]+/).filter(Boolean);
