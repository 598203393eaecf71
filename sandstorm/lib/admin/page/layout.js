// Places a graph in columns, so that most edges point right. An edge that skips columns gets a lane in each, and so
// passes between the boxes.

/** The nodes, each after all that lead to it, as far as cycles allow. */
function order(nodes, edges) {
  const onward = new Map(nodes.map((node) => [node, []]));
  for (const edge of edges) onward.get(edge.from).push(edge.to);
  const seen = new Set();
  const finished = [];
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    onward.get(node).forEach(visit);
    finished.push(node);
  };
  nodes.forEach(visit);
  return finished.reverse();
}

/** Gives `x` and `y` to the centre of each node, and to each edge the `path` of places from left to right. */
export function layOut(nodes, edges, { pitch, gap, lane }) {
  const sorted = order(nodes, edges);
  sorted.forEach((node, rank) => Object.assign(node, { rank, column: 0, before: [] }));
  const links = edges.filter(({ from, to }) => from !== to);
  for (const edge of links) edge.ends = [edge.from, edge.to].sort((a, b) => a.rank - b.rank);
  links.sort((a, b) => a.ends[0].rank - b.ends[0].rank);
  for (const { ends: [left, right] } of links) right.column = Math.max(right.column, left.column + 1);

  // A node with no edge at all goes under the rest, where it cannot stretch the first column.
  const linked = new Set(links.flatMap(({ ends }) => ends));
  const columns = [];
  const place = (item) => (columns[item.column] ??= []).push(item);
  nodes.filter((node) => linked.has(node)).forEach(place);
  for (const edge of links) {
    const [left, right] = edge.ends;
    edge.path = [left];
    for (let column = left.column + 1; column < right.column; column++) {
      edge.path.push({ column, height: lane, before: [edge.path.at(-1)] });
      place(edge.path.at(-1));
    }
    right.before.push(edge.path.at(-1));
    edge.path.push(right);
  }

  const heightOf = (items) => items.reduce((sum, { height }) => sum + height + gap, 0);
  let height = Math.max(0, ...columns.map(heightOf));
  const pull = ({ before }) => before.reduce((sum, { y }) => sum + y / before.length, 0);
  for (const items of columns) {
    let top = (height - heightOf(items)) / 2;
    for (const item of items.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(item, { x: (item.column + 0.5) * pitch, y: top + (item.height + gap) / 2 });
      top += item.height + gap;
    }
  }

  const loners = nodes.filter((node) => !linked.has(node));
  const across = Math.max(columns.length, Math.min(loners.length, 4));
  loners.forEach((node, index) => {
    if (index % across === 0) height += node.height + gap;
    Object.assign(node, { x: ((index % across) + 0.5) * pitch, y: height - (node.height + gap) / 2 });
  });
  return { width: across * pitch, height };
}
