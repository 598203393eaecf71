// The last minute's readings of the service, with a gap wherever it gave none.

import { LOSSES, measure } from "./rates.js";

export const HISTORY_SECONDS = 60;

/** A browser reads far more seldom in a tab that is out of sight. */
const LONGEST_STEP_SECONDS = 10;

export class Readings {
  /** The last that the service gave: its `state`, measured as a `whole`, and the `chosen` worker's part of that. */
  latest;

  /** The number of the chosen worker, or 0 for all. */
  worker = 0;

  #all = [];  // the newest last; a gap has only its time

  get answers() {
    return this.#all.at(-1) === this.latest;
  }

  /** With no `state`, the service has not answered. */
  add(state) {
    const at = performance.now() / 1000;
    const last = this.#all.at(-1);
    this.#all = this.#all.filter((reading) => at - reading.at < HISTORY_SECONDS + 2);
    if (!state || at - last?.at > LONGEST_STEP_SECONDS) this.#all.push({ at });
    if (!state) return;
    const previous = this.latest?.state;
    this.latest = { at, date: new Date(), state, previous, whole: measure(state, previous, 0) };
    this.#all.push(this.latest);
    if (this.worker > state.slots) this.choose(0);
    else this.#measureChosen(this.latest);
  }

  choose(worker) {
    this.worker = worker;
    for (const reading of new Set([...this.#all, this.latest])) if (reading.state) this.#measureChosen(reading);
  }

  #measureChosen(reading) {
    reading.chosen = this.worker > 0 ? measure(reading.state, reading.previous, this.worker) : reading.whole;
  }

  /** The earliest reading of the last `seconds`, or else the latest. */
  since(seconds) {
    return this.#all.find(({ at, state }) => state && this.latest.at - at <= seconds) ?? this.latest;
  }

  /** The stage as it was at each `age` in seconds, the newest last. In a gap there is no `stage`. */
  historyOf(name) {
    const now = this.#all.at(-1).at;
    return this.#all.map(({ at, chosen }) => ({ age: now - at, stage: chosen?.stages.get(name) }));
  }

  /** How many events each stage has lost in each way, of those that have. `part` is "whole" or "chosen". */
  losses(part) {
    const losses = new Map();
    for (const reading of this.#all) {
      for (const { name, lost } of reading[part]?.stages.values() ?? []) {
        for (const key of LOSSES) {
          if (lost[key] > 0) losses.set(name, { ...losses.get(name), [key]: (losses.get(name)?.[key] ?? 0) + lost[key] });
        }
      }
    }
    return losses;
  }
}
