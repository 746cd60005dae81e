const test = require("node:test");
const assert = require("node:assert/strict");
const { receiptLine } = require("./receipt");

test("a line", () => {
  assert.deepEqual(receiptLine({ name: "Tea", cents: 250 }), "Tea: $2.50");
});
