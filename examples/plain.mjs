// A server with no shutdown code: SIGTERM ends it on the spot, whatever is in flight.
// `lastcall run -- node examples/plain.mjs` makes it lose nothing. See docs/run.md.

import { createServer } from 'node:http';

const WORK_MS = 50;

createServer((req, res) => {
  setTimeout(() => res.end(`hello from pid ${process.pid}\n`), WORK_MS);
}).listen(process.env.PORT ?? 3000, '127.0.0.1');
