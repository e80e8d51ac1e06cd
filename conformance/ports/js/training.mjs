// Epochs, training and restarts (T1 to T7).
//
// The settings are those of T1: { lr, alpha, maxIter, batch, earlyStop, valFrac, nNoChange, tol,
// seed, bestRule }. The seed is a BigInt.

import { adamStep, newAdam, stateIsFinite } from "./adam.mjs";
import { Divergence, allFinite, refuseUnless } from "./errors.mjs";
import { batchGradients, checkRows, meanOf, squaredError } from "./mlp.mjs";
import { newNetwork } from "./network.mjs";
import { newGenerator, shuffle } from "./rng.mjs";
import { allRows, batchesOf } from "./rows.mjs";
import { newStopRule, observe, validationCount } from "./stopping.mjs";

const DEFAULT_BATCH = 200;

/** T1. The split and the stop rule check the rest, which are their own. */
function checkSettings({ lr, alpha, maxIter, batch, valFrac }) {
  refuseUnless(allFinite([lr, alpha, valFrac]), "lr, alpha and val_frac must be finite");
  refuseUnless(lr > 0, "lr must be above 0");
  refuseUnless(alpha >= 0, "alpha must be at least 0");
  refuseUnless(maxIter >= 1, "max_iter must be at least 1");
  refuseUnless(batch >= 0, "batch must be at least 0");
}

/** E2 */
export function checkTrainable(network, adam, data) {
  checkRows(network, data);
  refuseUnless(data.n >= 1, "training needs at least one row");
  refuseUnless(stateIsFinite(network, adam), "the parameters and moments must be finite");
}

/**
 * T3, T4: takes the rows in batches, one step for each, and returns their squared error.
 * `onStep` is given the running total after each step.
 */
export function runEpoch(network, adam, data, rows, settings, onStep = () => {}) {
  const size = settings.batch === 0 ? DEFAULT_BATCH : settings.batch;
  let running = 0;
  for (const batch of batchesOf(rows, size)) {
    const { sums, total } = batchGradients(network, data, batch, running);
    adamStep(network, adam, sums, batch.length, settings); // A3: the last batch may be short.
    running = total;
    onStep(running);
  }
  return running;
}

/**
 * T2 to T6: trains the network and its Adam state in place, and returns the report.
 * `onEpoch` is given { epoch, loss, criterion } at the end of each epoch, before any restoring.
 */
export function train(network, adam, data, settings, onEpoch = () => {}) {
  checkSettings(settings);
  checkTrainable(network, adam, data);
  const { earlyStop, valFrac, maxIter, seed } = settings;
  const rule = newStopRule(settings);
  const nVal = earlyStop ? validationCount(data.n, valFrac) : 0;
  const nTrain = data.n - nVal;

  // T2. This first shuffle happens even when no rows are held out.
  const rng = newGenerator(seed);
  const order = allRows(data.n);
  shuffle(rng, order, data.n);
  const trainRows = order.slice(0, nTrain);
  const valRows = order.slice(nTrain);

  let loss, best;
  for (let epoch = 1; epoch <= maxIter && !rule.tripped; epoch++) {
    shuffle(rng, trainRows, nTrain);
    loss = meanOf(runEpoch(network, adam, data, trainRows, settings), nTrain, network);
    const criterion = earlyStop
      ? meanOf(squaredError(network, data, valRows), nVal, network)
      : loss;
    if (!allFinite([loss, criterion]) || !stateIsFinite(network, adam)) throw new Divergence(epoch);
    onEpoch({ epoch, loss, criterion });
    const isBest = observe(rule, criterion);
    if (isBest && earlyStop) best = { w: network.w.slice(), b: network.b.slice() };
  }

  // T6. Only the parameters go back; the moments and t do not.
  if (earlyStop) {
    network.w.set(best.w);
    network.b.set(best.b);
  }
  return { nIter: rule.epochs, stoppedEarly: rule.tripped, loss, bestVal: rule.bestVal };
}

/** T7: returns the winner's { network, report }. */
export function fit(sizes, data, settings, restarts) {
  let winner = null;
  for (let r = 0; r < Math.max(1, restarts); r++) {
    const seed = BigInt.asIntN(64, settings.seed + BigInt(r));
    const network = newNetwork(sizes, seed);
    const report = train(network, newAdam(network), data, { ...settings, seed });
    if (winner === null || report.bestVal < winner.report.bestVal) winner = { network, report };
  }
  return winner;
}
