// An application with no shutdown code. It echoes a POST after ?ms=, and a WebSocket's messages.

const { createServer } = require('node:http');
const { WebSocketServer } = require('ws');

const server = createServer((req, res) => {
  const { pathname, searchParams } = new URL(req.url, 'http://app');
  if (pathname !== '/') return res.writeHead(404).end();
  const chunks = [];
  req.on('data', (chunk) => chunks.push(chunk));
  req.on('end', () => setTimeout(() => res.end(Buffer.concat(chunks)), Number(searchParams.get('ms'))));
});

new WebSocketServer({ server }).on('connection', (socket) => {
  socket.on('message', (message) => socket.send(message));
});

module.exports = server.listen(process.env.PORT);
