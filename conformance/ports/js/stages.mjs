// One stage of the classifier, forward and backward, for one row (K1 to K3, O4).
//
// The dense loops are those of dense.mjs, with every operation rounded (W1). `factors` are those
// of a dropout stage in training, and otherwise null. No function here changes its inputs or
// deltas, because the backward pass needs what each stage was given and what it gave.

import { sigmoid, tanh } from "./elementary.mjs";

/** F1: the sum of each unit. The bias comes first, not last. */
function denseOutputs({ nIn, nOut, w, b }, inputs, fl) {
  const sums = new Float64Array(nOut);
  for (let j = 0; j < nOut; j++) {
    let sum = b[j];
    for (let i = 0; i < nIn; i++) sum = fl(sum + fl(w[j * nIn + i] * inputs[i]));
    sums[j] = sum;
  }
  return sums;
}

/** O4: the deltas of a layer's inputs, from those of its units. */
function denseInputDeltas({ nIn, nOut, w }, deltas, fl) {
  const inputDeltas = new Float64Array(nIn);
  for (let i = 0; i < nIn; i++) {
    let delta = 0;
    for (let j = 0; j < nOut; j++) delta = fl(delta + fl(w[j * nIn + i] * deltas[j]));
    inputDeltas[i] = delta;
  }
  return inputDeltas;
}

/** G3: adds one row to the gradient sums, which are laid out as a layer of their own. */
export function addToSums({ nIn, nOut, w: gw, b: gb }, inputs, deltas, fl) {
  for (let j = 0; j < nOut; j++) {
    for (let i = 0; i < nIn; i++) gw[j * nIn + i] = fl(gw[j * nIn + i] + fl(deltas[j] * inputs[i]));
    gb[j] = fl(gb[j] + deltas[j]);
  }
}

/** K1, K2: the stage's outputs. */
export function stageOutputs({ kind, layer }, inputs, factors, fl) {
  switch (kind) {
    case "dense":
      return denseOutputs(layer, inputs, fl);
    case "relu":
      return inputs.map((x) => (x < 0 ? 0 : x)); // Math.max(0, x) would turn −0 into +0.
    case "tanh":
      return inputs.map((x) => fl(tanh(x)));
    case "sigmoid":
      return inputs.map((x) => sigmoid(x, fl));
    case "dropout":
      // A dropped value is multiplied like any other, so it can become −0 or NaN.
      return factors === null ? inputs : inputs.map((x, j) => fl(x * factors[j]));
  }
}

/** K3, O4: the deltas of the stage's inputs, from its outputs and their deltas. */
export function stageInputDeltas({ kind, layer }, outputs, deltas, factors, fl) {
  switch (kind) {
    case "dense":
      return denseInputDeltas(layer, deltas, fl);
    case "relu":
      return outputs.map((a, j) => (a <= 0 ? 0 : deltas[j]));
    case "tanh":
      return outputs.map((a, j) => fl(deltas[j] * fl(1 - fl(a * a))));
    case "sigmoid":
      return outputs.map((a, j) => fl(deltas[j] * fl(a * fl(1 - a))));
    case "dropout":
      return deltas.map((d, j) => fl(d * factors[j]));
  }
}
