// The state of the loop at any step of a trace.
//
// Each step notes the one thing that it changes, as it was before and as it is after. So going
// back is as cheap as going forward, and no step needs a copy of the whole state.
"use strict";

/** These records are not the loop's: whoever ran the process has added them. */
const isFromOutside = ({ event }) => event === "sent" || event === "ended";

class Replay {
  index = 0;
  /** What is open at this step. Handles and connections are by id, and listeners by address. */
  open = { handles: new Map(), connections: new Map(), listeners: new Map() };

  constructor(run) {
    this.run = run;
    /** The first release recorded no phases, queues or due times. */
    this.hasQueues = run.records.some((it) => it.event === "phase");
    this.steps = new StepMaker().stepsOf(run);
    this.lastTurn = this.steps.at(-1).turn;
  }

  get step() {
    return this.steps[this.index];
  }

  seek(wanted) {
    const index = Math.max(0, Math.min(wanted, this.steps.length - 1));
    while (this.index < index) put(this.open, this.steps[++this.index], "after");
    while (this.index > index) put(this.open, this.steps[this.index--], "before");
  }

  /** The nearest step that passes `test`, forward (1) or back (-1). Failing that, the end there. */
  nearest(direction, test) {
    let index = this.index + direction;
    while (this.steps[index] && !test(this.steps[index])) index += direction;
    return index;
  }

  /** The number of the one connection from each port, for the lanes, which go by port. */
  numbersByPort() {
    const numbers = new Map();
    for (const { table, before, after } of this.steps) {
      if (table !== "connections" || before || !after.peer) continue;
      const port = after.peer.slice(after.peer.lastIndexOf(":"));
      numbers.set(port, numbers.has(port) ? null : after.number);
    }
    return numbers;
  }

  /** The last step that had happened by `time`. */
  indexAt(time) {
    return Math.max(0, this.steps.findLastIndex((step) => step.at <= time));
  }
}

function put(open, step, side) {
  if (!step.table) return;
  const thing = step[side];
  if (thing && !thing.isClosed) open[step.table].set(step.key, thing);
  else open[step.table].delete(step.key);
}

/** Reads the records once, and adds to each what only its neighbours can tell. */
class StepMaker {
  open = { handles: new Map(), connections: new Map(), listeners: new Map() };
  /** What holds from one step to the next, until a record changes it. */
  carried = { referenced: 0, closed: 0, stage: null, deadline: null, running: null, caller: null, hasExited: false };
  connections = 0;

  stepsOf(run) {
    const records = nameHandlesAtOnce(run.records.map((it, source) => ({ ...it, source })));
    const hasEnding = records.some((it) => it.event === "exit" || it.event === "ended");
    const all = [{ event: "start", at: 0, turn: 0 }, ...records, ...(hasEnding ? [] : [{ event: "cut", at: run.end }])];
    lookAhead(all);
    let place;
    return all.map((record) => {
      const change = this.changeBy(record) ?? {};
      put(this.open, change, "after");
      this.carry(record);
      // What the loop did not record finds it where it last was.
      if (!isFromOutside(record) && record.event !== "cut") place = placeOf(record);
      return Object.assign(record, change, this.carried, place);
    });
  }

  carry(record) {
    const carried = this.carried;
    if (record.event === "handle") carried.referenced = record.referenced;
    if (record.event === "step") carried.stage = record.name;
    if (record.event === "deadline") carried.deadline = record.due;
    if (record.event === "call") [carried.running, carried.caller] = [record.request, record.id];
    if (record.event === "return") carried.running = carried.caller = null;
    if (record.event === "exit") carried.hasExited = true;
    if (record.event === "connection" && record.state === "Closed") carried.closed += 1;
  }

  changeBy(record) {
    const change = (table, key, make) => {
      const before = this.open[table].get(key);
      return { table, key, before, after: make(before) };
    };
    const connection = (now) =>
      change("connections", record.id, (before) => ({
        number: before?.number ?? ++this.connections,
        peer: record.peer ?? before?.peer,
        request: record.request,
        state: before?.state,
        ...now,
      }));
    switch (record.event) {
      case "handle":
        return change("handles", record.id, (before) => handleAfter(record, before));
      case "listener":
        return change("listeners", record.address, () => ({ ...record, isClosed: record.state === "closed" }));
      case "connection":
        return connection({ state: record.state, isClosed: record.state === "Closed" });
      // A trace has the states in which a connection waits. These two it may pass straight through.
      case "call":
        return record.id && connection({ state: record.isForHead ? "Body" : "Handling" });
      case "request":
        return connection(record.status && record.ending !== "cut" ? { state: "Sending" } : {});
    }
  }
}

/** A turn's record ends the turn. Unless the run ends too, the loop then waits. */
function placeOf({ event, turn, phase, ready, callbacks, flushes, isLast }) {
  return { turn, phase: event === "turn" && !isLast ? "wait" : phase, ready, callbacks, flushes };
}

function handleAfter(record, before) {
  const { id, kind, label, ref, change } = record;
  const hasFired = change === "fire";
  const every = record.every ?? before?.every;
  // An interval is set again, with no record, for one period after it fires.
  const due = hasFired && every ? record.at + every : (before?.due ?? record.due);
  return { id, kind, label, ref, due, every, hasFired, isClosed: change === "close" };
}

/** A handle is made and then labelled. It is easier to follow if it has its name from the start. */
function nameHandlesAtOnce(records) {
  const young = new Map();
  return records.filter((record) => {
    if (record.event === "turn") young.clear();
    if (record.event !== "handle") return true;
    if (record.change === "open") young.set(record.id, []);
    const earlier = young.get(record.id);
    if (!earlier || record.change !== "label") return earlier?.push(record) ?? true;
    for (const it of earlier) it.label = record.label;
    young.delete(record.id);
    return false;
  });
}

/** Notes which turn was the last, which signals were heard, and which calls were only about a head. */
function lookAhead(records) {
  const heard = new Set();
  let [exitsNext, nextForCaller] = [false, null];
  for (const record of records.toReversed()) {
    const { event, name, id } = record;
    if (event === "turn") record.isLast = exitsNext;
    if (event === "sent") record.isHeard = heard.has(name);
    if (event === "call") record.isForHead = nextForCaller?.id === id && nextForCaller?.state === "Body";

    if (event === "signal") heard.add(name);
    if (event === "exit" || event === "turn") exitsNext = event === "exit";
    if (["connection", "request", "call"].includes(event)) nextForCaller = record;
  }
}
