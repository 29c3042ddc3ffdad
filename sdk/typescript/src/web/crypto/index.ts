// The global `crypto`.

import { decodeText, encodeText } from "../../text.ts";
import { type BufferSource, copyBytes } from "../bytes.ts";
import { DOMException, engineCrypto } from "../native.ts";
import { setTag } from "../tag.ts";
import {
  type Algorithm,
  type AlgorithmIdentifier,
  hashName,
  type KeyUsage,
  normalize,
  schemeOf,
} from "./algorithms.ts";
import type { BinaryFormat } from "./formats.ts";
import type { JsonWebKey } from "./jwk.ts";
import type { CryptoKey, CryptoKeyPair } from "./key.ts";
import { exportKey, generateKey, importKey, type KeyFormat, secretLength } from "./keys.ts";
import { decrypt, deriveBits, encrypt, sign, verify } from "./operations.ts";

export class SubtleCrypto {
  async digest(algorithm: AlgorithmIdentifier, data: BufferSource): Promise<ArrayBuffer> {
    return engineCrypto.subtle.digest(hashName(algorithm), copyBytes(data, "the data"));
  }

  generateKey(
    algorithm: Algorithm & ({ namedCurve: string } | { modulusLength: number }),
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKeyPair>;
  generateKey(algorithm: Algorithm, extractable: boolean, usages: Iterable<KeyUsage>): Promise<CryptoKey>;
  async generateKey(
    algorithm: Algorithm,
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKey | CryptoKeyPair> {
    return generateKey(normalize(algorithm), extractable, [...usages]);
  }

  importKey(
    format: "jwk",
    data: JsonWebKey,
    algorithm: AlgorithmIdentifier,
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKey>;
  importKey(
    format: BinaryFormat,
    data: BufferSource,
    algorithm: AlgorithmIdentifier,
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKey>;
  async importKey(
    format: KeyFormat,
    data: BufferSource | JsonWebKey,
    algorithm: AlgorithmIdentifier,
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKey> {
    return importKey(format, data, normalize(algorithm), extractable, [...usages]);
  }

  exportKey(format: "jwk", key: CryptoKey): Promise<JsonWebKey>;
  exportKey(format: BinaryFormat, key: CryptoKey): Promise<ArrayBuffer>;
  exportKey(format: KeyFormat, key: CryptoKey): Promise<ArrayBuffer | JsonWebKey> {
    return exportKey(format, key);
  }

  async sign(algorithm: AlgorithmIdentifier, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return sign(normalize(algorithm), key, data);
  }

  async verify(
    algorithm: AlgorithmIdentifier,
    key: CryptoKey,
    signature: BufferSource,
    data: BufferSource,
  ): Promise<boolean> {
    return verify(normalize(algorithm), key, signature, data);
  }

  async encrypt(algorithm: AlgorithmIdentifier, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return encrypt(normalize(algorithm), key, data, "encrypt");
  }

  async decrypt(algorithm: AlgorithmIdentifier, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return decrypt(normalize(algorithm), key, data, "decrypt");
  }

  async deriveBits(algorithm: AlgorithmIdentifier, key: CryptoKey, length: number | null = null): Promise<ArrayBuffer> {
    return deriveBits(normalize(algorithm), key, length, "deriveBits");
  }

  async deriveKey(
    algorithm: AlgorithmIdentifier,
    key: CryptoKey,
    derived: AlgorithmIdentifier,
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKey> {
    const target = normalize(derived);
    const length = schemeOf(target).family === "KDF" ? null : secretLength(target);
    return importKey("raw", await deriveBits(normalize(algorithm), key, length, "deriveKey"), target, extractable, [
      ...usages,
    ]);
  }

  async wrapKey(
    format: KeyFormat,
    key: CryptoKey,
    wrappingKey: CryptoKey,
    algorithm: AlgorithmIdentifier,
  ): Promise<ArrayBuffer> {
    const exported = await exportKey(format, key);
    return encrypt(
      normalize(algorithm),
      wrappingKey,
      exported instanceof ArrayBuffer ? exported : encodeText(JSON.stringify(exported)),
      "wrapKey",
    );
  }

  async unwrapKey(
    format: KeyFormat,
    wrapped: BufferSource,
    unwrappingKey: CryptoKey,
    algorithm: AlgorithmIdentifier,
    unwrapped: AlgorithmIdentifier,
    extractable: boolean,
    usages: Iterable<KeyUsage>,
  ): Promise<CryptoKey> {
    const bytes = new Uint8Array(await decrypt(normalize(algorithm), unwrappingKey, wrapped, "unwrapKey"));
    const data = format === "jwk" ? (JSON.parse(decodeText(bytes, 0, bytes.length)) as JsonWebKey) : bytes;
    return importKey(format, data, normalize(unwrapped), extractable, [...usages]);
  }
}

type IntegerArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array;

const subtle = new SubtleCrypto();

export class Crypto {
  get subtle(): SubtleCrypto {
    return subtle;
  }

  /** Fills the array, of at most 65,536 bytes, and returns it. */
  getRandomValues<T extends IntegerArray>(array: T): T {
    if (!ArrayBuffer.isView(array) || !/int/i.test(array[Symbol.toStringTag])) {
      throw new DOMException("getRandomValues takes an array of integers, such as a Uint8Array", "TypeMismatchError");
    }
    if (array.byteLength > 65536)
      throw new DOMException("getRandomValues fills at most 65536 bytes at a time", "QuotaExceededError");
    return engineCrypto.getRandomValues(array);
  }

  randomUUID(): `${string}-${string}-${string}-${string}-${string}` {
    return engineCrypto.randomUUID();
  }
}

setTag(SubtleCrypto, "SubtleCrypto");
setTag(Crypto, "Crypto");
