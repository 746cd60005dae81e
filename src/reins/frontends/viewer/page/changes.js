// The change, file by file, with the lines that no test ran.

const OPEN_LINES = { file: 300, all: 1500 }; // beyond these a file starts folded
const LINES_AT_ONCE = 2000;
const LINE_KINDS = { "+": "added", "-": "removed", " ": "same" };

function drawChanges(run, task) {
  const { files = [], notes = [] } = task?.diff ?? {};
  const box = byId("changes");
  box.hidden = !files.length && !notes.length;
  const missed = task?.conclusion?.proof?.unexercised ?? [];
  const unrun = new Map(missed.map(({ path, lines }) => [printable(path), lines]));
  // What needs a look comes first, and what is too long to read, such as a lock file, last.
  const place = (file) => (unrun.has(file.path) ? 0 : sizeOf(file) > OPEN_LINES.file ? 2 : 1);
  let shown = 0;
  const entries = files
    .toSorted((a, b) => place(a) - place(b))
    .map((file) => {
      const lines = unrun.get(file.path);
      const isOpen = sizeOf(file) <= OPEN_LINES.file && (shown += sizeOf(file)) <= OPEN_LINES.all;
      const view = fileView(file, isOpen, lines, callLinks(run, file));
      return [fileLink(file, view, lines), view];
    });
  const total = (side) => sum(files.map((file) => file[side]));
  fill(
    box,
    el(
      "div.head",
      el("h2", "The change"),
      el("span.quiet", count(files.length, "file")),
      counts({ added: total("added"), removed: total("removed") }),
    ),
    notes.map((note) => el("p.callout", note)),
    files.length > 1 &&
      el(
        "nav.files",
        entries.map(([link]) => link),
      ),
    el(
      "div.diffs",
      entries.map(([, view]) => view),
    ),
  );
}

const sizeOf = (file) => file.added + file.removed;

const counts = ({ added, removed }) =>
  el(
    "span.counts",
    added && el("ins", `+${whole(added)}`),
    removed && el("del", `−${whole(removed)}`),
  );

function fileLink(file, view, unrun) {
  const open = () => {
    remember();
    view.open = true;
    view.scrollIntoView();
  };
  return button(
    ".file-link",
    open,
    el("span.path", file.path),
    unrun && sign("warn"),
    counts(file),
  );
}

function callLinks(run, { calls }) {
  // A call's last step is its effect, which follows the decision.
  const open = (seq) =>
    visit(
      run,
      run.steps.findLastIndex((step) => step.seq === seq),
    );
  const links = calls.map(([seq, label]) => button(".link", () => open(seq), `#${seq} ${label}`));
  return links.length && el("p.calls.quiet", "Changed by", links);
}

/** A folded file's lines are drawn when it is opened. `unrun` are numbers in its last patch. */
function fileView(file, isOpen, unrun = [], links = null) {
  const view = el(
    "details.file",
    el(
      "summary",
      el("span.path", file.path),
      file.status !== "changed" && el("span.chip", file.status),
      unrun.length && el("span.chip.warn", `${count(unrun.length, "line")} that no test ran`),
      counts(file),
    ),
    links,
  );
  const draw = () => {
    const { patches, notes } = file;
    const marked = (at) => new Set(at === patches.length - 1 ? unrun : []);
    view.append(
      ...patches.map((patch, at) => el("div.diff", someLines(numbered(patch), marked(at)))),
      ...notes.map((note) => el("p.quiet", note)),
    );
  };
  view.open = isOpen;
  if (isOpen) draw();
  else view.addEventListener("toggle", draw, { once: true });
  return view;
}

/** Each line with its number: in the old file if it was removed, and otherwise in the new. */
function numbered(patch) {
  let [old, current] = [0, 0];
  return patch
    .split("\n")
    .slice(0, -1)
    .map((text) => {
      const kind = LINE_KINDS[text[0]] ?? "hunk";
      const starts = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
      if (starts) [old, current] = starts.slice(1).map(Number);
      if (kind === "same") old++;
      return { text, kind, number: kind === "hunk" ? "" : kind === "removed" ? old++ : current++ };
    });
}

function someLines(lines, unrun) {
  const rows = lines.slice(0, LINES_AT_ONCE).map(({ text, kind, number }) => {
    const isUnrun = kind !== "removed" && unrun.has(number);
    const row = el(`div.${kind}`, el("span", text), isUnrun && el("em", "no test ran this"));
    row.classList.toggle("unrun", isUnrun);
    row.dataset.number = number;
    return row;
  });
  const rest = lines.slice(LINES_AT_ONCE);
  if (!rest.length) return rows;
  const show = () => more.replaceWith(...someLines(rest, unrun));
  const more = button(".link", show, `Show more of the other ${count(rest.length, "line")}`);
  return [...rows, more];
}
