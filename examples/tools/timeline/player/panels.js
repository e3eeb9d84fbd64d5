// The parts of the page that are text: the phases, the handles, the timers and the connections.
"use strict";

/** Of any list, so that a step takes the same time however much is open. */
const MAX_ROWS = 30;

function showPanels(replay) {
  const handles = [...replay.open.handles.values()].sort((a, b) => a.id - b.id);
  const immediates = handles.filter((it) => it.kind === "Immediate");
  const timers = handles.filter((it) => it.kind === "Timer").sort(bySoonest);
  showHeading(replay);
  showPhases(replay, immediates, timers);
  showHolders(replay, handles);
  showQueue(replay, [...immediates, ...timers]);
  showConnections(replay);
}

function showHeading({ step, index, steps }) {
  $("sentence").replaceChildren(...withForeignClipped(sentence(step)));
  $("sentence").dataset.event = step.event;
  const [number, last] = [index, steps.length - 1].map(figure);
  $("position").textContent = `${(step.at / 1e6).toFixed(4)} s · turn ${step.turn} · event ${number} of ${last}`;
  const time = step.deadline > step.at ? duration(step.deadline - step.at) : "no time";
  const left = step.deadline === null ? "" : ` · ${time} left`;
  $("stage").textContent = step.stage ? capital(inWords(step.stage)) + left : "";
}

function showPhases({ step, hasQueues }, immediates, timers) {
  const queued = (length = 0, noun) => (hasQueues ? length && count(length, ...noun) : null);
  const due = timers.filter((it) => it.due <= step.at).length;
  const queues = {
    wait: step.phase === "wait" ? "for I/O or a timer" : "",
    poll: queued(step.ready, ["ready", "ready"]),
    immediates: immediates.length && `${immediates.length} queued`,
    close: queued(step.callbacks, ["callback"]),
    timers: timers.length && `${timers.length} set${due ? `, ${due} due` : ""}`,
    flush: queued(step.flushes, ["queued", "queued"]),
  };
  for (const [phase, queue] of Object.entries(queues)) {
    const isCurrent = phase === step.phase;
    $(phase).ariaCurrent = isCurrent ? "step" : null;
    $(phase).classList.toggle("has-work", Boolean(queue));
    $(phase).lastChild.textContent = isCurrent && step.running ? "in a handler" : queue === 0 ? "empty" : queue;
  }
}

function showHolders(replay, handles) {
  const { step } = replay;
  const referenced = handles.filter((it) => it.ref);
  const rows = listOf(byLabel(referenced), (group) => {
    const why = whyAlive(group.toSorted(bySoonest)[0], replay);
    const reason = html("span", "why", group.length > 1 ? why.replace("It", "The first") : why);
    return row(step, "handles", group.map((it) => it.id), clipped("name", nameOf(group)), reason);
  });
  const owed = (step.callbacks ?? 0) + (step.flushes ?? 0);
  if (owed) rows.push(html("li", "owed", `${count(owed, "callback")} queued for close or flush`));
  const unknown = step.referenced - referenced.length;
  if (unknown > 0) rows.push(html("li", "none", `${count(unknown, "handle")} whose records were dropped`));
  if (replay.run.dropped && step.at < replay.run.wholeFrom) {
    rows.unshift(html("li", "none", "Most records of this time were dropped. This is only what stayed open."));
  }
  if (!rows.length) rows.push(html("li", "none", whyNotOver(replay)));
  $("holders").replaceChildren(...rows);
  $("referenced").textContent = `${figure(step.referenced)} referenced`;

  const others = byLabel(handles.filter((it) => !it.ref)).slice(0, MAX_ROWS).map(nameOf);
  $("unreferenced").replaceChildren(...(others.length ? [html("b", "", "Open, but unreferenced: "), others.join(", ")] : []));
}

/** In the order in which they will run. */
function showQueue({ step }, waiting) {
  const rows = listOf(waiting, ({ id, kind, label, due, ref }) => {
    const when = kind === "Immediate" ? "next" : due === undefined ? "" : dueIn(due, step.at);
    const name = clipped(ref ? "name" : "name faint", brief(label));
    return row(step, "handles", [id], html("i", ref ? "dot" : "dot hollow"), name, html("span", "value", when));
  });
  $("queue").replaceChildren(...(rows.length ? rows : [html("li", "none", "None.")]));
}

function showConnections({ step, open }) {
  const connections = [...open.connections].sort(([a], [b]) => a - b);
  // In a crowd, the one that the sentence is about comes first, and then those that are at work.
  const rank = ([id, it]) => (step.table === "connections" && id === step.key ? 2 : Number(isBusy(it)));
  if (connections.length > 2) connections.sort((a, b) => rank(b) - rank(a));
  const rows = listOf(connections, ([id, { number, request, peer, state }]) => {
    const name = clipped(request ? "name" : "name faint", request ?? peer ?? "a Unix socket");
    return row(step, "connections", [id], html("b", "badge", number), name, html("span", "value", state ?? ""));
  });
  if (step.running && !step.caller) {
    rows.unshift(html("li", "", html("b", "badge", "?"), clipped("name", step.running)));
  }
  $("connections").replaceChildren(...(rows.length ? rows : [html("li", "none", "None.")]));
}

/** A timer that is too far off for the clock has no due time. */
function bySoonest(a, b) {
  return (a.due ?? Infinity) - (b.due ?? Infinity) || 0;
}

function byLabel(handles) {
  return [...Map.groupBy(handles, (it) => it.kind + it.label).values()];
}

function nameOf(group) {
  return brief(group[0].label) + (group.length > 1 ? ` ×${figure(group.length)}` : "");
}

/** It stands out if this step has changed one of `keys`. */
function row(step, table, keys, ...children) {
  return html("li", step.table === table && keys.includes(step.key) ? "changed" : "", ...children);
}

function listOf(things, makeRow) {
  const more = things.length - MAX_ROWS;
  const rows = things.slice(0, MAX_ROWS).map(makeRow);
  return more > 0 ? [...rows, html("li", "none", `and ${figure(more)} more`)] : rows;
}
