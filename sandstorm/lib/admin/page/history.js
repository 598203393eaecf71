// The list of recent deaths, reloads, swaps and settings.

import { add, sentence, write } from "./format.js";

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"]];

function ago(seconds) {
  const [length, unit] = UNITS.find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit} ago`;
}

/** `history` was read `delay` seconds ago. */
export function showHistory(panel, history, delay) {
  panel.hidden = history.length === 0;
  const rows = panel.querySelector("ol");
  while (rows.children.length > history.length) rows.lastChild.remove();
  while (rows.children.length < history.length) {
    const row = add(rows, "li");
    for (const part of ["age", "kind", "text"]) add(row, "span", { class: part });
  }
  history.toReversed().forEach(({ age, kind, failed, text }, index) => {
    const row = rows.children[index];
    row.className = failed ? `${kind} failed` : kind;
    const title = sentence(failed && kind !== "death" ? `failed ${kind}` : kind);
    [ago(age + delay), title, text].forEach((words, part) => write(row.children[part], words));
  });
}
