// Blob and File, held in memory.

import type { ReadableStream } from "web-streams-polyfill";
import { encodeText } from "../text.ts";
import { type BufferSource, type Bytes, concatBytes, copyBytes, isBufferSource } from "./bytes.ts";
import { TextDecoder } from "./native.ts";
import { streamOf } from "./streams.ts";
import { setTag } from "./tag.ts";

export type BlobPart = string | BufferSource | Blob;

export interface BlobPropertyBag {
  type?: string;
}

export interface FilePropertyBag extends BlobPropertyBag {
  lastModified?: number;
}

/** Returns the blob's own bytes, which the caller must not change. */
export let bytesOf: (blob: Blob) => Bytes;

export class Blob {
  readonly #bytes: Bytes;
  readonly #type: string;

  constructor(parts: Iterable<BlobPart> = [], options?: BlobPropertyBag) {
    if (typeof parts !== "object") throw new TypeError("a Blob takes a list of parts, as in new Blob([text])");
    this.#bytes = concatBytes(
      [...parts].map((part) => {
        if (part instanceof Blob) return part.#bytes;
        return isBufferSource(part) ? copyBytes(part, "a part") : encodeText(`${part}`);
      }),
    );
    const type = `${options?.type ?? ""}`;
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(this.#bytes);
  }

  async bytes(): Promise<Bytes> {
    return this.#bytes.slice();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  stream(): ReadableStream<Bytes> {
    return streamOf(this.#bytes);
  }

  static {
    bytesOf = (blob) => blob.#bytes;
  }
}

export class File extends Blob {
  readonly #name: string;
  readonly #lastModified: number;

  constructor(parts: Iterable<BlobPart>, name: string, options?: FilePropertyBag) {
    if (name === undefined) throw new TypeError('a File needs a name, as in new File([text], "notes.txt")');
    super(parts, options);
    this.#name = `${name}`.toWellFormed();
    this.#lastModified = Number(options?.lastModified ?? Date.now());
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}

setTag(Blob, "Blob");
setTag(File, "File");
