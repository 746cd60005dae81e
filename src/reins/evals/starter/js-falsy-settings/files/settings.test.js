const test = require("node:test");
const assert = require("node:assert/strict");
const { withDefaults } = require("./settings");

test("silence", () => {
  assert.deepEqual(withDefaults({ volume: 0 }).volume, 0);
});
