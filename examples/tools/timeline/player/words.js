// All that the player says about a step, in plain sentences.
"use strict";

const figure = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
const count = (n, one, many = `${one}s`) => `${figure(n)} ${n === 1 ? one : many}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `NotReady` becomes `not ready`, and `client_left` becomes `client left`. */
const inWords = (name) => name.replace(/(?<=.)(?=[A-Z])|_/g, " ").toLowerCase();

function duration(micros) {
  if (micros < 1000) return `${Math.max(0, Math.round(micros))} µs`;
  if (micros < 999_500) return `${Number((micros / 1000).toPrecision(3))} ms`;
  return `${figure(micros / 1e6)} s`;
}

/** `timeout from src/routes.rs:29` becomes `timeout from routes.rs:29`. */
const brief = (label) => label.replace(/ from \S*\/(\S+\.rs:\d+)$/, " from $1").replace(/^the /, "").replaceAll("http://", "");

const PHASES = {
  poll: (step) =>
    step.ready
      ? `Turn ${step.turn} begins: the poll finds ${count(step.ready, "socket or pipe", "sockets or pipes")} ready.`
      : `Turn ${step.turn} begins with no socket ready: a timer, a signal or queued work woke the loop.`,
  immediates: () => "The loop moves on to the immediates, which run in the order they were set.",
  close: () => "The loop moves on to the close callbacks, which tell the program of things that have ended.",
  timers: () => "The loop moves on to the timers, because a timer or a socket's deadline is due.",
  flush: () => "The loop moves on to the flush, where the server writes its output and does what it was asked.",
};

const STATES = {
  New: "is accepted, and has sent nothing yet",
  Handshaking: "is in the middle of a handshake, which comes before its first request",
  Head: "has sent part of a request's head, so the server waits for the rest",
  Body: "has sent a request's head, so the server waits for the body",
  Handling: "waits for its handler's answer, while the loop is free for other work",
  Responding: "has the head of its response, and the body is being produced",
  Streaming: "has all of its response so far, and waits for the handler to write more",
  Sending: "has a whole response, and waits for the kernel to take the rest of it",
  Idle: "is idle, and stays open for another request",
  Delivering: "waits for its client to acknowledge the last of the response",
  Closing: "is closing: the server has sent FIN, and waits for the client to acknowledge everything",
  Lingering: "has been sent everything, and the server waits for the client to close its end",
};

const CLOSE_REASONS = {
  client_asked: "the client asked for that",
  client_left: "the client closed its end",
  socket_error: "a read or a write failed",
  handler_asked: "the response said Connection: close",
  refused: "its request was refused",
  body_failed: "the body of its response failed part-way",
  headers_timeout: "the request's head did not arrive in time",
  request_timeout: "the request's body did not arrive in time",
  write_timeout: "the client stopped reading",
  keep_alive_timeout: "no further request came in time",
  upgraded: "another protocol has taken over the socket",
  shutdown: "the server is shutting down and its work is done",
  forced: "the shutdown would wait for it no longer",
  evicted: "a newcomer needed its place",
  memory_limit: "it had stalled while it held memory that the server needed",
  stalled: "the client stopped reading during the shutdown",
  handshake_failed: "its TLS handshake failed",
};

const STAGES = {
  Serving: "The program is ready, and serves requests.",
  NotReady: "The server now reports that it is not ready, but goes on answering requests.",
  Draining: "The drain begins: the server stops accepting, and finishes what is in flight.",
  Forcing: "The time for the drain has run out, so each request that is left gets a last answer.",
  ClosingResources: "The drain is over, so the resources close, one at a time.",
  RunningEmpty: "The shutdown has no steps left, so the loop runs until nothing keeps it alive.",
};

const LISTENERS = {
  listening: (address) => `The server listens on ${address}.`,
  refusing: () => "The listener now refuses new connections, but still accepts those that were queued.",
  closed: (address) => `The listener on ${address} is closed.`,
};

const ENDINGS = {
  answered: "is answered",
  refused: "is refused",
  failed: "fails",
  timed_out: "runs out of time",
  cut: "is cut off",
};

const SENTENCES = {
  start: () => "The trace begins: press → for the next event, Space to play, or ? for all the keys.",
  phase: (step) => PHASES[step.phase]?.(step),
  turn: tellTurn,
  handle: tellHandle,
  connection: tellConnection,
  call: ({ request, isForHead }) =>
    isForHead
      ? `The loop asks the handler for ${foreign(request)} how it will take the body, which has yet to arrive.`
      : `The loop calls the handler for ${foreign(request)}, and can do nothing else until it returns.`,
  return: () => "The handler returns, and the loop has the thread again.",
  request: ({ request, after, ending, status, at, began }) =>
    `${request.trim() ? foreign(request) : "A request"} on connection ${after.number} ${ENDINGS[ending] ?? "ends"}` +
    `${status && ending !== "cut" ? ` with ${status}` : ""} after ${duration(at - began)}.`,
  listener: (step) => LISTENERS[step.state]?.(step.address),
  signal: (step) => `${step.name} has arrived: the loop reads it from the self-pipe, like any other input.`,
  shutdown: (step) => `The shutdown begins (${step.reason}).`,
  deadline: (step) => `The shutdown has ${duration(step.due - step.at)} to finish.`,
  step: (step) => STAGES[step.name],
  resource: ({ label, state }) =>
    `The resource “${foreign(label)}” ${{ closing: "is asked to close", closed: "has closed" }[state] ?? "has failed to close"}.`,
  failure: (step) => `The program reports a failure: “${step.message}”.`,
  exit: ({ code, referenced }) =>
    referenced
      ? `The loop was stopped with ${count(referenced, "handle")} still referenced, and the exit code is ${code}.`
      : `Nothing keeps the loop alive, so it ends, and the exit code is ${code}.`,
  sent: tellSent,
  ended: tellEnded,
  cut: (step) => `The trace stops ${whereabouts(step)}, with no exit: the process was ended on the spot, or is still running.`,
};

/** A trace may have events and states that are newer than this page. */
function sentence(step) {
  return SENTENCES[step.event]?.(step) ?? `The trace has a record of the kind “${step.event}” here.`;
}

function tellTurn({ turn, phase, referenced, callbacks, flushes }) {
  const over = `Turn ${turn} is over`;
  if (phase !== "wait") return `${over}, and it was the last.`;
  if (callbacks || flushes) return `${over}, and work is still queued, so the next one begins at once.`;
  if (!referenced) return `${over}, and no handle is referenced.`;
  return `${over}, and ${count(referenced, "handle keeps", "handles keep")} the loop alive, so it goes back to wait for work.`;
}

function tellHandle({ change, phase, at, before, after }) {
  const name = `“${foreign(brief(after.label))}”`;
  const noun = { Timer: "timer", Immediate: "immediate", Signal: "signal listener", Guard: "guard" }[after.kind] ?? "handle";
  // Many labels say what they are: `timeout from main.rs:12`.
  const speaksForItself = isServer(after) || / from \S+\.rs:\d+$/.test(after.label);
  let it = speaksForItself ? `The ${foreign(brief(after.label))}` : `The ${noun} ${name}`;
  if (after.kind === "Signal" && after.label.startsWith("signal listener")) it = "A signal listener";
  switch (change) {
    case "open":
      return `${it} ${tellOpening(after, at)}, and ${after.ref ? "keeps" : "does not keep"} the loop alive.`;
    case "unref":
      return `${it} is unreferenced: it still works, but no longer keeps the loop alive.`;
    case "ref":
      return `${it} is referenced, so it keeps the loop alive.`;
    case "label":
      return `A ${noun} is now called ${name}.`;
    case "fire":
      return `${it} is due, so it fires.`;
    case "close":
      if (after.kind === "Immediate") return `${it} leaves the queue${phase === "immediates" ? ", now that its phase has come" : " without running"}.`;
      if (before?.hasFired && !before.every) return `${it} is used up, so its handle closes and its callback runs.`;
      return `${it} ${{ Timer: "is cleared", Guard: "is released" }[after.kind] ?? "closes"}` +
        `${before?.ref ? ", and no longer keeps the loop alive" : ""}.`;
  }
}

function tellOpening({ kind, due, every }, at) {
  if (every) return `is set to fire every ${duration(every)}`;
  if (due !== undefined) return `is set to fire ${dueIn(due, at)}`;
  return { Timer: "is set", Immediate: "joins the queue", Guard: "marks work in progress" }[kind] ?? "opens";
}

function dueIn(due, at) {
  return due > at ? `in ${duration(due - at)}` : "now";
}

function tellConnection({ state, reason, after }) {
  const it = `Connection ${after.number}`;
  if (state === "Closed") return `${it} is closed, because ${CLOSE_REASONS[reason] ?? `of “${reason}”`}.`;
  return `${it} ${STATES[state] ?? `is in the state ${state}`}.`;
}

function tellSent(step) {
  if (step.to) return `${step.name} is sent to the process that started this one${step.isHeard ? "" : ", and is not passed on"}.`;
  if (step.name === "SIGKILL") return "SIGKILL is sent, which no program can catch or put off.";
  if (step.isHeard) return `${step.name} is sent to the process. The loop has yet to hear of it.`;
  return `${step.name} is sent, and the loop never hears of it${step.running ? `: it is ${whereabouts(step)}` : ""}.`;
}

function tellEnded(step) {
  const how = step.name ? `is ended by ${step.name}` : `exits with code ${step.code}`;
  if (step.hasExited) return `The process ${how}.`;
  const lastWords = !step.name && step.last_line ? ` Its last line is “${step.last_line}”.` : "";
  return `The process ${how} ${whereabouts(step)}, so the loop never finishes.${lastWords}`;
}

function whereabouts({ running, phase, turn }) {
  if (running) return `inside the handler for ${foreign(running)}`;
  if (phase === "wait") return "while the loop is waiting";
  if (!turn) return "before the loop first wakes";
  return phase ? `in the ${phase} phase` : "outside any turn";
}

/** With no handle referenced and no callback queued, why the loop has not ended. */
function whyNotOver({ step, lastTurn }) {
  if (step.hasExited || (step.turn === lastTurn && step.turn && !step.phase)) return "Nothing.";
  if (!step.turn) return "Nothing yet: the program is still starting.";
  if (step.phase && step.phase !== "wait") return "The turn that is running. The loop looks at this list only when a turn is over.";
  return "No handle. But the program has the loop go on, as on_before_exit and run_for can.";
}

/** Why a referenced handle is still open. */
function whyAlive(handle, { step, open }) {
  switch (handle.kind) {
    case "Timer":
      if (handle.every) return `It fires every ${duration(handle.every)} until it is cleared.`;
      return handle.due === undefined ? "It has yet to fire." : `It is due ${dueIn(handle.due, step.at)}.`;
    case "Immediate":
      return "It has yet to run.";
    case "Signal":
      return "It waits for a signal.";
    case "Guard":
      return "Its work is still in progress.";
    default:
      return isServer(handle) ? whyServing(handle, open) : "It waits for input or output.";
  }
}

const isBusy = ({ state }) => !["New", "Idle", "Lingering"].includes(state);
const isServer = (handle) => handle.kind === "Io" && handle.label.startsWith("server on ");

function whyServing(server, { handles, listeners, connections }) {
  const addresses = server.label.slice("server on ".length).split(", ");
  const states = addresses.map((address) => listeners.get(address)?.state);
  const reasons = [];
  if (states.includes("listening")) reasons.push("listens for connections");
  else if (states.includes("refusing")) reasons.push("still takes queued connections");
  // A trace does not say whose a connection is.
  const isAlone = [...handles.values()].filter(isServer).length === 1;
  const busy = [...connections.values()].filter(isBusy).length;
  const share = busy && busy < connections.size ? ` (${figure(busy)} busy)` : "";
  if (isAlone && connections.size) reasons.push(`has ${count(connections.size, "open connection")}${share}`);
  return reasons.length ? `It ${reasons.join(", and ")}.` : "It has not closed yet.";
}
