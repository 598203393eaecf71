// A row of charts for each stage.

import { add, count, duration, list, percent, rate } from "./format.js";

export const HISTORY_SECONDS = 60;

// Each series is a field of a measured stage, and the style sheet's name for its colour.
const PLOTS = [
  { series: [["queue", "queue"]], format: count, least: 4 },
  { series: [["handled", "throughput"]], format: rate, least: 1 },
  { series: [["waiting", "waiting"], ["service", "service"]], format: duration, least: 1e-6 },
  { series: [["refused", "refused"], ["failed", "failed"], ["expired", "expired"]], format: rate, least: 1 },
];

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function makeChart(canvas, { series, format, least }) {
  const datasets = series.map(([label, name], index) => ({
    label, data: [], borderColor: () => colour(name), backgroundColor: () => `${colour(name)}22`, fill: index === 0,
  }));
  return new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      interaction: { mode: "index", intersect: false },
      elements: { point: { radius: 0 }, line: { borderWidth: 1.5 } },
      plugins: {
        legend: { display: false },
        tooltip: {
          displayColors: false,
          padding: 3,
          callbacks: {
            title: ([item]) => `${Math.round(-item.parsed.x)} s ago`,
            label: (item) => `${item.dataset.label} ${format(item.parsed.y)}`,
          },
        },
      },
      scales: {
        x: { type: "linear", display: false, max: 0 },
        y: {
          min: 0,
          suggestedMax: least,
          afterFit: (axis) => (axis.width = 52),
          grid: { color: () => colour("line"), drawBorder: false, tickLength: 4 },
          ticks: { maxTicksLimit: 3, callback: format, color: () => colour("faint"), font: { size: 10 } },
        },
      },
    },
  });
}

function summarise(stage) {
  const lines = [`${percent(stage.load)} busy, ${stage.concurrency} ${stage.concurrency === 1 ? "thread" : "threads"} at most`];
  if (stage.threshold > 0) lines.push(`queue holds ${count(stage.threshold)}`);
  if (stage.maxInFlight > 0) lines.push(`${count(stage.inFlight)} of ${count(stage.maxInFlight)} requests in flight`);
  if (stage.suspended > 0) lines.push(`${count(stage.suspended)} suspended`);
  if (stage.waitsFor.size > 0) lines.push(`paused ${percent(stage.paused)} of the time, waits for ${list([...stage.waitsFor])}`);
  if (stage.capacity > 0 && stage.queue > stage.capacity / 2) lines.push(`pauses senders above ${count(stage.capacity)}`);
  if (stage.target) lines.push(`target ${duration(stage.target)}${stage.shedding ? ", shedding load" : ""}`);
  if (stage.stuck > 0) lines.push(`stuck for ${duration(stage.stuck)}`);
  return lines.join("\n");
}

export class Card {
  constructor(parent, name) {
    this.row = add(parent, "div", { class: "row card" });
    const about = add(this.row, "div");
    add(about, "h3", {}, name);
    this.summary = add(about, "p");
    this.plots = PLOTS.map((plot) => {
      const cell = add(this.row, "div");
      const latest = add(cell, "output");
      return { ...plot, latest, chart: makeChart(add(add(cell, "div", { class: "plot" }), "canvas"), plot) };
    });
  }

  /** `history` holds the stage as measured at each `age` in seconds, the newest last. */
  update(history) {
    const { stage } = history.at(-1);
    this.row.classList.toggle("alarm", stage.bottleneck || stage.stuck > 0);
    this.summary.textContent = summarise(stage);
    for (const { series, format, latest, chart } of this.plots) {
      const shown = series.filter(([field]) => stage[field] !== null && (!["failed", "expired"].includes(field) || stage[field] > 0));
      latest.textContent = shown.map(([field]) => format(stage[field])).join(" + ") || "–";
      chart.options.scales.x.min = -Math.min(HISTORY_SECONDS, Math.max(10, history[0].age));
      series.forEach(([field], index) => {
        const points = history.map((then) => ({ x: -then.age, y: then.stage?.[field] ?? null }));
        chart.data.datasets[index].data = index === 0 || points.some(({ y }) => y > 0) ? points : [];
      });
      chart.update();
    }
  }

  remove() {
    for (const { chart } of this.plots) chart.destroy();
    this.row.remove();
  }
}
