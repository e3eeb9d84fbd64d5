// A Node upstream with a route for each way to fail.
import { createServer } from "node:http";

const server = createServer((req, res) => {
  if (req.url === "/echo") req.pipe(res);
  if (req.url === "/port") res.end(String(req.socket.remotePort));
  if (req.url === "/cut") res.write("half", () => res.destroy());
  if (req.url === "/trickle") {
    const drip = setInterval(() => res.write("."), 10);
    res.on("close", () => clearInterval(drip));
  }
  // Anything else is never answered.
});
server.keepAliveTimeout = 0;
server.on("connection", (socket) => socket.on("close", () => console.log("closed")));
server.listen(0, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
