const test = require("node:test");
const assert = require("node:assert/strict");
const { groupBy, unique } = require("./lists");

test("groups", () => {
  assert.deepEqual(groupBy(["ant", "bee", "ape"], (word) => word[0]), { a: ["ant", "ape"], b: ["bee"] });
});

test("unique", () => {
  assert.deepEqual(unique([1, 1, 2]), [1, 2]);
});
