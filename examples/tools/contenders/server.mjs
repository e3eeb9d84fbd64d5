// The twins' routes on node:http, with its defaults. They include TCP_NODELAY and its timeouts.

import { createServer } from 'node:http';
import { pipeline } from 'node:stream';

const DEFAULT_SLOW_MS = 1500;
const MAX_BODY_BYTES = 8 << 20;
const FILLER = Buffer.alloc(64 << 10, 'x');
const TEXT = 'text/plain; charset=utf-8';
const BINARY = 'application/octet-stream';

const server = createServer((req, res) => {
  // Not `new URL`, which would cost every request more than the rest of this function.
  const mark = req.url.indexOf('?');
  const path = mark < 0 ? req.url : req.url.slice(0, mark);
  const query = (name) => new URLSearchParams(req.url.slice(path.length)).get(name);
  if (req.method === 'GET') {
    if (path === '/') return send(res, 200, TEXT, 'ok\n');
    if (path === '/slow') return slow(res, query('ms') ?? DEFAULT_SLOW_MS);
    if (path === '/bytes') return bytes(res, query('n'));
    if (path.startsWith('/users/')) return user(res, path.slice('/users/'.length));
  }
  if (req.method === 'POST' && path === '/echo') return echo(req, res);
  send(res, 404, TEXT, 'not found\n');
});

server.listen({ host: '127.0.0.1', port: Number(process.env.PORT ?? 3800), backlog: 4096 });
process.once('SIGTERM', () => server.close());

function slow(res, ms) {
  if (!isNumber(ms)) return send(res, 400, TEXT, 'ms must be a number\n');
  setTimeout(send, Number(ms), res, 200, TEXT, 'slow result\n');
}

function user(res, id) {
  if (!isNumber(id)) return send(res, 400, TEXT, 'id must be a number\n');
  send(res, 200, 'application/json', `{"id":${Number(id)},"name":"user ${Number(id)}"}`);
}

function echo(req, res) {
  const chunks = [];
  let length = 0;
  req.on('data', (chunk) => {
    length += chunk.length;
    if (length <= MAX_BODY_BYTES) chunks.push(chunk);
  });
  req.on('end', () => {
    if (length > MAX_BODY_BYTES) return send(res, 413, TEXT, 'the body is too large\n');
    send(res, 200, BINARY, Buffer.concat(chunks));
  });
}

function bytes(res, count) {
  if (!isNumber(count)) return send(res, 400, TEXT, 'n must be a number: try /bytes?n=1000\n');
  res.writeHead(200, { 'Content-Type': BINARY, 'Content-Length': count });
  // It fails only if the client has gone.
  pipeline(filler(Number(count)), res, () => {});
}

function* filler(count) {
  for (let left = count; left > 0; left -= FILLER.length) yield FILLER.subarray(0, left);
}

function isNumber(text) {
  return /^\d{1,15}$/.test(text);
}

function send(res, status, type, body) {
  res.writeHead(status, { 'Content-Type': type, 'Content-Length': Buffer.byteLength(body) });
  res.end(body);
}
