// The session's data, and the one piece of state: which step of which run is shown.

const DATA = JSON.parse(byId("data").textContent);
const KINDS = Object.keys(DATA.kinds);

/** Fill in what the file leaves out, and link each subagent to the step that started it. */
function prepare(run, parent, seq) {
  run.parent = parent;
  run.seq = seq;
  run.firstStep = new Map();
  run.steps = run.steps.map((step, index) => {
    const full = { blocks: [], files: [], facts: "", tone: "", seq: 0, request: 0, index, ...step };
    if (!run.firstStep.has(full.seq)) run.firstStep.set(full.seq, index);
    return full;
  });
  const toItem = ([seq, kind, label, tokens, first, until, cleared, text], place) => ({
    place,
    seq,
    kind,
    label,
    tokens,
    first,
    until: until ?? Infinity,
    cleared,
    text,
  });
  run.items = run.items.map(toItem);
  run.readings = run.readings.map((reading, index) => ({
    estimated: true,
    cached: 0,
    total: 0,
    cost: 0,
    reply: "",
    after: [],
    differs: "",
    lost: 0,
    uncompacted: 0,
    altered: [],
    ...reading,
    number: index + 1,
    own: reading.own.map((item) => toItem(item)),
  }));
  for (const [at, child] of Object.entries(run.subagents)) prepare(child, run, Number(at));
  return run;
}

const ROOT = prepare(DATA.run, null, 0);
const now = { run: null, task: null, step: null, reading: null };

const lineage = (run) => (run ? [...lineage(run.parent), run] : []);
const everyRun = (run) => [run, ...Object.values(run.subagents).flatMap(everyRun)];

const PREPARING = ["setup", "task", "message", "note", "clearing", "compaction", "rewind"];

/** The request that a step follows from, or the one that it prepares. */
function readingFor({ readings }, step) {
  const number = step.request + PREPARING.includes(step.phase);
  return readings[clamp(number, 1, readings.length) - 1];
}

const taskFor = ({ tasks }, step) => tasks.findLast((task) => task.seq <= step.seq) ?? tasks[0];

/** The step for an event, or the next one if that event has none of its own. */
function stepAt(run, seq) {
  return run.firstStep.get(seq) ?? run.steps.findIndex((step) => step.seq > seq);
}

/** "#12" is the twelfth step, and "#12/3" the third of the subagent that it started. */
function addressOf(run, index) {
  const path = lineage(run)
    .slice(1)
    .map((child) => stepAt(child.parent, child.seq));
  return "#" + [...path, index].map((at) => at + 1).join("/");
}

function placeOf(address) {
  const path = address
    .slice(1)
    .split("/")
    .map((part) => Number(part) - 1);
  let run = ROOT;
  while (path.length > 1) run = run.subagents[run.steps[path.shift()]?.seq] ?? run;
  return run.steps[path[0]] ? [run, path[0]] : null;
}
