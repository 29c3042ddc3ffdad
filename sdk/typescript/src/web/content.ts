// The content of a request or response. It stays a string or bytes until someone asks for a
// stream, because streams cost far more than the rest of a fetch.

import type { ReadableStream } from "web-streams-polyfill";
import { encodeText } from "../text.ts";
import { Blob, bytesOf } from "./blob.ts";
import { type BufferSource, type Bytes, concatBytes, copyBytes, isBufferSource } from "./bytes.ts";
import { FormData } from "./formdata.ts";
import { writeMultipart } from "./multipart.ts";
import { isDisturbed, isStream, streamOf, streams } from "./streams.ts";
import { URLSearchParams } from "./url.ts";

export type BodyInit =
  string | BufferSource | Blob | FormData | URLSearchParams | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>;

/** Bytes are shared and never changed. An Error is why the host could not read a response's body. */
type Source = string | Uint8Array | ReadableStream<Uint8Array> | Error;

export class Content {
  #source: Source;
  #taken = false;

  /** `type` is the Content-Type that the source implies, or "". */
  constructor(
    source: Source,
    readonly type = "",
  ) {
    this.#source = source;
  }

  static from(init: BodyInit): Content {
    if (typeof init === "object") {
      if (isBufferSource(init)) return new Content(copyBytes(init, "the body"));
      if (init instanceof URLSearchParams)
        return new Content(init.toString(), "application/x-www-form-urlencoded;charset=UTF-8");
      if (init instanceof Blob) return new Content(bytesOf(init), init.type);
      if (init instanceof FormData) return new Content(...writeMultipart(init));
      if (Symbol.asyncIterator in init) {
        const content = new Content(isStream(init) ? init : streams().ReadableStream.from(init));
        content.#checkUnused();
        return content;
      }
      // The standard would send "[object Object]" or the like, which a server may accept.
      if ((init as object) instanceof Promise) throw new TypeError("the body is a promise; await it");
      if (`${init}` === "[object Object]") throw new TypeError("the body is an object; convert it with JSON.stringify");
    }
    return new Content(`${init}`, "text/plain;charset=UTF-8");
  }

  get used(): boolean {
    return this.#taken || (isStream(this.#source) && isDisturbed(this.#source));
  }

  stream(): ReadableStream<Bytes> {
    const source = this.#source;
    if (isStream(source)) return source as ReadableStream<Bytes>;
    const stream =
      source instanceof Error
        ? new (streams().ReadableStream)<Bytes>({ start: (controller) => controller.error(source) })
        : streamOf(typeof source === "string" ? encodeText(source) : source);
    if (this.#taken) stream.getReader();
    this.#source = stream;
    return stream;
  }

  /** Returns the whole content, which can be done once. The caller must not change the bytes. */
  take(): string | Uint8Array | Promise<Uint8Array> {
    const source = this.#release();
    if (typeof source === "string" || source instanceof Uint8Array) return source;
    if (source instanceof Error) throw source;
    return readAll(source);
  }

  /** Hands the content to a new owner, and leaves this one used. */
  move(): Content {
    return new Content(this.#release());
  }

  clone(): Content {
    this.#checkUnused();
    if (!isStream(this.#source)) return new Content(this.#source);
    const [kept, given] = this.#source.tee();
    this.#source = kept;
    return new Content(given);
  }

  #release(): Source {
    this.#checkUnused();
    this.#taken = true;
    return this.#source;
  }

  #checkUnused(): void {
    if (this.used || (isStream(this.#source) && this.#source.locked)) {
      throw new TypeError("the body has already been read; to read it twice, call clone() first");
    }
  }
}

async function readAll(stream: ReadableStream<Uint8Array>): Promise<Uint8Array> {
  const reader = stream.getReader();
  const chunks: Uint8Array[] = [];
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    if (!(next.value instanceof Uint8Array))
      throw new TypeError("a body's stream must give Uint8Arrays; pipe text through a TextEncoderStream");
    chunks.push(next.value.slice());
  }
  return concatBytes(chunks);
}
