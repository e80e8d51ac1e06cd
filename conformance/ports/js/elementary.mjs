// exp, log, tanh and sigmoid (M1 to M4).
//
// ECMAScript leaves the last bits of Math.exp, Math.log, Math.tanh and ** to the engine, so these
// are built from + − × / alone. exp, log and tanh work in binary64 in both precisions, and the
// caller rounds their result once (W1).

const LN2_HIGH = 0.6931471803691238;
const LN2_LOW = 1.9082149292705877e-10;
const INVERSE_LN2 = 1.4426950408889634;
const ROOT_HALF = 0.7071067811865476;

/** 1 / n! for n = 13, 12 … 2. */
const EXP_SERIES = [13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2].map((n) => 1 / factorial(n));

/** 2 / n for n = 23, 21 … 3. */
const LOG_SERIES = [23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3].map((n) => 2 / n);

const EXPONENT_BIAS = 1023;
const SMALLEST_NORMAL = 2.2250738585072014e-308;

// A DataView is big-endian on every machine, so its first 16 bits are always the sign, the 11 bits
// of the exponent, and 4 bits of the fraction.
const scratch = new DataView(new ArrayBuffer(8));

function factorial(n) {
  return n === 1 ? 1 : n * factorial(n - 1);
}

/** 2ᵏ, exactly, for k from −1022 to 1023. */
function twoToThe(k) {
  scratch.setFloat64(0, 0);
  scratch.setUint16(0, (k + EXPONENT_BIAS) << 4);
  return scratch.getFloat64(0);
}

/** C's frexp: the [m, k] for which a finite x > 0 is m × 2ᵏ, with 0.5 ≤ m < 1. */
function frexp(x) {
  if (x < SMALLEST_NORMAL) {
    // A subnormal has no leading 1 for its exponent to describe, so scale it up, which is exact.
    const [m, k] = frexp(x * twoToThe(52));
    return [m, k - 52];
  }
  scratch.setFloat64(0, x);
  const head = scratch.getUint16(0);
  const exponentOfHalf = EXPONENT_BIAS - 1;
  scratch.setUint16(0, (exponentOfHalf << 4) | (head & 0xf));
  return [scratch.getFloat64(0), (head >> 4) - exponentOfHalf];
}

/** Horner's rule, with the coefficient of the highest power first. */
function polynomial(coefficients, x) {
  let q = 0;
  for (const coefficient of coefficients) q = q * x + coefficient;
  return q;
}

/** M1: the [k, p] for which exp(x) is about 2ᵏ × (1 + p). */
function reduce(x) {
  const k = Math.floor(x * INVERSE_LN2 + 0.5);
  const r = (x - k * LN2_HIGH) - k * LN2_LOW;
  return [k, r + (r * r) * polynomial(EXP_SERIES, r)];
}

/** M1. 2ᵏ is applied in two halves, because it can be out of range when the result is not. */
export function exp(x) {
  if (Number.isNaN(x)) return NaN;
  if (x > 710) return Infinity;
  if (x < -746) return 0;
  const [k, p] = reduce(x);
  const h = Math.floor(k / 2);
  return ((1 + p) * twoToThe(h)) * twoToThe(k - h);
}

/** M2 */
export function log(x) {
  if (Number.isNaN(x) || x < 0) return NaN;
  if (x === 0) return -Infinity;
  if (x === Infinity) return Infinity;
  let [m, k] = frexp(x);
  if (m < ROOT_HALF) [m, k] = [2 * m, k - 1];
  const f = m - 1;
  const s = f / (2 + f);
  const z = s * s;
  const q = polynomial(LOG_SERIES, z);
  return k * LN2_HIGH + (f - (s * (f - z * q) - k * LN2_LOW));
}

/** M3. A zero is returned as it came, because `x < 0` cannot see the sign of −0. */
export function tanh(x) {
  if (Number.isNaN(x) || x === 0) return x;
  if (x < 0) return -tanh(-x);
  if (x > 20) return 1;
  const [k, p] = reduce(2 * x);
  const scale = twoToThe(k);
  return ((scale - 1) + scale * p) / ((scale + 1) + scale * p);
}

/** M4. Unlike the three above, it rounds at every operation (W1). */
export function sigmoid(x, fl) {
  const e = fl(exp(-Math.abs(x)));
  return fl((x < 0 ? e : 1) / fl(1 + e));
}
