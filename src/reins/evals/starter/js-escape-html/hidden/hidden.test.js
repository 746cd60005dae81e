const test = require("node:test");
const assert = require("node:assert/strict");
const { escapeHtml } = require("./html");

test("ampersands", () => {
  assert.deepEqual(escapeHtml("a && b < c"), "a &amp;&amp; b &lt; c");
});

test("what looks escaped", () => {
  assert.deepEqual(escapeHtml("&lt;"), "&amp;lt;");
});
