// A row of charts for each stage.

import { add, count, counted, duration, list, percent, rate, write } from "./format.js";
import { Plot } from "./plot.js";
import { HISTORY_SECONDS } from "./readings.js";
import { inWorkers } from "./verdict.js";

const MOST_CARDS = 24;

const PLOTS = [
  { title: "Queue length", series: ["queue"], format: count, least: 4 },
  { title: "Throughput", series: ["handled"], format: rate, least: 1 },
  { title: "Mean latency", series: ["waiting", "service"], format: duration, least: 1e-6 },
  { title: "Lost events", series: ["refused", "failed", "expired"], format: rate, least: 1 },
];

function summarise(stage, lost) {
  const lines = [`${percent(stage.load)} busy, ${counted(stage.concurrency, "thread")} at most`];
  if (stage.bottleneckIn.length > 0) lines.push(`the bottleneck${inWorkers(stage.bottleneckIn)}`);
  if (stage.stuck > 0) lines.push(`stuck for ${duration(stage.stuck)}${inWorkers(stage.stuckIn)}`);
  if (stage.threshold > 0) lines.push(`queue holds ${count(stage.threshold)}`);
  if (stage.maxInFlight > 0) lines.push(`${count(stage.inFlight)} of ${count(stage.maxInFlight)} requests in flight`);
  if (stage.suspended > 0) lines.push(`${count(stage.suspended)} suspended`);
  if (stage.waitsFor.size > 0) lines.push(`paused ${percent(stage.paused)} of the time, waits for ${list([...stage.waitsFor])}`);
  if (stage.capacity > 0 && stage.queue > stage.capacity / 2) lines.push(`pauses senders above ${count(stage.capacity)}`);
  if (stage.target) lines.push(`target ${duration(stage.target)}${stage.shedding ? ", shedding load" : ""}`);
  if (lost) lines.push(`${Object.entries(lost).map(([how, events]) => `${count(events)} ${how}`).join(", ")} in the last minute`);
  return lines.join("\n");
}

class Card {
  constructor(parent, name) {
    this.row = add(parent, "div", { class: "row card" });
    const about = add(this.row, "div");
    add(about, "h3", {}, name);
    this.summary = add(about, "p", { class: "summary" });
    this.plots = PLOTS.map((kind) => new Plot(this.row, kind));
  }

  update(stage, history, lost) {
    this.row.className = `row card ${stage.alarm ? "alarm" : lost ? "losing" : ""}`;
    write(this.summary, summarise(stage, lost));
    for (const plot of this.plots) plot.update(stage, history);
  }

  remove() {
    for (const plot of this.plots) plot.destroy();
    this.row.remove();
  }
}

export class Cards {
  #cards = new Map();

  constructor(panel) {
    this.panel = panel;
    for (const { title } of PLOTS) add(panel.querySelector(".heads"), "h2", {}, title);
  }

  /** Shows the first of `stages`. */
  update(stages, readings, losses) {
    this.panel.hidden = stages.length === 0;
    const rows = this.panel.querySelector(".cards");
    const shown = stages.slice(0, MOST_CARDS);
    for (const [name, card] of this.#cards) {
      if (!shown.some((stage) => stage.name === name) && this.#cards.delete(name)) card.remove();
    }
    shown.forEach((stage, position) => {
      if (!this.#cards.has(stage.name)) this.#cards.set(stage.name, new Card(rows, stage.name));
      const [card, there] = [this.#cards.get(stage.name), rows.children[position]];
      if (there !== card.row) there.before(card.row);
      card.update(stage, readings.historyOf(stage.name), losses.get(stage.name));
    });
    write(this.panel.querySelector(".note"), `The charts go back up to ${HISTORY_SECONDS} seconds.` +
      (shown.length < stages.length ? ` They show ${shown.length} of ${counted(stages.length, "stage")}; filter to see others.` : ""));
  }
}
