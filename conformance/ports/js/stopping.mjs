// The size of the validation split, and the stop rule (V1 to V3).

import { refuseUnless } from "./errors.mjs";

/** V1. Math.round sends halves up, which is away from zero because the product is positive. */
export function validationCount(n, valFrac) {
  refuseUnless(valFrac > 0 && valFrac < 1, "val_frac must lie between 0 and 1"); // T1
  let count = Math.max(1, Math.round(valFrac * n));
  if (count >= n) count = Math.floor(n / 5);
  refuseUnless(count >= 1, "too few rows for a validation split");
  return count;
}

/** A rule that has seen no epoch yet. */
export function newStopRule({ tol, nNoChange, bestRule }) {
  refuseUnless(Number.isFinite(tol) && tol >= 0, "tol must be finite and at least 0"); // T1
  refuseUnless(nNoChange >= 1, "n_no_change must be at least 1");
  refuseUnless(bestRule === "lowest" || bestRule === "nurl", "best_rule must be lowest or nurl");
  return {
    tol, nNoChange, bestRule,
    epochs: 0, mark: NaN, stalls: 0, tripped: false, bestEpoch: 0, bestVal: NaN,
  };
}

/** V2, V3: shows the rule the next epoch's criterion. Returns whether that epoch is the best. */
export function observe(rule, criterion) {
  rule.epochs += 1;
  const isFirst = rule.epochs === 1;

  const isGain = isFirst || criterion < rule.mark - rule.tol;
  if (isGain) rule.mark = criterion;
  rule.stalls = isGain ? 0 : rule.stalls + 1;
  rule.tripped = rule.stalls >= rule.nNoChange;

  // An epoch can be the lowest without being a gain, so the best value is kept apart from the mark.
  const isBest = rule.bestRule === "nurl" ? isGain : isFirst || criterion < rule.bestVal;
  if (isBest) {
    rule.bestEpoch = rule.epochs;
    rule.bestVal = criterion;
  }
  return isBest;
}
