// Moving about. Everything that changes the place goes through `go`, which redraws what differs.

function go(run, index) {
  const step = run.steps[clamp(index, 0, run.steps.length - 1)];
  const [task, reading] = [taskFor(run, step), readingFor(run, step)];
  const before = { ...now };
  Object.assign(now, { run, task, step, reading });
  if (run !== before.run || task !== before.task) withStepperStill(() => drawTask(run, task));
  if (run !== before.run) {
    drawCrumbs(run);
    drawChart(run);
  }
  if (run !== before.run || reading !== before.reading) {
    drawContext(run, reading);
    moveCursor(reading);
  }
  fill(byId("position"), `${whole(step.index + 1)} of ${whole(run.steps.length)}`);
  revealInList(step.index);
  drawDiagram(step);
  drawStage(run, step, reading);
  if (before.run) history.replaceState(null, "", addressOf(run, step.index));
}

/** Redraw what is above the steps. If those are being read, they stay where they are. */
function withStepperStill(draw) {
  const top = () => byId("stepper").getBoundingClientRect().top;
  const [was, isRead] = [top(), scrollY > 0];
  draw();
  if (isRead) scrollBy(0, top() - was);
}

/** Call this before a jump, so that the browser's Back button returns to what is shown now. */
function remember() {
  history.replaceState({ scrollY }, "", now.step && addressOf(now.run, now.step.index));
  history.pushState(null, "");
}

function visit(run, index, scroll = showStepper) {
  remember();
  go(run, index);
  scroll();
}

const goToEvent = (run, seq) => visit(run, stepAt(run, seq));

function showStepper() {
  const fits = byId("stepper").offsetHeight <= innerHeight;
  (fits ? byId("stepper") : byId("position")).scrollIntoView({ block: "nearest" });
}

function stepBy(move, byRequest) {
  const { run, step } = now;
  const starts = run.readings.map((reading) => stepAt(run, reading.seq));
  const next =
    move > 0 ? starts.find((at) => at > step.index) : starts.findLast((at) => at < step.index);
  go(run, byRequest ? (next ?? move * Infinity) : step.index + move);
  showStepper();
}

function onKey(event) {
  const isTaken = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey;
  if (isTaken || event.target.closest("input, dialog")) return;
  const inList = {
    ArrowDown: () => stepBy(1),
    ArrowUp: () => stepBy(-1),
    Home: () => stepBy(-Infinity),
    End: () => stepBy(Infinity),
  };
  const action = {
    ArrowRight: () => stepBy(1, event.shiftKey),
    ArrowLeft: () => stepBy(-1, event.shiftKey),
    Escape: () => now.run.parent && goToEvent(now.run.parent, now.run.seq),
    r: () => showExact("request"),
    "/": () => byId("query").select(),
    ...(event.target === byId("list") && inList),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

/** Show the step that the address names, or else the evidence of the latest task. */
function followAddress() {
  const [place, { state }] = [placeOf(location.hash), history];
  byId("exact").close();
  if (ROOT.steps.length) go(...(place ?? [ROOT, firstWords(ROOT, ROOT.tasks.at(-1))]));
  if (state) scrollTo(0, state.scrollY);
  else if (place) showStepper();
}

const on = (id, name, action) => byId(id).addEventListener(name, action);

function startSteps() {
  on("to-steps", "click", () => visit(now.run, now.step.index));
  on("back", "click", () => stepBy(-1));
  on("forward", "click", () => stepBy(1));
  on("list", "scroll", drawList);
  on("show-request", "click", () => showExact("request"));
  on("show-reply", "click", () => showExact("reply"));
  on("close", "click", () => byId("exact").close());
  on("query", "input", drawHits);
  on("query", "focus", drawHits);
  on("query", "keydown", onSearchKey);
  on("hits", "keydown", onSearchKey);
  on("chart", "click", (event) => goToEvent(now.run, readingUnder(event).seq));
  on("chart", "pointermove", (event) => moveCursor(readingUnder(event)));
  on("chart", "pointerleave", () => moveCursor(now.reading));
  addEventListener(
    "click",
    ({ target }) => target.closest(".search") || (byId("hits").hidden = true),
  );
  addEventListener("keydown", onKey);
  addEventListener("resize", () => [drawChart(now.run), drawList()]);
}

/** For a change that has no session, or a session that has only been opened. */
function startWithoutSteps() {
  for (const id of ["stepper", "growth", "search", "to-steps", "keys"]) byId(id).hidden = true;
  drawTask(ROOT, ROOT.tasks[0]);
  if (ROOT.tasks.length) return;
  document.querySelector("main").append(el("p.quiet", "Nothing has happened in this session yet."));
}

fill(byId("notice"), DATA.notice);
fill(byId("masked"), `${count(DATA.masked, "secret")} masked`).title = DATA.notice;
byId("masked").hidden = !DATA.masked;
on("theme", "click", switchTheme);
addEventListener("popstate", followAddress);
history.scrollRestoration = "manual";
if (ROOT.steps.length) startSteps();
else startWithoutSteps();
followAddress();
