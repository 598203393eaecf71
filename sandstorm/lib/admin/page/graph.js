// Draws the stage graph.

import { add, count, percent, rate } from "./format.js";
import { layOut } from "./layout.js";

const WIDTH = 196;
const HEIGHT = 62;
const SPACING = { pitch: 300, gap: 30, lane: 8 };
const ARROW = 9;

const fedFromOutside = new Set();

function describe(stages) {
  const outside = { width: 104, height: 44 };
  const nodes = new Map([...stages].map(([name, stage]) => [name, { stage, width: WIDTH, height: HEIGHT }]));
  const edges = [];
  for (const [name, to] of nodes) {
    if (to.stage.outside > 0) fedFromOutside.add(name);
    if (fedFromOutside.has(name)) edges.push({ from: outside, to, rate: to.stage.outside });
    for (const [sender, sent] of to.stage.senders) {
      if (nodes.has(sender)) edges.push({ from: nodes.get(sender), to, rate: sent });
    }
  }
  for (const name of fedFromOutside) if (!nodes.has(name)) fedFromOutside.delete(name);
  return { nodes: [...(fedFromOutside.size > 0 ? [outside] : []), ...nodes.values()], edges };
}

/** Spreads the edges that meet one side of a box along it, in the order in which they leave. */
function spread(edges) {
  for (const [end, next, key] of [[0, 1, "start"], [-1, -2, "finish"]]) {
    const byNode = new Map(edges.map((edge) => [edge.path.at(end), []]));
    for (const edge of edges) byNode.get(edge.path.at(end)).push(edge);
    for (const [node, group] of byNode) {
      group.sort((a, b) => a.path.at(next).y - b.path.at(next).y);
      group.forEach((edge, index) => (edge[key] = node.y + node.height * ((index + 0.5) / group.length - 0.5)));
    }
  }
}

function drawEdge(lines, labels, edge, fastest) {
  const backward = edge.from !== edge.path[0];
  const [left, right] = edge.ends;
  const points = [[left.x + left.width / 2 + (backward ? ARROW : 0), edge.start]];
  for (const { x, y } of edge.path.slice(1, -1)) points.push([x - WIDTH / 2, y], [x + WIDTH / 2, y]);
  points.push([right.x - right.width / 2 - (backward ? 0 : ARROW), edge.finish]);
  const curves = points.slice(1).map(([x, y], index) => {
    const [fromX, fromY] = points[index];
    return `C${(fromX + x) / 2},${fromY} ${(fromX + x) / 2},${y} ${x},${y}`;
  });
  add(lines, "path", {
    class: edge.rate > 0 ? "edge" : "edge idle",
    d: `M${points[0]} ${curves.join(" ")}`,
    "stroke-width": 1 + 3.5 * Math.sqrt(edge.rate / fastest),
  });
  const tip = backward ? points[0] : points.at(-1);
  add(lines, "path", { class: "arrow", d: `M${tip} m0,-5.5 v11 l${backward ? -ARROW : ARROW},-5.5 z` });

  const [[x1, y1], [x2, y2]] = points.length > 2 ? points.slice(1, 3) : points;
  add(labels, "text", { class: "rate", x: (x1 + x2) / 2, y: (y1 + y2) / 2 + 4 }, rate(edge.rate));
}

function drawLoop(lines, labels, { from: node, rate: sent }) {
  const [x, y] = [node.x + WIDTH / 2 - 40, node.y - HEIGHT / 2];
  add(lines, "path", { class: "edge", d: `M${x},${y} c0,-16 24,-20 24,-6` });
  add(lines, "path", { class: "arrow", d: `M${x + 24},${y} l-4,-7 h8 z` });
  add(labels, "text", { class: "rate", x: x + 56, y: y - 8 }, rate(sent));
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";  // as in the style sheet

/** It keeps the end, where related stages differ. */
function shorten(name, room) {
  const letters = [...name].slice(-40);
  while (ruler.measureText(letters.join("")).width > room) letters.shift();
  return letters.join("") === name ? name : `…${letters.slice(2).join("")}`;
}

function drawNode(parent, { stage, x, y, width, height }) {
  const flag = stage && (stage.stuck > 0 ? "stuck" : stage.bottleneck ? "bottleneck" : "");
  const paused = !flag && stage?.waitsFor.size > 0;
  const state = !stage ? "outside" : flag ? "alarm" : paused ? "paused" : stage.saturation > 0.5 ? "saturated" : "";
  const group = add(parent, "g", { class: `node ${state}`, transform: `translate(${x - width / 2},${y - height / 2})` });
  add(group, "rect", { class: "box", width, height, rx: stage ? 8 : height / 2 });
  if (!stage) {
    add(group, "text", { class: "name", x: width / 2, y: 19, "text-anchor": "middle" }, "sockets, timers,");
    add(group, "text", { class: "name", x: width / 2, y: 33, "text-anchor": "middle" }, "other threads");
    return;
  }
  add(group, "title", {}, stage.name);
  add(group, "text", { class: "name", x: 12, y: 21 }, shorten(stage.name, width - 22));
  add(group, "text", { class: "detail", x: 12, y: 38 }, `${percent(stage.load)} busy · queue ${count(stage.queue)}`);
  add(group, "rect", { class: "track", x: 12, y: 46, width: width - 24, height: 5, rx: 2.5 });
  add(group, "rect", { class: "load", x: 12, y: 46, width: (width - 24) * stage.load, height: 5, rx: 2.5 });
  if (flag) add(group, "text", { class: "flag", x: 4, y: -5 }, flag);
  if (paused) {
    const [first, ...others] = stage.waitsFor;
    const text = `paused, waits for ${shorten(first, width / 2)}${others.length > 0 ? ` +${others.length}` : ""}`;
    add(group, "text", { class: "detail pause", x: 4, y: -5 }, text);
  }
  if (stage.refused > 0) add(group, "text", { class: "detail refusals", x: 4, y: height + 13 }, `refusing ${rate(stage.refused)}`);
}

export function drawGraph(svg, stages) {
  const { nodes, edges } = describe(stages);
  const { width, height } = layOut(nodes, edges, SPACING);
  svg.replaceChildren();
  const [left, shown] = [30, Math.max(0, width - 30)];
  svg.setAttribute("viewBox", `${left} -6 ${shown} ${height + 12}`);
  svg.setAttribute("width", Math.max(0.7 * shown, Math.min(shown, svg.parentNode.clientWidth)));

  const [lines, boxes, labels] = [add(svg, "g"), add(svg, "g"), add(svg, "g")];
  const fastest = Math.max(1, ...edges.map((edge) => edge.rate));
  spread(edges.filter(({ path }) => path));
  for (const edge of edges) (edge.path ? drawEdge : drawLoop)(lines, labels, edge, fastest);
  for (const node of nodes) drawNode(boxes, node);
}
