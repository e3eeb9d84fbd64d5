// Clients that never retry, and count what became of each request.

import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { createRequire } from 'node:module';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const WebSocket = createRequire(import.meta.url)('ws');

const CLIENTS = 16;
const CONNECT_TIMEOUT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 60_000;
const LARGE_BYTES = 16 << 20;

export class Load {
  answered = 0;
  /** The reasons, for requests that had a connection and got no whole and right answer. */
  lost = [];
  /** The reasons, for requests that got no connection, or 503. */
  refused = [];
  /** WebSockets that the server closed with 1001, "going away". */
  toldToReconnect = 0;
  #running = true;
  #clients = [];

  constructor(origin) {
    this.origin = origin;
  }

  /** Keep-alive POSTs to an application, which works on each for 50 ms. */
  posts() {
    return this.#keepAlive((agent) => this.#echo(agent, 50));
  }

  /** Keep-alive GETs and POSTs to a folder, whose right answer to a POST is 405. */
  visits() {
    return this.#keepAlive(async (agent) => {
      await this.#send('/', { agent }, async (res) => (await text(res)) === 'the site');
      await this.#send('/', { agent, body: 'a form' }, async (res) => (await text(res), res.statusCode === 405));
      await sleep(50);
    });
  }

  /** Each of these outlasts the drain delay. */
  longPosts() {
    return this.#twiceASecond(() => this.#echo(false, 10_000));
  }

  /** Each takes 8 s, and is too large for the sockets' buffers. */
  slowDownloads() {
    const readSlowly = async (res) => {
      const began = Date.now();
      let bytes = 0;
      for await (const chunk of res) {
        bytes += chunk.length;
        const early = began + (8000 * bytes) / LARGE_BYTES - Date.now();
        if (early > 0) await sleep(early);
      }
      return bytes === LARGE_BYTES;
    };
    return this.#twiceASecond(() => this.#send('/large', { agent: false }, readSlowly));
  }

  webSockets() {
    for (let i = 0; i < 4; i++) this.#repeat(() => this.#chat());
    return this;
  }

  async stop() {
    this.#running = false;
    await Promise.all(this.#clients);
  }

  toString() {
    return `${this.answered} answered, ${this.lost.length} lost, ${this.refused.length} refused`;
  }

  #repeat(step) {
    const client = async () => {
      while (this.#running) await step();
    };
    this.#clients.push(client());
    return this;
  }

  #keepAlive(step) {
    for (let i = 0; i < CLIENTS; i++) {
      const agent = new Agent({ keepAlive: true });
      this.#repeat(() => step(agent));
    }
    return this;
  }

  #twiceASecond(start) {
    const started = [];
    return this.#repeat(async () => {
      started.push(start());
      await sleep(500);
      if (!this.#running) await Promise.all(started);
    });
  }

  #echo(agent, ms) {
    const body = `order ${Math.random()}`;
    return this.#send(`/?ms=${ms}`, { agent, body }, async (res) => (await text(res)) === body);
  }

  async #send(path, { agent, body }, isRight) {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const req = request(this.origin + path, { agent, signal, method: body ? 'POST' : 'GET' });
    let failures = this.lost;
    req.on('error', () => {}).on('socket', (socket) => {
      if (!socket.connecting) return;
      failures = this.refused;
      socket.setTimeout(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error('cannot connect')));
      socket.once('connect', () => {
        failures = this.lost;
        socket.setTimeout(0);
      });
    });
    try {
      const [res] = await once(req.end(body), 'response');
      if (res.statusCode === 503) failures = this.refused;
      if (!(await isRight(res))) throw new Error(`a wrong answer, with status ${res.statusCode}`);
      this.answered++;
    } catch (error) {
      failures.push(`${new Date().toISOString()} ${req.method} ${path}: ${error.message}`);
      await sleep(50);
    }
  }

  /** One WebSocket, from its handshake to its close. Each echo brings on the next message. */
  async #chat() {
    const socket = new WebSocket(this.origin.replace('http', 'ws'), { handshakeTimeout: CONNECT_TIMEOUT_MS });
    let sent = 0;
    const next = () => (this.#running ? socket.send(String(++sent)) : socket.close(1000));
    socket.on('open', next).on('error', (error) => this.lost.push(`WebSocket: ${error.message}`));
    socket.on('message', (echo) => {
      if (Number(echo) !== sent) this.lost.push(`WebSocket: ${echo} came back for ${sent}`);
      setTimeout(next, 50);
    });
    const code = await new Promise((resolve) => socket.on('close', resolve));
    if (code === 1001 && sent > 1) this.toldToReconnect++;
    if (code !== 1001 && code !== 1000) this.lost.push(`WebSocket: closed with ${code}`);
    await sleep(50);
  }
}
