// The top of the page: did it work?

const VERDICTS = {
  verified: ["good", "✓", "Verified", "The check passed on the files as the task left them."],
  failed: ["bad", "✕", "Failed", "The check failed on the files as the task left them."],
  tests_changed: [
    "warn",
    "!",
    "Tests changed",
    "The check passes, but not with the original tests. Review the changes to them.",
  ],
  not_run: ["plain", "–", "Not verified", "No check finished on the files as the task left them."],
};

function drawCrumbs(run) {
  const crumbs = lineage(run).map((each, depth, all) => {
    const child = all[depth + 1];
    const name = each.parent ? `subagent ${each.name}` : `session ${each.name}`;
    return child ? button(".link", () => goToEvent(each, child.seq), name) : el("span", name);
  });
  fill(
    byId("crumbs"),
    crumbs,
    run.models.map((name) => el("span.chip", name)),
  );
}

function drawOverview(run, task = run.tasks.at(-1)) {
  const box = byId("overview");
  box.hidden = !task;
  if (!task) return;
  box.classList.toggle("with-diff", Boolean(task.diff));
  fill(
    box,
    el(
      "div.story",
      el("div.verdict-line", verdictOf(run, task), taskPicker(run, task)),
      el("h1", task.prompt),
      task.answer && el("p.answer", task.answer),
      el(
        "ul.evidence",
        task.evidence.map((line) => el("li", line)),
      ),
    ),
    task.diff && el("div.changes", el("h2", "What changed"), diffBlock(task.diff)),
    el(
      "dl.figures",
      task.figures.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
    ),
  );
}

function verdictOf(run, task) {
  const [tone, mark, name, usual] = VERDICTS[task.verdict];
  const meaning = meaningOf(task) ?? usual;
  const stop = el(
    task.stop === "answered" ? "span.chip" : "span.chip.warn",
    `stopped: ${task.stop}`,
  );
  if (run.parent) return [stop, el("span.quiet", "A subagent's work is checked by its parent.")];
  const code = task.exit_code !== null && el("span.chip", `exit ${task.exit_code}`);
  const badge = el("span.badge." + tone, el("i", mark), name);
  return [badge, stop, code, el("span.quiet", meaning)];
}

/** What the verdict means, where the check's own result does not explain it. */
function meaningOf(task) {
  // A gate's `binding` is left out when it is true.
  const gate = task.gates.find((each) => each.status === "failed" && each.binding !== false);
  if (gate) return `The gate ${gate.command} failed on the files as the task left them.`;
  if (task.verdict !== "verified") return null;
  if (task.proof?.status === "shown") return "The check passes, and fails without the change.";
  if (task.proof?.status === "not_shown") return "The check passes, as it does without the change.";
  return null;
}

function taskPicker(run, chosen) {
  if (run.tasks.length < 2) return null;
  const picker = el(
    "select",
    run.tasks.map((task, index) =>
      el("option", `Task ${index + 1} of ${run.tasks.length}: ${task.prompt.slice(0, 60)}`),
    ),
  );
  picker.ariaLabel = "Task";
  picker.selectedIndex = run.tasks.indexOf(chosen);
  picker.addEventListener("change", () => {
    const task = run.tasks[picker.selectedIndex];
    drawOverview(run, task);
    byId("overview").querySelector("select").focus();
    go(run, firstWords(run, task));
  });
  return picker;
}

/** Where a task's story starts: at what the user said. */
function firstWords(run, task) {
  const said = run.steps.findIndex(
    (step) => step.phase === "message" && step.seq > (task?.seq ?? 0),
  );
  return Math.max(0, said);
}
