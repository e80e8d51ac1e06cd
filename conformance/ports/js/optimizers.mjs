// The classifier's optimizers (U1). Adam is that of adam.mjs, with every operation rounded (W2)
// and no L2 term.

import { BETA1, BETA2, EPSILON } from "./adam.mjs";
import { refuseUnless } from "./errors.mjs";
import { power } from "./power.mjs";
import { divideByCount } from "./precision.mjs";

/** U1, for one buffer of parameters p and their gradients g. */
function sgdUpdate(p, g, rate, fl) {
  for (let k = 0; k < p.length; k++) p[k] = fl(p[k] - fl(rate * g[k]));
}

/** A2, W2: 1 − βᵗ. β is rounded before the power is taken in binary64, and the power after. */
function correction(beta, t, fl) {
  return fl(1 - fl(power(fl(beta), t)));
}

/** A2 */
function stepSize(rate, t, fl) {
  const root = fl(Math.sqrt(correction(BETA2, t, fl)));
  return fl(rate * fl(root / correction(BETA1, t, fl)));
}

/** A4, W2: moves a moment towards x. 1 − β comes from the rounded β. */
function blend(beta, moment, x, fl) {
  return fl(fl(fl(beta) * moment) + fl(fl(1 - fl(beta)) * x));
}

/** A4, for one buffer of parameters p, their moments m and v, and their gradients g. */
function adamUpdate(p, m, v, g, step, fl) {
  for (let k = 0; k < p.length; k++) {
    m[k] = blend(BETA1, m[k], g[k], fl);
    v[k] = blend(BETA2, v[k], fl(g[k] * g[k]), fl);
    const divisor = fl(fl(Math.sqrt(v[k])) + fl(EPSILON));
    p[k] = fl(p[k] - fl(fl(step * m[k]) / divisor));
  }
}

/** U1: one step, in place, from the gradient sums of `count` rows. `rate` is unrounded. */
export function takeStep({ w, b }, adam, sums, count, { optimizer, rate }, fl) {
  const gw = sums.w.map((sum) => divideByCount(sum, count, fl));
  const gb = sums.b.map((sum) => divideByCount(sum, count, fl));
  if (optimizer === "sgd") {
    sgdUpdate(w, gw, fl(rate), fl);
    sgdUpdate(b, gb, fl(rate), fl);
  } else {
    refuseUnless(optimizer === "adam", "the optimizer must be sgd or adam");
    adam.t += 1;
    const step = stepSize(fl(rate), adam.t, fl);
    adamUpdate(w, adam.mw, adam.vw, gw, step, fl);
    adamUpdate(b, adam.mb, adam.vb, gb, step, fl);
  }
}
