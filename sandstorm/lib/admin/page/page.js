// Reads the state once a second, and keeps the page up to date.

import { Cards } from "./cards.js";
import { add, count, percent, UNKNOWN, write } from "./format.js";
import { Graph } from "./graph.js";
import { showHistory } from "./history.js";
import { showOwnMetrics } from "./own-metrics.js";
import { Readings } from "./readings.js";
import { showPaths } from "./traces.js";
import { showVerdict, waitsForOutside } from "./verdict.js";

const PERIOD_MILLIS = 1000;

/** A supervisor waits a second for a frozen worker. An answer that comes later than this still counts. */
const LATE_MILLIS = 3000;
const TIMEOUT_MILLIS = 20000;

/** Why a stage should be seen before others. */
const INTEREST = { picked: 6, alarming: 5, latelyAlarming: 4, troubled: 3, paused: 2, active: 1, idle: 0 };

const byId = (id) => document.getElementById(id);

let picked;  // the name of the stage that the reader has picked in the graph
const readings = new Readings();
const cards = new Cards(byId("stages"));
const graph = new Graph(byId("flow"), (name) => {
  picked = name;
  byId("filter").value = "";
  show();
});

function showTotals({ state, chosen: { totals } }) {
  const known = (value, format) => (value === null ? UNKNOWN : format(value));
  const entries = [
    ["CPU", percent(totals.cpu)], ["Memory", known(totals.memory, (bytes) => `${count(bytes / 2 ** 20)} MiB`)],
    ["Threads", known(totals.threads, count)], ["Connections", known(totals.connections, count)],
  ];
  if (state.slots > 0) entries.push(["Workers", `${state.workers.length} of ${state.slots}`]);
  byId("totals").replaceChildren();
  for (const [name, value] of entries) {
    const entry = add(byId("totals"), "div");
    add(entry, "dt", {}, name);
    add(entry, "dd", {}, value);
  }
}

function showWorkers(slots) {
  const choice = byId("worker");
  choice.hidden = slots === 0;
  while (choice.length > slots + 1) choice.lastChild.remove();
  while (choice.length < slots + 1) add(choice, "option", {}, choice.length > 0 ? `Worker ${choice.length}` : "All workers");
  if (choice.selectedIndex !== readings.worker) choice.selectedIndex = readings.worker;
}

/** Says why the page has less than the reader would expect. */
function noticeFor({ date, chosen }, matching) {
  if (!readings.answers) return `These figures are from ${date.toLocaleTimeString()}.`;
  if (chosen.reports.length === 0) return readings.worker > 0 ? `Worker ${readings.worker} gives no figures.` : "There are no figures.";
  if (chosen.stages.size === 0) return "There are no stages.";
  return matching.length === 0 ? `No stage has “${byId("filter").value.trim()}” in its name.` : "";
}

/** Over the whole history, so that rows stay put. */
function interestOf(stage, stages, losses) {
  if (stage.name === picked) return INTEREST.picked;
  if (stage.alarm) return INTEREST.alarming;
  const history = readings.historyOf(stage.name).flatMap((then) => then.stage ?? []);
  if (history.some(({ alarm }) => alarm)) return INTEREST.latelyAlarming;
  if (losses.has(stage.name) || waitsForOutside(stage, stages)) return INTEREST.troubled;
  if (history.some(({ waitsFor }) => waitsFor.size > 0)) return INTEREST.paused;
  return history.some(({ handled }) => handled > 0) ? INTEREST.active : INTEREST.idle;
}

function showStages(filter) {
  const { stages } = readings.latest.chosen;
  const losses = readings.losses("chosen");
  const interest = new Map([...stages.values()].map((stage) => [stage, interestOf(stage, stages, losses)]));
  const ranked = [...stages.values()].sort((a, b) => interest.get(b) - interest.get(a));
  const { matching = [], others = [] } = Object.groupBy(ranked, ({ name }) => (name.toLowerCase().includes(filter) ? "matching" : "others"));

  const hasChoice = stages.has(picked);
  const troubled = ranked.filter((stage) => interest.get(stage) >= INTEREST.troubled);
  const centres = hasChoice ? 1 : (filter && matching.length) || troubled.length || 1;
  graph.update([...matching, ...others], { centres, losses, hasChoice });
  cards.update(matching, readings, losses);
  write(byId("notice"), noticeFor(readings.latest, matching));
}

function show() {
  showVerdict(byId("verdict"), readings);
  document.body.classList.toggle("stale", !readings.answers);
  const { latest } = readings;
  if (!latest) return;
  const filter = byId("filter").value.trim().toLowerCase();
  showTotals(latest);
  showWorkers(latest.state.slots);
  showHistory(byId("history"), latest.state.history, performance.now() / 1000 - latest.at);
  showStages(filter);
  showPaths(byId("traces"), latest.chosen.reports, filter);
  showOwnMetrics(byId("own-metrics"), latest, readings.since(5.5), readings.worker);
}

function record(state) {
  readings.add(state);
  show();
}

async function poll() {
  const late = setTimeout(record, LATE_MILLIS);
  const state = await fetch("state.json", { signal: AbortSignal.timeout(TIMEOUT_MILLIS) })
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
  clearTimeout(late);
  setTimeout(poll, PERIOD_MILLIS);
  record(state);
}

byId("filter").addEventListener("input", () => {
  picked = undefined;
  if (readings.latest) show();
});
byId("worker").addEventListener("change", ({ target }) => {
  readings.choose(target.selectedIndex);
  show();
});
poll();
