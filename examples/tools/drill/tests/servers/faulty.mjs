// Servers with one fault each, for the drill to find. The argument chooses one.

import { createServer } from "node:http";

let stopping = false;
const exit = () => process.exit(0);
const server = createServer();

// After SIGTERM it holds each request, and gives them all to `stop` when each of the drill's 32
// clients waits. No request is then on its way, so only the chosen fault can lose one.
function gather(stop) {
  const held = [];
  return (req, res) => {
    if (!stopping) res.end("ok");
    else if (held.push(res) === 32) stop(held);
  };
}

const lastAnswers = (status, headers = {}) =>
  gather((held) => {
    server.close();
    for (const res of held) res.writeHead(status, { ...headers, Connection: "close" }).end();
  });

// Blocks the loop, so that what the clients send meanwhile stays unread.
function dozeAndExit() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
  exit();
}

const always = (status, handler) => (req, res) => {
  res.statusCode = status;
  handler(req, res);
};

const ways = {
  polite: lastAnswers(200),
  // Sends each client to a new connection, and accepts no more.
  queue: gather((held) => {
    for (const res of held) res.writeHead(200, { Connection: "close" }).end();
    setImmediate(dozeAndExit);
  }),
  // Lets the clients keep their connections, and reads no more.
  idle: gather((held) => {
    server.close();
    for (const res of held) res.end("ok");
    setImmediate(dozeAndExit);
  }),
  cut: gather(exit),
  truncate: gather((held) => {
    for (const res of held) res.writeHead(200, { "Content-Length": 10 }).write("half");
    setImmediate(exit);
  }),
  plain: (req, res) => res.end("ok"),
  deaf: (req, res) => res.end("ok"),
  crash: (req, res) => (req.method === "POST" ? req.socket.destroy() : ways.polite(req, res)),
  500: lastAnswers(500),
  503: lastAnswers(503),
  "retry-after": lastAnswers(503, { "Retry-After": 1 }),
  "always-500": always(500, lastAnswers(500)),
  "500-then-502": always(500, lastAnswers(502)),
  // Answers 400 unless the request is the one that the test describes.
  async picky(req, res) {
    const body = Buffer.concat(await req.toArray());
    const got = [req.method, req.headers.host, req.headers["x-key"], body].join(" ");
    res.statusCode = got === process.env.EXPECTED ? 200 : 400;
    ways.polite(req, res);
  },
};

if (process.argv[2] !== "plain") process.on("SIGTERM", () => (stopping = true));
server.on("request", ways[process.argv[2]]).listen(process.env.PORT, "127.0.0.1");
