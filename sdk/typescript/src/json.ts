// JSON by the rules of every SDK, which JSON.parse and JSON.stringify alone do not follow.

import { scanJSON } from "./engine.ts";
import { decodeText } from "./text.ts";

/** The engine's JSON has access to the source text, which TypeScript's library does not describe. */
const json = JSON as unknown as {
  parse(
    text: string,
    reviver: (this: object, key: string, value: unknown, context: { source: string }) => unknown,
  ): unknown;
  rawJSON(text: string): unknown;
};

const scanned = { exact: 0, tooDeep: 2 } as const;

/** Makes the error for data that cannot be read. */
type Undecodable = (why: string) => Error;

/**
 * Parses a range of bytes. A whole number that a `number` would round becomes a bigint, and a
 * property that is NaN or infinite throws when it is read.
 */
export function parseJSON(bytes: Uint8Array, start: number, end: number, undecodable: Undecodable): unknown {
  const scan = scanJSON(bytes, start, end);
  if (scan === scanned.tooDeep) throw undecodable("its data is nested over 1,000 levels deep");
  const text = decodeText(bytes, start, end);
  try {
    if (scan === scanned.exact) return JSON.parse(text);
  } catch {
    // The slow path reads more forms, and reports what is really malformed.
  }
  if (text === "") throw undecodable("it has no data");
  try {
    return parseSlowly(text, undecodable);
  } catch (error) {
    if (error instanceof SyntaxError) throw undecodable(`its data is not JSON: ${error.message}`);
    throw error;
  }
}

function parseSlowly(text: string, undecodable: Undecodable): unknown {
  const notFinite: [holder: object, key: string][] = [];
  const parsed = json.parse(
    replaceWords(text.startsWith("\ufeff") ? text.slice(1) : text),
    function (key, value, context) {
      if (typeof value === "string") return value.toWellFormed();
      if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
      const whole = wholeNumber(context.source, value);
      if (whole === undefined && !Number.isFinite(value)) notFinite.push([this, key]);
      return whole ?? value;
    },
  );
  if (typeof parsed === "number" && !Number.isFinite(parsed)) throw undecodable("expected a finite number");
  for (const [holder, key] of notFinite) {
    Object.defineProperty(holder, key, {
      get() {
        throw undecodable(`expected a finite number at "${key}"`);
      },
      set(value: unknown) {
        Object.defineProperty(holder, key, { value, writable: true });
      },
    });
  }
  return parsed;
}

/**
 * Returns the value of a large literal if it is whole, unless it is infinite as a number, or is a float
 * such as 6.02e23: beyond 64 bits, with an exponent.
 */
function wholeNumber(literal: string, rounded: number): bigint | undefined {
  const [mantissa = "", exponent] = literal.toLowerCase().split("e");
  if (!Number.isFinite(rounded) || (exponent !== undefined && Math.abs(rounded) > 2 ** 64)) return undefined;
  const [whole = "", fraction = ""] = mantissa.split(".");
  const digits = whole + fraction;
  const point = whole.length + Number(exponent ?? 0);
  return /[1-9]/.test(digits.slice(point)) ? undefined : BigInt(digits.slice(0, point).padEnd(point, "0"));
}

/** Replaces Python's NaN, Infinity and -Infinity outside strings with a number that overflows. */
function replaceWords(text: string): string {
  if (!text.includes("NaN") && !text.includes("Infinity")) return text;
  let inString = false;
  return text.replace(/\\.|"|NaN|-?Infinity/g, (token) => {
    if (token === '"') inString = !inString;
    else if (!inString && token[0] !== "\\") return " 1e999 ";
    return token;
  });
}

/** Keeps a bigint's digits, and refuses the values whose content JSON.stringify drops by writing {}. */
function replacer(key: string, item: unknown): unknown {
  if (typeof item === "bigint") return json.rawJSON(String(item));
  if (!(item instanceof Promise || item instanceof Map || item instanceof Set)) return item;
  const fix = item instanceof Promise ? "await it" : "convert it to an object or an array";
  throw new TypeError(`data has a ${item[Symbol.toStringTag]}${key && ` at "${key}"`}, which has no JSON form; ${fix}`);
}

/** Writes a value as JSON.stringify does, except for the values that {@link replacer} knows. */
export function stringifyJSON(value: unknown): string {
  let text: string | undefined;
  try {
    text = JSON.stringify(value);
  } catch {
    // It refuses a bigint. Any other error comes again below.
  }
  // A replacer is slow, so it is used only where it can make a difference.
  if (text === undefined || text.includes("{}")) text = JSON.stringify(value, replacer);
  if (text === undefined)
    throw new TypeError(`a ${typeof value} has no JSON form; pass an object, an array or a plain value as data`);
  return text;
}
