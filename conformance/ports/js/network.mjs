// The layout of a network and its initial values (L1, L2, E1).
//
// A network is { sizes, w, b }: an array of widths and two flat Float64Arrays.

import { refuseUnless } from "./errors.mjs";
import { newGenerator, uniform } from "./rng.mjs";

const MAX_LAYERS = 1_000;
const MAX_PARAMETERS = 10_000_000;

/** Checks E1 and counts the parameters. A count too large to be exact is far beyond the limit. */
export function countParameters(sizes) {
  refuseUnless(sizes.length >= 2, "sizes must have at least two entries");
  refuseUnless(sizes.every((size) => size >= 1), "every size must be at least 1");
  refuseUnless(sizes.length - 1 <= MAX_LAYERS, `the limit is ${MAX_LAYERS} layers`);
  let weights = 0;
  let biases = 0;
  for (let l = 0; l < sizes.length - 1; l++) {
    weights += sizes[l] * sizes[l + 1];
    biases += sizes[l + 1];
  }
  refuseUnless(weights + biases <= MAX_PARAMETERS, `the limit is ${MAX_PARAMETERS} parameters`);
  return { weights, biases };
}

/** A network over these buffers, which must fit the sizes. */
export function networkOf(sizes, w, b) {
  const { weights, biases } = countParameters(sizes);
  refuseUnless(w.length === weights, `w must have ${weights} values`);
  refuseUnless(b.length === biases, `b must have ${biases} values`);
  return { sizes, w, b };
}

/** Buffers of +0 in the layout of a network. Gradient sums are held in one of these too. */
export function zeroNetwork(sizes) {
  const { weights, biases } = countParameters(sizes);
  return { sizes, w: new Float64Array(weights), b: new Float64Array(biases) };
}

/** L1: the layers, as views of the network's buffers. `subarray` shares memory; `slice` copies. */
export function layersOf({ sizes, w, b }) {
  const layers = [];
  let wStart = 0;
  let bStart = 0;
  for (let l = 0; l < sizes.length - 1; l++) {
    const nIn = sizes[l];
    const nOut = sizes[l + 1];
    const wEnd = wStart + nIn * nOut;
    const bEnd = bStart + nOut;
    layers.push({ nIn, nOut, w: w.subarray(wStart, wEnd), b: b.subarray(bStart, bEnd) });
    wStart = wEnd;
    bStart = bEnd;
  }
  return layers;
}

/** L2. The draws go layer by layer, not through all of w and then all of b. */
export function newNetwork(sizes, seed) {
  const network = zeroNetwork(sizes);
  const rng = newGenerator(seed);
  for (const { nIn, nOut, w, b } of layersOf(network)) {
    const bound = Math.sqrt(6 / (nIn + nOut));
    for (let k = 0; k < w.length; k++) w[k] = uniform(rng, bound);
    for (let k = 0; k < b.length; k++) b[k] = uniform(rng, bound);
  }
  return network;
}
