// From a row's logits to its class, probabilities, loss and deltas (O1 to O3, U4).
//
// An objective is a function of (logits, label, fl) that returns the row's { loss, deltas }.

import { exp, log } from "./elementary.mjs";
import { addUp, average, divideByCount } from "./precision.mjs";

/** U4: the first index of the largest logit. Unequal logits can have equal probabilities. */
export function predictedClass(logits) {
  let best = 0;
  for (let j = 1; j < logits.length; j++) {
    if (logits[j] > logits[best]) best = j;
  }
  return best;
}

/** O1. `total` is S. Taking `top` from each logit keeps exp from overflowing. */
export function softmax(logits, fl) {
  const top = logits[predictedClass(logits)];
  const exponentials = logits.map((z) => fl(exp(fl(z - top))));
  const total = addUp(exponentials, fl);
  return { top, total, probabilities: exponentials.map((e) => fl(e / total)) };
}

/** O1 */
function errorsOf(probabilities, label, fl) {
  return probabilities.map((p, j) => (j === label ? fl(p - 1) : p));
}

/** O2. The loss is not −log(p), which would be infinite once p underflows. */
export function crossEntropy(logits, label, fl) {
  const { top, total, probabilities } = softmax(logits, fl);
  return {
    loss: fl(fl(log(total)) - fl(logits[label] - top)),
    deltas: errorsOf(probabilities, label, fl),
  };
}

/** O3: the mean squared error of the probabilities, not of the logits. */
export function probabilityMse(logits, label, fl) {
  const { probabilities } = softmax(logits, fl);
  const errors = errorsOf(probabilities, label, fl);
  const slopes = errors.map((e) => divideByCount(fl(2 * e), logits.length, fl));
  const mean = addUp(probabilities.map((p, j) => fl(slopes[j] * p)), fl);
  return {
    loss: average(errors.map((e) => fl(e * e)), fl),
    deltas: probabilities.map((p, j) => fl(p * fl(slopes[j] - mean))),
  };
}
