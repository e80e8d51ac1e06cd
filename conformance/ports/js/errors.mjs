// The two ways in which the model declines to give a result, and the checks that are shared.

/** A rule says to refuse the input. */
export class Refusal extends Error {
  name = "Refusal";
}

/** E4, U3, U4: an epoch ended with a value that is not finite. */
export class Divergence extends Error {
  name = "Divergence";

  constructor(epoch) {
    super(`training diverged in epoch ${epoch}`);
    this.epoch = epoch;
  }
}

export function refuseUnless(condition, message) {
  if (!condition) throw new Refusal(message);
}

export function allFinite(...buffers) {
  return buffers.every((buffer) => buffer.every(Number.isFinite));
}

/** E2 */
export function checkData(data, rows, columns) {
  refuseUnless(data.length === rows * columns, `data must have ${rows} × ${columns} values`);
  refuseUnless(allFinite(data), "data must be finite");
}
