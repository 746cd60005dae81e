const test = require("node:test");
const assert = require("node:assert/strict");
const { groupBy, unique } = require("./lists");

test("numbers", () => {
  assert.deepEqual(groupBy([1, 2, 3, 4], (n) => n % 2), { 0: [2, 4], 1: [1, 3] });
});

test("empty", () => {
  assert.deepEqual(groupBy([], String), {});
});
