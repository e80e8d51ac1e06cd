// Dropout factors (K2).
//
// There is no generator. A factor depends only on where it is used, so a row has the same factors
// wherever it falls in its batch.

import { fractionOf, splitmix } from "./rng.mjs";

/** K2: the factor of each unit of a dropout stage, for one row in one update. */
export function dropoutFactors({ position, width, probability }, { seed, update, rowId }, fl) {
  const updateKey = splitmix(seed, BigInt(update));
  const stageKey = splitmix(updateKey, BigInt(position) + 1n);
  const key = splitmix(stageKey, BigInt(rowId) + 1n);

  // W1: the factor uses the rounded probability, but the comparison uses the unrounded one.
  const kept = fl(1 / fl(1 - fl(probability)));
  return Float64Array.from({ length: width }, (_, unit) => {
    const draw = fractionOf(splitmix(key, BigInt(unit) + 1n));
    return draw < probability ? 0 : kept;
  });
}
