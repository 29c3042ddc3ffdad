// The streams that are built on the polyfill: those of bytes in memory, and those of text.

import { ReadableStream, TransformStream, type WritableStream } from "web-streams-polyfill";
import type { BufferSource, Bytes } from "./bytes.ts";
import { TextDecoder, type TextDecoderOptions, TextEncoder } from "./native.ts";

/** Returns a stream of one chunk, which is a copy of the bytes. */
export function streamOf(bytes: Uint8Array): ReadableStream<Bytes> {
  return new ReadableStream({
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
    const { readable, writable } = new TransformStream<string, Bytes>({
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
    const { readable, writable } = new TransformStream<BufferSource, string>({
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
