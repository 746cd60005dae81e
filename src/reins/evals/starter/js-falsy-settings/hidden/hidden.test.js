const test = require("node:test");
const assert = require("node:assert/strict");
const { withDefaults } = require("./settings");

test("all off", () => {
  const off = { volume: 0, subtitles: false, prefix: "" };
  assert.deepEqual(withDefaults(off), off);
});

test("nothing given", () => {
  assert.deepEqual(withDefaults({}), { volume: 5, subtitles: true, prefix: "track" });
});
