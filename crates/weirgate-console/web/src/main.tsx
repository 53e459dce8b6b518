import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { followLoginLink, queries } from "./api/client";
import { App } from "./shell/App";
import { applyTheme } from "./shell/theme";

applyTheme();
followLoginLink();
addEventListener("hashchange", followLoginLink);
render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
  document.body,
);
