// Rows of flat, row-major data, and lists of row numbers.

import { refuseUnless } from "./errors.mjs";

/** The row numbers 0 … n − 1. */
export function allRows(n) {
  refuseUnless(n >= 0, "the number of rows must not be negative");
  return Array.from({ length: n }, (_, r) => r);
}

/** Row r, as a view of the data. */
export function rowOf(flat, r, width) {
  return flat.subarray(r * width, (r + 1) * width);
}

/** T3, U2: consecutive batches of `size` rows. The last has the rows that remain. */
export function batchesOf(rows, size) {
  const batches = [];
  for (let start = 0; start < rows.length; start += size) {
    batches.push(rows.slice(start, start + size));
  }
  return batches;
}
