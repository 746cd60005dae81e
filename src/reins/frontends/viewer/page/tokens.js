// A reply token by token: what else the model might have written, and what temperature does.

let temperature = 1;

/** The softmax of log probabilities at a temperature. At 0 the likeliest takes everything. */
function reshape(logprobs, heat) {
  const best = Math.max(...logprobs);
  const weights = logprobs.map((p) => (heat ? Math.exp((p - best) / heat) : Number(p === best)));
  return weights.map((weight) => weight / sum(weights));
}

const spelled = (text) => text.replaceAll(" ", "␣").replaceAll("\n", "↵").replaceAll("\t", "⇥");
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`);

const isSecondBest = ({ text, top = [] }) => top.length > 0 && top[0][0] !== text;

function tokenView(tokens) {
  const odds = el("div.odds");
  const heat = el("output");
  const marks = tokens.map((token) => {
    const mark = el("span.token", token.text.replaceAll("\n", "↵\n"));
    mark.style.setProperty("--doubt", 1 - Math.exp(token.logprob));
    return mark;
  });
  // It opens on the first close call that the model made for itself.
  const isClose = (token) => !isSecondBest(token) && Math.exp(token.logprob) < 0.6;
  let chosen = Math.max(0, tokens.findIndex(isClose));

  function choose(index) {
    marks[chosen].classList.remove("chosen");
    chosen = clamp(index, 0, tokens.length - 1);
    marks[chosen].classList.add("chosen");
    fill(heat, temperature.toFixed(1));
    fill(odds, alternatives(tokens[chosen]));
  }

  const text = Object.assign(el("pre.tokens", marks), { tabIndex: 0, role: "group" });
  text.ariaLabel = "Tokens. The arrow keys choose one.";
  text.addEventListener(
    "click",
    ({ target }) => marks.includes(target) && choose(marks.indexOf(target)),
  );
  text.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Escape") text.blur();
    else if (move) choose(chosen + move);
    else return;
    event.preventDefault();
    marks[chosen].scrollIntoView({ block: "nearest" });
  });

  const slider = Object.assign(el("input"), { type: "range", min: 0, max: 2, step: 0.1 });
  slider.value = temperature;
  slider.addEventListener("input", () => {
    temperature = slider.valueAsNumber;
    choose(chosen);
  });
  choose(chosen);
  return el(
    "div.block",
    el("h4", `${count(tokens.length, "token")}, shaded by doubt. Choose one.`),
    text,
    odds,
    el("label.temperature", "temperature", slider, heat),
  );
}

function alternatives(token) {
  const { text, logprob, top = [] } = token;
  const five = top.slice(0, 5);
  const shares = reshape(
    five.map(([, p]) => p),
    temperature,
  );
  const rows = five.map(([other], at) =>
    el(
      other === text ? "div.odd.taken" : "div.odd",
      el("code", spelled(other)),
      el("span.track", sized(el("i"), shares[at])),
      el("span.share", percent(shares[at])),
    ),
  );
  const held = percent(Math.min(1, sum(five.map(([, p]) => Math.exp(p)))));
  const note = `The model gave “${spelled(text)}” ${percent(Math.exp(logprob))}.`;
  const rest = five.length ? ` These ${five.length} held ${held}, and are rescaled to 100%.` : "";
  const why = isSecondBest(token) && " A grammar or the temperature passed over the likeliest.";
  return [rows, el("p.quiet", note, rest, why)];
}
