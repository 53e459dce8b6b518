/** Short notices of what has just been done. */
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Notice } from "./parts";

interface Toast {
  text: string;
  tone?: "bad";
  undo?: () => void;
}

const SHOWN_FOR_MS = 12_000;
let show: ((toast: Toast) => void) | undefined;

export const toast = (next: Toast): void => show?.(next);

export function Toasts(): JSX.Element {
  const [current, setCurrent] = useState<Toast>();
  show = setCurrent;
  useEffect(() => {
    const timer = current && setTimeout(() => setCurrent(undefined), SHOWN_FOR_MS);
    return () => clearTimeout(timer);
  }, [current]);
  const undo = (): void => {
    setCurrent(undefined);
    current?.undo?.();
  };
  return (
    <div class="toasts" aria-live="polite">
      {current && (
        <Notice
          tone={current.tone ?? "good"}
          tools={
            current.undo && (
              <button type="button" class="small" onClick={undo}>
                Undo
              </button>
            )
          }
        >
          {current.text}
        </Notice>
      )}
    </div>
  );
}
