import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Icon } from "./Icon";
import { Failure } from "./parts";

interface Props {
  title: string;
  wide?: boolean;
  onClose: () => void;
  /** The button that submits it. With none, there is only something to read. */
  action?: { label: string; run: () => void; disabled?: boolean; danger?: boolean };
  /** How the action is going. */
  state?: { isPending: boolean; error: Error | null };
  children: ComponentChildren;
}

/** A modal form. The browser keeps the focus in it, and gives it back afterwards. */
export function Dialog({ title, wide, onClose, action, state, children }: Props): JSX.Element {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    // Left alone, the browser would focus the body whenever that scrolls.
    const first =
      dialog?.querySelector<HTMLElement>("[autofocus]") ??
      dialog?.querySelector("input:enabled:not([type=radio]), textarea");
    first?.focus({ preventScroll: true });
    return () => dialog?.close();
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!state?.isPending) action?.run();
  };
  return (
    <dialog ref={ref} class={wide ? "wide" : undefined} aria-label={title} onCancel={onClose}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        <div class="body">{children}</div>
        <footer>
          <div class="grow">
            <Failure error={state?.error ?? null} />
          </div>
          <button type="button" onClick={onClose}>
            {action ? "Cancel" : "Close"}
          </button>
          {action && (
            <button
              type="submit"
              class={action.danger ? "danger" : "primary"}
              disabled={action.disabled || state?.isPending}
            >
              {action.label}
            </button>
          )}
        </footer>
        <button type="button" class="plain corner" aria-label="Dismiss" tabIndex={-1} onClick={onClose}>
          <Icon name="close" />
        </button>
      </form>
    </dialog>
  );
}
