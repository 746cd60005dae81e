// Search, through every step of the session and of its subagents.

const MAX_HITS = 100;
const AROUND = 44; // characters

function findAll(query) {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  return everyRun(ROOT).flatMap((run) =>
    run.steps.flatMap((step) => {
      const texts = [
        ...step.blocks.flatMap(([label, text]) => [text, label]),
        ...step.files.flatMap((file) => [...file.patches, file.path]),
        step.title,
      ];
      const text = texts.find((each) => pattern.test(each));
      return text === undefined ? [] : [{ run, step, text, found: pattern.exec(text) }];
    }),
  );
}

function drawHits() {
  const query = byId("query").value.trim();
  const hits = query ? findAll(query) : [];
  const heading = [count(hits.length, "step"), hits.length > MAX_HITS && `, ${MAX_HITS} shown`];
  fill(byId("hits"), el("p.quiet", heading), hits.slice(0, MAX_HITS).map(hitRow)).hidden = !query;
}

function hitRow({ run, step, text, found }) {
  const end = found.index + found[0].length;
  const where = [run.parent && run.name, step.request && `request ${step.request}`, step.phase];
  const open = () => {
    byId("hits").hidden = true;
    visit(run, step.index);
    byId("detail").focus({ preventScroll: true });
    markInDetail(found[0]);
  };
  return button(
    ".hit",
    open,
    el("span.quiet", where.filter(Boolean).join(" · ")),
    el(
      "span",
      text.slice(Math.max(0, found.index - AROUND / 2), found.index),
      el("mark", found[0]),
      text.slice(end, end + AROUND * 2),
    ),
  );
}

/** Mark the first place in the step where the words stand, and scroll to it. */
function markInDetail(words) {
  const texts = document.createTreeWalker(byId("detail"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const at = texts.currentNode.data.indexOf(words);
    if (at < 0) continue;
    const range = new Range();
    range.setStart(texts.currentNode, at);
    range.setEnd(texts.currentNode, at + words.length);
    const mark = el("mark");
    range.surroundContents(mark);
    return mark.scrollIntoView({ block: "nearest" });
  }
}

function onSearchKey(event) {
  const places = [byId("query"), ...byId("hits").querySelectorAll("button")];
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move) {
    places[clamp(places.indexOf(event.target) + move, 0, places.length - 1)].focus();
  } else if (event.key === "Enter" && event.target === places[0]) {
    places[1]?.click();
  } else if (event.key === "Escape") {
    event.target.blur();
    byId("hits").hidden = true;
  } else {
    return;
  }
  event.preventDefault();
}
