// The top of the page: did it work, and what says so?

const SIGNS = { good: "✓", bad: "✕", warn: "!", "": "–" };
const sign = (tone) => el("i.sign." + (tone || "plain"), SIGNS[tone]);

function drawCrumbs(run) {
  const crumbs = lineage(run).map((each, depth, all) => {
    const child = all[depth + 1];
    const name = each.parent ? `subagent ${each.name}` : `session ${each.name}`;
    return child ? button(".link", () => goToEvent(each, child.seq), name) : el("span", name);
  });
  fill(byId("crumbs"), crumbs);
}

/** Everything above the steps. It is all about this one task, but for the list of the others. */
function drawTask(run, task) {
  document.title = printable(`${task?.prompt.slice(0, 60) ?? run.name} · Reins`);
  drawTaskList(run, task);
  drawChanges(run, task);
  byId("overview").hidden = !task;
  if (!task) return;
  const figure = ([name, value]) => el("div", el("dt", name), el("dd", value));
  const line = (text) => el("li", text);
  const lines = task.conclusion?.evidence ?? [];
  fill(
    byId("overview"),
    el(
      "div.story",
      el("div.verdict-line", verdictOf(run, task)),
      el("h1", task.prompt),
      task.answer && el("p.answer", task.answer),
    ),
    task.panels.length && el("div.panels", task.panels.map(panelView)),
    lines.length && el("ul.evidence", lines.map(line)),
    task.details.map(([name, text]) => el("details", el("summary", name), el("pre", text))),
    task.figures.length && el("dl.figures", task.figures.map(figure)),
  );
}

function verdictOf(run, { headline, conclusion, stop, models, undone }) {
  const chip = (words) => el("span.chip", words);
  const stopped =
    stop && el(stop === "answered" ? "span.chip" : "span.chip.warn", `stopped: ${stop}`);
  if (run.parent) {
    const why = el("span.meaning", "A subagent's work is checked by its parent.");
    return [why, stopped, models.map(chip)];
  }
  const ending = conclusion
    ? [`verdict: ${conclusion.verdict}`, `exit ${conclusion.exit_code}`]
    : [];
  return [
    el("span.badge." + (headline.tone || "plain"), sign(headline.tone), headline.title),
    el("span.meaning", headline.meaning),
    undone && el("span.chip.warn", "since undone"),
    el("span.chips", stopped, ending.map(chip), models.map(chip)),
  ];
}

function panelView({ title, tone, summary, rows, notes }) {
  const row = ([tone, name, remark]) =>
    el("li", sign(tone), el("span", el("code", name), remark && el("span.quiet", " · " + remark)));
  return el(
    "section.panel",
    el("h2", title),
    el("p.finding." + (tone || "plain"), summary),
    rows.length && el("ul", rows.map(row)),
    notes.map((note) => el("p.quiet", note)),
  );
}

function drawTaskList(run, chosen) {
  const rows = run.tasks.map((task, index) => {
    const { requests, cost, time } = Object.fromEntries(task.figures);
    const open = () => {
      visit(run, firstWords(run, task), () => scrollTo(0, 0));
      byId("tasks").children[index].focus();
    };
    const row = button(
      ".task",
      open,
      el("span.quiet", `Task ${index + 1}`),
      el(
        "span.outcome." + (task.headline.tone || "plain"),
        sign(task.headline.tone),
        task.headline.title,
      ),
      el("span.prompt", task.prompt.slice(0, 200)),
      el("span.quiet.totals", `requests: ${requests} · cost: ${cost} · ${time}`),
    );
    row.ariaCurrent = task === chosen;
    return row;
  });
  const list = fill(byId("tasks"), rows);
  list.hidden = rows.length < 2;
  const row = rows[run.tasks.indexOf(chosen)];
  if (row)
    list.scrollTop = clamp(
      list.scrollTop,
      row.offsetTop + row.offsetHeight - list.clientHeight,
      row.offsetTop,
    );
}

/** Where a task's story starts: at what the user said. */
function firstWords(run, task) {
  const said = run.steps.findIndex(
    (step) => step.phase === "message" && step.seq > (task?.seq ?? 0),
  );
  return Math.max(0, said);
}
