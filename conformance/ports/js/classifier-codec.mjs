// The classifier's names and groups of keys in the protocol, to and from the model's values.

import { classifierOf } from "./classifier.mjs";
import {
  decodeFloat, decodeFloats, decodeInt64, decodeNetwork, encodeFloat, encodeFloats,
} from "./codec.mjs";
import { exp, log, sigmoid, tanh } from "./elementary.mjs";
import { refuseUnless } from "./errors.mjs";
import { crossEntropy, probabilityMse } from "./objectives.mjs";
import { FLOAT32, FLOAT64 } from "./precision.mjs";
import { standardize } from "./standardizer.mjs";

function lookUp(name, choices) {
  refuseUnless(Object.hasOwn(choices, name), `${name} is not one of ${Object.keys(choices)}`);
  return choices[name];
}

export function decodePrecision({ precision }) {
  return lookUp(precision, { Float64: FLOAT64, Float32: FLOAT32 });
}

export function decodeObjective({ objective }) {
  return lookUp(objective, { cross_entropy: crossEntropy, mse: probabilityMse });
}

/** A function of (x, fl). The caller rounds its argument and its result. */
export function decodeFunction({ name }) {
  return lookUp(name, { exp, log, tanh, sigmoid, round: (x) => x });
}

function decodeStage({ kind, probability }) {
  return kind === "dropout" ? { kind, probability: decodeFloat(probability) } : { kind };
}

/** The group *dense*. */
export function decodeClassifier(input) {
  return classifierOf(decodeNetwork(input), input.stages.map(decodeStage), decodePrecision(input));
}

/** The group *labelled*, with X as the network's inputs. */
export function decodeLabelled({ n, X, labels }, standardizer, fl) {
  return { n, X: standardize(standardizer, n, decodeFloats(X), fl), labels };
}

/** The rows of the group *training*. */
export function decodeTraining(input, standardizer, fl) {
  return { ...decodeLabelled(input, standardizer, fl), rowIds: input.row_ids };
}

export function decodeFitSettings({ optimizer, epochs, batch, rate, seed, select_best }) {
  return {
    optimizer, epochs, batch,
    rate: decodeFloat(rate),
    seed: decodeInt64(seed),
    selectBest: select_best,
  };
}

/** Takes a list of Float64Arrays, and gives one row-major list. */
export function encodeRows(rows) {
  return rows.flatMap(encodeFloats);
}

export function encodeStandardizer({ center, scale }) {
  return { center: encodeFloats(center), scale: encodeFloats(scale) };
}

export function encodeEpoch({ epoch, loss, validationLoss }) {
  return {
    epoch,
    loss: encodeFloat(loss),
    validation_loss: validationLoss === null ? null : encodeFloat(validationLoss),
  };
}

export function encodeResult({ initialLoss, keptEpoch, updates, loss, accuracy }) {
  return {
    initial_loss: encodeFloat(initialLoss),
    kept_epoch: keptEpoch,
    updates,
    training_loss: encodeFloat(loss),
    training_accuracy: encodeFloat(accuracy),
  };
}
