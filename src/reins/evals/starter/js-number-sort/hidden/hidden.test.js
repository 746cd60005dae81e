const test = require("node:test");
const assert = require("node:assert/strict");
const { topScores } = require("./scores");

test("negative scores", () => {
  assert.deepEqual(topScores([-1, -20, -3], 3), [-1, -3, -20]);
});

test("input is kept", () => {
  const scores = [1, 30, 4];
  assert.deepEqual(topScores(scores, 1), [30]);
  assert.deepEqual(scores, [1, 30, 4]);
});
