// The optimizer (A1 to A4). Its state is { t, mw, vw, mb, vb }.

import { allFinite, refuseUnless } from "./errors.mjs";
import { power } from "./power.mjs";

export const BETA1 = 0.9;
export const BETA2 = 0.999;
export const EPSILON = 1e-8;

/** A1: the state of a new or loaded network. */
export function newAdam({ w, b }) {
  return {
    t: 0,
    mw: new Float64Array(w.length),
    vw: new Float64Array(w.length),
    mb: new Float64Array(b.length),
    vb: new Float64Array(b.length),
  };
}

/** Typed arrays ignore writes past their end, so a state from elsewhere must be measured. */
export function checkAdam({ w, b }, { t, mw, vw, mb, vb }) {
  refuseUnless(t >= 0, "t must not be negative");
  refuseUnless(mw.length === w.length && vw.length === w.length, "mw and vw must match w");
  refuseUnless(mb.length === b.length && vb.length === b.length, "mb and vb must match b");
}

/** E2, E4, U3: whether every parameter and moment is finite. */
export function stateIsFinite({ w, b }, { mw, vw, mb, vb }) {
  return allFinite(w, b, mw, vw, mb, vb);
}

/** A2 */
export function stepSize(lr, t) {
  refuseUnless(t >= 1, "steps count from 1");
  return lr * (Math.sqrt(1 - power(BETA2, t)) / (1 - power(BETA1, t)));
}

/** A4 for parameter k. `1 - BETA1` is not 0.1, and `1 - BETA2` is not 0.001 (A1). */
function update(p, m, v, k, g, step) {
  m[k] = BETA1 * m[k] + (1 - BETA1) * g;
  v[k] = BETA2 * v[k] + (1 - BETA2) * (g * g);
  p[k] -= (step * m[k]) / (Math.sqrt(v[k]) + EPSILON);
}

/** A2 to A4: one step, in place, from the gradient sums { w, b } of `count` rows. */
export function adamStep({ w, b }, adam, sums, count, { lr, alpha }) {
  refuseUnless(count >= 1, "a batch must have at least one row");
  adam.t += 1;
  const step = stepSize(lr, adam.t);
  for (let k = 0; k < w.length; k++) {
    update(w, adam.mw, adam.vw, k, (sums.w[k] + alpha * w[k]) / count, step);
  }
  for (let k = 0; k < b.length; k++) {
    update(b, adam.mb, adam.vb, k, sums.b[k] / count, step);
  }
}
