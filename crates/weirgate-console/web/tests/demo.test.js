// The pages against `weirgate demo`. tests/console/browser.rs starts the demo, and runs this.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { api, drawn, eventually, launch, loginLink, open, origin, token } from "./browser.js";

const services = "/namespaces/default/services";
let browser;
before(async () => {
  browser = await launch();
});
after(() => browser.close());

/** A test with a tab that is logged in, and that must meet no fault. */
function scenario(name, steps, link = () => loginLink) {
  test(name, async () => {
    const { page, faults } = await open(browser);
    try {
      await page.goto(await link());
      await drawn(page);
      await steps(page);
      assert.deepEqual(faults, []);
    } catch (error) {
      console.error(`${page.url()} showed:\n${await page.locator("body").innerText()}\n${faults.join("\n")}`);
      throw error;
    } finally {
      await page.context().close();
    }
  });
}

const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const link = (scope, name) => scope.getByRole("link", { name, exact: true });
const field = (scope, name) => scope.getByLabel(name, { exact: true });
const stored = async (service) => (await api("GET", `${services}/${service}/rules`)).rules;

async function setRules(service, set) {
  const { revision } = await api("GET", `${services}/${service}/rules`);
  await api("PATCH", `${services}/${service}/rules`, { base_revision: revision, set });
}

/** Waits until the history holds some traffic of a service. */
const traffic = (service) =>
  eventually(
    `traffic of ${service}`,
    async () => (await api("GET", `${services}/${service}/traffic`)).totals.requests > 30,
  );

/** Twenty real searches, signed as the noisy caller. */
async function search() {
  const { address } = await api("GET", "/namespaces/default/lookup?service=orders");
  const headers = { "weirgate-token": process.env.WEIRGATE_NOISY_TOKEN };
  const one = async () => {
    const response = await fetch(`http://${address}/orders/search`, { headers });
    await response.arrayBuffer();
    return { status: response.status, rule: response.headers.get("weirgate-rule") };
  };
  return Promise.all(Array.from({ length: 20 }, one));
}

test("the pages fit the API as it describes itself", (context) => {
  const folder = mkdtempSync(join(tmpdir(), "weirgate-types-"));
  context.after(() => rmSync(folder, { recursive: true }));
  for (const name of ["src", "tsconfig.json"]) cpSync(name, join(folder, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const run = (...command) => {
    const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
  };
  run("schema.js", origin, join(folder, "src/api/schema.d.ts"));
  run("node_modules/typescript/bin/tsc", "--project", folder);
});

scenario("a token is needed, leaves the address, and is forgotten at logout", async (page) => {
  assert.ok(!page.url().includes(token));
  await button(page, "Log out").click();
  await page.reload();
  await field(page, "Token").fill("wg_wrong");
  await button(page, "Log in").click();
  await page.getByText("does not know that token").waitFor();
  await field(page, "Token").fill(` ${loginLink} `);
  await page.keyboard.press("Enter");
  await link(page, "orders").waitFor();
});

// This comes early, while the demo's first surge lasts.
scenario(
  "the noisy caller is found, limited from the chart, refused with 429, and let go by a rollback",
  async (page) => {
    await link(page, "orders").click();
    await page.getByText(/^batch-export rose from .* most on GET \/orders\/search/).waitFor();
    await page.locator(".legend li:first-child", { hasText: "batch-export" }).waitFor();
    assert.ok((await search()).every(({ status }) => status !== 429));

    const plot = page.getByRole("figure", { name: "By caller" }).locator(".u-over");
    const dialog = page.getByRole("dialog", { name: "Hold back batch-export at orders" });
    // The chart moves as the seconds pass, so a click can land just beside its line.
    await eventually("a click on the noisy caller's line", async () => {
      const position = { x: (await plot.boundingBox()).width - 1, y: 2 };
      await plot.hover({ position });
      if (!(await page.locator(".tooltip .on", { hasText: "batch-export" }).count())) return false;
      await plot.click({ position });
      await page.getByRole("dialog").waitFor();
      return (await dialog.isVisible()) || page.keyboard.press("Escape");
    });
    await dialog.getByLabel("Limit, for all instances").fill("4/s");
    await dialog.getByText(/Would have refused \d/).waitFor();
    await button(dialog, "Limit for 30 minutes").click();

    const refusal = await eventually("a 429", async () => (await search()).find(({ status }) => status === 429));
    assert.equal(refusal.rule, "limit-batch-export");
    const { until } = (await stored("orders")).find(({ id }) => id === refusal.rule).rule;
    assert.ok(Math.abs(Date.parse(until) - Date.now() - 30 * 60_000) < 5 * 60_000, until);
    await page.getByRole("figure", { name: "By outcome" }).getByText("limited").first().waitFor();

    await link(page.getByRole("figure", { name: "By caller" }), "r2").click();
    await page.getByText("Revision 2 is on 2 of 2 nodes.").waitFor();
    await page.locator("ins", { hasText: 'callers = ["batch-export"]' }).waitFor();
    await button(page, "Roll back").click();
    await button(page.getByRole("dialog"), "Roll back").click();
    await page.getByText("Revision 3 is on 2 of 2 nodes.").waitFor();
    assert.ok((await search()).every(({ status }) => status !== 429));
  },
);

scenario("the keyboard alone reaches a service, and names an address", async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("paym");
  await page.getByRole("dialog").getByText("payments").waitFor();
  await page.keyboard.press("Enter");
  await page.waitForURL("**/services/payments");

  await page.goto("/addresses");
  await button(page, "New name").press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("office");
  await page.keyboard.press("Tab");
  await page.keyboard.type("192.0.2.0/24, 198.51.100.7");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("row", { name: /office 192\.0\.2\.0\/24, 198\.51\.100\.7/ }).waitFor();
});

scenario("the topology marks what is outside, and focuses on a node", async (page) => {
  await link(page, "Topology").click();
  for (const name of [
    "localhost: external host",
    "stock: 1 instance in depot",
    "shoppers: address book",
    "web: 2 instances",
  ]) {
    await page.getByRole("button", { name }).waitFor();
  }
  await page.getByRole("searchbox").fill("catal");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "orders: 2 instances" }).waitFor({ state: "detached" });
  await page.reload();
  await page.getByRole("complementary", { name: "catalog" }).getByText("web").waitFor();
});

