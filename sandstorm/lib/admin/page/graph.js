// Draws as much of the stage graph as can be read, around the stages that matter most.

import { Folding } from "./folding.js";
import { add, counted, rate, write } from "./format.js";
import { drawOutside, StageNode } from "./graph-node.js";
import { ARROW, layOut } from "./layout.js";

/** A graph of up to this many stages is drawn whole, even if it has to be scrolled. */
const ALWAYS_WHOLE = 12;

/** Of a larger one, the first of these numbers of stages that fits. */
const SIZES = [40, 24, 16, 12, 8, 5, 3];

/** More are hard to follow, and take dagre long. */
const MOST_EDGES = 80;

const LEAST_SCALE = 0.8;

export class Graph {
  #fed = new Set();  // the stages that have had events from outside
  #layouts = new Map();  // those that the last update needed, by shape
  #drawn = {};

  /** `choose` is called with the name of a stage that the reader picks, or with none. */
  constructor(panel, choose) {
    this.panel = panel;
    this.choose = choose;
    this.svg = panel.querySelector("svg");
    this.back = panel.querySelector("button");
    this.back.addEventListener("click", () => choose());
  }

  /** `stages` has the most interesting first, and the view is of the first `centres`. */
  update(stages, { centres, losses, hasChoice }) {
    this.panel.hidden = stages.length === 0;
    if (stages.length === 0) return;
    this.#fed = new Set(stages.filter(({ name, outside }) => outside > 0 || this.#fed.has(name)).map(({ name }) => name));
    const { outline, layout } = this.#fit(new Folding(stages, centres, this.#fed), stages.length);

    const hadFocus = this.svg.contains(document.activeElement);
    if (layout !== this.#drawn.layout) this.#draw(outline, layout);
    this.#fill(outline, losses);
    if (this.#drawn.centre !== stages[0].name) this.#centreOn(stages[0], hadFocus);

    const apart = outline.nodes.filter((node) => node.stages.length === 1).length;
    write(this.panel.querySelector(".note span"), apart === stages.length ? "" :
      `This shows ${apart} of ${counted(stages.length, "stage")}, and the rest in groups. Choose a box, or filter, to see others.`);
    this.back.hidden = !hasChoice;
  }

  #fit(folding, stageCount) {
    const room = { width: this.svg.parentNode.offsetWidth, height: 0.7 * Math.max(innerHeight, 700) };
    const known = this.#layouts;
    this.#layouts = new Map();
    const tryOut = (outline, downward) => {
      const shape = JSON.stringify([outline.nodes.map(({ key }) => key), outline.edges.map(({ from, to }) => [from, to]), downward, room.width]);
      const layout = known.get(shape) ?? layOut(outline, downward, room.width);
      this.#layouts.set(shape, layout);
      return { outline, layout, scale: Math.min(room.width / layout.width, room.height / layout.height) };
    };

    const sizes = stageCount <= ALWAYS_WHOLE ? [stageCount] : SIZES;
    for (const size of sizes) {
      const outline = folding.outline(size);
      const isLast = size === sizes.at(-1);
      if (outline.edges.length > MOST_EDGES && !isLast) continue;
      const across = tryOut(outline, false);
      if (across.scale >= LEAST_SCALE) return across;
      const down = tryOut(outline, true);
      if (down.scale >= LEAST_SCALE) return down;
      // Scrolling down comes more naturally than scrolling sideways.
      if (isLast) return down.layout.width < across.layout.width ? down : across;
    }
  }

  #draw(outline, layout) {
    const { svg } = this;
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
    svg.style.maxWidth = `${layout.width}px`;
    svg.style.minWidth = `${Math.floor(LEAST_SCALE * layout.width)}px`;
    const marker = add(svg, "marker", { id: "arrow", orient: "auto", markerUnits: "userSpaceOnUse", overflow: "visible" });
    add(marker, "path", { d: `M0,-5.5 v11 l${ARROW},-5.5 z` });

    const lines = layout.lines.map(({ path }) => add(svg, "path", { d: path, "marker-end": "url(#arrow)" }));
    const nodes = layout.boxes.map((box, place) => {
      const group = add(svg, "g", { transform: `translate(${box.x - box.width / 2},${box.y - box.height / 2})` });
      return outline.nodes[place].stages.length > 0 ? new StageNode(group, box, this.choose) : drawOutside(group, box);
    });
    const labels = layout.lines.map(({ x, y }) => add(svg, "text", { class: "rate", x, y: y + 4 }));
    this.#drawn = { layout, lines, nodes, labels };
  }

  #fill({ nodes, edges }, losses) {
    const drawn = this.#drawn;
    nodes.forEach(({ stages }, place) => drawn.nodes[place]?.update(stages, losses));
    const fastest = Math.max(1, ...edges.map((edge) => edge.rate));
    edges.forEach((edge, index) => {
      drawn.lines[index].setAttribute("class", edge.rate === 0 ? "edge idle" : "edge");
      drawn.lines[index].setAttribute("stroke-width", 1 + 3.5 * Math.sqrt(edge.rate / fastest));
      write(drawn.labels[index], rate(edge.rate));
    });
  }

  /** It scrolls the graph alone, and leaves the page where the reader has it. */
  #centreOn(stage, takesFocus) {
    this.#drawn.centre = stage.name;
    const { group } = this.#drawn.nodes.find((node) => node?.stages[0] === stage);
    const frame = this.svg.parentNode;
    const [box, view] = [group, frame].map((element) => element.getBoundingClientRect());
    frame.scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y + box.height / 2 - view.y - view.height / 2);
    if (takesFocus) group.focus({ preventScroll: true });
  }
}
