import type { JSX } from "preact";
import { type Change, type Fields, fieldsOf } from "../api/types";
import { count } from "../format";
import { Badge } from "../ui/parts";

const SHOWN = 100;

function fields(value: unknown): Fields {
  if (value == null) return {};
  return Object.keys(fieldsOf(value)).length > 0
    ? fieldsOf(value)
    : { [Array.isArray(value) ? "addresses" : "value"]: value };
}

/** What differs between two revisions, field by field. */
export function Changes({ changes }: { changes: Change[] }): JSX.Element {
  if (changes.length === 0) return <p class="muted">Nothing changes.</p>;
  return (
    <div class="changes">
      {changes.slice(0, SHOWN).map((change) => {
        const [before, after] = [fields(change.before), fields(change.after)];
        const [tone, verb] =
          change.before == null
            ? (["good", "added"] as const)
            : change.after == null
              ? (["bad", "removed"] as const)
              : (["info", "changed"] as const);
        const names = Object.keys({
          ...("kind" in before || "kind" in after ? { kind: "" } : {}),
          ...before,
          ...after,
        });
        return (
          <div key={change.id}>
            <div class="row">
              <b class="cut">{change.id}</b>
              <Badge tone={tone}>{verb}</Badge>
            </div>
            {names.map((name) => {
              const [old, next] = [before, after].map(
                (each) => name in each && `${name} = ${JSON.stringify(each[name])}`,
              );
              if (old === next) return <code key={name}>{old}</code>;
              return [old && <del key={`-${name}`}>{old}</del>, next && <ins key={`+${name}`}>{next}</ins>];
            })}
          </div>
        );
      })}
      {changes.length > SHOWN && <p class="muted">and {count(changes.length - SHOWN)} more</p>}
    </div>
  );
}
