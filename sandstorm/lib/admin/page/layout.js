// Places the boxes and edges of a graph with dagre, from left to right or from the top down.

export const BOX = { width: 196, height: 72 };
const OUTSIDE = { width: 112, height: 44 };
const LABEL = { width: 50, height: 14 };
const MARGIN = 4;
const GAP = 26;
export const ARROW = 9;

/** The points of an edge, from the side of one box to an arrow's length from the side of the other. */
function route(points, from, to, downward) {
  const [along, across, length, breadth] = downward ? ["y", "x", "height", "width"] : ["x", "y", "width", "height"];
  const sign = Math.sign(to[along] - from[along]);
  const port = (box, next, offset) => {
    const most = box[breadth] / 2 - 12;
    return { [along]: box[along] + offset, [across]: box[across] + Math.max(-most, Math.min(most, (next[across] - box[across]) / 4)) };
  };
  // Every second point lies among boxes, and the edge has to pass those in a straight line.
  const inner = points.slice(1, -1).flatMap((point, index) =>
    (index % 2 === 0 ? [point] : [-sign, sign].map((side) => ({ ...point, [along]: point[along] + (side * BOX[length]) / 2 }))));
  return [port(from, inner[0], (sign * from[length]) / 2), ...inner, port(to, inner.at(-1), -sign * (to[length] / 2 + ARROW))];
}

function pathThrough(points, downward) {
  const curves = points.slice(1).map(({ x, y }, index) => {
    const last = points[index];
    const [middleX, middleY] = [(last.x + x) / 2, (last.y + y) / 2];
    return downward ? `C${last.x},${middleY} ${x},${middleY} ${x},${y}` : `C${middleX},${last.y} ${middleX},${y} ${x},${y}`;
  });
  return `M${points[0].x},${points[0].y} ${curves.join(" ")}`;
}

/** dagre would take a loop round the whole box. */
function loopOn({ x, y, width, height }) {
  const [left, top] = [x + width / 2 - 30, y - height / 2];
  return { path: `M${left},${top} v-12 c0,-10 18,-10 18,0 v${12 - ARROW}`, x: left - LABEL.width / 2, y: top - 11 };
}

/** Gives the centre and size of a box for each node, and a path and a label's centre for each edge. */
export function layOut({ nodes, edges }, downward, room) {
  const boxes = nodes.map(({ stages }) => ({ ...(stages.length > 0 ? BOX : OUTSIDE) }));
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: downward ? "TB" : "LR", nodesep: GAP, edgesep: 12, ranksep: downward ? 44 : 36, marginx: MARGIN, marginy: GAP });
  // dagre starts from the order in which it gets the edges. With the hubs last, a side branch stays at the side.
  const degrees = nodes.map((node, place) => edges.filter(({ from, to }) => from === place || to === place).length);
  for (const { from, to } of edges.filter((edge) => edge.from !== edge.to).sort((a, b) => degrees[a.to] - degrees[b.to])) {
    graph.setNode(from, boxes[from]).setNode(to, boxes[to]).setEdge(from, to, { ...LABEL, labelpos: "c" });
  }
  if (graph.nodeCount() > 0) dagre.layout(graph);
  let { width = 0, height = GAP } = graph.graph();

  // A node with no edge goes under the rest, where it cannot stretch the first rank.
  const loners = boxes.filter((box, place) => !graph.hasNode(place));
  const pitch = BOX.width + GAP;
  const across = Math.max(1, Math.min(loners.length, Math.floor((Math.max(width, room) + GAP - 2 * MARGIN) / pitch)));
  loners.forEach((box, index) => {
    if (index % across === 0) height += BOX.height + GAP;
    Object.assign(box, { x: MARGIN + BOX.width / 2 + (index % across) * pitch, y: height - GAP - BOX.height / 2 });
    width = Math.max(width, box.x + BOX.width / 2 + MARGIN);
  });

  const lines = edges.map(({ from, to }) => {
    if (from === to) return loopOn(boxes[from]);
    const { points, x, y } = graph.edge(from, to);
    return { path: pathThrough(route(points, boxes[from], boxes[to], downward), downward), x, y };
  });
  return { width, height, boxes, lines };
}
