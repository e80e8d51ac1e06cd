// The JavaScript backend of refmlp: answers each line of standard input with one line of output.
// Comments in this folder cite the rules of conformance/SPEC.md by number.
//
//     python3 -m refmlp conform -- node conformance/ports/js/backend.mjs

import { stdin, stdout } from "node:process";
import { createInterface } from "node:readline";

import { classifierOps } from "./classifier-ops.mjs";
import { Divergence, Refusal } from "./errors.mjs";
import { regressorOps } from "./regressor-ops.mjs";

const VERSION = 1;

// In a plain object, "constructor" and "toString" would be found as operations.
const operations = new Map(Object.entries({ ...regressorOps, ...classifierOps }));

function respond({ version, id, op, input }) {
  if (version !== VERSION) return { id, unsupported: `version ${version}` };
  if (!operations.has(op)) return { id, unsupported: `operation ${op}` };
  try {
    return { id, output: operations.get(op)(input) };
  } catch (error) {
    if (error instanceof Refusal) return { id, output: { refused: true } };
    if (error instanceof Divergence) return { id, output: { diverged: error.epoch } };
    throw error; // A bug must not pass for a refusal.
  }
}

// JSON.parse is exact here, because the protocol sends floats and 64-bit integers as strings.
for await (const line of createInterface({ input: stdin, crlfDelay: Infinity })) {
  stdout.write(`${JSON.stringify(respond(JSON.parse(line)))}\n`);
}
