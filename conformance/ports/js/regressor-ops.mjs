// The regressor's operations. Each takes a request's `input` and returns the response's `output`.

import { adamStep, stepSize } from "./adam.mjs";
import { floatsOf, patternsOf } from "./bits.mjs";
import {
  decodeAdam, decodeFloat, decodeFloats, decodeInt64, decodeNetwork, decodeRates, decodeRows,
  decodeSettings, decodeStopSettings, decodeSums,
  encodeAdam, encodeFloat, encodeFloats, encodeInt64, encodeParameters, encodeReport, encodeSums,
} from "./codec.mjs";
import { refuseUnless } from "./errors.mjs";
import { loadNetwork, loadScaler, saveNetwork, saveScaler } from "./files.mjs";
import { gradients, meanSquaredError, predict } from "./mlp.mjs";
import { newNetwork } from "./network.mjs";
import { below, newGenerator, next, shuffle, u01 } from "./rng.mjs";
import { allRows } from "./rows.mjs";
import { fitScaler, scale, scalerOf } from "./scaler.mjs";
import { newStopRule, observe, validationCount } from "./stopping.mjs";
import { checkTrainable, fit, runEpoch, train } from "./training.mjs";

export const regressorOps = {
  bits({ floats, integers }) {
    return {
      integers: Array.from(patternsOf(decodeFloats(floats)), encodeInt64),
      floats: encodeFloats(floatsOf(integers.map(decodeInt64))),
    };
  },

  arithmetic(input) {
    const x = decodeFloats(input.x);
    const y = decodeFloats(input.y);
    refuseUnless(x.length === y.length, "x and y must be equally long");
    return {
      sum: encodeFloats(x.map((_, k) => x[k] + y[k])),
      product: encodeFloats(x.map((_, k) => x[k] * y[k])),
      quotient: encodeFloats(x.map((_, k) => x[k] / y[k])),
      root: encodeFloats(x.map((_, k) => Math.sqrt(Math.abs(x[k])))),
    };
  },

  next({ seed, count }) {
    const rng = newGenerator(decodeInt64(seed));
    return { integers: Array.from({ length: count }, () => encodeInt64(next(rng))) };
  },

  u01({ seed, count }) {
    const rng = newGenerator(decodeInt64(seed));
    return { floats: Array.from({ length: count }, () => encodeFloat(u01(rng))) };
  },

  below({ seed, bounds }) {
    const rng = newGenerator(decodeInt64(seed));
    return { draws: bounds.map((bound) => below(rng, bound)) };
  },

  shuffle({ seed, n, counts }) {
    const rng = newGenerator(decodeInt64(seed));
    const order = allRows(n);
    for (const count of counts) shuffle(rng, order, count);
    return { order };
  },

  new({ sizes, seed }) {
    return encodeParameters(newNetwork(sizes, decodeInt64(seed)));
  },

  minmax({ n, d, X, n_new, X_new }) {
    const scaler = fitScaler(n, d, decodeFloats(X));
    return {
      lo: encodeFloats(scaler.lo),
      hi: encodeFloats(scaler.hi),
      scaled: encodeFloats(scale(scaler, n_new, decodeFloats(X_new))),
    };
  },

  predict(input) {
    return { outputs: encodeFloats(predict(decodeNetwork(input), input.n, decodeFloats(input.X))) };
  },

  mse(input) {
    return { mse: encodeFloat(meanSquaredError(decodeNetwork(input), decodeRows(input))) };
  },

  gradients(input) {
    const { sums, total } = gradients(decodeNetwork(input), decodeRows(input));
    return { squared_error: encodeFloat(total), ...encodeSums(sums) };
  },

  step_size(input) {
    const lr = decodeFloat(input.lr);
    return { floats: input.t.map((t) => encodeFloat(stepSize(lr, t))) };
  },

  adam(input) {
    const network = decodeNetwork(input);
    const adam = decodeAdam(input.adam, network);
    adamStep(network, adam, decodeSums(input), input.batch, decodeRates(input));
    return { ...encodeParameters(network), ...encodeAdam(adam) };
  },

  steps(input) {
    const network = decodeNetwork(input);
    const adam = decodeAdam(input.adam, network);
    const data = decodeRows(input);
    const settings = { ...decodeRates(input), batch: input.batch };
    checkTrainable(network, adam, data);
    refuseUnless(input.batch >= 1, "batch must be at least 1");
    refuseUnless(input.orders.flat().every((r) => r >= 0 && r < data.n), "no such row");

    const steps = [];
    function record(total) {
      const step = steps.length + 1;
      steps.push({ step, squared_error: encodeFloat(total), ...encodeParameters(network) });
    }
    for (const order of input.orders) runEpoch(network, adam, data, order, settings, record);
    return { steps };
  },

  split({ n, val_frac }) {
    return { n_val: validationCount(n, decodeFloat(val_frac)) };
  },

  stop(input) {
    const rule = newStopRule(decodeStopSettings(input));
    refuseUnless(input.criteria.length >= 1, "there must be at least one epoch");
    for (const criterion of decodeFloats(input.criteria)) {
      observe(rule, criterion);
      if (rule.tripped) break;
    }
    return {
      n_iter: rule.epochs,
      stopped_early: rule.tripped,
      best_epoch: rule.bestEpoch,
      best_val: encodeFloat(rule.bestVal),
    };
  },

  train(input) {
    const network = decodeNetwork(input);
    const adam = decodeAdam(input.adam, network);

    const epochs = [];
    function record({ epoch, loss, criterion }) {
      if (epoch % input.every !== 0) return;
      epochs.push({
        epoch,
        ...encodeParameters(network),
        loss: encodeFloat(loss),
        criterion: encodeFloat(criterion),
      });
    }
    const report = train(network, adam, decodeRows(input), decodeSettings(input.cfg), record);
    return { epochs, ...encodeReport(report), ...encodeParameters(network), ...encodeAdam(adam) };
  },

  fit(input) {
    const winner = fit(input.sizes, decodeRows(input), decodeSettings(input.cfg), input.restarts);
    return { ...encodeReport(winner.report), ...encodeParameters(winner.network) };
  },

  save(input) {
    return { text: saveNetwork(decodeNetwork(input)) };
  },

  load({ text }) {
    const network = loadNetwork(text);
    return { sizes: network.sizes, ...encodeParameters(network) };
  },

  minmax_save({ lo, hi }) {
    return { text: saveScaler(scalerOf(lo.length, decodeFloats(lo), decodeFloats(hi))) };
  },

  minmax_load({ text }) {
    const { lo, hi } = loadScaler(text);
    return { lo: encodeFloats(lo), hi: encodeFloats(hi) };
  },
};
