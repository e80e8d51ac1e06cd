// Networks and scalers as text (P1, P2).

import { floatsOf, patternsOf } from "./bits.mjs";
import { refuseUnless } from "./errors.mjs";
import { parseJson } from "./json.mjs";
import { networkOf } from "./network.mjs";
import { scalerOf } from "./scaler.mjs";

/** P1. JSON.stringify throws on a BigInt, so the text is put together by hand. */
function patternList(floats) {
  return `[${patternsOf(floats).join(",")}]`;
}

export function saveNetwork({ sizes, w, b }) {
  return `{"sizes":[${sizes.join(",")}],"w":${patternList(w)},"b":${patternList(b)}}`;
}

export function saveScaler({ lo, hi }) {
  return `{"n_cols":${lo.length},"lo":${patternList(lo)},"hi":${patternList(hi)}}`;
}

function parseObject(text) {
  const object = parseJson(text);
  refuseUnless(object instanceof Map, "the file must hold a JSON object");
  return object;
}

/** parseJson gives a BigInt for exactly those entries that P2 accepts. */
function isInteger(value) {
  return typeof value === "bigint";
}

function integerList(object, key) {
  const list = object.get(key);
  refuseUnless(Array.isArray(list) && list.every(isInteger), `${key} must list 64-bit integers`);
  return list;
}

/** P2. The buffers are as long as the lists, so false sizes allocate nothing. */
export function loadNetwork(text) {
  const file = parseObject(text);
  const sizes = integerList(file, "sizes").map(Number);
  return networkOf(sizes, floatsOf(integerList(file, "w")), floatsOf(integerList(file, "b")));
}

/** P2 */
export function loadScaler(text) {
  const file = parseObject(text);
  refuseUnless(isInteger(file.get("n_cols")), "n_cols must be a 64-bit integer");
  const columns = Number(file.get("n_cols"));
  return scalerOf(columns, floatsOf(integerList(file, "lo")), floatsOf(integerList(file, "hi")));
}
