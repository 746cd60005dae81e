// The context at each request, stacked by kind, over the running totals.

const PLOT = { left: 44, right: 52, top: 22, bars: 150, gap: 26, totals: 56, bottom: 22 };
const MARKS = { compaction: "▼", clearing: "▽", rewind: "↺" };
const MAX_LOSSES = 6;
let slot = 0; // the width of one request, in pixels

function drawChart(run) {
  const { readings } = run;
  byId("growth").hidden = !readings.length;
  if (!readings.length) return;
  const chart = byId("chart");
  const width = chart.clientWidth - PLOT.left - PLOT.right;
  const floor = PLOT.top + PLOT.bars + PLOT.gap + PLOT.totals;
  slot = width / readings.length;
  chart.setAttribute("height", floor + PLOT.bottom);
  chart.ariaLabel = `Context at each of ${count(readings.length, "request")}`;
  fill(
    chart,
    svg("rect", {
      id: "cursor",
      class: slot < 4 ? "thin" : "",
      y: 4,
      height: floor - 4,
      width: Math.max(slot, 2),
      rx: 4,
    }),
    bars(readings, width),
    totals(readings, width, floor),
    numbers(readings, width, floor),
  );
  drawLegend(readings);
  drawLosses(run);
  moveCursor(now.reading);
}

const middleOf = (number) => PLOT.left + (number - 0.5) * slot;
const label = (x, y, text, anchor, name = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: name }, text);

/** The smallest round number that is at least `value`. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((times) => unit * times >= value);
}

function bars(readings, width) {
  const most = roundUp(
    readings.reduce((high, reading) => Math.max(high, reading.input, reading.uncompacted), 1),
  );
  const y = (tokens) => PLOT.top + PLOT.bars * (1 - tokens / most);
  const wide = slot < 4 ? slot : Math.min(slot * 0.74, 64);
  // One path for each kind, so that a thousand requests are still a handful of elements.
  const boxes = (name, span) =>
    svg("path", {
      class: name,
      d: readings
        .map((reading) => {
          const [low, high] = span(reading);
          const x = middleOf(reading.number) - wide / 2;
          return high > low ? `M${x} ${y(low)}h${wide}V${y(high)}h${-wide}z` : "";
        })
        .join(""),
    });
  const stacked =
    (at) =>
    ({ sizes, input }) =>
      [at, at + 1].map((end) => (sum(sizes.slice(0, end)) * input) / Math.max(1, sum(sizes)));
  const line = most / PLOT.bars; // a pixel, in tokens
  return [
    [0, most / 2, most].map((tokens) => [
      svg("path", { class: "grid", d: `M${PLOT.left} ${y(tokens)}h${width}` }),
      label(PLOT.left - 8, y(tokens) + 4, brief(tokens), "end"),
    ]),
    KINDS.map((kind, at) => boxes(`bars k-${kind}`, stacked(at))),
    boxes("ghost", ({ input, uncompacted }) => [input, uncompacted]),
    boxes("hit", ({ cached }) => [0, cached]),
    boxes("hit-line", ({ cached }) => [cached && cached - 1.5 * line, cached]),
    readings.map(({ number, input, uncompacted, after, lost }) => {
      const mark = MARKS[after.at(-1)] ?? (lost ? "●" : "");
      const above = y(Math.max(input, uncompacted)) - 6;
      return mark && label(middleOf(number), above, mark, "middle", lost ? "mark lost" : "mark");
    }),
  ];
}

function totals(readings, width, floor) {
  const last = readings.at(-1);
  const curve = (name) => {
    const heights = [0, ...readings.map((reading) => (PLOT.totals * reading[name]) / last[name])];
    const points = heights.map((height, at) => `${PLOT.left + at * slot},${floor - height}`);
    return svg("polyline", { class: name, points: points.join(" ") });
  };
  const top = floor - PLOT.totals + 4;
  return [
    svg("path", { class: "grid", d: `M${PLOT.left} ${floor}h${width}` }),
    last.total && [curve("total"), label(PLOT.left - 8, top, brief(last.total), "end", "total")],
    last.cost && [
      curve("cost"),
      label(PLOT.left + width + 6, top, dollars(last.cost), "start", "cost"),
    ],
  ];
}

function numbers(readings, width, floor) {
  const least = readings.length / (width / 44);
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((n) => n >= least) ?? roundUp(least);
  return readings
    .filter(({ number }) => number % every === 0)
    .map(({ number }) => label(middleOf(number), floor + 16, whole(number), "middle"));
}

function drawLegend(readings) {
  const entry = (name, words, mark) => el("li", el("i." + name, mark), words);
  fill(
    byId("legend"),
    KINDS.map(
      (kind, at) => readings.some((r) => r.sizes[at]) && entry("k-" + kind, DATA.kinds[kind]),
    ),
    readings.some((r) => r.cached) && entry("hit", "cache hit"),
    Object.entries(MARKS).map(
      ([name, mark]) => readings.some((r) => r.after.includes(name)) && entry("mark", name, mark),
    ),
    readings.some((r) => r.lost) && entry("mark.lost", "cache lost", "●"),
    entry("total", "total tokens read"),
    readings.at(-1).cost && entry("cost", "running cost"),
  );
}

function drawLosses(run) {
  const rows = run.readings
    .filter((reading) => reading.lost)
    .map((reading) =>
      el(
        "li",
        button(".link", () => goToEvent(run, reading.seq), `Request ${reading.number}`),
        el("span", cacheNote(reading)),
      ),
    );
  const rest = rows.splice(MAX_LOSSES);
  const more = el(
    "li",
    button(".link", () => more.replaceWith(...rest), `${rest.length} more`),
  );
  fill(byId("losses"), rows, rest.length && more);
}

function moveCursor(reading) {
  if (!reading) return;
  byId("cursor").setAttribute("x", middleOf(reading.number) - Math.max(slot, 2) / 2);
  drawReadout(reading);
}

function drawReadout({ number, input, estimated, cached, total, cost, refused }) {
  const about = estimated ? "about " : "";
  fill(
    byId("readout"),
    el("b", `Request ${number}`),
    refused ? " was refused" : ` read ${about}${count(input, "token")}, ${whole(cached)} cached`,
    `. So far in the session: ${about}${whole(total)} read, `,
    `${cost === null ? "cost unknown" : dollars(cost)}. The split by kind is an estimate.`,
  );
}

function readingUnder(event) {
  const x = event.clientX - byId("chart").getBoundingClientRect().left - PLOT.left;
  return now.run.readings[clamp(Math.floor(x / slot), 0, now.run.readings.length - 1)];
}
