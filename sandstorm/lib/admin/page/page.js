// Reads the state once a second, and keeps the page up to date.

import { Card, HISTORY_SECONDS } from "./cards.js";
import { add, count, list, percent } from "./format.js";
import { drawGraph } from "./graph.js";
import { showOwnMetrics } from "./own-metrics.js";
import { measure } from "./rates.js";
import { showPaths } from "./traces.js";

const MOST_CARDS = 24;
const MOST_NODES = 200;

const byId = (id) => document.getElementById(id);
const cards = new Map();
let readings = [];  // { at, state, measured }, the newest last

function say(text, tone) {
  Object.assign(byId("verdict"), { textContent: text, className: tone });
}

function showVerdict({ phase, workers, bottlenecks }, { stages }) {
  const stuck = [...stages.values()].filter((stage) => stage.stuck > 0).map(({ name }) => name);
  const paused = [...stages.values()].find((stage) => stage.paused > 0.5 && [...stage.waitsFor].some((name) => !stages.has(name)));
  if (stuck.length > 0) say(`Stuck: ${list(stuck)}`, "bad");
  else if (phase !== "running") say(phase === "starting" ? "Starting" : "Stopping", "unsure");
  else if (workers.length === 0) say("No worker answers", "bad");
  else if (bottlenecks.length > 0) say(`Bottleneck: ${list(bottlenecks)}`, "bad");
  else if (paused) say(`Paused: ${paused.name} waits for ${list([...paused.waitsFor])}`, "bad");
  else say("Every stage keeps up", "");
}

function showTotals({ workers }, { totals, wanted }) {
  const entries = [
    ["CPU", percent(totals.cpu)], ["Memory", `${count(totals.memory / 2 ** 20)} MiB`],
    ["Threads", count(totals.threads)], ["Connections", count(totals.connections)],
  ];
  if (wanted) entries.push(["Workers", `${workers.length} of ${wanted}`]);
  byId("totals").replaceChildren();
  for (const [name, value] of entries) {
    const entry = add(byId("totals"), "div");
    add(entry, "dt", {}, name);
    add(entry, "dd", {}, value);
  }

  const choice = byId("worker");
  choice.hidden = !wanted;
  while (choice.length <= wanted) add(choice, "option", {}, choice.length ? `Worker ${choice.length}` : "All workers");
}

/** Stages that were lately in trouble come first, and idle ones last. Over the whole history, so rows stay put. */
function byInterest(stages) {
  const interestOf = (stage) => (stage?.bottleneck || stage?.stuck > 0 ? 2 : Number(stage?.handled > 0 || stage?.waitsFor.size > 0));
  const lately = (name) => Math.max(...readings.map((then) => interestOf(then.measured.stages.get(name))));
  const interest = new Map(stages.map(({ name }) => [name, lately(name)]));
  return [...stages].sort((a, b) => interest.get(b.name) - interest.get(a.name));
}

const byName = (stages) => new Map(stages.map((stage) => [stage.name, stage]));

function show() {
  if (readings.length === 0) return;
  const { at, state, measured } = readings.at(-1);
  showVerdict(state, measured);
  showTotals(state, measured);

  const filter = byId("filter").value.toLowerCase();
  const all = [...measured.stages.values()];
  const matching = byInterest(all.filter(({ name }) => name.toLowerCase().includes(filter)));
  drawGraph(byId("graph"), byName(all.length > MOST_NODES ? matching.slice(0, MOST_NODES) : all));

  const only = byId("worker").selectedIndex;
  showPaths(byId("traces"), state.workers.filter(({ worker }) => only <= 0 || worker === only), filter);
  showOwnMetrics(byId("own-metrics"), readings.at(-1), readings.at(-6) ?? readings[0], only);

  const shown = byName(matching.slice(0, MOST_CARDS));
  for (const [name, card] of cards) if (!shown.has(name) && cards.delete(name)) card.remove();
  const rated = readings.length > 1 ? readings.slice(1) : readings;  // the first has nothing to differ from
  [...shown.keys()].forEach((name, position) => {
    if (!cards.has(name)) cards.set(name, new Card(byId("cards"), name));
    const [card, there] = [cards.get(name), byId("cards").children[position]];
    if (there !== card.row) there.before(card.row);
    card.update(rated.map((then) => ({ age: at - then.at, stage: then.measured.stages.get(name) })));
  });
  byId("note").textContent = `The charts go back up to ${HISTORY_SECONDS} seconds.` +
    (shown.size < matching.length ? ` They show ${shown.size} of ${matching.length} stages; filter to see others.` : "");
}

function remeasure() {
  readings.forEach((reading, index) => {
    reading.measured = measure(reading.state, readings[index - 1]?.state, byId("worker").selectedIndex);
  });
  show();
}

async function poll() {
  let state;
  try {
    state = await (await fetch("state.json", { signal: AbortSignal.timeout(5000) })).json();
  } catch {
    say("The service does not answer", "unsure");
  }
  setTimeout(poll, 1000);
  document.querySelector("main").classList.toggle("stale", !state);
  if (!state) return;
  const at = performance.now() / 1000;
  const measured = measure(state, readings.at(-1)?.state, Math.max(0, byId("worker").selectedIndex));
  readings = [...readings.filter((reading) => at - reading.at < HISTORY_SECONDS + 2), { at, state, measured }];
  show();
}

byId("filter").addEventListener("input", show);
byId("worker").addEventListener("change", remeasure);
poll();
