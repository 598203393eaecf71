// A table of the application's own metrics.

import { add, duration, rate } from "./format.js";

const MOST_ROWS = 100;

const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, roundingPriority: "morePrecision", maximumFractionDigits: 0 });
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function nameOf({ name, labels }) {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return pairs.length > 0 ? `${name}{${pairs.join(", ")}}` : name;
}

/** The bucket in which that share of the values is reached. */
function percentile(share, buckets, bounds, format) {
  let below = 0;
  const wanted = share * sum(buckets);
  const index = buckets.findIndex((count) => (below += count) >= wanted);
  return `p${100 * share} ${index < bounds.length ? `≤ ${format(bounds[index])}` : `> ${format(bounds.at(-1))}`}`;
}

/** Its value, and what has happened to it in the `seconds` since `before`. */
function describe(metric, before, seconds) {
  const totalOf = ({ kind, buckets, value }) => (kind === "histogram" ? sum(buckets) : value);
  const total = totalOf(metric);
  // A count that has fallen is another process's.
  if (metric.kind === "gauge" || !before || total < totalOf(before)) return [plain.format(total), ""];
  if (metric.kind === "counter") return [plain.format(total), rate((total - before.value) / seconds)];

  const buckets = metric.buckets.map((count, index) => count - (before.buckets[index] ?? 0));
  if (sum(buckets) <= 0) return [plain.format(total), rate(0)];
  const format = metric.name.endsWith("_seconds") ? duration : plain.format;
  const percentiles = [0.5, 0.9, 0.99].map((share) => percentile(share, buckets, metric.bounds, format));
  const mean = `mean ${format((metric.value - before.value) / sum(buckets))}`;
  return [plain.format(total), [rate(sum(buckets) / seconds), mean, ...percentiles].join(", ")];
}

/** Of all workers, or of the one whose number is `only`. `then` is an earlier reading than `now`, or the same. */
export function showOwnMetrics(panel, now, then, only) {
  const read = ({ state }) => (only > 0 ? state.workers.find(({ worker }) => worker === only)?.metrics ?? [] : state.metrics);
  const metrics = read(now);
  const earlier = new Map(then === now ? [] : read(then).map((metric) => [nameOf(metric), metric]));
  panel.hidden = metrics.length === 0;
  const body = panel.querySelector("tbody");
  body.replaceChildren();
  for (const metric of metrics.slice(0, MOST_ROWS)) {
    const row = add(body, "tr");
    add(row, "th", { scope: "row", title: metric.help }, nameOf(metric));
    for (const text of describe(metric, earlier.get(nameOf(metric)), now.at - then.at)) add(row, "td", {}, text);
  }
  panel.querySelector(".note").textContent =
    metrics.length > MOST_ROWS ? `These are the first ${MOST_ROWS} of ${metrics.length} series; /metrics has all.` : "";
}
