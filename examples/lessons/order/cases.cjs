// The programs of "The order of callbacks" in docs/from-node.md, for Node. cases.rs has each of
// them for lastcall, under the same name. Run one with:
//
//     node examples/lessons/order/cases.cjs late-timer

const { spawn } = require('node:child_process');
const dgram = require('node:dgram');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');

const say = (word) => fs.writeSync(1, `${word}\n`);
const says = (word) => () => say(word);
const raise = (signal) => process.kill(process.pid, signal);
// Keeps the loop waiting, as a long computation would.
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
// Signal listeners do not keep the loop alive, so this gives it a turn in which to hear them.
const oneTurn = () => setImmediate(() => {});

function inPollPhase(callback) {
  process.once('SIGHUP', callback);
  raise('SIGHUP');
  oneTurn();
}

function lateTimerAndImmediate() {
  setTimeout(says('timer'), 1);
  setImmediate(says('immediate'));
  block(5);
}

function lateTimerAndSignal() {
  process.on('SIGUSR2', says('signal'));
  setTimeout(says('timer'), 1);
  raise('SIGUSR2');
  setImmediate(oneTurn);
  block(5);
}

function twoImmediates(first) {
  setImmediate(first);
  setImmediate(says('second'));
}

async function udpSocket(onMessage) {
  const socket = dgram.createSocket('udp4', () => { socket.close(); onMessage(); });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return socket;
}

const sendToItself = (socket) => socket.send('x', socket.address().port, '127.0.0.1');

function serveOneClient(handler, talk) {
  const server = http.createServer(handler).listen(0, '127.0.0.1', () => {
    const client = net.connect(server.address().port, '127.0.0.1');
    talk(client.on('close', () => server.close()).resume());
  });
}

const cases = {
  'late-timer': lateTimerAndImmediate,
  'zero-timer'() {
    setTimeout(says('timer'), 0);
    setImmediate(says('immediate'));
  },
  'early-input': lateTimerAndSignal,
  'before-exit': () => process.once('beforeExit', lateTimerAndImmediate),

  'zero-is-one'() {
    setTimeout(says('one'), 1);
    setTimeout(says('zero'), 0);
  },
  fractions() {
    setTimeout(says('longer'), 2.9);
    setTimeout(says('shorter'), 2.1);
  },
  'zero-in-poll': () => inPollPhase(() => {
    setTimeout(says('timer'), 0);
    setImmediate(() => setImmediate(says('immediate')));
  }),
  'timer-lists'() {
    setTimeout(says('a'), 20);
    setTimeout(says('b'), 30);
    block(20);
    setTimeout(says('c'), 20);
    block(30);
  },
  'long-delay'() {
    process.removeAllListeners('warning');
    const month = setTimeout(says('month'), 30 * 24 * 3600 * 1000);
    setTimeout(() => { say('soon'); clearTimeout(month); }, 20);
  },
  'unref-immediate': () => setTimeout(() => {
    spawn('sleep', ['0.2'], { stdio: 'inherit' }).on('exit', says('exit'));
    setImmediate(says('immediate')).unref();
  }, 50),

  jobs() {
    setImmediate(says('immediate'));
    Promise.resolve().then(says('promise'));
    process.nextTick(says('tick'));
  },
  abort() {
    const controller = new AbortController();
    controller.signal.addEventListener('abort', says('listener'));
    setImmediate(says('immediate'));
    controller.abort();
    say('returned');
  },
  'late-listener'() {
    const controller = new AbortController();
    controller.abort();
    controller.signal.addEventListener('abort', says('listener'));
    setImmediate(says('immediate'));
  },
  'server-close'() {
    const server = http.createServer().listen(0, '127.0.0.1', () => {
      server.close(says('closed'));
      setImmediate(says('immediate'));
    });
  },
  'child-exit'() {
    const child = spawn('true').on('exit', says('exit'));
    while (!fs.readFileSync(`/proc/${child.pid}/stat`, 'utf8').includes(') Z')) block(1);
    block(50);
    setImmediate(says('immediate'));
  },
  'caught-error'() {
    process.on('uncaughtException', says('listener'));
    twoImmediates(() => { say('first'); throw new Error('on purpose'); });
  },
  'uncaught-error': () => twoImmediates(() => { say('first'); throw new Error('on purpose'); }),
  stop: () => twoImmediates(() => { say('first'); process.exit(); }),

  'two-signals'() {
    process.on('SIGTERM', says('term')).on('SIGINT', says('int'));
    raise('SIGTERM');
    raise('SIGINT');
    oneTurn();
  },
  'repeated-signal'() {
    process.on('SIGTERM', says('term'));
    raise('SIGTERM');
    raise('SIGTERM');
    oneTurn();
  },
  'removed-listener'() {
    const second = says('second');
    process.on('SIGTERM', () => { say('first'); process.off('SIGTERM', second); }).on('SIGTERM', second);
    raise('SIGTERM');
    oneTurn();
  },
  async 'many-sockets'() {
    let heard = 0;
    const onMessage = () => { if (++heard === 1) setImmediate(() => say(heard)); };
    const sockets = await Promise.all(Array.from({ length: 300 }, () => udpSocket(onMessage)));
    sockets.forEach(sendToItself);
  },
  pipeline: () => serveOneClient(
    (req, res) => {
      const name = req.url.slice(1);
      say(`start-${name}`);
      setImmediate(() => { say(`end-${name}`); res.end(); });
    },
    (client) => client.write('GET /a HTTP/1.1\r\nHost: x\r\n\r\nGET /b HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n'),
  ),
  body: () => serveOneClient(
    (req, res) => { say('handler'); req.resume().on('end', () => res.end()); },
    (client) => {
      client.write('POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n');
      client.once('data', () => { say('body'); client.write('x'); });
    },
  ),

  'from-poll': () => inPollPhase(lateTimerAndImmediate),
  'from-timer': () => setTimeout(lateTimerAndImmediate, 1),
  'from-immediate': () => setImmediate(lateTimerAndImmediate),
  'later-input': () => setTimeout(lateTimerAndSignal, 1),
  'equal-timers': () => ['a', 'b', 'c'].forEach((word) => setTimeout(says(word), 5)),
  async 'socket-and-signal'() {
    process.on('SIGTERM', says('signal'));
    const socket = await udpSocket(says('socket'));
    raise('SIGTERM');
    sendToItself(socket);
  },
};

if (Object.hasOwn(cases, process.argv[2])) {
  cases[process.argv[2]]();
} else {
  console.error(`give one of these cases as the argument: ${Object.keys(cases).join(', ')}`);
  process.exitCode = 2;
}
