// A real Chromium, and the console that WEIRGATE_LOGIN_LINK leads to.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const PATIENCE_MS = 60_000;
export const loginLink = process.env.WEIRGATE_LOGIN_LINK;
export const { origin } = new URL(loginLink);
export const token = loginLink.split("#token=")[1];

export function launch() {
  const candidates = process.env.PATH.split(delimiter).flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("no chromium on PATH; install it, or name it in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A tab of its own. `faults` gathers its errors, its dialogs and its requests to other sites. */
export async function open(browser, options = {}) {
  const context = await browser.newContext({ baseURL: origin, viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on(
    "request",
    (request) => /^https?:/.test(request.url()) && !request.url().startsWith(origin) && faults.push(request.url()),
  );
  page.on("console", (message) => {
    // The API's refusals are shown to the user, and tests cause them.
    if (message.type() === "error" && !/status of (40[139]|422|503)/.test(message.text())) faults.push(message.text());
  });
  return { page, faults };
}

/** Waits until a page has all that it asked for. */
export async function drawn(page) {
  await page.locator("main h1").waitFor();
  await page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
}

export async function api(method, path, body) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`${origin}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response.json();
}

export async function eventually(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}
