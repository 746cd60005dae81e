const test = require("node:test");
const assert = require("node:assert/strict");
const { escapeHtml } = require("./html");

test("every bracket", () => {
  assert.deepEqual(escapeHtml("<b></b>"), "&lt;b&gt;&lt;/b&gt;");
});
