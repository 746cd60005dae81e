const test = require("node:test");
const assert = require("node:assert/strict");
const { page, pageCount } = require("./pages");

test("a part page counts", () => {
  assert.deepEqual(pageCount([1, 2, 3], 2), 2);
});

test("the first page", () => {
  assert.deepEqual(page([1, 2, 3], 1, 2), [1, 2]);
});
