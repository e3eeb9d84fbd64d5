// The player itself: where it is in which run, and the buttons and keys that move it.
"use strict";

class Player {
  /** The id of the next animation frame, while it plays. */
  frame = null;

  constructor({ diagram, runs }) {
    this.diagram = new Diagram(diagram);
    this.runs = runs;
    this.replays = [];
    $("runs").append(...runs.map((run) => new Option(run.title)));
    $("runs").hidden = runs.length === 1;
    $("title").hidden = runs.length > 1;
    this.choose(0);
  }

  choose(number) {
    const run = this.runs[number];
    this.replay = this.replays[number] ??= new Replay(run);
    document.title = $("title").textContent = run.title;
    $("scrub").max = this.replay.steps.length - 1;
    $("dropped").textContent = run.dropped ? `Older records dropped before ${duration(run.wholeFrom)}` : "";
    // A shutdown that the program asked for has no signal.
    const has = (event) => run.records.some((it) => it.event === event);
    this.triggers = has("sent") || has("signal") ? ["sent", "signal"] : ["shutdown"].filter(has);
    const trigger = this.triggers.at(-1);
    $("signal").textContent = trigger ? `Jump to the ${trigger}` : "No signal heard";
    $("signal").disabled = !trigger;
    this.zoomTo(0);
    this.go(this.replay.index);
  }

  zoomTo(number) {
    const { views } = this.replay.run;
    this.zoom = number % views.length;
    this.timeline = new Timeline(views[this.zoom], this.replay.numbersByPort());
    this.timeline.showCursor(this.replay.step.at);
    $("zoom").hidden = views.length === 1;
    $("zoom").textContent = this.zoom ? "Zoom out" : "Zoom in";
  }

  go(index) {
    this.pause();
    this.show(index);
  }

  show(index) {
    const { replay } = this;
    replay.seek(index);
    showPanels(replay);
    this.diagram.show(replay);
    this.timeline.showCursor(replay.step.at);
    $("scrub").value = replay.index;
  }

  stepBy(events) {
    this.go(this.replay.index + events);
  }

  /** To the end of a turn, which is when the loop asks whether it is alive. */
  turnBy(direction) {
    this.go(this.replay.nearest(direction, (step) => step.event === "turn"));
  }

  /** From one signal to the next, and from anywhere else to the first. */
  jumpToSignal() {
    const { steps, step } = this.replay;
    const isTrigger = (it) => this.triggers.includes(it.event);
    const next = this.replay.nearest(1, isTrigger);
    this.go(isTrigger(step) && steps[next] ? next : steps.findIndex(isTrigger));
  }

  play() {
    this.pause();
    const { replay } = this;
    const last = replay.steps.length - 1;
    if (replay.index === last) this.show(0);
    const [began, from, speed] = [performance.now(), replay.index, $("speed").value];
    const advance = () => {
      const seconds = (performance.now() - began) / 1000;
      const time = replay.steps[from].at + seconds * 1e6;
      // It takes one step at once, so that the button is seen to work.
      const index = speed === "real" ? replay.indexAt(time) : from + 1 + Math.floor(seconds * speed);
      if (index !== replay.index) this.show(index);
      if (replay.index === last) return this.pause();
      if (speed === "real") this.timeline.showCursor(time);
      this.frame = requestAnimationFrame(advance);
    };
    $("play").textContent = "Pause";
    advance();
  }

  pause() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    $("play").textContent = "Play";
  }
}

function setDark(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  $("theme").textContent = isDark ? "Light" : "Dark";
}

/** Each key presses the button that names it in `data-keys`. */
function pressButton(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || $("keys").open) return;
  let key = event.key.length === 1 ? event.key.toLowerCase().replace(" ", "Space") : event.key;
  if (event.shiftKey && key.startsWith("Arrow")) key = `Shift+${key}`;
  // Space belongs to a button that has the focus. A menu keeps the focus after a choice, so it has only Enter.
  if (key === "Space" && event.target.matches("button")) return;
  const buttons = [...document.querySelectorAll("[data-keys]")];
  const button = buttons.find((it) => it.dataset.keys.split(" ").includes(key));
  if (!button) return;
  event.preventDefault();
  button.click();
}

const player = new Player(JSON.parse($("data").textContent));

const ACTIONS = {
  first: () => player.go(0),
  "last-turn": () => player.turnBy(-1),
  back: () => player.stepBy(-1),
  play: () => (player.frame === null ? player.play() : player.pause()),
  forward: () => player.stepBy(1),
  "next-turn": () => player.turnBy(1),
  last: () => player.go(Infinity),
  signal: () => player.jumpToSignal(),
  zoom: () => player.zoomTo(player.zoom + 1),
  theme: () => setDark(document.documentElement.style.colorScheme !== "dark"),
  help: () => $("keys").showModal(),
};
for (const [id, action] of Object.entries(ACTIONS)) {
  $(id).onclick = action;
  // A click must not take the focus, or Space would then repeat it rather than play.
  $(id).onmousedown = (event) => event.preventDefault();
}
document.onkeydown = pressButton;
$("runs").onchange = () => player.choose($("runs").selectedIndex);
$("speed").onchange = () => player.frame !== null && player.play();
$("scrub").oninput = () => player.go($("scrub").valueAsNumber);
$("timeline").onpointerdown = $("timeline").onpointermove = (event) => {
  const { left, right } = $("plot").getBoundingClientRect();
  if (event.buttons !== 1 || event.clientX < left || event.clientX > right) return;
  player.go(player.replay.indexAt(player.timeline.timeUnder(event)));
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);
