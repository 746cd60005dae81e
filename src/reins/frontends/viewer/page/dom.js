// Making elements. Text only ever goes in as text nodes, so nothing in a session can be markup.

const byId = (id) => document.getElementById(id);

// Control characters, and the marks that reorder a line, are spelled out as in the terminal.
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  const spell = (mark) => "\\u" + mark.charCodeAt(0).toString(16).padStart(4, "0");
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, spell);
}

/** Replace an element's children. Empty ones are left out, so that `cond && child` works. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity).filter(Boolean)) {
    parent.append(typeof child === "string" ? printable(child) : child);
  }
  return parent;
}

/** Such as `el("p.quiet", "words", el("b", "more"))`. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, children);
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

function button(selector, action, ...children) {
  const element = el("button" + selector, children);
  element.addEventListener("click", action);
  return element;
}

function sized(element, share) {
  element.style.width = `${Math.min(100, share * 100)}%`;
  return element;
}

const MOST_DIFF_LINES = 3000; // beyond these a diff is plain, since each colour is an element

function diffBlock(text) {
  const kinds = [
    ["▸", "file"],
    ["+", "added"],
    ["-", "removed"],
    [" ", ""],
  ];
  // The three lines that open a file become one.
  const opening =
    /^(?:diff .*\n((?:.* mode .*\n)*))?--- (?:a\/)?(.*)\n\+\+\+ (?:b\/)?(.*)(?=\n@@)/gm;
  const named = text.replace(opening, (_, modes = "", old, name) =>
    `▸ ${name === "/dev/null" ? old : name}\n${modes}`.trimEnd(),
  );
  const lines = named.replace(/\n$/, "").split("\n");
  const coloured = lines.slice(0, MOST_DIFF_LINES).map((line) => {
    const kind = kinds.find(([start]) => line.startsWith(start))?.[1] ?? "hunk";
    return el("span." + kind, line + "\n");
  });
  return el("pre.diff", coloured, lines.slice(MOST_DIFF_LINES).join("\n"));
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const dollars = (amount) => "$" + amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
