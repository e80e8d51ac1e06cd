// βᵗ, rounded once (A2).
//
// ECMAScript leaves the last bits of Math.pow and ** to the engine, so the power is built from
// + − × alone. A pair [high, low] stands for the unrounded sum of two floats.

/** From here on, 1 − βᵗ is 1 for both of Adam's βs. */
const NEGLIGIBLE_FROM = 40_000;

/** Two halves of x, each short enough that a product of halves is exact. */
function split(x) {
  const s = 134217729 * x; // 2²⁷ + 1
  const high = s - (s - x);
  return [high, x - high];
}

function times([x, xLow], [y, yLow]) {
  const p = x * y;
  const [xh, xl] = split(x);
  const [yh, yl] = split(y);
  const roundoff = (((xh * yh - p) + xh * yl) + xl * yh) + xl * yl;
  const e = roundoff + (x * yLow + xLow * y);
  const high = p + e;
  return [high, e - (high - p)];
}

export function power(beta, t) {
  if (t >= NEGLIGIBLE_FROM) return 0; // This also keeps t within the 32 bits of & and >>.
  let result = [1, 0];
  let square = [beta, 0];
  for (; t > 0; t >>= 1) {
    if (t & 1) result = times(result, square);
    square = times(square, square);
  }
  return result[0];
}
