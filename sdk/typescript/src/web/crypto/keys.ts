// Imports, generates and exports keys.

import { type BufferSource, copyBytes } from "../bytes.ts";
import { engineCrypto } from "../native.ts";
import {
  type Algorithm,
  allowedUsages,
  curveName,
  fail,
  hashes,
  hashName,
  type KeyAlgorithm,
  type KeyUsage,
  orFail,
  schemeOf,
} from "./algorithms.ts";
import { withoutLeadingZeros } from "./der.ts";
import { type BinaryFormat, readBinary, writeBinary } from "./formats.ts";
import { type JsonWebKey, readJWK, rsaNumbers, writeJWK } from "./jwk.ts";
import {
  type CryptoKey,
  type CryptoKeyPair,
  exportNative,
  importNative,
  type Material,
  newKey,
  stateOf,
  withoutFreeze,
} from "./key.ts";

export type KeyFormat = BinaryFormat | "jwk";

/** Returns the parts of a key's algorithm that the caller chooses. */
function chosenAlgorithm(algorithm: Algorithm): KeyAlgorithm {
  const { name } = algorithm;
  const { family } = schemeOf(algorithm);
  if (family === "EC") return { name, namedCurve: curveName(algorithm.namedCurve) };
  return family === "HMAC" || family === "RSA"
    ? { name, hash: Object.freeze({ name: hashName(algorithm.hash) }) }
    : { name };
}

/** Adds the parts that follow from the key's value. */
function fullAlgorithm(chosen: KeyAlgorithm, material: Material): KeyAlgorithm {
  const { family } = schemeOf(chosen);
  if (family === "HMAC" || family === "AES") return { ...chosen, length: material.bytes.length * 8 };
  if (family !== "RSA") return chosen;
  const [modulus, publicExponent] = rsaNumbers(material);
  return { ...chosen, modulusLength: (modulus.length - 1) * 8 + 32 - Math.clz32(modulus[0]), publicExponent };
}

function checkUsages(usages: readonly KeyUsage[], allowed: readonly KeyUsage[], name: string): void {
  const wrong = usages.find((usage) => !allowed.includes(usage));
  if (wrong !== undefined) fail("SyntaxError", `this key for ${name} cannot have the usage ${wrong}`);
}

async function keyFrom(
  material: Material,
  chosen: KeyAlgorithm,
  extractable: boolean,
  usages: readonly KeyUsage[],
): Promise<CryptoKey> {
  const allowed = allowedUsages(chosen, material.type);
  checkUsages(usages, allowed, chosen.name);
  if (usages.length === 0 && material.type !== "public")
    fail("SyntaxError", `a ${material.type} key needs at least one usage`);
  if (schemeOf(chosen).family === "KDF" && extractable)
    fail("SyntaxError", `a key for ${chosen.name} cannot be extractable`);
  const algorithm = Object.freeze(fullAlgorithm(chosen, material));
  const native = await orFail(
    importNative(material, algorithm),
    "DataError",
    `the key is not valid for ${chosen.name}`,
  );
  return newKey({ ...material, algorithm, extractable: Boolean(extractable), usages: [...new Set(usages)], native });
}

export function importKey(
  format: KeyFormat,
  data: BufferSource | JsonWebKey,
  algorithm: Algorithm,
  extractable: boolean,
  usages: readonly KeyUsage[],
): Promise<CryptoKey> {
  const chosen = chosenAlgorithm(algorithm);
  const material =
    format === "jwk"
      ? readJWK(data as JsonWebKey, chosen, extractable, usages)
      : readBinary(format, copyBytes(data, "the key's data"), chosen);
  if (algorithm.name === "HMAC" && (algorithm.length ?? material.bytes.length * 8) !== material.bytes.length * 8) {
    fail("DataError", `the key has ${material.bytes.length * 8} bits, not ${algorithm.length}`);
  }
  return keyFrom(material, chosen, extractable, usages);
}

export async function exportKey(format: KeyFormat, key: CryptoKey): Promise<ArrayBuffer | JsonWebKey> {
  const state = stateOf(key);
  if (!state.extractable) fail("InvalidAccessError", "the key is not extractable");
  const point =
    state.type === "private" && state.algorithm.namedCurve
      ? (await exportNative(state.native, "public")).bytes
      : undefined;
  if (format === "jwk") return { key_ops: key.usages, ext: true, ...writeJWK(state, state.algorithm, point) };
  return writeBinary(format, state, state.algorithm, point).buffer;
}

/** Returns the number of bits of a new key for HMAC or AES. */
export function secretLength(algorithm: Algorithm): number {
  const { family } = schemeOf(algorithm);
  if (family === "HMAC") {
    const length = algorithm.length ?? hashes[hashName(algorithm.hash)].block;
    return length > 0 && length % 8 === 0
      ? length
      : fail("OperationError", `the length is ${length}; use a positive multiple of 8`);
  }
  if (family !== "AES") fail("NotSupportedError", `a key for ${algorithm.name} cannot be made in this way; import it`);
  const { length } = algorithm;
  return length === 128 || length === 192 || length === 256
    ? length
    : fail("OperationError", `the length is ${length}; use 128, 192 or 256`);
}

export async function generateKey(
  algorithm: Algorithm,
  extractable: boolean,
  usages: readonly KeyUsage[],
): Promise<CryptoKey | CryptoKeyPair> {
  const chosen = chosenAlgorithm(algorithm);
  const { family, usages: privateUsages, publicUsages } = schemeOf(algorithm);
  if (!publicUsages) {
    const bytes = engineCrypto.getRandomValues(new Uint8Array(secretLength(algorithm) / 8));
    return keyFrom({ type: "secret", bytes }, chosen, extractable, usages);
  }
  checkUsages(usages, [...privateUsages, ...publicUsages], chosen.name);
  const { modulusLength, publicExponent } = algorithm;
  if (family === "RSA") {
    if (typeof modulusLength !== "number") throw new TypeError("the modulusLength is missing");
    if (withoutLeadingZeros(copyBytes(publicExponent, "publicExponent")).toHex() !== "010001") {
      fail("NotSupportedError", "the publicExponent must be 65537, which is new Uint8Array([1, 0, 1])");
    }
  }
  const pair = await orFail(
    withoutFreeze(() => engineCrypto.subtle.generateKey({ ...chosen, modulusLength }, true, [...privateUsages])),
    "OperationError",
    "no key was generated",
  );
  const half = async (type: "private" | "public", allowed: readonly KeyUsage[]): Promise<CryptoKey> =>
    keyFrom(
      await exportNative(pair.privateKey, type),
      chosen,
      extractable || type === "public",
      usages.filter((usage) => allowed.includes(usage)),
    );
  return { publicKey: await half("public", publicUsages), privateKey: await half("private", privateUsages) };
}
