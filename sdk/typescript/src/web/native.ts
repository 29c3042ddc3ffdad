// The web APIs that the engine and its extensions define, read before index.ts replaces some of them.

import type { BufferSource, Bytes } from "./bytes.ts";

export interface DOMException extends Error {
  readonly code: number;
}

export interface TextEncoder {
  readonly encoding: string;
  encode(text?: string): Bytes;
  encodeInto(text: string, destination: Uint8Array): { read: number; written: number };
}

export interface TextDecoderOptions {
  fatal?: boolean;
  ignoreBOM?: boolean;
}

export interface TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: BufferSource, options?: { stream?: boolean }): string;
}

declare class NativeURL {
  constructor(url: string, base?: string);
  static canParse(url: string | NativeURL, base?: string | NativeURL): boolean;
  get href(): string;
  set href(value: string);
  get search(): string;
  set search(value: string);
  readonly origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  hash: string;
  toString(): string;
  toJSON(): string;
}

declare class NativeSearchParams {
  constructor(query?: string);
  readonly size: number;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  set(name: string, value: string): void;
  sort(): void;
  forEach(callback: (value: string, name: string, params: this) => void, thisArg?: unknown): void;
  entries(): IteratorObject<[string, string], undefined>;
  keys(): IteratorObject<string, undefined>;
  values(): IteratorObject<string, undefined>;
  [Symbol.iterator](): IteratorObject<[string, string], undefined>;
  toString(): string;
}

/** A key of the crypto extension. */
export interface NativeKey {
  readonly type: string;
}

/**
 * Despite their names, the formats are those of the PSA Crypto API. For RSA, both "pkcs8" and
 * "spki" mean PKCS #1. For a curve, "pkcs8" is the bare scalar and "spki" is the bare point.
 */
export type NativeFormat = "raw" | "pkcs8" | "spki";

interface NativeSubtle {
  digest(hash: string, data: Bytes): Promise<ArrayBuffer>;
  generateKey(algorithm: object, extractable: true, usages: string[]): Promise<{ privateKey: NativeKey }>;
  importKey(
    format: NativeFormat,
    data: Bytes,
    algorithm: object,
    extractable: true,
    usages: string[],
  ): Promise<NativeKey>;
  exportKey(format: NativeFormat, key: NativeKey): Promise<ArrayBuffer>;
  sign(algorithm: object, key: NativeKey, data: Bytes): Promise<ArrayBuffer>;
  verify(algorithm: object, key: NativeKey, signature: Bytes, data: Bytes): Promise<boolean>;
  encrypt(algorithm: object, key: NativeKey, data: Bytes): Promise<ArrayBuffer>;
  decrypt(algorithm: object, key: NativeKey, data: Bytes): Promise<ArrayBuffer>;
  deriveBits(algorithm: object, key: NativeKey, length: number): Promise<ArrayBuffer>;
}

interface Natives {
  DOMException: { prototype: DOMException; new (message?: string, name?: string): DOMException };
  TextEncoder: { prototype: TextEncoder; new (): TextEncoder };
  TextDecoder: { prototype: TextDecoder; new (label?: string, options?: TextDecoderOptions): TextDecoder };
  URL: typeof NativeURL;
  URLSearchParams: typeof NativeSearchParams;
  crypto: {
    readonly subtle: NativeSubtle;
    getRandomValues<T extends ArrayBufferView>(array: T): T;
    randomUUID(): `${string}-${string}-${string}-${string}-${string}`;
  };
}

export const {
  DOMException,
  TextEncoder,
  TextDecoder,
  URL: EngineURL,
  URLSearchParams: EngineSearchParams,
  crypto: engineCrypto,
} = globalThis as unknown as Natives;
