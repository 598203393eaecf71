// Numbers as people read them, and elements whose text is only ever text.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Stands for a figure that is null: one that has not been measured. */
export const UNKNOWN = "–";

export const count = (value) => compact.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
export const rate = (value) => (value === null ? UNKNOWN : `${count(value)}/s`);
export const percent = (share) => (share === null ? UNKNOWN : `${Math.round(100 * share)}%`);
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds === 0) return "0";
  const [scale, unit] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([least]) => seconds >= least) ?? [1e-9, "ns"];
  return `${count(seconds / scale)} ${unit}`;
}

/** Makes an element in the namespace of `parent`, and appends it there. */
export function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** Leaves alone what has not changed, or a screen reader would say it again and a selection would be lost. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const list = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