scenario("a draft is tried as it is typed, is not saved over another's change, and is promoted", async (page) => {
  await traffic("catalog");
  await page.goto("/services/catalog/rules");
  await button(page, "New rule").click();
  const dialog = page.getByRole("dialog");
  const limit = dialog.getByRole("textbox", { name: "Limit" });
  await field(dialog, "Id").fill("cap");
  await limit.fill("400");
  await dialog.locator("[aria-invalid=true]").waitFor();
  await limit.fill("1/min");
  await dialog.getByText(/Would have refused \d/).waitFor();
  await limit.fill("9000 per second");
  await dialog.getByText("Would have refused nothing").waitFor();
  await field(dialog, "The whole fleet").check();
  await field(dialog, "Priorities").fill('{ web = 1, "batch-*": -1 }');
  await field(dialog, "Shadow").check();

  await setRules("catalog", { theirs: { kind: "block", callers: ["scraper"] } });
  await button(dialog, "Save").click();
  await dialog.getByText(/Not saved: .* changed theirs/).waitFor();
  assert.equal((await stored("catalog")).length, 1);
  await button(dialog, "Save").click();
  await button(page, "Enforce cap").waitFor();
  const [cap, theirs] = await stored("catalog");
  assert.deepEqual([cap.rule.scope, cap.rule.mode, cap.rule.priority], ["fleet", "shadow", { web: 1, "batch-*": -1 }]);
  assert.equal(theirs.id, "theirs");

  await button(page, "Enforce cap").click();
  await dialog.locator("del", { hasText: 'mode = "shadow"' }).waitFor();
  await button(dialog, "Enforce").click();
  await page.getByRole("row", { name: /^cap .*Enforced/ }).waitFor();
});

scenario("a request is explained, and a service's dependents are listed", async (page) => {
  await page.goto("/services/payments/explain");
  await field(page, "Path").fill("/charges/7");
  await page.getByText("It is denied by internal, with status 403.").waitFor();
  await field(page, "Caller").fill("billing");
  await page.getByText("It reaches the app.").waitFor();
  await traffic("payments");
  await link(page, "Impact").click();
  await link(page.getByRole("table", { name: "dependents" }), "web").waitFor();
  await page.getByRole("table", { name: "unused" }).getByText("refunds").waitFor();
});

scenario("each kind's form keeps every field", async (page) => {
  const shared = { route: "GET /a/{id}", mode: "shadow", until: "2099-01-31T18:00:00Z", note: "two\nlines" };
  const fallback = { status: 203, content_type: "application/json", body: " []\n" };
  const trips = {
    failure_rate: "50%",
    slow_rate: "80%",
    slower_than: "2s",
    consecutive_failures: 5,
    failure_statuses: [429, "5xx"],
  };
  const own = {
    limit: { limit: "400/4s", burst: 20, scope: "node", fair: true, priority: { a: 1, "b-*": -1 } },
    concurrency: { max_in_flight: 0, per: "header:x-key", callee: "payments" },
    whitelist: { callers: ["a", "b-*", "10.0.0.0/8", "2001:db8::/32"] },
    block: { callers: ["unknown"] },
    breaker: { ...trips, min_requests: 7, window: "90s", open_for: "9s", probes: 2, fallback },
    degrade: { fallback },
    route: {},
  };
  await setRules(
    "forms",
    Object.fromEntries(Object.entries(own).map(([kind, fields]) => [kind, { kind, ...shared, ...fields }])),
  );
  const before = await stored("forms");
  await page.goto("/services/forms/rules");
  for (const kind of Object.keys(own)) {
    await button(page, `Edit ${kind}`).click();
    await button(page, "Save").click();
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }
  assert.deepEqual(
    (await stored("forms")).map(({ rule }) => rule),
    before.map(({ rule }) => rule),
  );
});

