// `examples/plain.mjs` with shutdown code for pm2, which sends SIGINT. See docs/performance.md.

import { createServer } from 'node:http';

const WORK_MS = 50;
let closing = false;

const server = createServer((req, res) => {
  setTimeout(() => {
    // Or a busy client would keep its connection until pm2 lost patience and sent SIGKILL.
    if (closing) res.setHeader('Connection', 'close');
    res.end(`hello from pid ${process.pid}\n`);
  }, WORK_MS);
}).listen(process.env.PORT, '127.0.0.1');

process.on('SIGINT', () => {
  closing = true;
  server.close(() => process.exit(0));
});
