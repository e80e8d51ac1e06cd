// Floats and their patterns (B3).
//
// B1 and B2 need no code: JavaScript's + - * / and Math.sqrt are binary64 operations, and an
// engine may neither fuse nor reorder them.
//
// An engine may, however, change the bits of a NaN whenever it handles one as a Number, and P2
// keeps every pattern. So these functions convert whole buffers, by viewing the same bytes as
// another type, and never read an element as a float.

/** The signed patterns of a Float64Array, as a BigInt64Array over the same memory. */
export function patternsOf(floats) {
  return new BigInt64Array(floats.buffer, floats.byteOffset, floats.length);
}

/** A new Float64Array with these patterns, which are BigInts, signed or unsigned. */
export function floatsOf(patterns) {
  return new Float64Array(BigInt64Array.from(patterns).buffer);
}
