// Rows through the whole classifier: predictions, measures and gradients (O4, U4).
//
// Data is { n, X, labels }, where X holds the network's inputs (D3), flat and row-major. Training
// data also has `rowIds`, which only dropout reads.

import { dropoutFactors } from "./dropout.mjs";
import { allFinite, refuseUnless } from "./errors.mjs";
import { layersOf, zeroNetwork } from "./network.mjs";
import { predictedClass, softmax } from "./objectives.mjs";
import { average } from "./precision.mjs";
import { allRows, rowOf } from "./rows.mjs";
import { addToSums, stageInputDeltas, stageOutputs } from "./stages.mjs";

/**
 * K1, K2: passes row r of X forward, and returns each stage's { inputs, factors, outputs }.
 * `dropout` is K2's { seed, update, rowId } in training, and otherwise null.
 */
function forwardPass({ network, stages, fl }, X, r, dropout) {
  const records = [];
  let inputs = rowOf(X, r, network.sizes[0]);
  for (const stage of stages) {
    const drops = stage.kind === "dropout" && dropout !== null;
    const factors = drops ? dropoutFactors(stage, dropout, fl) : null;
    const outputs = stageOutputs(stage, inputs, factors, fl);
    records.push({ inputs, factors, outputs });
    inputs = outputs;
  }
  return records;
}

/** O4: carries the deltas of the logits back through the stages, and adds the row to the sums. */
function backwardPass({ stages, fl }, records, deltas, sumLayers) {
  let l = sumLayers.length;
  for (let s = stages.length - 1; s >= 0; s--) {
    const { inputs, factors, outputs } = records[s];
    if (stages[s].kind === "dense") {
      l -= 1;
      addToSums(sumLayers[l], inputs, deltas, fl);
    }
    if (s > 0) deltas = stageInputDeltas(stages[s], outputs, deltas, factors, fl);
  }
}

/**
 * The gradient sums of one batch, and the loss of each of its rows. The losses are left apart
 * because U3 adds them up through the whole epoch, and a subtotal would round differently.
 */
export function batchGradients(classifier, data, rows, { objective, dropoutSeed, update }) {
  const sums = zeroNetwork(classifier.network.sizes);
  const sumLayers = layersOf(sums);
  const losses = [];
  for (const r of rows) {
    const dropout = { seed: dropoutSeed, update, rowId: data.rowIds[r] };
    const records = forwardPass(classifier, data.X, r, dropout);
    const { loss, deltas } = objective(records.at(-1).outputs, data.labels[r], classifier.fl);
    backwardPass(classifier, records, deltas, sumLayers);
    losses.push(loss);
  }
  return { sums, losses };
}

/** U4: the logits of each of n rows, outside training. */
function logitsOfRows(classifier, n, X) {
  return allRows(n).map((r) => {
    const logits = forwardPass(classifier, X, r, null).at(-1).outputs;
    refuseUnless(allFinite(logits), "a logit is not finite");
    return logits;
  });
}

/** O1, U4: the logits, probabilities and class of each of n rows. */
export function predict(classifier, n, X) {
  const logits = logitsOfRows(classifier, n, X);
  return {
    logits,
    probabilities: logits.map((z) => softmax(z, classifier.fl).probabilities),
    classes: logits.map(predictedClass),
  };
}

/** U4: the rows' { loss, accuracy }. The accuracy stays in binary64 (W1). */
export function measure(classifier, { n, X, labels }, objective) {
  const { fl } = classifier;
  const logits = logitsOfRows(classifier, n, X);
  const loss = average(logits.map((z, r) => objective(z, labels[r], fl).loss), fl);
  refuseUnless(Number.isFinite(loss), "the loss is not finite");
  const right = logits.filter((z, r) => predictedClass(z) === labels[r]).length;
  return { loss, accuracy: right / n };
}
