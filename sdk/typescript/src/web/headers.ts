// Headers. The engine's own class ignores a Map and joins repeated values, which the ABI sends apart.

import { appendPairs, type Pairs } from "./pairs.ts";
import { setTag } from "./tag.ts";

export type HeadersInit = Headers | Pairs;

/** The syntax of a header's name and of a method. */
export const token = /^[-\w!#$%&'*+.^`|~]+$/;

/** Returns the values by lower-case name. Changing the map changes the headers, with no checks. */
export let valuesOf: (headers: Headers) => Map<string, string[]>;

/** The lower-case form of recent names, because a regular expression costs more than the rest of `append`. */
const checkedNames = new Map<string, string>();
const maxCheckedNames = 256;

function checkName(name: string): string {
  const text = `${name}`;
  const known = checkedNames.get(text);
  if (known !== undefined) return known;
  if (!token.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a valid header name`);
  if (checkedNames.size >= maxCheckedNames) checkedNames.clear();
  const key = text.toLowerCase();
  checkedNames.set(text, key);
  return key;
}

/** The error leaves out the value, which may be a credential. */
function checkValue(name: string, value: string): string {
  let text = `${value}`;
  if (text.trim() !== text) text = text.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (text.includes("\n") || text.includes("\r") || text.includes("\0")) {
    throw new TypeError(`the value of the header ${name} has a line break or a NUL; remove or encode it`);
  }
  return text;
}

export class Headers {
  readonly #values = new Map<string, string[]>();

  constructor(init?: HeadersInit) {
    if (init instanceof Headers) for (const [name, values] of init.#values) this.#values.set(name, values.slice());
    else if (init !== undefined) appendPairs(this, init);
  }

  append(name: string, value: string): void {
    const key = checkName(name);
    const text = checkValue(key, value);
    const values = this.#values.get(key);
    if (values) values.push(text);
    else this.#values.set(key, [text]);
  }

  set(name: string, value: string): void {
    const key = checkName(name);
    this.#values.set(key, [checkValue(key, value)]);
  }

  delete(name: string): void {
    this.#values.delete(checkName(name));
  }

  has(name: string): boolean {
    return this.#values.has(checkName(name));
  }

  /** Returns the values, joined by ", ". */
  get(name: string): string | null {
    return this.#values.get(checkName(name))?.join(", ") ?? null;
  }

  getSetCookie(): string[] {
    return this.#values.get("set-cookie")?.slice() ?? [];
  }

  forEach(callback: (value: string, name: string, headers: Headers) => void, thisArg?: unknown): void {
    for (const [name, value] of this.entries()) callback.call(thisArg, value, name, this);
  }

  /** Iterates over a copy, sorted by name. */
  entries(): IteratorObject<[string, string], undefined> {
    const entries: [string, string][] = [];
    for (const [name, values] of [...this.#values].sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (name === "set-cookie") for (const value of values) entries.push([name, value]);
      else entries.push([name, values.join(", ")]);
    }
    return entries.values();
  }

  keys(): IteratorObject<string, undefined> {
    return this.entries().map(([name]) => name);
  }

  values(): IteratorObject<string, undefined> {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator](): IteratorObject<[string, string], undefined> {
    return this.entries();
  }

  static {
    valuesOf = (headers) => headers.#values;
  }
}

setTag(Headers, "Headers");
