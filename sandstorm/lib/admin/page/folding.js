// Makes a large stage graph small enough to read. The stages near those of interest stay, and the others are
// folded into a few nodes, so that none is left out.

const MOST_FOLDS = 6;

/** The names that can be reached from `starts`, the nearest first, in either direction and only through `allowed`. */
function reach(starts, neighbours, allowed) {
  const reached = new Set(starts);
  for (const name of reached) for (const next of neighbours.get(name)) if (allowed(next)) reached.add(next);
  return [...reached];
}

export class Folding {
  /**
   * `stages` has the most interesting first, and the first `centres` are those to stay near. `fed` names those that
   * get events from outside.
   */
  constructor(stages, centres, fed) {
    this.stages = new Map(stages.map((stage) => [stage.name, stage]));
    this.fed = fed;
    this.links = stages.flatMap(({ name: to, senders }) =>
      [...senders].filter(([from]) => this.stages.has(from)).map(([from, rate]) => ({ from, to, rate })));
    this.neighbours = new Map(stages.map(({ name }) => [name, []]));
    for (const { from, to } of this.links) {
      this.neighbours.get(from).push(to);
      this.neighbours.get(to).push(from);
    }
    const nearest = new Set(reach(stages.slice(0, centres).map(({ name }) => name), this.neighbours, () => true));
    for (const { name } of stages) {
      if (!nearest.has(name)) for (const each of reach([name], this.neighbours, () => true)) nearest.add(each);
    }
    this.nearestFirst = [...nearest];
  }

  /** Stages that are joined to each other make a fold, and so do those that are joined to the same kept ones. */
  #fold(kept) {
    const seen = new Set(kept);
    const pieces = [];
    for (const name of this.nearestFirst) {
      if (seen.has(name)) continue;
      pieces.push(reach([name], this.neighbours, (next) => !kept.has(next)));
      for (const each of pieces.at(-1)) seen.add(each);
    }
    const borderOf = (piece) => {
      const border = piece.flatMap((name) => this.neighbours.get(name).filter((next) => kept.has(next))
        .map((next) => `${this.stages.get(name).senders.has(next) ? "from" : "to"} ${next}`));
      return JSON.stringify([...new Set(border)].sort());
    };
    const folds = [...Map.groupBy(pieces, borderOf).values()].map((alike) => alike.flat());
    if (folds.length > MOST_FOLDS) folds.push(folds.splice(MOST_FOLDS - 1).flat());
    return folds;
  }

  /**
   * The graph with the nearest `size` stages kept. A node has its `stages`, the nearest first, and none if it is
   * the outside. An edge has the places of its nodes. The order depends on the names alone.
   */
  outline(size) {
    const kept = new Set(this.nearestFirst.slice(0, size));
    const groups = [...[...kept].map((name) => [name]), ...this.#fold(kept)];
    const nodes = groups.map((names) => ({
      key: `${names.length > 1 ? "fold" : "stage"} ${names.reduce((a, b) => (a < b ? a : b))}`,
      stages: names.map((name) => this.stages.get(name)),
    })).sort((a, b) => (a.key < b.key ? -1 : 1));
    const placeOf = new Map(nodes.flatMap(({ stages }, place) => stages.map(({ name }) => [name, place])));

    const links = this.links.map(({ from, to, rate }) => ({ from: placeOf.get(from), to: placeOf.get(to), rate }))
      .filter(({ from, to }) => from !== to || nodes[from].stages.length === 1);
    for (const name of this.fed) links.push({ from: nodes.length, to: placeOf.get(name), rate: this.stages.get(name).outside });
    if (this.fed.size > 0) nodes.push({ key: "outside", stages: [] });

    const edges = [...Map.groupBy(links, ({ from, to }) => `${from} ${to}`).values()].map((parallel) => ({
      ...parallel[0],
      rate: parallel.some(({ rate }) => rate === null) ? null : parallel.reduce((sum, { rate }) => sum + rate, 0),
    }));
    return { nodes, edges: edges.sort((a, b) => a.from - b.from || a.to - b.to) };
  }
}
