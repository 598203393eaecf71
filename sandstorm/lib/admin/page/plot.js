// One small chart of a stage's figures, with their latest values above it.

import { add, UNKNOWN } from "./format.js";
import { HISTORY_SECONDS } from "./readings.js";

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** A point between two gaps is on no line. */
const isAlone = ({ dataset: { data }, dataIndex }) => [-1, 1].every((step) => (data[dataIndex + step]?.y ?? null) === null);

function makeChart(canvas, { series, format, least }) {
  const datasets = series.map((label, index) => ({
    label, data: [], fill: index === 0,
    borderColor: () => colour(label), backgroundColor: () => `${colour(label)}22`,
    pointRadius: (point) => (isAlone(point) ? 1 : 0),
  }));
  return new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      interaction: { mode: "index", intersect: false },
      elements: { line: { borderWidth: 1.5 } },
      plugins: {
        legend: { display: false },
        tooltip: {
          displayColors: false,
          padding: 3,
          filter: (item) => item.parsed.y !== null,
          callbacks: {
            title: ([item]) => item && `${Math.round(-item.parsed.x)} s ago`,
            label: (item) => `${item.dataset.label} ${format(item.parsed.y)}`,
          },
        },
      },
      scales: {
        x: { type: "linear", display: false, max: 0 },
        y: {
          min: 0,
          suggestedMax: least,
          afterFit: (axis) => (axis.width = 48),
          grid: { color: () => colour("line"), drawBorder: false, tickLength: 4 },
          ticks: { maxTicksLimit: 3, callback: format, color: () => colour("faint"), font: { size: 10 } },
        },
      },
    },
  });
}

export class Plot {
  /**
   * Each of `kind.series` is a field of a measured stage, and the style sheet's name for a colour. The axis goes
   * up to at least `kind.least`.
   */
  constructor(parent, kind) {
    this.kind = kind;
    const cell = add(parent, "div", { class: "figure" });
    add(cell, "h4", {}, kind.title);
    this.latest = add(cell, "p", { class: "latest" });
    this.canvas = add(add(cell, "div", { class: "plot" }), "canvas", { role: "img", "aria-label": `${kind.title} over time` });
    // Drawing every chart would hold up the page, so only those near the window are drawn.
    this.observer = new IntersectionObserver((changes) => {
      this.isNear = changes.at(-1).isIntersecting;
      this.#draw();
    }, { rootMargin: "50%" });
    this.observer.observe(cell);
  }

  /** A series after the first is left out while it is 0. */
  update(stage, history) {
    const { series, format } = this.kind;
    const shown = series.filter((field, index) => (index === 0 ? stage[field] !== null : stage[field] > 0));
    this.latest.textContent = shown.length > 0 ? "" : UNKNOWN;
    for (const field of shown) {
      const value = add(this.latest, "span", {}, format(stage[field]));
      if (series.length > 1) add(value, "span", { class: `key ${field}` }, field);
    }
    this.history = history;
    this.#draw();
  }

  #draw() {
    if (!this.isNear) return;
    const { history, kind } = this;
    this.chart ??= makeChart(this.canvas, kind);
    this.chart.options.scales.x.min = -Math.min(HISTORY_SECONDS, Math.max(10, history[0].age));
    kind.series.forEach((field, index) => {
      const points = history.map((then) => ({ x: -then.age, y: then.stage?.[field] ?? null }));
      this.chart.data.datasets[index].data = index === 0 || points.some(({ y }) => y > 0) ? points : [];
    });
    this.chart.update();
  }

  destroy() {
    this.observer.disconnect();
    this.isNear = false;
    this.chart?.destroy();
  }
}
