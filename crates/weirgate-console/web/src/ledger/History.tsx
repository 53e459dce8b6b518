import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Ledger } from "../api/ledger";
import { useIsAdmin, useLive } from "../api/queries";
import { useParam } from "../location";
import { Icon } from "../ui/Icon";
import { Ago, Badge, Card, Loaded } from "../ui/parts";
import { Changes } from "./Changes";
import { Confirm } from "./Confirm";

const [FIRST, KEPT] = [10, 100];

/** A document's revisions, each with its difference and a way back. */
export function History({ ledger, revision }: { ledger: Ledger; revision: number }): JSX.Element | null {
  const [opened, setOpened] = useParam("revision");
  const [last, setLast] = useState(opened ? KEPT : FIRST);
  const [target, setTarget] = useState<number>();
  const history = useLive(["history", ledger.key, revision, last], () => ledger.history(last), false);
  const isAdmin = useIsAdmin();
  const { isSuccess } = history;
  useEffect(() => {
    if (isSuccess) document.querySelector(".revision [aria-expanded=true]")?.scrollIntoView({ block: "center" });
  }, [isSuccess]);
  if (revision === 0) return null;
  return (
    <Card title="History" hint={`The last ${KEPT} revisions are kept`}>
      <Loaded query={history}>
        {(revisions) =>
          revisions.map(({ revision: number, at, author, note, changes }) => {
            const isOpen = opened === String(number);
            return (
              <div key={number} class="revision">
                <div class="row">
                  <button
                    type="button"
                    class="plain grow"
                    aria-expanded={isOpen}
                    onClick={() => setOpened(isOpen ? "" : String(number))}
                  >
                    <Icon name="down" />
                    <b>Revision {number}</b>
                    {number === revision && <Badge tone="info">in force</Badge>}
                    <span class="cut">{changes.map(({ id }) => id).join(", ")}</span>
                    <span class="grow cut muted">{note}</span>
                    <span class="hint">
                      {author}, <Ago time={at} />
                    </span>
                  </button>
                  {isAdmin && (
                    <button
                      type="button"
                      class="small"
                      onClick={() => setTarget(number === revision ? number - 1 : number)}
                    >
                      <Icon name="undo" />
                      {number === revision ? "Roll back" : "Restore"}
                    </button>
                  )}
                </div>
                {isOpen && <Changes changes={changes} />}
              </div>
            );
          })
        }
      </Loaded>
      {last === FIRST && revision > FIRST && (
        <button type="button" class="plain more" onClick={() => setLast(KEPT)}>
          Show older revisions
        </button>
      )}
      {target !== undefined && (
        <Confirm
          ledger={ledger}
          revision={revision}
          onClose={() => setTarget(undefined)}
          proposal={{
            title: target ? `Go back to revision ${target}` : "Go back to before the first revision",
            verb: "Roll back",
            done: "Rolled back",
            send: (edit) => ledger.rollback({ ...edit, revision: target }),
          }}
        />
      )}
    </Card>
  );
}
