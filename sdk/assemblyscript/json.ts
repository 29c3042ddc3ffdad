import { Failure, Kind } from "./failure";
import { exponentAt, floatAt } from "./jsonfloat";
import { Char, Scanner, byteAt, documentStart, isDigit, isExponent, isNonFinite, skipSpace, skipValue, stringAt, stringIs } from "./jsonscan";
import { decode } from "./utf8";

/** The position of a value that is not there, or of a key that it does not have. */
const NOWHERE = -1;

/** The failed documents that this delivery has used. */
const failed: Document[] = [];
/** Distinguishes this delivery from earlier ones. */
let delivery: u64 = 0;

/**
 * Returns the documents of this delivery's event data whose failure the handler never
 * checked, newest first, and clears the list. An unchecked failure in other JSON aborts, as
 * its zero values may be kept for the next attempt.
 */
export function takeUnseenFailures(): Document[] | null {
  let unseen: Document[] | null = null;
  while (failed.length > 0) {
    const doc = failed.pop();
    if (doc.checkedIn != delivery) {
      const ofThisDelivery = doc.failure!.kind == Kind.Unprocessable && doc.delivery == delivery;
      if (!ofThisDelivery) doc.abortUnseen();
      if (!unseen) unseen = [];
      unseen.push(doc);
    }
    doc.listed = false;
  }
  delivery++;
  return unseen;
}

export function readEventData(data: Uint8Array, eventType: string, codec: string): Json {
  const doc = new Document(data, eventType, Kind.Unprocessable);
  if (codec != "" && codec != "json" && codec != "binary") {
    doc.fail("its codec is " + codec + ", not json; pass data to a library for that codec");
  }
  return doc.root();
}

export class Document {
  readonly delivery: u64 = delivery;
  failure: Failure | null = null;
  /** It is among the failed. */
  listed: bool = false;
  /** The last delivery in which the handler asked for its failure. */
  checkedIn: u64 = u64.MAX_VALUE;

  constructor(readonly data: Uint8Array, private name: string, private kind: Kind) {}

  root(): Json {
    const scanner = new Scanner(this.data);
    const expected = scanner.check();
    if (expected) this.expected(expected, scanner.pos, NOWHERE);
    return new Json(this, documentStart(this.data), NOWHERE);
  }

  expected(what: string, pos: i32, keyPos: i32): void {
    const key = keyPos == NOWHERE ? "" : ", after the key " + decode(this.data, keyPos, skipValue(this.data, keyPos));
    this.fail("expected " + what + " at byte " + pos.toString() + key);
  }

  /** Keeps the first problem. */
  fail(problem: string): void {
    if (this.failure) return;
    this.failure = new Failure(this.kind, "cannot decode " + this.name + ": " + problem);
    this.hasFailed();
  }

  abortUnseen(): void {
    abort("did not check a JSON document's failure: " + this.failure!.reason);
  }

  /** Also lists it, since a document may be kept from an earlier delivery. */
  hasFailed(): bool {
    if (!this.failure) return false;
    if (!this.listed && this.checkedIn != delivery) {
      failed.push(this);
      this.listed = true;
    }
    return true;
  }

  /** Also unlists the newest, so that a loop that skips bad documents does not keep them all. */
  markChecked(): void {
    this.checkedIn = delivery;
    if (failed.length > 0 && failed[failed.length - 1] == this) failed.pop().listed = false;
  }
}

/**
 * One value of a JSON document. Null and a missing key read as zero or empty. So
 * does everything after the document's first failure: read what you need, and
 * check failure before you use it.
 */
export class Json {
  /** Reads JSON that is not the event's, such as a response. Its failure is a Nak. */
  static parse(data: Uint8Array): Json {
    return new Document(data, "JSON", Kind.Retry).root();
  }

  /** @internal */
  constructor(private doc: Document, private pos: i32, private keyPos: i32) {}

  /** Set if the document is malformed, or if a value was not of the type asked for. */
  get failure(): Failure | null {
    if (this.doc.hasFailed()) this.doc.markChecked();
    return this.doc.failure;
  }

  /** Returns a member of an object: the last, if the key repeats. Keys are case-sensitive. */
  get(key: string): Json {
    const data = this.doc.data;
    const found = new Json(this.doc, NOWHERE, NOWHERE);
    let at = this.enter(Char.OpenObject, "an object");
    while (at != NOWHERE) {
      const value = afterKey(data, at);
      if (stringIs(data, at, key)) {
        found.pos = value;
        found.keyPos = at;
      }
      at = nextMember(data, value);
    }
    return found;
  }

  /** Iterates over an object. */
  members(): JsonCursor {
    return new JsonCursor(this.doc, this.enter(Char.OpenObject, "an object"), true, NOWHERE);
  }

  /** Iterates over an array. */
  items(): JsonCursor {
    return new JsonCursor(this.doc, this.enter(Char.OpenArray, "an array"), false, this.keyPos);
  }

