// Streams. The polyfill is kept as text and compiled when it is first used. Compiled, it would
// add 0.7 MB to every module and instance, and most handlers never use it.

/// <reference path="./polyfill.d.ts" />

import type * as polyfill from "web-streams-polyfill";
import type { ReadableStream, WritableStream } from "web-streams-polyfill";
import source from "web-streams-polyfill/dist/ponyfill.js" with { type: "text" };
import type { BufferSource, Bytes } from "./bytes.ts";
import { TextDecoder, type TextDecoderOptions, TextEncoder } from "./native.ts";

export const streamClasses = [
  "ByteLengthQueuingStrategy",
  "CountQueuingStrategy",
  "ReadableByteStreamController",
  "ReadableStream",
  "ReadableStreamBYOBReader",
  "ReadableStreamBYOBRequest",
  "ReadableStreamDefaultController",
  "ReadableStreamDefaultReader",
  "TransformStream",
  "TransformStreamDefaultController",
  "WritableStream",
  "WritableStreamDefaultController",
  "WritableStreamDefaultWriter",
] as const;

let loaded: typeof polyfill | undefined;

export function streams(): typeof polyfill {
  if (!loaded) {
    const classes = {};
    new Function("exports", "module", source)(classes, {});
    loaded = classes as typeof polyfill;
  }
  return loaded;
}

/** Does not load the polyfill. */
export function isStream(value: unknown): value is ReadableStream<Uint8Array> {
  return loaded !== undefined && value instanceof loaded.ReadableStream;
}

/** Returns a stream of one chunk, which is a copy of the bytes. */
export function streamOf(bytes: Uint8Array): ReadableStream<Bytes> {
  return new (streams().ReadableStream)({
    type: "bytes",
    start(controller) {
      if (bytes.length > 0) controller.enqueue(bytes.slice());
      controller.close();
    },
  }) as ReadableStream<Bytes>;
}

/** Reports whether the stream has been read or cancelled. The polyfill has no public way to ask. */
export function isDisturbed(stream: ReadableStream<unknown>): boolean {
  return (stream as { _disturbed?: boolean })._disturbed === true;
}

export class TextEncoderStream {
  readonly encoding: string = "utf-8";
  readonly readable: ReadableStream<Bytes>;
  readonly writable: WritableStream<string>;

  constructor() {
    const encoder = new TextEncoder();
    /** The first half of a surrogate pair that the last chunk ended in. */
    let pending = "";
    const { readable, writable } = new (streams().TransformStream)<string, Bytes>({
      transform(chunk, controller) {
        const text = `${pending}${chunk}`;
        const end = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
        pending = text.slice(end);
        if (end > 0) controller.enqueue(encoder.encode(text.slice(0, end)));
      },
      flush(controller) {
        if (pending) controller.enqueue(encoder.encode(pending));
      },
    });
    this.readable = readable;
    this.writable = writable;
  }
}

export class TextDecoderStream {
  readonly encoding: string;
  readonly readable: ReadableStream<string>;
  readonly writable: WritableStream<BufferSource>;

  constructor(label = "utf-8", options: TextDecoderOptions = {}) {
    const decoder = new TextDecoder(label, options);
    const { readable, writable } = new (streams().TransformStream)<BufferSource, string>({
      transform(chunk, controller) {
        const text = decoder.decode(chunk, { stream: true });
        if (text) controller.enqueue(text);
      },
      flush(controller) {
        const text = decoder.decode();
        if (text) controller.enqueue(text);
      },
    });
    this.encoding = decoder.encoding;
    this.readable = readable;
    this.writable = writable;
  }
}
