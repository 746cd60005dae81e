// The step itself.

const MAX_NEWS = 12;

function drawStage(run, step, reading) {
  const facts = [whoActs(step), step.facts, `#${step.seq}`].filter(Boolean).join(" · ");
  fill(
    byId("headline"),
    el("h3", el(`span.chip.${step.tone || step.actor}`, step.phase), el("span", step.title)),
    el("p.quiet", facts),
  );
  const tokens = step.actor === "model" && reading?.reply && JSON.parse(reading.reply).tokens;
  const detail = fill(
    byId("detail"),
    step.seq === reading?.seq && requestView(run, reading),
    step.phase === "subagent" && subagentView(run.subagents[step.seq]),
    step.summary && summaryView(step.summary),
    tokens?.length && tokenView(tokens),
    step.blocks.map(blockView),
    step.files.map((file) => fileView(file, true)),
  );
  detail.scrollTop = 0;
  const chosen = detail.querySelector(".token.chosen");
  if (chosen) chosen.parentElement.scrollTop = chosen.offsetTop - 120;
}

function blockView([label, text, style]) {
  return el("div.block", label && el("h4", label), el(style === "prose" ? "p.prose" : "pre", text));
}

function requestView(run, reading) {
  const size = `${reading.estimated ? "about " : ""}${count(reading.input, "token")}`;
  const what = reading.alone
    ? `This request stands aside from the conversation. The model reads only the ${size} below.`
    : `The model remembers nothing, so the harness sends the whole conversation: ${size}.`;
  const cached = reading.cached && ` The cache served ${whole(reading.cached)} of them.`;
  const silence = reading.refused
    ? " The provider refused it, so the model read none of it, and it is sent again in another form."
    : " No reply came.";
  const note = cacheNote(reading);
  return [
    el("p.prose", what, cached, !reading.reply && silence),
    note && el(reading.lost ? "p.callout.bad" : "p.callout", note),
    !reading.alone && newsView(run, reading),
  ];
}

/** What the model has not read before, apart from its own words. */
function newsView(run, reading) {
  const news = itemsRead(run, reading).filter((item) => item.isNew && item.seq !== reading.seq);
  return news.slice(-MAX_NEWS).map((item) => {
    const step = run.steps[stepAt(run, item.seq)];
    const isShown = step.actor !== "model" && !item.cleared && step.blocks.length && rank(item) > 0;
    if (!isShown) return null;
    const { words, whole: isLeftOut } = item.altered ?? {};
    return [
      blockView([`New: ${item.label}`, isLeftOut ? `[${words}]` : step.blocks[0][1], "code"]),
      words && !isLeftOut && el("p.callout", words),
    ];
  });
}

function cacheNote({ differs, lost, pause }) {
  const what = lost ? `Cache lost on ${count(lost, "token")}.` : "It starts a new prefix.";
  if (differs) return `${what} The first thing that differed: ${differs}.`;
  return lost && `${what} Nothing differed, so it may have expired: ${pause} had passed.`;
}

function subagentView(child) {
  if (!child) return el("p.callout", "Its log is not beside this one.");
  const [task] = child.tasks;
  const figures = task?.figures.map(([name, value]) => `${name}: ${value}`).join(" · ");
  return [
    button(
      ".primary",
      () => visit(child, firstWords(child)),
      `Open its run: ${count(child.steps.length, "step")}`,
    ),
    task && [
      el("p.quiet", figures),
      blockView(["Its task", task.prompt, "prose"]),
      blockView(["All that comes back", task.answer, "prose"]),
    ],
  ];
}
