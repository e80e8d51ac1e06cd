// Fitting the classifier: epochs, selection and warm starts (U2 to U7).
//
// A model is a classifier with all that one fit hands to the next. The settings of a fit are
// { optimizer, epochs, batch, rate, seed, selectBest }. `batch` may be null, and so may the
// validation data. The seeds are BigInts.

import { newAdam, stateIsFinite } from "./adam.mjs";
import { Divergence, Refusal, refuseUnless } from "./errors.mjs";
import { takeStep } from "./optimizers.mjs";
import { batchGradients, measure } from "./passes.mjs";
import { average } from "./precision.mjs";
import { MAX_SEED, newGenerator, shuffle } from "./rng.mjs";
import { allRows, batchesOf } from "./rows.mjs";

const MAX_EPOCHS = 100_000;
const MAX_BATCH = 1_000_000;
const MAX_UPDATES = 100_000;

/** U2: a model that has not been fitted. */
export function newModel(classifier, objective, dropoutSeed) {
  return {
    ...classifier, objective, dropoutSeed,
    optimizer: null, adam: newAdam(classifier.network), completedEpochs: 0, updates: 0,
  };
}

/** U7 */
function checkFit(model, training, validation, { epochs, batch, rate, seed, selectBest }) {
  const { stages, completedEpochs, fl } = model;
  refuseUnless(epochs >= 1 && epochs <= MAX_EPOCHS, `epochs must be from 1 to ${MAX_EPOCHS}`);
  if (batch !== null) {
    refuseUnless(batch >= 1 && batch <= MAX_BATCH, `batch must be from 1 to ${MAX_BATCH}`);
    const updates = epochs * Math.ceil(training.n / batch);
    refuseUnless(updates <= MAX_UPDATES, `the limit is ${MAX_UPDATES} updates`);
    const lastSeed = seed + BigInt(completedEpochs + epochs - 1);
    refuseUnless(lastSeed <= MAX_SEED, "the last epoch's seed must fit in 64 bits");
  }
  refuseUnless(Number.isFinite(fl(rate)) && fl(rate) > 0, "rate must be finite and above 0");
  for (const { probability } of stages.filter(({ kind }) => kind === "dropout")) {
    refuseUnless(fl(probability) < 1, "a probability must not round to 1");
  }
  refuseUnless(!selectBest || validation !== null, "select_best needs validation rows");
}

/** U2. Unlike in T3, each epoch starts afresh, from the order 0 … n − 1 and a new generator. */
function nextBatches(n, completedEpochs, { batch, seed }) {
  const order = allRows(n);
  if (batch === null) return [order];
  shuffle(newGenerator(seed + BigInt(completedEpochs)), order, n);
  return batchesOf(order, batch);
}

/** U2, U3: runs one epoch, and returns its loss. */
function runEpoch(model, training, settings) {
  const { network, adam, objective, dropoutSeed, fl } = model;
  const lossesByBatch = [];
  for (const rows of nextBatches(training.n, model.completedEpochs, settings)) {
    model.updates += 1;
    const context = { objective, dropoutSeed, update: model.updates };
    const { sums, losses } = batchGradients(model, training, rows, context);
    takeStep(network, adam, sums, rows.length, settings, fl);
    lossesByBatch.push(losses);
  }
  model.completedEpochs += 1;
  const loss = average(lossesByBatch.flat(), fl);
  if (Number.isFinite(loss) && stateIsFinite(network, adam)) return loss;
  throw new Divergence(model.completedEpochs);
}

/** U4: under trained parameters, what would be a refusal is a divergence in their epoch. */
function measureTrained(model, data) {
  try {
    return measure(model, data, model.objective);
  } catch (error) {
    throw error instanceof Refusal ? new Divergence(model.completedEpochs) : error;
  }
}

/** U5: a copy of all that goes back. Unlike in T6, that includes the moments and the counts. */
function snapshot({ network: { w, b }, adam, completedEpochs, updates }) {
  return structuredClone({ w, b, adam, completedEpochs, updates });
}

/** U5. The parameters are written in place, because the stages hold views of them. */
function restore(model, { w, b, adam, completedEpochs, updates }) {
  model.network.w.set(w);
  model.network.b.set(b);
  Object.assign(model, { adam, completedEpochs, updates });
}

/**
 * U2 to U7: fits the model in place, and returns the result.
 * `onEpoch` is given { epoch, loss, validationLoss } at each epoch's end, before any going back.
 */
export function fit(model, training, validation, settings, onEpoch = () => {}) {
  checkFit(model, training, validation, settings);
  const initialLoss = measure(model, training, model.objective).loss;

  if (settings.optimizer !== model.optimizer) model.adam = newAdam(model.network); // U6
  model.optimizer = settings.optimizer;

  let best = null; // U5: only this fit's epochs compete, not the parameters that it started from.
  for (let k = 0; k < settings.epochs; k++) {
    const loss = runEpoch(model, training, settings);
    const validationLoss = validation === null ? null : measureTrained(model, validation).loss;
    onEpoch({ epoch: model.completedEpochs, loss, validationLoss });
    if (settings.selectBest && (best === null || validationLoss < best.validationLoss)) {
      best = { validationLoss, state: snapshot(model) };
    }
  }
  if (settings.selectBest) restore(model, best.state);

  const { loss, accuracy } = measureTrained(model, training);
  return { initialLoss, keptEpoch: model.completedEpochs, updates: model.updates, loss, accuracy };
}