scenario("names stay text", async (page) => {
  const markup = "<img src=x onerror=alert(1)>";
  await setRules("billing", { [markup]: { kind: "block", callers: ["nobody"], note: markup } });
  await page.goto("/services/billing/rules?revision=1");
  await page.locator(".changes").getByText(markup, { exact: true }).waitFor();
  await page.getByRole("table").getByText(markup, { exact: true }).waitFor();
  assert.equal(await page.locator("main img").count(), 0);
});

scenario(
  "a viewer is offered no change",
  async (page) => {
    await page.goto("/services/payments/rules");
    await button(page, "Try a rule").click();
    await button(page.getByRole("dialog"), "Close").waitFor();
    assert.equal(await page.getByRole("button", { name: /^(Save|Remove|Roll back)/ }).count(), 0);
  },
  async () => `/#token=${(await api("POST", "/tokens", { name: "watcher", role: "viewer" })).token}`,
);

scenario("a drag zooms, and the view is a link", async (page) => {
  await page.goto("/services/web?since=5m");
  await link(page.getByRole("figure", { name: "By route" }), "POST /checkout").click();
  const plot = page.getByRole("figure", { name: "By outcome" }).locator(".u-over");
  // A notice can come at any moment, and push the chart away from under the pointer.
  await eventually("a drag across the chart", async () => {
    await plot.dragTo(plot, {
      sourcePosition: { x: 200, y: 60 },
      targetPosition: { x: (await plot.boundingBox()).width - 2, y: 60 },
    });
    return page.url().includes("until=");
  });
  const params = new URL(page.url()).searchParams;
  const length = Date.parse(params.get("until")) - Date.parse(params.get("since"));
  assert.ok(length >= 40_000 && length < 290_000, page.url());
  await page.reload();
  await button(page, "Back to live").waitFor();
  await button(page, "Route POST /checkout").waitFor();
});

scenario("suggested rules are added in shadow mode", async (page) => {
  await page.goto("/services/web/suggest");
  await page.getByRole("button", { name: /^Add \d+ rules? in shadow mode/ }).click();
  await page.waitForURL("**/web/rules");
  const rules = await stored("web");
  assert.ok(rules.some(({ rule }) => rule.kind === "whitelist" && rule.callers.includes("shoppers")));
  assert.ok(rules.every(({ rule }) => rule.mode === "shadow"));
});

scenario("a silence starts and ends", async (page) => {
  await page.goto("/alerts/silences");
  await button(page, "New silence").click();
  await field(page, "Service").fill("payments");
  await button(page, "Silence").click();
  await button(page.getByRole("row", { name: /^payments/ }), "End now").click();
  await button(page, "End now").waitFor({ state: "detached" });
});

scenario("every other page draws, also in the dark", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button(page, "Light or dark").click();
  const shown = {
    "/instances?search=region%3Dus": "orders-2",
    "/instances?view=history": "joined",
    "/services/orders?side=outbound": "By callee",
    "/services/orders?since=30d": "By caller",
    "/services/nobody": "nobody has no active instance",
    "/rules?service=orders": "spare-payments",
    "/alerts": "Firing",
    "/alerts/rules": "built in",
    "/alerts/destinations": "wake nobody",
    "/access": "watcher",
    "/?namespace=depot": "stock",
    "/?namespace=empty": "No service has reported yet",
    "/no/such/page": "There is no such page",
  };
  for (const [path, text] of Object.entries(shown)) {
    await page.goto(path);
    await page.locator(".page").getByText(text).first().waitFor();
  }
  assert.notEqual(await background(), light);
});

test("a file is sent once, and one that does not exist is not the page", async () => {
  const first = await fetch(`${origin}/assets/app.js`);
  assert.match(first.headers.get("content-type"), /^text\/javascript/);
  await first.arrayBuffer();
  const again = await fetch(`${origin}/assets/app.js`, { headers: { "if-none-match": first.headers.get("etag") } });
  assert.equal(again.status, 304);
  assert.equal((await fetch(`${origin}/assets/none.js`)).status, 404);
  assert.match(await (await fetch(`${origin}/assets/licences.txt`)).text(), /^uplot \d/m);
});
