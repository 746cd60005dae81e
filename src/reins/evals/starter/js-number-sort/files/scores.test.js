const test = require("node:test");
const assert = require("node:assert/strict");
const { topScores } = require("./scores");

test("highest first", () => {
  assert.deepEqual(topScores([9, 100, 25], 2), [100, 25]);
});
