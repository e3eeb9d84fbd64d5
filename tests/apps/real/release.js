// An Express application with no shutdown code. The file `release` has its number and its fault.
const fs = require('fs');
const express = require('express');
const { WebSocketServer } = require('ws');

const [release, kind] = fs.readFileSync('release', 'utf8').split(' ');
const note = (what) => fs.appendFileSync('../journal', `${what} ${release}\n`);
const hang = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
let orders = 0;

if (kind === 'Broken') require('./missing');

const app = express()
  .get('/healthz', (req, res) => res.sendStatus(kind === 'Unready' ? 500 : 200))
  .get('/release', (req, res) => res.send(release))
  .post('/order', express.text({ type: () => true }), (req, res) => {
    note(req.body);
    if (++orders === 10 && ['Dying', 'HangingLate'].includes(kind)) {
      note(`fault-at-${Date.now()}`);
      if (kind === 'Dying') process.exit(3);
      hang();
    }
    setTimeout(() => res.send(release), Number(req.query.ms));
  })
  .get('/events', async (req, res) => {
    note(req.query.id);
    res.type('text/event-stream');
    for (let count = 0; count < 20; count++) {
      res.write(`data: ${release}\n\n`);
      await new Promise((done) => setTimeout(done, 100));
    }
    res.end();
  });

const server = app.listen(process.env.PORT, () => kind === 'HangingEarly' && hang());
new WebSocketServer({ server }).on('connection', (socket) => {
  socket.on('message', (id) => {
    note(id);
    setTimeout(() => socket.send(release), 20);
  });
});
