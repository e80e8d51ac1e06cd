// The classifier's operations. Each takes a request's `input` and returns the response's `output`.

import {
  decodeClassifier, decodeFitSettings, decodeFunction, decodeLabelled, decodeObjective,
  decodePrecision, decodeTraining,
  encodeEpoch, encodeResult, encodeRows, encodeStandardizer,
} from "./classifier-codec.mjs";
import { newClassifierNetwork } from "./classifier.mjs";
import {
  decodeAdam, decodeFloat, decodeFloats, decodeInt64, decodeNetwork, decodeSums,
  encodeAdam, encodeFloat, encodeFloats, encodeParameters, encodeSums,
} from "./codec.mjs";
import { dropoutFactors } from "./dropout.mjs";
import { fit, newModel } from "./fitting.mjs";
import { takeStep } from "./optimizers.mjs";
import { partition } from "./partition.mjs";
import { batchGradients, predict } from "./passes.mjs";
import { addUp } from "./precision.mjs";
import { allRows } from "./rows.mjs";
import { fitStandardizer, identityStandardizer, standardize } from "./standardizer.mjs";

export const classifierOps = {
  function(input) {
    const fl = decodePrecision(input);
    const f = decodeFunction(input);
    return { floats: encodeFloats(decodeFloats(input.x).map((x) => fl(f(fl(x), fl)))) };
  },

  dense_new(input) {
    const { sizes, initializations, seed } = input;
    const fl = decodePrecision(input);
    return encodeParameters(newClassifierNetwork(sizes, initializations, decodeInt64(seed), fl));
  },

  partition({ labels, validation_share, test_share, seed }) {
    const { train, validation, test } =
      partition(labels, decodeFloat(validation_share), decodeFloat(test_share), decodeInt64(seed));
    return { train_rows: train, validation_rows: validation, test_rows: test };
  },

  standardize(input) {
    const fl = decodePrecision(input);
    const X = decodeFloats(input.X);
    const standardizer = fitStandardizer(input.n, input.d, X, fl);
    const scaled = standardize(standardizer, input.n, X, fl);
    return { ...encodeStandardizer(standardizer), scaled: encodeFloats(scaled) };
  },

  dropout(input) {
    const { position, width, update } = input;
    const stage = { position, width, probability: decodeFloat(input.probability) };
    const dropout = { seed: decodeInt64(input.dropout_seed), update, rowId: input.row_id };
    return { floats: encodeFloats(dropoutFactors(stage, dropout, decodePrecision(input))) };
  },

  dense_predict(input) {
    const classifier = decodeClassifier(input);
    const standardizer = identityStandardizer(input.sizes[0]);
    const X = standardize(standardizer, input.n, decodeFloats(input.X), classifier.fl);
    const { logits, probabilities, classes } = predict(classifier, input.n, X);
    return { logits: encodeRows(logits), probabilities: encodeRows(probabilities), classes };
  },

  dense_gradients(input) {
    const classifier = decodeClassifier(input);
    const training = decodeTraining(input, identityStandardizer(input.sizes[0]), classifier.fl);
    const { sums, losses } = batchGradients(classifier, training, allRows(training.n), {
      objective: decodeObjective(input),
      dropoutSeed: decodeInt64(input.dropout_seed),
      update: input.update,
    });
    return { loss: encodeFloat(addUp(losses, classifier.fl)), ...encodeSums(sums) };
  },

  dense_update(input) {
    const network = decodeNetwork(input);
    const adam = decodeAdam(input.adam, network);
    const settings = { optimizer: input.optimizer, rate: decodeFloat(input.rate) };
    takeStep(network, adam, decodeSums(input), input.batch, settings, decodePrecision(input));
    return { ...encodeParameters(network), ...encodeAdam(adam) };
  },

  dense_fit(input) {
    const classifier = decodeClassifier(input);
    const model = newModel(classifier, decodeObjective(input), decodeInt64(input.dropout_seed));
    const { network, fl } = model;
    const standardizer = input.standardize
      ? fitStandardizer(input.n, input.sizes[0], decodeFloats(input.X), fl)
      : identityStandardizer(input.sizes[0]);
    const training = decodeTraining(input, standardizer, fl);
    const validation = input.validation && decodeLabelled(input.validation, standardizer, fl);

    const trace = [];
    function record(report) {
      if (report.epoch % input.every !== 0) return;
      trace.push({ ...encodeEpoch(report), ...encodeParameters(network) });
    }
    const results = input.fits.map(decodeFitSettings).map((settings, k) => {
      return { fit: k + 1, ...encodeResult(fit(model, training, validation, settings, record)) };
    });
    return {
      ...encodeStandardizer(standardizer), trace, results,
      ...encodeParameters(network), ...encodeAdam(model.adam),
    };
  },
};
