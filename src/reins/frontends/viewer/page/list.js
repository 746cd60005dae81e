// The list of steps. Only the rows in view exist, so its cost does not grow with the session.

const ROW = 28; // pixels, as in stepper.css

function drawList() {
  const list = byId("list");
  const { steps } = now.run;
  const first = Math.max(0, Math.floor(list.scrollTop / ROW) - 10);
  const shown = steps.slice(first, first + Math.ceil(list.clientHeight / ROW) + 20);
  const rows = fill(byId("rows"), shown.map(stepRow));
  rows.style.height = `${steps.length * ROW}px`;
  rows.style.paddingTop = `${first * ROW}px`;
  list.setAttribute("aria-activedescendant", `step-${now.step.index}`);
}

function stepRow(step) {
  const row = el(
    `div.row.${step.actor}.${step.tone}`,
    el("span.phase", step.phase),
    el("span.title", step.title),
  );
  row.classList.toggle("turn", ["task", "request"].includes(step.phase));
  Object.assign(row, { id: `step-${step.index}`, role: "option", ariaSelected: step === now.step });
  row.addEventListener("click", () => visit(now.run, step.index, () => {}));
  return row;
}

function revealInList(index) {
  const list = byId("list");
  byId("rows").style.height = `${now.run.steps.length * ROW}px`;
  const margin = Math.floor(list.clientHeight / ROW / 2.5) * ROW; // what comes next stays in view
  const top = index * ROW;
  list.scrollTop = clamp(list.scrollTop, top + ROW + margin - list.clientHeight, top - margin);
  drawList();
}
