// A Node server and client, both with their default keep-alive: `serve`, or `call HOST:PORT`.
const assert = require("node:assert");
const http = require("node:http");
const { text } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");

function serve() {
  const server = http.createServer((request, response) => {
    let size = 0;
    request.on("data", (chunk) => (size += chunk.length));
    request.on("end", () => response.end(`${request.method} ${request.url} ${size} via ${request.headers.via}\n`));
  });
  server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}`));
}

async function call(address) {
  const agent = new http.Agent({ keepAlive: true });
  const post = (path) =>
    new Promise((resolve, reject) =>
      http.request(`http://${address}${path}`, { method: "POST", agent }, resolve).on("error", reject).end("hi"),
    );
  let answered = 0;
  // The server closes an idle connection after five or six seconds.
  for (const pause of [0, 0, 7000, 0]) {
    await sleep(pause);
    const burst = Array.from({ length: 100 }, async (_, n) => {
      assert.equal(await text(await post(`/${n}`)), `POST /${n} 2 via 1.1 weirgate\n`);
      answered += 1;
    });
    await Promise.all(burst);
  }
  console.log(`${answered} answered`);
  agent.destroy();
}

({ serve, call })[process.argv[2]](process.argv[3]);
