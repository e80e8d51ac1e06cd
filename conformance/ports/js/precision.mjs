// The classifier's two precisions (W1).
//
// A precision is a function, always named `fl`, that rounds a Number to it. The classifier is
// written once, with `fl` around every operation, and keeps its values in Float64Arrays in both.
//
// JavaScript has no binary32 arithmetic, so Float32 rounds twice: to binary64, then to binary32.
// For one + − × / √ of binary32 operands that is the same as rounding once, because 53 bits are at
// least 2 × 24 + 2. For two operations it is not: write fl(a + fl(b * c)), never fl(a + b * c).

export const FLOAT64 = (x) => x;
export const FLOAT32 = Math.fround;

/** Adds up the terms: from +0, in order. Starting from the first term instead could give −0. */
export function addUp(terms, fl) {
  let total = 0;
  for (const term of terms) total = fl(total + term);
  return total;
}

/** W1: divides by an integer, which is itself rounded first. That matters above 2²⁴. */
export function divideByCount(x, count, fl) {
  return fl(x / fl(count));
}

/** The terms, added up and divided by their number. */
export function average(terms, fl) {
  return divideByCount(addUp(terms, fl), terms.length, fl);
}
