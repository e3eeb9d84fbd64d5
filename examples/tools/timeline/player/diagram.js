// The state diagram. Its states and arrows come from src/proto/state.rs; only the layout is here.
"use strict";

const PLACES = {
  Handshaking: [62, -34],
  New: [62, 38], Head: [221, 38], Body: [380, 38], Handling: [532, 38],
  Idle: [140, 128], Sending: [318, 128], Responding: [532, 128],
  Delivering: [221, 210], Streaming: [450, 210],
  Closing: [62, 292], Lingering: [240, 292], Closed: [532, 292],
};
const BOX = { width: 118, height: 38 };
/** More connections than this in one state are shown as a count. */
const MAX_TOKENS = 3;

class Diagram {
  constructor({ states, arrows }) {
    this.states = new Map(states.map((state) => [state.name, drawState(state)]));
    const pairs = Map.groupBy(arrows, ({ from, to }) => `${from} ${to}`);
    const draw = (same) => drawArrow(same, pairs.has(`${same[0].to} ${same[0].from}`));
    this.arrows = new Map([...pairs].map(([pair, same]) => [pair, draw(same)]));
    $("states").append(...this.states.values());
    $("arrows").append(...this.arrows.values());
  }

  show({ step, open }) {
    const moved = step.table === "connections" ? step : {};
    const [from, to] = [moved.before?.state, moved.after?.state];
    const byState = Map.groupBy(open.connections.values(), (it) => it.state);
    for (const [name, element] of this.states) {
      const here = byState.get(name) ?? [];
      element.classList.toggle("occupied", here.length > 0);
      element.classList.toggle("entered", name === to);
      element.classList.toggle("left", name === from && from !== to);
      element.lastChild.replaceChildren(...drawTokens(name === "Closed" ? closedLabels(step) : labels(here)));
    }
    for (const [pair, element] of this.arrows) element.classList.toggle("taken", pair === `${from} ${to}`);
  }
}

function labels(connections) {
  if (connections.length > MAX_TOKENS) return [`×${connections.length}`];
  return connections.map((it) => it.number).sort((a, b) => a - b).map(String);
}

function closedLabels(step) {
  if (step.table === "connections" && step.after.isClosed) return [String(step.after.number)];
  return step.closed ? [`${step.closed} so far`] : [];
}

function drawState({ name, meaning }) {
  const [x, y] = PLACES[name];
  const { width, height } = BOX;
  return svg(
    "g",
    { class: "state", "data-state": name, transform: `translate(${x} ${y})` },
    svg("title", {}, meaning ?? "Any state can lead here."),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 8 }),
    svg("text", { y: 2 }, name),
    svg("g", { class: "tokens" }),
  );
}

/** From right to left along the top edge of a state's box. */
function drawTokens(texts) {
  let right = BOX.width / 2 + 4;
  return texts.toReversed().flatMap((text) => {
    const width = 15 + 10 * text.length;
    right -= width + 2;
    const y = -BOX.height / 2 - 4;
    return [svg("rect", { x: right, y: y - 12, width, height: 24, rx: 12 }), svg("text", { x: right + width / 2, y }, text)];
  });
}

/** A straight arrow from edge to edge. Two that go opposite ways each move aside. */
function drawArrow(same, hasOpposite) {
  const [[x1, y1], [x2, y2]] = [PLACES[same[0].from], PLACES[same[0].to]];
  const [dx, dy] = [x2 - x1, y2 - y1];
  const inside = Math.min((BOX.width / 2 + 2) / Math.abs(dx), (BOX.height / 2 + 2) / Math.abs(dy));
  const aside = hasOpposite ? 10 * Math.sign(dy) : 0;
  const at = (part) => `${x1 + dx * part + aside} ${y1 + dy * part}`;
  const events = same.map((it) => it.event).join(" or ");
  return svg("path", { d: `M${at(inside)} L${at(1 - inside)}` }, svg("title", {}, events));
}
