// The split of labelled rows into training, validation and test, class by class (D2).

import { refuseUnless } from "./errors.mjs";
import { newGenerator, shuffle } from "./rng.mjs";

/** With no comparison, `sort` compares numbers as text and puts 10 before 2. */
function rising(numbers) {
  return [...numbers].sort((a, b) => a - b);
}

/** The positions of each label's rows, lowest label first. A Map keeps the order of insertion. */
function positionsByLabel(labels) {
  const groups = new Map(rising(new Set(labels)).map((label) => [label, []]));
  labels.forEach((label, position) => groups.get(label).push(position));
  return groups.values();
}

/** D2, in binary64. Math.round sends halves up, which is away from zero as no share is negative. */
export function partition(labels, validationShare, testShare, seed) {
  refuseUnless(validationShare >= 0 && testShare >= 0, "the shares must be at least 0");
  refuseUnless(validationShare + testShare < 1, "the shares must add up to less than 1");
  const rng = newGenerator(seed);
  const [test, validation, train] = [[], [], []];
  for (const positions of positionsByLabel(labels)) {
    const n = positions.length;
    shuffle(rng, positions, n);
    const nTest = Math.min(Math.round(testShare * n), n - 1);
    const nVal = Math.min(Math.round(validationShare * n), n - 1 - nTest);
    positions.forEach((position, k) => {
      if (k < nTest) test.push(position);
      else if (k < nTest + nVal) validation.push(position);
      else train.push(position);
    });
  }
  return { train: rising(train), validation: rising(validation), test: rising(test) };
}
