import assert from "node:assert/strict";
import test from "node:test";
import { total } from "./basket.js";

test("an empty basket", () => {
  assert.equal(total([]), 0);
});

test("several items", () => {
  assert.equal(total([{ price: 3, quantity: 2 }, { price: 5, quantity: 1 }]), 11);
});
