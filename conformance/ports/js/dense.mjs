// The loops of one dense layer and its rectifier, for one row. They know nothing of the loss.
//
// A layer is { nIn, nOut, w, b }, and w[j * nIn + i] is the weight from input i to unit j (L1).
// The order of every sum is part of the result.

/** F1: sets the sum of each unit. The bias comes first, not last. */
export function forward({ nIn, nOut, w, b }, input, sums) {
  for (let j = 0; j < nOut; j++) {
    let sum = b[j];
    for (let i = 0; i < nIn; i++) sum += w[j * nIn + i] * input[i];
    sums[j] = sum;
  }
}

/** G2: sets the deltas of the layer's inputs from those of its units. */
export function backward({ nIn, nOut, w }, deltas, inputDeltas) {
  for (let i = 0; i < nIn; i++) {
    let delta = 0;
    for (let j = 0; j < nOut; j++) delta += w[j * nIn + i] * deltas[j];
    inputDeltas[i] = delta;
  }
}

/** G3: adds one row to the gradient sums, which are laid out as a layer of their own. */
export function accumulate({ nIn, nOut, w: gw, b: gb }, input, deltas) {
  for (let j = 0; j < nOut; j++) {
    for (let i = 0; i < nIn; i++) gw[j * nIn + i] += deltas[j] * input[i];
    gb[j] += deltas[j];
  }
}

/** F2: turns sums into activations in place. Math.max(0, sum) would turn −0 into +0. */
export function rectify(sums) {
  for (let j = 0; j < sums.length; j++) {
    if (sums[j] < 0) sums[j] = 0;
  }
}

/** G2: clears the deltas of inactive units. Multiplying by 0 instead could leave −0 or NaN. */
export function rectifyDeltas(activations, deltas) {
  for (let j = 0; j < deltas.length; j++) {
    if (activations[j] <= 0) deltas[j] = 0;
  }
}
