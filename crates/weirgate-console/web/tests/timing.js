// Times each page of the console at WEIRGATE_LOGIN_LINK, from a full load until it has drawn all that it asked for.
import { api, drawn, launch, loginLink, open } from "./browser.js";

const RUNS = 5;
const { namespace } = await api("GET", "/session");
const { services } = await api("GET", `/namespaces/${namespace}/overview?since=2d`);
const busiest = `/services/${services.toSorted((a, b) => b.requests - a.requests)[0].service}`;

/** Each page, and what shows that it is there. */
const PAGES = {
  "/": "tbody tr",
  "/?since=2d": "tbody tr",
  [busiest]: "canvas",
  [`${busiest}?since=2d`]: "canvas",
  [`${busiest}?since=30d`]: "canvas",
  [`${busiest}/suggest`]: "tbody tr",
  [`${busiest}/impact`]: "tbody tr",
  "/topology": ".node",
  "/topology?since=2d": ".node",
  "/instances": "tbody tr",
  "/rules": "[aria-label^='Rules of']",
  "/alerts": "[aria-label=Firing]",
};

const browser = await launch();
const { page } = await open(browser);
await page.goto(loginLink);
await drawn(page);
console.log(`${services.length} services; median and slowest of ${RUNS} loads`);
for (const [path, sign] of Object.entries(PAGES)) {
  const times = [];
  while (times.length < RUNS) {
    await page.goto(path, { waitUntil: "commit" });
    const shown = (sign) =>
      document.querySelector(sign) &&
      !document.querySelector("[aria-busy=true]") &&
      new Promise((painted) => setTimeout(() => painted(performance.now())));
    times.push(Math.round(await (await page.waitForFunction(shown, sign)).jsonValue()));
  }
  times.sort((a, b) => a - b);
  console.log(`${path.padEnd(40)} ${times[RUNS >> 1]} ms, ${times.at(-1)} ms`);
}
await browser.close();
