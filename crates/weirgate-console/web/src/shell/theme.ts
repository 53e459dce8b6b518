/** Light or dark: the system's, until the user chooses. */
import { useEffect, useState } from "preact/hooks";

const KEY = "weirgate-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

type Theme = "light" | "dark";

const systemTheme = (): Theme => (system.matches ? "dark" : "light");
const theme = (): Theme => (localStorage.getItem(KEY) as Theme | null) ?? systemTheme();

export function applyTheme(): void {
  document.documentElement.style.colorScheme = theme();
  dispatchEvent(new Event(KEY));
}

system.addEventListener("change", applyTheme);

export function switchTheme(): void {
  const next = theme() === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  applyTheme();
}

/** For what is drawn on a canvas, which style sheets do not reach. */
export function useTheme(): Theme {
  const [value, setValue] = useState(theme);
  useEffect(() => {
    const follow = (): void => setValue(theme());
    addEventListener(KEY, follow);
    return () => removeEventListener(KEY, follow);
  }, []);
  return value;
}
