// From data to the classifier's inputs (D3).
//
// A standardizer is { center, scale }, with one entry of each for a column. Data comes here
// unrounded, so these functions are where W1 rounds it.

import { allFinite, checkData, refuseUnless } from "./errors.mjs";
import { average } from "./precision.mjs";

/** D3: the centers and scales without standardising. */
export function identityStandardizer(d) {
  return { center: new Float64Array(d), scale: new Float64Array(d).fill(1) };
}

/** D3: the [center, scale] of one column. */
function fitColumn(values, fl) {
  // The average of equal values can round to another value, and would leave a tiny scale.
  if (values.every((x) => x === values[0])) return [values[0], 1];

  const center = average(values, fl);
  const deviations = values.map((x) => fl(x - center));

  // Dividing by the largest deviation keeps the squares from overflowing or vanishing.
  // Math.max(...deviations) would overflow the stack on a long column.
  const largest = deviations.reduce((most, x) => Math.max(most, Math.abs(x)), 0);
  const squares = deviations.map((x) => fl(x / largest)).map((u) => fl(u * u));
  const scale = fl(largest * fl(Math.sqrt(average(squares, fl))));
  return [center, scale === 0 ? 1 : scale];
}

/** D3: the centers and scales of n training rows of d columns. */
export function fitStandardizer(n, d, X, fl) {
  checkData(X, n, d);
  refuseUnless(n >= 1 && d >= 1, "standardising needs at least one row and one column");
  const { center, scale } = identityStandardizer(d);
  for (let c = 0; c < d; c++) {
    const column = Float64Array.from({ length: n }, (_, r) => fl(X[r * d + c]));
    [center[c], scale[c]] = fitColumn(column, fl);
  }
  return { center, scale };
}

/** D3: the network's inputs for n rows. Finite data can overflow, if only in rounding (W1). */
export function standardize({ center, scale }, n, X, fl) {
  const d = center.length;
  checkData(X, n, d);
  const inputs = X.map((x, k) => fl(fl(fl(x) - center[k % d]) / scale[k % d]));
  refuseUnless(allFinite(inputs), "an input is not finite");
  return inputs;
}
