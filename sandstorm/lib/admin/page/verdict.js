// The banner: all that is wrong with the service, whichever worker or stages the reader has chosen to see.

import { add, list, sentence } from "./format.js";
import { LOSSES } from "./rates.js";

const MOST_LINES = 6;
const LOSS_TITLES = { failed: "Handlers failed", refused: "Events refused", expired: "Events expired" };

/** Whether a socket or a file holds the stage back, so that no other stage is to blame. */
export const waitsForOutside = (stage, stages) => stage.paused > 0.5 && [...stage.waitsFor].some((name) => !stages.has(name));

/** A single process has the number 0. */
export const inWorkers = (workers) => (workers[0] > 0 ? ` in ${workers.length > 1 ? "workers" : "worker"} ${list(workers)}` : "");

function stageWarnings(stages, losses) {
  const all = [...stages.values()];
  const named = (key) => all.filter((stage) => stage[key].length > 0).map((stage) => stage.name + inWorkers(stage[key]));
  const paused = all.filter((stage) => waitsForOutside(stage, stages));
  // That a bottleneck turns events away goes without saying.
  const losers = (key) => [...losses.keys()].filter((name) => losses.get(name)[key] > 0 && (key === "failed" || !stages.get(name)?.alarm));
  return [
    ["bad", "Stuck", named("stuckIn")],
    ["bad", "Bottleneck", named("bottleneckIn")],
    ["bad", "Paused", paused.map(({ name, waitsFor }) => `${name} waits for ${list([...waitsFor])}`)],
    ...LOSSES.map((key) => ["warning", `${LOSS_TITLES[key]} in the last minute`, losers(key).sort()]),
  ].filter(([, , names]) => names.length > 0).map(([tone, title, names]) => ({ tone, text: `${title}: ${list(names)}` }));
}

function judge(readings) {
  if (!readings.answers) return [{ tone: "bad", text: "The service does not answer" }];
  const { state, whole } = readings.latest;
  const lines = [
    ...state.warnings.map(({ text, isUrgent }) => ({ tone: isUrgent ? "bad" : "warning", text: sentence(text) })),
    ...stageWarnings(whole.stages, readings.losses("whole")),
  ];
  if (state.phase !== "running") lines.unshift({ tone: "unsure", text: sentence(state.phase) });
  else if (state.workers.length === 0) lines.unshift({ tone: "bad", text: "No worker answers" });
  if (lines.length > 0) return lines.sort((a, b) => (a.tone === "warning") - (b.tone === "warning"));
  // Losses show only between two readings of a process.
  return [whole.totals.cpu === null ? { tone: "unsure", text: "Measuring…" } : { tone: "good", text: "Every stage keeps up" }];
}

/** A screen reader says the banner whenever it is written, so it has no figures, and is written only for news. */
export function showVerdict(banner, readings) {
  const lines = judge(readings);
  const rest = lines.length > MOST_LINES ? lines.splice(MOST_LINES - 1) : [];
  if (rest.length > 0) lines.push({ tone: rest[0].tone, text: `${rest.length} more warnings` });
  if (lines.map(({ text }) => text).join("") === banner.textContent) return;
  banner.replaceChildren();
  for (const { tone, text } of lines) add(banner, "p", { class: tone }, text);
  document.title = lines[0].tone === "good" ? "Sandstorm" : `${lines[0].text} · Sandstorm`;
}