  exists(): bool {
    return this.first() != 0;
  }

  /** Returns false for a missing key. */
  isNull(): bool {
    return this.first() == Char.N;
  }

  text(): string {
    return this.holds(this.first() == Char.Quote, "a string") ? stringAt(this.doc.data, this.pos) : "";
  }

  bool(): bool {
    const c = this.first();
    return this.holds(c == Char.T || c == Char.F, "true or false") && c == Char.T;
  }

  /** Reads a whole number exactly, in any notation: 1950, 1950.0 or 1.95e3. */
  int(): i64 {
    if (!this.holdsNumber()) return 0;
    const negative = this.first() == Char.Minus;
    const size = wholeSizeAt(this.doc.data, this.pos + (negative ? 1 : 0));
    if (!this.holds(size <= <u64>i64.MAX_VALUE + (negative ? 1 : 0), "a whole number within 64 bits")) return 0;
    return negative ? -(<i64>size) : <i64>size;
  }

  /** Reads any finite number. */
  float(): f64 {
    if (!this.holdsNumber()) return 0;
    const value = floatAt(this.doc.data, this.pos);
    return this.holds(isFinite(value), "a number within the range of f64") ? value : 0;
  }

  /** Returns the JSON text of a value of any type, or "" for a missing key. */
  raw(): string {
    return this.exists() ? decode(this.doc.data, this.pos, skipValue(this.doc.data, this.pos)) : "";
  }

  /** Returns the value's first byte, or 0 if there is none to read. */
  private first(): i32 {
    return this.doc.hasFailed() ? 0 : byteAt(this.doc.data, this.pos);
  }

  private holdsNumber(): bool {
    const c = this.first();
    return this.holds(!isNonFinite(this.doc.data, this.pos), "a finite number") && this.holds(c == Char.Minus || isDigit(c), "a number");
  }

  /** Reports whether there is a value to read, and fails the document if its type is wrong. */
  private holds(right: bool, what: string): bool {
    if (!this.exists() || this.isNull()) return false;
    if (!right) this.doc.expected(what, this.pos, this.keyPos);
    return right;
  }

  /** Returns the position of the first member. */
  private enter(opener: i32, what: string): i32 {
    if (!this.holds(this.first() == opener, what)) return NOWHERE;
    const at = skipSpace(this.doc.data, this.pos + 1);
    const c = byteAt(this.doc.data, at);
    return c == Char.CloseObject || c == Char.CloseArray ? NOWHERE : at;
  }
}

/** Iterates over the members of an object or array. Call next first. */
export class JsonCursor {
  private pos: i32 = NOWHERE;

  /** @internal */
  constructor(private doc: Document, private coming: i32, private keyed: bool, private keyPos: i32) {}

  next(): bool {
    if (this.doc.hasFailed() || this.coming == NOWHERE) return false;
    if (this.keyed) this.keyPos = this.coming;
    this.pos = this.keyed ? afterKey(this.doc.data, this.coming) : this.coming;
    this.coming = nextMember(this.doc.data, this.pos);
    return true;
  }

  /** Empty in an array. */
  get key(): string {
    return this.keyed && this.pos != NOWHERE ? stringAt(this.doc.data, this.keyPos) : "";
  }

  get value(): Json {
    return new Json(this.doc, this.pos, this.keyPos);
  }
}

/** Returns the exact value of the valid, unsigned number at pos, or one above 2^63 if that is larger or not whole. */
function wholeSizeAt(data: Uint8Array, pos: i32): u64 {
  let stop = pos;
  while (isDigit(byteAt(data, stop))) stop++;
  let wholeDigits = stop - pos;
  while (isDigit(byteAt(data, stop)) || byteAt(data, stop) == Char.Dot) stop++;
  if (isExponent(byteAt(data, stop))) wholeDigits += exponentAt(data, stop + 1);

  let size: u64 = 0;
  for (; pos < stop || (wholeDigits > 0 && size != 0); wholeDigits--) {
    if (byteAt(data, pos) == Char.Dot) pos++;
    const digit = pos < stop ? byteAt(data, pos++) - Char.Zero : 0;
    if (wholeDigits > 0 ? size > <u64>i64.MAX_VALUE / 10 : digit != 0) return u64.MAX_VALUE;
    if (wholeDigits > 0) size = size * 10 + <u64>digit;
  }
  return size;
}

function afterKey(data: Uint8Array, keyPos: i32): i32 {
  const colon = skipSpace(data, skipValue(data, keyPos));
  return skipSpace(data, colon + 1);
}

function nextMember(data: Uint8Array, valuePos: i32): i32 {
  const after = skipSpace(data, skipValue(data, valuePos));
  return byteAt(data, after) == Char.Comma ? skipSpace(data, after + 1) : NOWHERE;
}
