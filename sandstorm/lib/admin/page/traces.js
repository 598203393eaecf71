// Each path's percentiles, and its slowest recent requests as a waterfall.

import { add, count, duration } from "./format.js";

const MOST_PATHS = 8;
const PARTS = ["waiting", "paused", "service"];

/** Parents before their children, each with how many forks lie above it. */
function inOrder(trace) {
  const known = new Set(trace.spans.map(({ id }) => id));
  const visit = (spans, depth) => spans.flatMap((span) => {
    const children = trace.spans.filter(({ parent }) => parent === span.id);
    return [{ span, depth }, ...visit(children, depth + Number(children.length > 1 || spans.length > 1))];
  });
  return visit(trace.spans.filter(({ parent }) => !known.has(parent)), 0);
}

function drawWaterfall(parent, trace) {
  parent.replaceChildren();
  const about = [`trace ${trace.id}`, new Date(trace.startedAt / 1e6).toLocaleTimeString()];
  if (trace.requestClass >= 0) about.push(`class ${trace.requestClass}`);
  if (trace.spansLeftOut > 0) about.push(`${count(trace.spansLeftOut)} more spans are left out`);
  add(parent, "p", {}, about.join(", "));

  const share = (seconds) => `${trace.seconds > 0 ? (100 * seconds) / trace.seconds : 0}%`;
  for (const { span, depth } of inOrder(trace)) {
    const row = add(parent, "div", { class: `span ${span.outcome}` });
    add(row, "span", { class: "stage" }, span.stage).style.paddingLeft = `${Math.min(depth, 6)}em`;
    const track = add(row, "span", { class: "track" });
    let start = span.start;
    const parts = PARTS.filter((part) => span[part] > 0);
    for (const part of parts) {
      Object.assign(add(track, "i", { class: part }).style, { left: share(start), width: share(span[part]) });
      start += span[part];
    }
    const times = parts.map((part) => `${part} ${duration(span[part])}`);
    add(row, "span", { class: "times" }, [...times, ...(span.outcome === "handled" ? [] : [span.outcome])].join(", "));
  }
}

class PathView {
  constructor(parent, title) {
    this.box = add(parent, "div", { class: "path" });
    const head = add(this.box, "div", { class: "head" });
    add(head, "h3", {}, title);
    this.figures = add(head, "p", { class: "percentiles" });
    this.choices = add(head, "div", { role: "group", "aria-label": "The slowest requests" });
    this.waterfall = add(this.box, "div", { class: "waterfall scroll" });
  }

  /** A trace that the reader has chosen stays, even when it is no longer among the slowest. */
  update(path) {
    const percentiles = ["p50", "p90", "p99"].map((name) => `${name} ${duration(path[name])}`);
    this.figures.textContent = `${percentiles.join(", ")}, of ${count(path.samples)} sampled`;
    const shown = this.chosen ?? path.slowest[0];
    const traces = path.slowest.some(({ span }) => span === shown.span) ? path.slowest : [...path.slowest, shown];
    const drawn = [shown, ...traces].map(({ span }) => span).join();
    this.path = path;
    if (drawn === this.drawn) return;
    this.drawn = drawn;

    const hadFocus = this.choices.contains(document.activeElement);
    this.choices.replaceChildren();
    for (const trace of traces) {
      const isShown = trace.span === shown.span;
      const button = add(this.choices, "button", { "aria-pressed": isShown }, duration(trace.seconds));
      button.addEventListener("click", () => {
        this.chosen = isShown && this.chosen ? undefined : trace;
        this.update(this.path);
      });
      if (isShown && hadFocus) button.focus();
    }
    drawWaterfall(this.waterfall, shown);
  }
}

const views = new Map();

/** Percentiles cannot be added up, so each worker's paths are shown apart. */
export function showPaths(panel, reports, filter) {
  const all = reports.flatMap(({ worker, paths }) =>
    paths.map((path) => [worker > 0 ? `${path.name}, worker ${worker}` : path.name, path]));
  const matching = all.filter(([, { name }]) => name.toLowerCase().includes(filter));
  const shown = new Map(matching.sort(([, a], [, b]) => b.p90 - a.p90).slice(0, MOST_PATHS));
  panel.hidden = shown.size === 0;
  for (const [title, view] of views) if (!shown.has(title) && views.delete(title)) view.box.remove();
  for (const [title, path] of shown) {
    if (!views.has(title)) views.set(title, new PathView(panel.querySelector(".paths"), title));
    views.get(title).update(path);
  }
  panel.querySelector(".note").textContent = "A gap between two bars is a wait for a timer, a file or a thread of the application's." +
    (shown.size < matching.length ? ` These are the slowest ${shown.size} of ${matching.length} paths; filter to see others.` : "");
}
