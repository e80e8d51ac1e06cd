// The classifier's structure and initial values (N1, N2).
//
// A classifier is { network, stages, fl }: its parameters (L1), its stages and its precision.
// A stage is { kind, position, width }, where the width is that of its outputs. A dense stage also
// has its `layer`, a view of the parameters, and a dropout stage its unrounded `probability`.

import { refuseUnless } from "./errors.mjs";
import { countParameters, layersOf, zeroNetwork } from "./network.mjs";
import { MAX_SEED, newGenerator, uniform } from "./rng.mjs";

const MAX_STAGES = 32;
const MAX_PARAMETERS = 1_000_000;
const KINDS = ["dense", "relu", "tanh", "sigmoid", "dropout"];

/** N1. Each layer is a stage, so the limit on stages holds for layers too. */
function checkSizes(sizes) {
  const { weights, biases } = countParameters(sizes);
  refuseUnless(sizes.length - 1 <= MAX_STAGES, `the limit is ${MAX_STAGES} stages`);
  refuseUnless(weights + biases <= MAX_PARAMETERS, `the limit is ${MAX_PARAMETERS} parameters`);
}

/** N1 */
function checkStages(stages, layerCount) {
  const kinds = stages.map(({ kind }) => kind);
  refuseUnless(kinds.length <= MAX_STAGES, `the limit is ${MAX_STAGES} stages`);
  refuseUnless(kinds.every((kind) => KINDS.includes(kind)), "a stage is of no known kind");
  refuseUnless(kinds[0] === "dense" && kinds.at(-1) === "dense", "both ends must be dense");
  const denseCount = kinds.filter((kind) => kind === "dense").length;
  refuseUnless(denseCount === layerCount, "there must be one dense stage for each layer");
  for (const { probability } of stages.filter(({ kind }) => kind === "dropout")) {
    refuseUnless(probability >= 0 && probability < 1, "a probability must be in [0, 1)");
  }
}

/** N1: a classifier over this network, from a list of { kind } and { kind, probability }. */
export function classifierOf(network, outline, fl) {
  checkSizes(network.sizes);
  const layers = layersOf(network);
  checkStages(outline, layers.length);
  let l = -1; // The layer of the latest dense stage.
  const stages = outline.map(({ kind, probability }, position) => {
    if (kind === "dense") l += 1;
    const layer = kind === "dense" ? layers[l] : undefined;
    return { kind, position, width: layers[l].nOut, layer, probability };
  });
  return { network, stages, fl };
}

/** N2 */
function boundOf(initialization, { nIn, nOut }) {
  if (initialization === "seeded") return 0.5;
  if (initialization === "xavier") return Math.sqrt(6 / (nIn + nOut));
  refuseUnless(initialization === "he", "an initialization must be seeded, xavier or he");
  return Math.sqrt(6 / nIn);
}

/** N2. Unlike in L2, each layer has its own generator, and the biases draw nothing. */
export function newClassifierNetwork(sizes, initializations, seed, fl) {
  checkSizes(sizes);
  refuseUnless(initializations.length === sizes.length - 1, "each layer needs an initialization");
  const network = zeroNetwork(sizes);
  for (const [l, layer] of layersOf(network).entries()) {
    const layerSeed = seed + BigInt(l);
    refuseUnless(layerSeed <= MAX_SEED, "a layer's seed must fit in 64 bits");
    const rng = newGenerator(layerSeed);
    const bound = boundOf(initializations[l], layer);
    // W1: the bound and the draw stay in binary64, and only the weight is rounded.
    for (let k = 0; k < layer.w.length; k++) layer.w[k] = fl(uniform(rng, bound));
  }
  return network;
}
