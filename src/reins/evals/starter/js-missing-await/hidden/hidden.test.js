const test = require("node:test");
const assert = require("node:assert/strict");
const { totalSize } = require("./sizes");

test("slow answers", async () => {
  const sizeOf = (n) => new Promise((done) => setTimeout(done, n, n));
  assert.deepEqual(await totalSize([9, 1, 5], sizeOf), 15);
});

test("a failure", async () => {
  await assert.rejects(totalSize(["a"], () => Promise.reject(new Error("gone"))));
});
