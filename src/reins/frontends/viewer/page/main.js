// Moving about. Everything that changes the place goes through `go`, which redraws what differs.

function go(run, index) {
  const step = run.steps[clamp(index, 0, run.steps.length - 1)];
  const reading = readingFor(run, step);
  const before = { ...now };
  Object.assign(now, { run, step, reading });
  if (run !== before.run) {
    drawCrumbs(run);
    drawOverview(run);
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

/** Follow a link. The browser's Back button returns to where it was. */
function goToEvent(run, seq) {
  history.pushState(null, "", addressOf(now.run, now.step.index));
  go(run, stepAt(run, seq));
  showStepper();
}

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
  if (isTaken || event.target.closest("input, select, dialog")) return;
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

function followAddress() {
  go(...(placeOf(location.hash) ?? [ROOT, firstWords(ROOT, ROOT.tasks.at(-1))]));
}

function start() {
  const on = (id, name, action) => byId(id).addEventListener(name, action);
  on("back", "click", () => stepBy(-1));
  on("forward", "click", () => stepBy(1));
  on("list", "scroll", drawList);
  on("show-request", "click", () => showExact("request"));
  on("show-reply", "click", () => showExact("reply"));
  on("close", "click", () => byId("exact").close());
  on("theme", "click", switchTheme);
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
  addEventListener("popstate", followAddress);
  addEventListener("resize", () => [drawChart(now.run), drawList()]);
  followAddress();
}

document.title = `${ROOT.tasks[0]?.prompt.slice(0, 60) ?? ROOT.name} · Reins`;
fill(byId("notice"), DATA.notice);
if (ROOT.steps.length) start();
else
  fill(document.querySelector("main"), el("p.quiet", "Nothing has happened in this session yet."));
