import type { JSX } from "preact";

const ring = "M21 12a9 9 0 1 1-18 0a9 9 0 0 1 18 0";

const lens = "M17 10.5a6.5 6.5 0 1 1-13 0a6.5 6.5 0 0 1 13 0M15.5 15.5L21 21";

const PATHS = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  topology: "M3 9.5h5v5H3zM16 3h5v5h-5zM16 16h5v5h-5zM8 12c5 0 3-6.5 8-6.5M8 12c5 0 3 6.5 8 6.5",
  instances: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  rules: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6z",
  alerts: "M5 17l1.5-2.5V10a5.5 5.5 0 0 1 11 0v4.5L19 17zM10 20.5h4",
  addresses: "M6 3h13v18H6zM3.5 8H8M3.5 16H8M11.5 9h4M11.5 13h4",
  access: "M12 15a4 4 0 1 1-8 0a4 4 0 0 1 8 0M11 12l9-8M16.5 7.5l3 3",
  search: lens,
  wider: `${lens}M8 10.5h5`,
  clock: `${ring}M12 7v5l3 2`,
  block: `${ring}M5.7 5.7l12.6 12.6`,
  limit: "M4 5h16l-6 8v6l-4-2v-4z",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
  info: `${ring}M12 11v5M12 8h.01`,
  check: "M5 12.5l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  down: "M7 10l5 5 5-5",
  arrow: "M5 12h14M14 7l5 5-5 5",
  undo: "M8 5L4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-4",
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
