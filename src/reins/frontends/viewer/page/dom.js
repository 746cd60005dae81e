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

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const dollars = (amount) => "$" + amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
