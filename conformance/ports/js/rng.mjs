// Random numbers (R1 to R5).
//
// Words are BigInts, because a Number has 53 bits and its bitwise operators use only 32. A BigInt
// never overflows, so whatever can grow (+, *, <<) is cut back to 64 bits. That also keeps words
// non-negative, which makes >> a logical shift; BigInt has no >>>.

import { refuseUnless } from "./errors.mjs";

/** The largest signed 64-bit integer. The classifier refuses to go past it (N2, U7). */
export const MAX_SEED = 0x7fffffffffffffffn;

const TWO_TO_THE_53 = 9007199254740992;

function word(x) {
  return BigInt.asUintN(64, x);
}

function rotl(x, k) {
  return word(x << k) | (x >> (64n - k));
}

/** R1. The first `word` also turns a negative seed into the word with the same bits. */
export function splitmix(seed, k) {
  let z = word(seed + k * 0x9e3779b97f4a7c15n);
  z = word((z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = word((z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

/** R1. The seed is a BigInt. */
export function newGenerator(seed) {
  const [s0, s1, s2, s3] = [1n, 2n, 3n, 4n].map((k) => splitmix(seed, k));
  return { s0, s1, s2, s3 };
}

/** R2 */
export function next(rng) {
  const output = word(rotl(word(rng.s1 * 5n), 7n) * 9n);
  const u = word(rng.s1 << 17n);
  rng.s2 ^= rng.s0;
  rng.s3 ^= rng.s1;
  rng.s1 ^= rng.s2;
  rng.s0 ^= rng.s3;
  rng.s2 ^= u;
  rng.s3 = rotl(rng.s3, 45n);
  return output;
}

/** R3, K2: a word as a float in [0, 1). Shift first: a Number would round all 64 bits. */
export function fractionOf(bits) {
  return Number(bits >> 11n) / TWO_TO_THE_53;
}

/** R3 */
export function u01(rng) {
  return fractionOf(next(rng));
}

/** R3 */
export function uniform(rng, bound) {
  return 2 * (bound * u01(rng)) - bound;
}

/** R4. The mask covers n itself, not just n − 1, and even n = 1 draws. */
export function below(rng, n) {
  refuseUnless(n >= 1, "a bound must be at least 1");
  const limit = BigInt(n);
  let mask = 1n;
  while (mask < limit) mask = (mask << 1n) | 1n;
  for (;;) {
    const draw = next(rng) & mask;
    if (draw < limit) return Number(draw);
  }
}

/** R5: shuffles the first `count` positions of the list in place. */
export function shuffle(rng, list, count) {
  refuseUnless(count >= 0 && count <= list.length, "a shuffle must stay within its list");
  for (let k = 0; k < count - 1; k++) {
    const other = k + below(rng, count - k);
    [list[k], list[other]] = [list[other], list[k]];
  }
}
