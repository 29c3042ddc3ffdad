// The frames of the ABI: fields of a tag byte, a u32 length and that many bytes.

import { findField } from "./engine.ts";
import { decodeText, encodeText } from "./text.ts";

const headerSize = 5;

/** Reads the little-endian u32 at `at`. */
export function readU32(frame: Uint8Array, at: number): number {
  return (frame[at] | (frame[at + 1] << 8) | (frame[at + 2] << 16) | (frame[at + 3] << 24)) >>> 0;
}

/** Builds a frame. A field whose value is undefined is left out. */
export class FrameWriter {
  #frame = new Uint8Array(256);
  #view = new DataView(this.#frame.buffer);
  #size = 0;

  text(tag: number, value: string | undefined): this {
    return value === undefined ? this : this.bytes(tag, encodeText(value));
  }

  bytes(tag: number, value: Uint8Array | undefined): this {
    if (value !== undefined) {
      const at = this.#field(tag, value.length);
      this.#frame.set(value, at);
    }
    return this;
  }

  /** A number must be whole. */
  number(tag: number, value: number | bigint | undefined): this {
    if (value !== undefined) {
      const at = this.#field(tag, 8);
      this.#view.setBigInt64(at, BigInt(value), true);
    }
    return this;
  }

  flag(tag: number, value: boolean | undefined): this {
    return value ? this.number(tag, 1) : this;
  }

  pair(tag: number, key: string, value: string): this {
    const keyBytes = encodeText(key);
    const valueBytes = encodeText(value);
    const at = this.#field(tag, 4 + keyBytes.length + valueBytes.length);
    this.#view.setUint32(at, keyBytes.length, true);
    this.#frame.set(keyBytes, at + 4);
    this.#frame.set(valueBytes, at + 4 + keyBytes.length);
    return this;
  }

  finish(): Uint8Array {
    return this.#frame.subarray(0, this.#size);
  }

  /** Writes a field's header, and returns the offset of its value. It may replace the buffer. */
  #field(tag: number, length: number): number {
    const at = this.#size;
    this.#size += headerSize + length;
    if (this.#size > this.#frame.length) {
      const larger = new Uint8Array(Math.max(this.#size + 256, 2 * this.#frame.length));
      larger.set(this.#frame);
      this.#frame = larger;
      this.#view = new DataView(larger.buffer);
    }
    this.#frame[at] = tag;
    this.#view.setUint32(at + 1, length, true);
    return at + headerSize;
  }
}

/** Steps through the fields of a frame from the host: `while (reader.next()) switch (reader.tag)`. */
export class FrameReader {
  /** The current field's tag, and the range of its value in the frame. */
  tag = 0;
  start = 0;
  end: number;

  readonly #frame: Uint8Array;
  readonly #limit: number;

  constructor(frame: Uint8Array, start = 0, end = frame.length) {
    this.#frame = frame;
    this.end = start;
    this.#limit = end;
  }

  /** Moves to the next field, and reports whether there is one. */
  next(): boolean {
    const at = this.end;
    if (at >= this.#limit) return false;
    this.tag = this.#frame[at];
    this.start = at + headerSize;
    this.end = this.start + readU32(this.#frame, at + 1);
    return true;
  }

  /** Moves to the next field with this tag, and reports whether there is one. */
  find(tag: number): boolean {
    while (this.next()) if (this.tag === tag) return true;
    return false;
  }

  text(): string {
    return decodeText(this.#frame, this.start, this.end);
  }

  /** Returns a copy of the value. */
  bytes(): Uint8Array<ArrayBuffer> {
    return this.#frame.slice(this.start, this.end);
  }

  /** Returns a number that is known to fit in 53 bits. */
  number(): number {
    return (readU32(this.#frame, this.start + 4) | 0) * 2 ** 32 + readU32(this.#frame, this.start);
  }

  /** Returns an unsigned number of 64 bits. */
  bigint(): bigint {
    return (BigInt(readU32(this.#frame, this.start + 4)) << 32n) | BigInt(readU32(this.#frame, this.start));
  }

  pair(): [key: string, value: string] {
    const key = this.start + 4;
    const value = key + readU32(this.#frame, this.start);
    return [decodeText(this.#frame, key, value), decodeText(this.#frame, value, this.end)];
  }
}

/** Returns a reader at a frame's first field with this tag, or undefined. */
export function field(frame: Uint8Array, tag: number): FrameReader | undefined {
  const start = findField(frame, tag);
  if (start < 0) return undefined;
  const reader = new FrameReader(frame, start - headerSize);
  reader.next();
  return reader;
}
