// The exact request and reply. A request is rebuilt from the edits that bodies.py made.

let pieces = null;

function requestBody(run, number) {
  pieces ??= JSON.parse(byId("pieces").textContent);
  const parts = [[], []]; // the settings, and the messages
  for (const edits of run.edits.slice(0, number)) {
    edits.forEach(([at, removed, added], which) => {
      const after = parts[which].splice(at).slice(removed);
      for (const piece of added.concat(after)) parts[which].push(piece);
    });
  }
  return parts
    .flat()
    .map((piece) => pieces[piece])
    .join("");
}

/** Adds only white space. Parsing would round large numbers and reorder some keys. */
function indented(json) {
  let depth = 0;
  const line = (change) => "\n" + "  ".repeat((depth += change));
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") return token + line(1);
    if (token === "}" || token === "]") return line(-1) + token;
    return token === "," ? token + line(0) : token === ":" ? ": " : token;
  });
}

function showExact(what) {
  const { run, reading } = now;
  const text = reading && (what === "request" ? requestBody(run, reading.number) : reading.reply);
  if (!text) return;
  const file = new Blob([text], { type: "application/json" });
  URL.revokeObjectURL(byId("save").href);
  Object.assign(byId("save"), {
    href: URL.createObjectURL(file),
    download: `${what}-${reading.number}.json`,
  });
  const about = `${count(file.size, "byte")}${DATA.masked ? ", with secrets masked" : ""}`;
  fill(byId("exact-title"), `${what} ${reading.number} `, el("span.quiet", about));
  const draw = () => fill(byId("exact-text"), byId("indent").checked ? indented(text) : text);
  byId("indent").onchange = draw;
  draw();
  remember();
  byId("exact").showModal();
  byId("exact-text").focus();
  byId("exact-text").scrollTop = 0;
}
