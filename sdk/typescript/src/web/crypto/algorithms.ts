// The algorithms of crypto.subtle, and their parameters.

import type { BufferSource } from "../bytes.ts";
import { DOMException } from "../native.ts";
import type { CryptoKey } from "./key.ts";

export type KeyUsage = "encrypt" | "decrypt" | "sign" | "verify" | "deriveKey" | "deriveBits" | "wrapKey" | "unwrapKey";

export type KeyType = "secret" | "private" | "public";

/** The parameters of all algorithms. Each reads those that the Web Crypto standard gives it. */
export interface Algorithm {
  name: string;
  hash?: string | { name: string };
  length?: number;
  namedCurve?: string;
  modulusLength?: number;
  publicExponent?: Uint8Array;
  saltLength?: number;
  label?: BufferSource;
  iv?: BufferSource;
  additionalData?: BufferSource;
  tagLength?: number;
  counter?: BufferSource;
  salt?: BufferSource;
  info?: BufferSource;
  iterations?: number;
  public?: CryptoKey;
}

export type AlgorithmIdentifier = string | Algorithm;

export interface KeyAlgorithm {
  readonly name: string;
  readonly hash?: { readonly name: string };
  readonly length?: number;
  readonly namedCurve?: string;
  readonly modulusLength?: number;
  readonly publicExponent?: Uint8Array;
}

interface Scheme {
  readonly family: "HMAC" | "AES" | "KDF" | "RSA" | "EC";
  /** The usages of a secret or private key. */
  readonly usages: readonly KeyUsage[];
  readonly publicUsages?: readonly KeyUsage[];
}

const aes: Scheme = { family: "AES", usages: ["encrypt", "decrypt", "wrapKey", "unwrapKey"] };
const kdf: Scheme = { family: "KDF", usages: ["deriveKey", "deriveBits"] };
const rsaSignature: Scheme = { family: "RSA", usages: ["sign"], publicUsages: ["verify"] };

const schemes: Readonly<Record<string, Scheme>> = {
  HMAC: { family: "HMAC", usages: ["sign", "verify"] },
  "AES-GCM": aes,
  "AES-CBC": aes,
  "AES-CTR": aes,
  HKDF: kdf,
  PBKDF2: kdf,
  "RSASSA-PKCS1-v1_5": rsaSignature,
  "RSA-PSS": rsaSignature,
  "RSA-OAEP": { family: "RSA", usages: ["decrypt", "unwrapKey"], publicUsages: ["encrypt", "wrapKey"] },
  ECDSA: { family: "EC", usages: ["sign"], publicUsages: ["verify"] },
  ECDH: { family: "EC", usages: ["deriveKey", "deriveBits"], publicUsages: [] },
};

/** The sizes of each hash's output and block, in bits. */
export const hashes: Readonly<Record<string, { output: number; block: number }>> = {
  "SHA-1": { output: 160, block: 512 },
  "SHA-256": { output: 256, block: 512 },
  "SHA-384": { output: 384, block: 1024 },
  "SHA-512": { output: 512, block: 1024 },
};

/** The size in bytes of each curve's numbers, and its object identifier in hex. */
export const curves: Readonly<Record<string, { size: number; oid: string }>> = {
  "P-256": { size: 32, oid: "2a8648ce3d030107" },
  "P-384": { size: 48, oid: "2b81040022" },
  "P-521": { size: 66, oid: "2b81040023" },
};

export function fail(
  name: "NotSupportedError" | "InvalidAccessError" | "SyntaxError" | "DataError" | "OperationError",
  message: string,
): never {
  throw new DOMException(message, name);
}

/** Returns the table's spelling of a name, which may be given in any case. */
function lookUp(table: object, what: string, given: string | { name: string } | undefined): string {
  const name = typeof given === "object" ? given?.name : given;
  if (typeof name !== "string") throw new TypeError(`the ${what} is missing`);
  if (Object.hasOwn(table, name)) return name;
  const names = Object.keys(table);
  return (
    names.find((known) => known.toUpperCase() === name.toUpperCase()) ??
    fail("NotSupportedError", `the ${what} ${name} is not supported; use one of ${names.join(", ")}`)
  );
}

export function hashName(hash: Algorithm["hash"]): string {
  return lookUp(hashes, "hash", hash);
}

export function curveName(curve: string | undefined): string {
  return lookUp(curves, "namedCurve", curve);
}

export function normalize(algorithm: AlgorithmIdentifier): Algorithm {
  const name = lookUp(schemes, "algorithm", algorithm);
  return typeof algorithm === "string" ? { name } : { ...algorithm, name };
}

/** Takes an algorithm that has been normalised. */
export function schemeOf({ name }: { name: string }): Scheme {
  return schemes[name];
}

export function allowedUsages(algorithm: { name: string }, type: KeyType): readonly KeyUsage[] {
  const { usages, publicUsages = [] } = schemeOf(algorithm);
  return type === "public" ? publicUsages : usages;
}

/** Reports a failure of the engine as the standard's error. */
export function orFail<T>(result: Promise<T>, name: "DataError" | "OperationError", message: string): Promise<T> {
  return result.catch((error: Error) => fail(name, `${message}: ${error.message}`));
}
