// A strict JSON reader (RFC 8259) that keeps 64-bit integers, for P2.
//
// JSON.parse will not do: it rounds integers beyond 2⁵³, and cannot tell 1 from 1.0 or 1e0. Here a
// number with neither fraction nor exponent becomes a BigInt if it fits a signed 64-bit integer,
// and any other becomes a Number. Objects become Maps, in which "__proto__" is an ordinary key.

import { Refusal } from "./errors.mjs";

const MAX_DEPTH = 64;

// The flag y anchors a pattern at its lastIndex. \s would match far more than JSON's white space.
const SPACE = /[ \t\n\r]*/y;
const NUMBER = /-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?/y;
const LITERAL = /true|false|null/y;
const PLAIN_TEXT = /[^"\\\x00-\x1f]*/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
const SHORT_INTEGER = /^-?[0-9]{1,19}$/;

/** The one value that the text holds. Repeated keys and deep nesting are refused, as P2 allows. */
export function parseJson(text) {
  const cursor = { text, at: 0 };
  const value = readValue(cursor, 0);
  match(cursor, SPACE);
  if (cursor.at < text.length) fail(cursor, "text after the value");
  return value;
}

function fail(cursor, problem) {
  throw new Refusal(`bad JSON at offset ${cursor.at}: ${problem}`);
}

/** Consumes and returns what the pattern matches at the cursor, which may be "". */
function match(cursor, pattern) {
  pattern.lastIndex = cursor.at;
  const token = pattern.exec(cursor.text)?.[0] ?? "";
  cursor.at += token.length;
  return token;
}

/** Skips white space, and then consumes this character if it is next. */
function accept(cursor, character) {
  match(cursor, SPACE);
  const found = cursor.text[cursor.at] === character;
  if (found) cursor.at += 1;
  return found;
}

function expect(cursor, character) {
  if (!accept(cursor, character)) fail(cursor, `expected ${character}`);
}

/** `depth` counts the objects and lists around the value. */
function readValue(cursor, depth) {
  match(cursor, SPACE);
  const first = cursor.text[cursor.at];
  if (first === '"') return readString(cursor);
  if (first === "{" || first === "[") {
    if (depth >= MAX_DEPTH) fail(cursor, "nested too deeply");
    return first === "{" ? readObject(cursor, depth + 1) : readList(cursor, depth + 1);
  }
  const literal = match(cursor, LITERAL);
  return literal ? JSON.parse(literal) : readNumber(cursor);
}

function readObject(cursor, depth) {
  const object = new Map();
  expect(cursor, "{");
  if (accept(cursor, "}")) return object;
  do {
    const key = readString(cursor);
    if (object.has(key)) fail(cursor, "repeated key");
    expect(cursor, ":");
    object.set(key, readValue(cursor, depth));
  } while (accept(cursor, ","));
  expect(cursor, "}");
  return object;
}

function readList(cursor, depth) {
  const list = [];
  expect(cursor, "[");
  if (accept(cursor, "]")) return list;
  do {
    list.push(readValue(cursor, depth));
  } while (accept(cursor, ","));
  expect(cursor, "]");
  return list;
}

/** A loop finds the end, because one pattern for a whole string can overflow the stack. */
function readString(cursor) {
  expect(cursor, '"');
  const start = cursor.at - 1;
  do {
    match(cursor, PLAIN_TEXT);
  } while (match(cursor, ESCAPE));
  if (cursor.text[cursor.at] !== '"') fail(cursor, "bad or unfinished string");
  cursor.at += 1;
  return JSON.parse(cursor.text.slice(start, cursor.at)); // This only resolves the escapes.
}

function readNumber(cursor) {
  const token = match(cursor, NUMBER);
  if (!token) fail(cursor, "expected a value");
  if (SHORT_INTEGER.test(token)) {
    const integer = BigInt(token); // BigInt has no −0, so "-0" is 0, as P2 wants.
    if (integer === BigInt.asIntN(64, integer)) return integer;
  }
  return Number(token);
}
