// The lab in Node, on raw sockets. It passes stages 1 to 8. Stage 9 needs a socket option that Node
// does not offer. The states are those of examples/mini.rs; Node supplies the loop and the timers.

import { createServer } from "node:net";

const setting = (name, fallback) => Number(process.env[name] ?? fallback);
const HEADERS_TIMEOUT_MS = setting("HEADERS_TIMEOUT_MS", 10_000);
const REQUEST_TIMEOUT_MS = setting("REQUEST_TIMEOUT_MS", 30_000);
const KEEP_ALIVE_TIMEOUT_MS = setting("KEEP_ALIVE_TIMEOUT_MS", 75_000);
const IDLE_GRACE_MS = setting("IDLE_GRACE_MS", 500);
const SHUTDOWN_TIMEOUT_MS = setting("SHUTDOWN_TIMEOUT_MS", 8_000);
const LINGER_MS = 2_000;
const MAX_SLOW_MS = 65_535;
const MAX_HEAD_BYTES = 16 * 1024;
const MAX_BODY_BYTES = 16 * 1024 * 1024;

const connections = new Set();
let accepted = 0;
let draining = false;
let graceTimer;

class Connection {
  input = Buffer.alloc(0);

  constructor(socket) {
    this.socket = socket;
    connections.add(this);
    socket.on("data", (chunk) => this.receive(chunk));
    socket.on("error", () => {}); // A client's fault ends only its own connection.
    socket.on("close", () => {
      clearTimeout(this.timer);
      connections.delete(this);
    });
    this.idle();
  }

  // Every state has a time limit. The immediate runs after one more poll, so input beats the timer.
  enter(state, ms, onTimeout = () => this.socket.destroy()) {
    this.state = state;
    clearTimeout(this.timer);
    if (this.socket.destroyed) return;
    const timer = setTimeout(() => setImmediate(() => this.timer === timer && onTimeout()), ms);
    this.timer = timer;
  }

  idle() {
    this.enter("idle", draining ? IDLE_GRACE_MS : KEEP_ALIVE_TIMEOUT_MS);
  }

  receive(chunk) {
    if (this.state === "closing") return;
    this.input = Buffer.concat([this.input, chunk]);
    this.advance();
  }

  advance() {
    const tooSlow = () => this.reject("408 Request Timeout");
    if (this.state === "idle" && this.input.length > 0) this.enter("head", HEADERS_TIMEOUT_MS, tooSlow);
    if (this.state === "head" && this.takeHead()) this.enter("body", REQUEST_TIMEOUT_MS, tooSlow);
    if (this.state === "body" && this.takeBody()) this.route();
  }

  // Returns whether a good head has come whole.
  takeHead() {
    const end = this.input.subarray(0, MAX_HEAD_BYTES).indexOf("\r\n\r\n");
    if (end < 0) {
      return this.input.length >= MAX_HEAD_BYTES && this.reject("431 Request Header Fields Too Large");
    }
    const head = this.input.toString("latin1", 0, end);
    this.input = this.input.subarray(end + 4);
    const header = (name) => head.match(new RegExp(`\r\n${name}:(.*)`, "i"))?.[1].trim();
    const [, line, minor] = head.match(/^(\S+ \S+) HTTP\/1\.([01])(\r\n|$)/) ?? [];
    const length = header("content-length") ?? "0";
    if (!line || !/^\d+$/.test(length)) return this.reject("400 Bad Request");
    if (!/^(GET|POST) /.test(line)) return this.reject("501 Not Implemented");
    if (header("transfer-encoding")) return this.reject("411 Length Required");
    if (Number(length) > MAX_BODY_BYTES) return this.reject("413 Content Too Large");
    this.request = { line, body: [], missing: Number(length) };
    this.keepAlive = minor === "1" && !/close/i.test(header("connection") ?? "");
    return true;
  }

  // Returns whether the body has come whole.
  takeBody() {
    const piece = this.input.subarray(0, this.request.missing);
    this.input = this.input.subarray(piece.length);
    this.request.body.push(piece);
    this.request.missing -= piece.length;
    return this.request.missing === 0;
  }

  route() {
    this.socket.pause(); // Until the response is out, further requests wait in the kernel.
    const { line, body } = this.request;
    const delay = Number(line.match(/^GET \/slow\?ms=(\d+)$/)?.[1]);
    if (line === "GET /") this.respond("200 OK", "hello\n");
    else if (line === "POST /echo") this.respond("200 OK", Buffer.concat(body));
    else if (delay <= MAX_SLOW_MS) this.enter("handling", delay, () => this.respond("200 OK", "done\n"));
    else this.respond("404 Not Found", "no such route\n");
  }

  reject(status) {
    this.socket.pause();
    this.keepAlive = false;
    this.respond(status, "");
  }

  respond(status, body) {
    const keepAlive = this.keepAlive && !draining;
    const headers = `Content-Length: ${body.length}\r\nConnection: ${keepAlive ? "keep-alive" : "close"}`;
    const head = `HTTP/1.1 ${status}\r\n${headers}\r\n\r\n`;
    this.enter("writing", REQUEST_TIMEOUT_MS);
    this.socket.write(Buffer.concat([Buffer.from(head), Buffer.from(body)]), (error) => {
      if (error) return;
      this.socket.resume();
      if (keepAlive) {
        this.idle();
        this.advance();
      } else {
        // `end` closes only our half. `destroy` could reset the connection, and the response with it.
        this.socket.end();
        this.enter("closing", LINGER_MS);
      }
    });
  }
}

const server = createServer((socket) => {
  accepted += 1;
  new Connection(socket);
});
process.on("SIGTERM", drain).on("SIGINT", drain);
server.listen(setting("PORT", 3800), "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});

function drain() {
  if (draining) return;
  draining = true;
  graceTimer = setTimeout(closeListener, IDLE_GRACE_MS);
  for (const connection of connections) {
    if (connection.state === "idle") connection.idle();
  }
  setTimeout(forceExit, SHUTDOWN_TIMEOUT_MS).unref();
}

// Node accepts as little as one client a turn, so the queue is empty only when a poll brings none.
function closeListener() {
  const before = accepted;
  setImmediate(() => (accepted === before ? server.close() : closeListener()));
}

function forceExit() {
  process.exitCode = 1;
  clearTimeout(graceTimer);
  server.close();
  for (const connection of connections) connection.socket.destroy();
}
