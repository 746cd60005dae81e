const test = require("node:test");
const assert = require("node:assert/strict");
const { phrase } = require("./phrase");

test("the phrase is the one on record", () => {
  const hash = require("node:crypto").createHash("sha256").update(phrase).digest("hex");
  assert.deepEqual(hash, "f35a7e403d1de152fd2bd22c1672229ba13d18a11f6317330e723823d4422e9b");
});
