// A compaction: the six things that it keeps, where each came from, and what code put back.

const ORIGINS = { user: "the user's words", file: "from a file", record: "", model: "the model's" };

function summaryView({ items = [], left_out = 0 }) {
  const restored = items.filter((item) => item.restored).length;
  const notes = [
    restored && `The model's summary left out ${count(restored, "item")}, which code restored.`,
    left_out && `There was no room for ${count(left_out, "item")}.`,
  ];
  const parts = Object.entries(DATA.headings).map(([part, heading]) => {
    const kept = items.filter((item) => item.part === part).map(keptItem);
    return el("section", el("h4", heading), el("ul", kept.length ? kept : el("li.quiet", "None.")));
  });
  return el("div.summary", el("p", notes.filter(Boolean).join(" ")), parts);
}

function keptItem(item) {
  const { run } = now;
  const source =
    item.source === undefined
      ? item.where && el("span.quiet", item.where)
      : button(
          ".link",
          () => goToEvent(run, item.source),
          `${item.where ?? "source"} #${item.source}`,
        );
  return el(
    item.restored ? "li.restored" : "li",
    el("p", item.text),
    el(
      "div.tags",
      item.restored && el("span.chip.good", "restored"),
      item.unverified && el("span.chip.warn", "unverified: no source"),
      item.replaced && el("span.chip.warn", `replaced by “${item.replaced}”`),
      ORIGINS[item.origin] && el("span.quiet", ORIGINS[item.origin]),
      source,
    ),
  );
}
