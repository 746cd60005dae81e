const test = require("node:test");
const assert = require("node:assert/strict");
const { totalSize } = require("./sizes");

test("adds up", async () => {
  const sizeOf = async (name) => name.length;
  assert.deepEqual(await totalSize(["ab", "cde"], sizeOf), 5);
});
