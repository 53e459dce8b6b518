/** A form for a table of fields, drawn from their descriptions. */
import type { JSX } from "preact";
import type { Problem } from "../api/client";
import { type Fields, fieldsOf } from "../api/types";
import { Choice, Field, items } from "../ui/inputs";

export interface Spec {
  /** The field, or `table.field` for one in a table. */
  name: string;
  label: string;
  /** How its text is sent. The API reads numbers and switches from text. */
  shape?: "list" | "table" | "body";
  /** The first is the default. */
  choices?: readonly (readonly [value: string, label: string])[];
  placeholder?: string;
  hint?: string;
  suggestions?: readonly string[];
  required?: boolean;
  wide?: boolean;
  /** A heading that starts here. */
  heading?: string;
}

/** What is typed in each field, by its name. */
export type Texts = Record<string, string>;

export function text(value: unknown): string {
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value !== "object" || value === null) return String(value ?? "");
  return Object.entries(value)
    .map(([name, each]) => `${name} = ${each}`)
    .join(", ");
}

export function toTexts(fields: Fields): Texts {
  const inner = (table: string, value: unknown): string[][] =>
    Object.entries(fieldsOf(value)).map(([name, each]) => [`${table}.${name}`, text(each)]);
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) => [[name, text(value)], ...inner(name, value)]),
  );
}

/** Reads `checkout = 1, "batch-*": -1`, with or without braces. */
function table(typed: string): Fields {
  const pairs = items(typed.replace(/[{}"']/g, "").replace(/\s*[=:]\s*/g, "="));
  return Object.fromEntries(pairs.map((pair) => [pair.split("=")[0], pair.split("=").slice(1).join("=")]));
}

/** The fields that `specs` describe. Those that are empty, or at a default that `before` did not state, are left out. */
export function toFields(specs: Spec[], texts: Texts, before: Fields = {}): Fields {
  const fields: Fields = {};
  for (const { name, shape, choices } of specs) {
    const typed = shape === "body" ? (texts[name] ?? "") : (texts[name] ?? "").trim();
    if (typed === "" || (typed === choices?.[0]?.[0] && text(before[name]) !== typed)) continue;
    const value = shape === "list" ? items(typed.replace(/[[\]"']/g, "")) : shape === "table" ? table(typed) : typed;
    const [outer = name, inner] = name.split(".");
    fields[outer] = inner ? { ...fieldsOf(fields[outer]), [inner]: value } : value;
  }
  return fields;
}

interface Props {
  specs: Spec[];
  texts: Texts;
  onChange: (texts: Texts) => void;
  mistake: Problem | undefined;
}

export function Inputs({ specs, texts, onChange, mistake }: Props): JSX.Element {
  const wrong = specs.find(({ name }) => name.split(".")[0] === mistake?.field && texts[name]);
  return (
    <>
      {specs.flatMap((spec) => {
        const { name, heading, choices, shape, ...rest } = spec;
        const control = { ...rest, onChange: (value: string) => onChange({ ...texts, [name]: value }) };
        return [
          heading && <h3 key={heading}>{heading}</h3>,
          choices ? (
            <Choice key={name} {...control} options={choices} value={texts[name] || (choices[0]?.[0] ?? "")} />
          ) : (
            <Field
              key={name}
              {...control}
              value={texts[name] ?? ""}
              lines={shape === "body" ? 2 : undefined}
              error={spec === wrong ? mistake?.detail : undefined}
            />
          ),
        ];
      })}
    </>
  );
}
