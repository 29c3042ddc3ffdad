// The methods that Request and Response share.

import type { ReadableStream } from "web-streams-polyfill";
import { encodeText } from "../text.ts";
import { Blob } from "./blob.ts";
import type { Bytes } from "./bytes.ts";
import type { Content } from "./content.ts";
import { FormData } from "./formdata.ts";
import { type Headers, valuesOf } from "./headers.ts";
import { readMultipart } from "./multipart.ts";
import { TextDecoder } from "./native.ts";
import { URLSearchParams } from "./url.ts";

export let contentOf: (body: Body) => Content | null;

export let setContent: (body: Body, content: Content | null) => void;

/** Sets the Content-Type that the content implies, unless the headers have one. */
export function implyContentType(headers: Headers, content: Content): void {
  const values = valuesOf(headers);
  if (content.type && !values.has("content-type")) values.set("content-type", [content.type]);
}

const decoder = new TextDecoder();

function toText(data: string | Uint8Array): string {
  return decoder.decode(typeof data === "string" ? encodeText(data) : data);
}

function toJSON(data: string | Uint8Array): unknown {
  return JSON.parse(toText(data));
}

function toBytes(data: string | Uint8Array): Bytes {
  return (typeof data === "string" ? encodeText(data) : data).slice();
}

export abstract class Body {
  #content: Content | null = null;

  abstract get headers(): Headers;

  get body(): ReadableStream<Bytes> | null {
    return this.#content?.stream() ?? null;
  }

  get bodyUsed(): boolean {
    return this.#content?.used ?? false;
  }

  text(): Promise<string> {
    return this.#read(toText);
  }

  /** Nothing checks that the JSON has the type `T`. */
  json<T = unknown>(): Promise<T> {
    return this.#read(toJSON) as Promise<T>;
  }

  bytes(): Promise<Bytes> {
    return this.#read(toBytes);
  }

  arrayBuffer(): Promise<ArrayBuffer> {
    return this.#read((data) => toBytes(data).buffer);
  }

  blob(): Promise<Blob> {
    return this.#read((data) => new Blob([data], { type: this.headers.get("content-type")?.replace(/\s*;\s*/g, ";") }));
  }

  formData(): Promise<FormData> {
    return this.#read((data) => {
      const type = this.headers.get("content-type") ?? "";
      if (/^multipart\/form-data\s*(;|$)/i.test(type)) return readMultipart(toBytes(data), type);
      if (!/^application\/x-www-form-urlencoded\s*(;|$)/i.test(type)) {
        throw new TypeError(`the body is not a form: its Content-Type is ${JSON.stringify(type)}`);
      }
      const form = new FormData();
      for (const [name, value] of new URLSearchParams(`&${toText(data)}`)) form.append(name, value);
      return form;
    });
  }

  async #read<T>(convert: (data: string | Uint8Array) => T): Promise<T> {
    const data = this.#content?.take() ?? "";
    return convert(data instanceof Promise ? await data : data);
  }

  static {
    contentOf = (body) => body.#content;
    setContent = (body, content) => {
      body.#content = content;
    };
  }
}
