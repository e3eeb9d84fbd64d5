// The Node twin of graceful.rs: the same routes and steps, with Node's own `server.close`.
//
// Run `node examples/graceful.mjs`, `curl localhost:3800/slow`, and press Ctrl-C while the request
// waits. docs/from-node.md says where the two part ways.

import { createServer } from "node:http";

let shuttingDown = false;

const server = createServer((req, res) => {
  const text = (status, body) => {
    res.statusCode = status;
    res.setHeader("Content-Type", "text/plain; charset=utf-8").end(body);
  };
  const [path] = req.url.split("?");
  if (path === "/") text(200, "ok\n");
  else if (path === "/slow") setTimeout(() => text(200, "slow result\n"), 1500);
  else if (path === "/readyz") shuttingDown ? text(503, "draining\n") : text(200, "ready\n");
  else text(404, "no such route\n");
});

for (const signal of ["SIGTERM", "SIGINT"]) {
  process.on(signal, () => {
    if (shuttingDown) return;
    shuttingDown = true;
    console.log(`${signal}: shutting down`);
    shutDown();
  });
}

server.listen(Number(process.env.PORT || 3800), "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
process.on("exit", (code) => console.log(`the loop has ended: exit code ${code}`));

function shutDown() {
  // Closes the listener and the idle connections, and calls back when the last connection is gone.
  server.close(() => {
    console.log("server closed");
    closePool(() => console.log("pool closed"));
  });

  const force = setTimeout(() => {
    console.log("out of time: forcing the exit");
    process.exitCode = 1;
    server.closeAllConnections();
  }, 8000);
  // Left referenced, this timer would hold a finished server for the whole 8 s.
  force.unref();
}

// Stands for a database pool that takes 100 ms to close.
function closePool(closed) {
  setTimeout(closed, 100);
}
