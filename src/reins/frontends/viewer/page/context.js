// What the model read at one request, item by item.

const FOLD = { over: 120, head: 20, tail: 80 }; // a longer list opens with its middle folded

function windowAt(run, number) {
  return run.items
    .filter((item) => item.first <= number && number < item.until)
    .sort((a, b) => rank(a) - rank(b) || a.seq - b.seq);
}

// The system prompt and the tools open every request, even if they were changed late.
const rank = (item) => (item.kind === "tools" || item.label === "system prompt" ? 0 : 1);

const wasRead = (reading) => !reading.alone && !reading.refused;

/** The provider counts only the whole, so each item's guess is scaled to add up to that. */
function itemsRead(run, reading) {
  const items = [...(reading.alone ? [] : windowAt(run, reading.number)), ...reading.own];
  const earlier = run.readings.slice(0, reading.number - 1).findLast(wasRead);
  const identity = (item) => `${item.seq} ${item.cleared}`;
  const known = new Set(earlier ? windowAt(run, earlier.number).map(identity) : []);
  const scale = reading.input / Math.max(1, sum(reading.sizes));
  const allHit = earlier && !reading.differs && reading.cached >= earlier.input;
  let before = 0;
  return items.map((item) => {
    const altered = reading.altered.find((each) => each.item === item.place);
    const size = altered?.whole ? 0 : item.tokens * scale;
    const isNew = !known.has(identity(item));
    const cached = allHit ? !isNew : before + size / 2 < reading.cached;
    before += size;
    return { ...item, size, isNew, cached, altered };
  });
}

function drawContext(run, reading) {
  fill(byId("which"), reading && `request ${reading.number}${reading.refused ? ", refused" : ""}`);
  byId("show-request").disabled = !reading;
  byId("show-reply").disabled = !reading?.reply;
  fill(byId("gauge"), reading && gauge(reading));
  const box = byId("items");
  if (!reading) return fill(box, el("p.quiet", "No request was sent."));
  const items = itemsRead(run, reading);
  const largest = items.reduce((most, item) => Math.max(most, item.size), 1);
  const rows = (some) =>
    some.flatMap((item) => [itemRow(run, item, largest), item.text && el("pre", item.text)]);
  if (items.length > FOLD.over) {
    const middle = items.slice(FOLD.head, -FOLD.tail);
    const size = whole(sum(middle.map((item) => item.size)));
    const fold = button(
      ".item.fold",
      () => fold.replaceWith(...rows(middle)),
      `Show ${whole(middle.length)} more items, about ${size} tokens`,
    );
    fill(box, rows(items.slice(0, FOLD.head)), fold, rows(items.slice(-FOLD.tail)));
  } else {
    fill(box, rows(items));
  }
  box.scrollTop = reading.alone ? 0 : box.scrollHeight; // what is new is at the end
}

function gauge(reading) {
  const all = Math.max(1, sum(reading.sizes));
  const source = reading.estimated ? "an estimate" : `${whole(reading.cached)} cached`;
  return [
    el(
      "p",
      el("b", `${reading.estimated ? "≈ " : ""}${whole(reading.input)}`),
      " tokens",
      el("span.quiet", source),
    ),
    el(
      "div.stack",
      KINDS.map((kind, at) => sized(el("i.k-" + kind), reading.sizes[at] / all)),
    ),
    el("div.stack.cache", sized(el("i"), reading.cached / Math.max(1, reading.input))),
    el("p.quiet", reading.model, reading.alone && " · only its own prompt"),
  ];
}

function itemRow(run, item, largest) {
  const row = button(
    ".item.k-" + item.kind,
    () => goToEvent(run, item.seq),
    el("span.label", item.kind === "tools" ? `tool: ${item.label}` : item.label),
    item.cleared && el("span.chip.warn", "cleared"),
    item.altered && el("span.chip.warn", item.altered.whole ? "left out" : "altered"),
    item.kind === "stale" && el("span.chip.bad", "stale"),
    item.cached ? el("span.chip", "cached") : item.isNew && el("span.chip.model", "new"),
    el("span.size", "≈" + whole(item.size), sized(el("i"), item.size / largest)),
  );
  row.title = `${DATA.kinds[item.kind]}: ${item.label}`;
  return row;
}
