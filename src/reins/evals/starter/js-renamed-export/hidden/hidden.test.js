const test = require("node:test");
const assert = require("node:assert/strict");
const { receiptLine } = require("./receipt");

test("small change", () => {
  assert.deepEqual(receiptLine({ name: "Bag", cents: 5 }), "Bag: $0.05");
});

test("the new name", () => {
  assert.deepEqual(require("./money").formatCents(1999), "$19.99");
});
