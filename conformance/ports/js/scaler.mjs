// The min-max scaler (S1, S2). A scaler is { lo, hi }, with one entry of each for a column.

import { allFinite, checkData, refuseUnless } from "./errors.mjs";

/** A scaler over these buffers, which must fit the number of columns. */
export function scalerOf(columns, lo, hi) {
  refuseUnless(columns >= 1, "a scaler needs at least one column");
  refuseUnless(lo.length === columns && hi.length === columns, "lo and hi must match the columns");
  return { lo, hi };
}

/** S1. Math.min and Math.max put −0 below +0, whereas S1 keeps the zero that came first. */
export function fitScaler(n, d, X) {
  checkData(X, n, d);
  refuseUnless(n >= 1, "fitting a scaler needs at least one row"); // E2
  const { lo, hi } = scalerOf(d, X.slice(0, d), X.slice(0, d));
  for (let r = 1; r < n; r++) {
    for (let c = 0; c < d; c++) {
      const x = X[r * d + c];
      if (x < lo[c]) lo[c] = x;
      if (x > hi[c]) hi[c] = x;
    }
  }
  return { lo, hi };
}

/** S2. Multiplying by the reciprocal of the range would round twice. */
export function scale({ lo, hi }, n, X) {
  const d = lo.length;
  checkData(X, n, d);
  const scaled = X.map((x, k) => {
    const c = k % d;
    const range = hi[c] - lo[c];
    return range === 0 ? 0 : (x - lo[c]) / range;
  });
  refuseUnless(allFinite(scaled), "a scaled value is not finite"); // E3
  return scaled;
}
