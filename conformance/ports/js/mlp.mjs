// The regressor's predictions, squared error and gradients (F1 to F3, G1 to G3).
//
// Data is { n, X, Y }: n rows of inputs and of targets, flat and row-major. Wherever a function
// takes `rows`, that is a list of row numbers, in the order in which they are to be summed.

import { accumulate, backward, forward, rectify, rectifyDeltas } from "./dense.mjs";
import { allFinite, checkData, refuseUnless } from "./errors.mjs";
import { layersOf, zeroNetwork } from "./network.mjs";
import { allRows, rowOf } from "./rows.mjs";

/** E2 */
export function checkRows({ sizes }, { n, X, Y }) {
  checkData(X, n, sizes[0]);
  checkData(Y, n, sizes.at(-1));
}

/** One buffer for each entry of `sizes`: layer l reads from buffer l and writes to l + 1. */
function unitBuffers(sizes) {
  return sizes.map((size) => new Float64Array(size));
}

/** F1, F2: fills the activations for row r of X, and returns the last of them, the outputs. */
function forwardPass(layers, activations, X, r) {
  activations[0].set(rowOf(X, r, layers[0].nIn));
  for (let l = 0; l < layers.length; l++) {
    forward(layers[l], activations[l], activations[l + 1]);
    if (l < layers.length - 1) rectify(activations[l + 1]);
  }
  return activations.at(-1);
}

/** G2, G3: carries the output deltas back through the layers, and adds the row to the sums. */
function backwardPass(layers, activations, deltas, sumLayers) {
  for (let l = layers.length - 1; l >= 0; l--) {
    accumulate(sumLayers[l], activations[l], deltas[l + 1]);
    if (l > 0) {
      backward(layers[l], deltas[l + 1], deltas[l]);
      rectifyDeltas(activations[l], deltas[l]);
    }
  }
}

/** F3: sets the errors of row r, and returns the running total with their squares added. */
function addSquaredErrors(total, outputs, Y, r, errors) {
  const targets = rowOf(Y, r, outputs.length);
  for (let j = 0; j < outputs.length; j++) {
    errors[j] = outputs[j] - targets[j];
    total += errors[j] * errors[j];
  }
  return total;
}

/** F3. The total may not be finite; the caller chooses between E3 and E4. */
export function squaredError(network, { X, Y }, rows) {
  const layers = layersOf(network);
  const activations = unitBuffers(network.sizes);
  const errors = new Float64Array(network.sizes.at(-1));
  let total = 0;
  for (const r of rows) {
    total = addSquaredErrors(total, forwardPass(layers, activations, X, r), Y, r, errors);
  }
  return total;
}

/** F3: the mean of a total over `count` rows. It is one division, not two. */
export function meanOf(total, count, { sizes }) {
  return count === 0 ? 0 : total / (count * sizes.at(-1));
}

/**
 * G1 to G3 for one batch. The squared error carries on from `total`, because T4 wants one running
 * total for the epoch, and adding up a subtotal for each batch would round differently.
 */
export function batchGradients(network, { X, Y }, rows, total) {
  const sums = zeroNetwork(network.sizes);
  const sumLayers = layersOf(sums);
  const layers = layersOf(network);
  const activations = unitBuffers(network.sizes);
  const deltas = unitBuffers(network.sizes);
  for (const r of rows) {
    const outputs = forwardPass(layers, activations, X, r);
    total = addSquaredErrors(total, outputs, Y, r, deltas.at(-1)); // G1: the errors are the deltas.
    backwardPass(layers, activations, deltas, sumLayers);
  }
  return { sums, total };
}

/** The outputs for n rows of inputs, row-major. */
export function predict(network, n, X) {
  checkData(X, n, network.sizes[0]);
  const layers = layersOf(network);
  const activations = unitBuffers(network.sizes);
  const width = network.sizes.at(-1);
  const outputs = new Float64Array(n * width);
  for (let r = 0; r < n; r++) outputs.set(forwardPass(layers, activations, X, r), r * width);
  refuseUnless(allFinite(outputs), "a prediction is not finite"); // E3
  return outputs;
}

export function meanSquaredError(network, data) {
  checkRows(network, data);
  const mse = meanOf(squaredError(network, data, allRows(data.n)), data.n, network);
  refuseUnless(Number.isFinite(mse), "the mean squared error is not finite"); // E3
  return mse;
}

/** The gradient sums and the squared error of all rows as one batch. */
export function gradients(network, data) {
  checkRows(network, data);
  refuseUnless(data.n >= 1, "gradients need at least one row"); // E2
  return batchGradients(network, data, allRows(data.n), 0);
}
