const test = require("node:test");
const assert = require("node:assert/strict");
const { page, pageCount } = require("./pages");

test("full pages", () => {
  assert.deepEqual(pageCount([1, 2, 3, 4], 2), 2);
  assert.deepEqual(pageCount([], 5), 0);
});

test("later pages", () => {
  assert.deepEqual(page([1, 2, 3, 4, 5], 2, 2), [3, 4]);
  assert.deepEqual(page([1, 2, 3, 4, 5], 3, 2), [5]);
});
