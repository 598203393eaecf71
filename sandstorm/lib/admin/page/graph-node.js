// One box of the stage graph: a stage, a fold of several, or the outside.

import { add, count, counted, percent, rate, sentence, write } from "./format.js";
import { LOSSES } from "./rates.js";

const INSET = 10;

const ruler = document.createElement("canvas").getContext("2d");

/** It keeps the end, where related stages differ. `font` is as in the style sheet. */
function shorten(name, room, font) {
  ruler.font = `${font} system-ui, sans-serif`;
  if (ruler.measureText(name).width <= room) return name;
  const letters = [...name].slice(-40);
  while (letters.length > 0 && ruler.measureText(`…${letters.join("")}`).width > room) letters.shift();
  return `…${letters.join("")}`;
}

const isPaused = (stage) => stage.waitsFor.size > 0;

function describeStage(stage, lost) {
  const loss = LOSSES.find((key) => stage[key] > 0);
  const losing = loss && `${rate(stage[loss])} ${loss}`;
  const detail = `${percent(stage.load)} busy · queue ${count(stage.queue)}`;
  const about = { name: stage.name, detail, load: stage.load ?? 0 };
  if (stage.alarm) return { ...about, state: "alarm", flag: [sentence(stage.alarm), losing].filter(Boolean).join(", ") };
  if (isPaused(stage)) {
    const [first, ...others] = stage.waitsFor;
    return { ...about, state: "paused", flag: `Waits for ${shorten(first, 90, "11px")}${others.length > 0 ? ` +${others.length}` : ""}` };
  }
  if (lost) return { ...about, state: "losing", flag: losing ?? "Lost events lately" };
  return { ...about, state: stage.saturation > 0.5 ? "saturated" : "", flag: "" };
}

function describeFold(stages, losses) {
  const troubles = [
    ["alarm", (stage) => stage.alarm, "cannot keep up"],
    ["losing", (stage) => losses.has(stage.name), "lost events lately"],
    ["paused", isPaused, "paused"],
  ];
  const [state = "", holds, words] = troubles.find(([, applies]) => stages.some(applies)) ?? [];
  return {
    name: counted(stages.length, "more stage"),
    detail: `queues ${count(stages.reduce((sum, { queue }) => sum + queue, 0))}`,
    load: 0,
    state: `fold ${state}`,
    flag: holds ? `${stages.filter(holds).length} ${words}` : "",
  };
}

export function drawOutside(group, { width, height }) {
  group.setAttribute("class", "node outside");
  add(group, "rect", { class: "box", width, height, rx: height / 2 });
  add(group, "text", { class: "detail", x: width / 2, y: 19 }, "sockets, timers,");
  add(group, "text", { class: "detail", x: width / 2, y: 33 }, "other threads");
}

export class StageNode {
  /** Choosing the box calls `choose` with the name of its first stage. */
  constructor(group, { width, height }, choose) {
    this.group = group;
    this.room = width - 2 * INSET;
    this.title = add(group, "title");
    add(group, "rect", { class: "box", width, height, rx: 8 });
    [this.name, this.detail, this.flag] =
      [["name", 19], ["detail", 35], ["flag", 63]].map(([part, y]) => add(group, "text", { class: part, x: INSET, y }));
    add(group, "rect", { class: "track", x: INSET, y: 42, width: this.room, height: 5, rx: 2.5 });
    this.load = add(group, "rect", { class: "load", x: INSET, y: 42, height: 5, rx: 2.5 });

    Object.assign(group, { role: "button", tabIndex: 0 });
    group.addEventListener("click", () => choose(this.stages[0].name));
    group.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      choose(this.stages[0].name);
    });
  }

  update(stages, losses) {
    this.stages = stages;
    const { name, detail, load, state, flag } =
      stages.length > 1 ? describeFold(stages, losses) : describeStage(stages[0], losses.has(stages[0].name));
    this.group.setAttribute("class", `node ${state}`);
    write(this.title, [name, detail, flag].filter(Boolean).join(", "));
    write(this.name, shorten(name, this.room, "600 12px"));
    write(this.detail, detail);
    write(this.flag, flag);
    this.load.setAttribute("width", this.room * load);
  }
}
