// The body of an event, a message or a state entry, as JSON, text or bytes.

import { findField } from "./engine.ts";
import { readU32 } from "./frame.ts";
import { parseJSON, stringifyJSON } from "./json.ts";
import { decodeText, encodeText } from "./text.ts";

/** A body to send, in at most one of three forms. With none, it is empty. */
export type Content =
  | { /** Is written as JSON. It may contain bigints. */ data?: unknown; text?: never; bytes?: never }
  | { /** Is written as UTF-8. */ text: string; data?: never; bytes?: never }
  | { bytes: Uint8Array; data?: never; text?: never };

/** Returns the bytes of a body, or undefined if it has none of the forms. */
export function encodeContent({ data, text, bytes }: Content): Uint8Array | undefined {
  if (Number(data !== undefined) + Number(text !== undefined) + Number(bytes !== undefined) > 1) {
    throw new TypeError("more than one of data, text and bytes is set; choose one");
  }
  if (bytes !== undefined) {
    if (bytes instanceof Uint8Array) return bytes;
    throw new TypeError("bytes is not a Uint8Array; convert it, or use text or data");
  }
  if (text !== undefined) {
    if (typeof text === "string") return encodeText(text);
    throw new TypeError("text is not a string; use data for JSON");
  }
  if (data instanceof ArrayBuffer || data instanceof Uint8Array)
    throw new TypeError("data is written as JSON; pass binary data as bytes");
  return data === undefined ? undefined : encodeText(stringifyJSON(data));
}

/** A body that has arrived. It is decoded only when it is read. */
export abstract class Payload<T> {
  declare protected readonly frame: Uint8Array<ArrayBuffer>;
  declare private parsed: T | undefined;

  constructor(frame: Uint8Array<ArrayBuffer>) {
    this.frame = frame;
  }

  /** The tag of the frame's field that holds the body. */
  protected abstract get bodyTag(): number;

  /** Returns the error for a body that is not JSON. */
  protected abstract undecodable(why: string): Error;

  /**
   * The body as JSON, which is parsed once and not checked against `T`. A whole number beyond
   * Number.MAX_SAFE_INTEGER is a bigint. Reading malformed JSON throws.
   */
  get data(): T {
    if (this.parsed === undefined) this.parsed = this.parse() as T;
    return this.parsed;
  }

  /** The body as UTF-8. */
  get text(): string {
    return decodeText(this.bytes);
  }

  get bytes(): Uint8Array<ArrayBuffer> {
    const start = findField(this.frame, this.bodyTag);
    return start < 0 ? new Uint8Array(0) : this.frame.slice(start, start + readU32(this.frame, start - 4));
  }

  protected parse(): unknown {
    const start = findField(this.frame, this.bodyTag);
    const size = start < 0 ? 0 : readU32(this.frame, start - 4);
    return parseJSON(this.frame, Math.max(start, 0), Math.max(start, 0) + size, (why) => this.undecodable(why));
  }
}
