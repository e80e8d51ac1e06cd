// The protocol's types, and its recurring groups of keys, to and from the model's values.

import { checkAdam, newAdam } from "./adam.mjs";
import { floatsOf, patternsOf } from "./bits.mjs";
import { networkOf } from "./network.mjs";

export function decodeFloats(strings) {
  return floatsOf(strings.map((hex) => BigInt(`0x${hex}`)));
}

export function decodeFloat(hex) {
  return decodeFloats([hex])[0];
}

/** Takes a Float64Array. Array.from is needed because a typed array's `map` keeps its type. */
export function encodeFloats(floats) {
  return Array.from(patternsOf(floats), (pattern) =>
    BigInt.asUintN(64, pattern).toString(16).padStart(16, "0"),
  );
}

export function encodeFloat(x) {
  return encodeFloats(Float64Array.of(x))[0];
}

export function decodeInt64(decimal) {
  return BigInt(decimal);
}

export function encodeInt64(word) {
  return BigInt.asIntN(64, word).toString();
}

export function decodeNetwork({ sizes, w, b }) {
  return networkOf(sizes, decodeFloats(w), decodeFloats(b));
}

export function encodeParameters({ w, b }) {
  return { w: encodeFloats(w), b: encodeFloats(b) };
}

export function decodeSums({ sizes, gw, gb }) {
  return networkOf(sizes, decodeFloats(gw), decodeFloats(gb));
}

export function encodeSums({ w, b }) {
  return { gw: encodeFloats(w), gb: encodeFloats(b) };
}

export function decodeRows({ n, X, Y }) {
  return { n, X: decodeFloats(X), Y: decodeFloats(Y) };
}

export function decodeAdam(state, network) {
  if (state === null) return newAdam(network);
  const [mw, vw, mb, vb] = [state.mw, state.vw, state.mb, state.vb].map(decodeFloats);
  const adam = { t: state.t, mw, vw, mb, vb };
  checkAdam(network, adam);
  return adam;
}

export function encodeAdam(adam) {
  const [mw, vw, mb, vb] = [adam.mw, adam.vw, adam.mb, adam.vb].map(encodeFloats);
  return { t: adam.t, mw, vw, mb, vb };
}

export function decodeRates({ lr, alpha }) {
  return { lr: decodeFloat(lr), alpha: decodeFloat(alpha) };
}

export function decodeStopSettings({ tol, n_no_change, best_rule }) {
  return { tol: decodeFloat(tol), nNoChange: n_no_change, bestRule: best_rule };
}

export function decodeSettings(cfg) {
  return {
    ...decodeRates(cfg),
    ...decodeStopSettings(cfg),
    maxIter: cfg.max_iter,
    batch: cfg.batch,
    earlyStop: cfg.early_stop,
    valFrac: decodeFloat(cfg.val_frac),
    seed: decodeInt64(cfg.seed),
  };
}

export function encodeReport({ nIter, stoppedEarly, loss, bestVal }) {
  return {
    n_iter: nIter,
    stopped_early: stoppedEarly,
    loss: encodeFloat(loss),
    best_val: encodeFloat(bestVal),
  };
}
