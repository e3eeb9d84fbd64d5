// Holds the page against its traces at every step, and returns what it finds wrong. It reads only
// what the page shows, and shares no code with it: each record is taken at its word.
const [traces] = arguments;
const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent);
const text = (selector) => texts(selector).join(" | ");
const faults = [];
let steps = 0;

/** Whether "in 1.5 s" or "now" is `micros`, to the precision that it has. */
function isAbout(words, micros) {
  const [, number = "0", unit] = words.match(/in ([\d.,]+) (µs|ms|s)/) ?? [];
  const shown = number.replaceAll(",", "") * ({ ms: 1e3, s: 1e6 }[unit] ?? 1);
  return Math.abs(shown - Math.max(micros, 0)) <= 0.006 * shown;
}

function checkHandles(expect, handles, record, isOver) {
  const referenced = [...handles.values()].filter((it) => it.ref);
  expect("the count", text("#referenced"), `${referenced.length.toLocaleString("en")} referenced`);
  const sizes = texts("#holders .name").map((it) => Number(it.match(/ ×([\d,]+)$/)?.[1].replace(",", "") ?? 1));
  expect("the holders", sizes.reduce((a, b) => a + b, 0), referenced.length);
  expect("handles from nowhere", text("#holders").includes("whose records"), false);
  if (text("#holders") === "Nothing.") expect("nothing holds it, so it is over", isOver, true);

  const dues = (timers) => timers.filter((it) => it.due !== undefined).map((it) => it.due - record.at).sort((a, b) => a - b);
  const all = dues([...handles.values()]);
  const shown = texts("#queue .value").filter((it) => it && it !== "next");
  expect("the timers", shown.every((it, index) => isAbout(it, all[index])), true);
  for (const row of document.querySelectorAll("#holders li:has(.why)")) {
    const [name, why] = [...row.children].map((it) => it.textContent);
    const end = name.replace(/ ×[\d,]+$/, "").split(" ").at(-1);
    const soonest = dues(referenced.filter((it) => it.label.endsWith(end)))[0];
    if (why.includes(" is due ")) expect(`${name}: ${why}`, isAbout(why, soonest), true);
  }
}

function checkConnections(expect, connections, record) {
  const rows = [...document.querySelectorAll("#connections li:has(.value)")];
  const shown = new Map(rows.map((it) => [Number(it.firstChild.textContent), it.lastChild.textContent]));
  expect("the connections", shown.size, Math.min(connections.size, 30));
  for (const { number, state, isAtWork } of connections.values()) {
    if (!isAtWork && (shown.has(number) || connections.size <= 30)) expect(`connection ${number}`, shown.get(number), state);
  }
  const isIdle = (state) => state === "New" || state === "Idle";
  const below = [...shown.values()].slice(1);
  const isHidden = below.some((it, index) => it === "Handling" && below.slice(0, index).some(isIdle));
  expect("a busy connection below an idle one", isHidden, false);
  if (record.event === "call" && text("#sentence").includes("calls the handler")) {
    expect("the running handler's connection", text("#connections .changed .value"), "Handling");
    expect("its request", text("#connections .changed .name"), record.request);
  }
}

/** A lane that names a request and a status names two that the trace has together. */
function checkLanes(expect, records) {
  const answers = records.filter((it) => it.event === "request" && it.ending !== "cut");
  const pairs = new Set(answers.map((it) => `${it.request.trim()} ${it.status}`));
  for (const lane of document.querySelectorAll("#lanes .lane")) {
    const request = lane.querySelector(".caption .clipped").title.match(/^(?:socket|:\d+) (.*)/)?.[1];
    const status = lane.lastChild.textContent.match(/^(\d{3}),/)?.[1];
    if (request !== undefined && status) expect(`the lane of ${request} ${status}`, pairs.has(`${request} ${status}`), true);
  }
}

for (const [run, lines] of traces.entries()) {
  const records = lines.trim().split("\n").slice(1).map((it) => JSON.parse(it));
  const [handles, connections] = [new Map(), new Map()];
  let [read, numbered] = [0, 0];
  const expect = (what, shown, wanted) =>
    shown === wanted || faults.push(`${document.title}, line ${read + 1}: ${what}: ${shown}, not ${wanted}`);
  const take = (record) => {
    const { event, id, change, state } = record;
    if (event === "handle") {
      // A record of a timer that has fired still has the time that was due.
      const due = change === "fire" && record.every ? record.at + record.every : (handles.get(id)?.due ?? record.due);
      if (change === "close") handles.delete(id);
      else handles.set(id, { ...record, due });
    }
    if (event === "connection" || event === "request") {
      const number = connections.get(id)?.number ?? ++numbered;
      if (state === "Closed") connections.delete(id);
      else connections.set(id, { number, state, isAtWork: event === "request" });
    }
    // Until its next record, the trace does not say where the connection is.
    const next = event === "call" && records.slice(read).find((it) => it.event === "connection" || it.event === "request");
    if (next) connections.set(next.id, { number: connections.get(next.id)?.number ?? ++numbered, isAtWork: true });
  };

  player.choose(run);
  checkLanes(expect, records);
  for (const [index, { source }] of player.replay.steps.entries()) {
    if (source === undefined) continue;
    while (read <= source) take(records[read++]);
    // A new handle has its final label from the start, which the next few records tell.
    for (const it of records.slice(read, read + 4)) {
      if (it.change === "label" && handles.has(it.id)) handles.get(it.id).label = it.label;
    }
    // In a long trace, every step of the oldest part and a sample of the rest.
    if (records.length > 20_000 && index > 100 && index % 500) continue;
    player.go(index);
    steps += 1;
    const record = records[source];
    const isOver = record.event === "exit" || records[read]?.event === "exit";
    checkHandles(expect, handles, record, isOver);
    checkConnections(expect, connections, record);
    const phase = record.event === "turn" && !isOver ? "wait" : record.phase;
    expect("the phase", text("#phases [aria-current] b"), phase ?? "");
    expect("the turn", text("#position").match(/turn (\d+)/)[1], String(record.turn));
    expect("the sentence", /undefined|NaN|null|a record of the kind|is in the state/.test(text("#sentence")), false);
    if (record.ending === "cut") expect("a status that was not delivered", / with \d{3} /.test(text("#sentence")), false);
  }
}
return { steps, faults: faults.slice(0, 12) };
