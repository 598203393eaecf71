// Numbers as people read them, and elements whose text is only ever text.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value) => compact.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
export const rate = (value) => `${count(value)}/s`;
export const percent = (share) => `${Math.round(100 * share)}%`;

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

export const list = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
