// Signs, encrypts and derives. The engine ignores some parameters, and would return a wrong
// result for them, so they are refused here.

import { type BufferSource, type Bytes, copyBytes } from "../bytes.ts";
import { engineCrypto } from "../native.ts";
import { type Algorithm, curves, fail, hashes, hashName, type KeyUsage, orFail } from "./algorithms.ts";
import { type CryptoKey, importNative, stateOf, usableState } from "./key.ts";

const engine = engineCrypto.subtle;

function signatureParameters(algorithm: Algorithm, key: CryptoKey): object {
  const { name, saltLength } = algorithm;
  if (name === "ECDSA") return { name, hash: hashName(algorithm.hash) };
  if (name === "RSA-PSS") {
    const size = hashes[hashName(key.algorithm.hash)].output / 8;
    if (saltLength !== size)
      fail("NotSupportedError", `the saltLength is ${saltLength}; only the size of the hash, ${size}, is supported`);
  }
  return { name };
}

export function sign(algorithm: Algorithm, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
  const { native } = usableState(key, algorithm, "sign");
  return orFail(
    engine.sign(signatureParameters(algorithm, key), native, copyBytes(data, "the data")),
    "OperationError",
    "the data was not signed",
  );
}

export function verify(
  algorithm: Algorithm,
  key: CryptoKey,
  signature: BufferSource,
  data: BufferSource,
): Promise<boolean> {
  const { native } = usableState(key, algorithm, "verify");
  return engine.verify(
    signatureParameters(algorithm, key),
    native,
    copyBytes(signature, "the signature"),
    copyBytes(data, "the data"),
  );
}

function block(source: BufferSource | undefined, what: string): Bytes {
  const bytes = copyBytes(source, what);
  return bytes.length === 16 ? bytes : fail("OperationError", `the ${what} has ${bytes.length} bytes, not 16`);
}

function cipherParameters(algorithm: Algorithm, size: number): object {
  const { name, iv, additionalData, tagLength = 128, length = 0, label } = algorithm;
  switch (name) {
    case "AES-GCM":
      if (tagLength !== 128) fail("NotSupportedError", `the tagLength is ${tagLength}; only 128 is supported`);
      return {
        name,
        iv: copyBytes(iv, "iv"),
        additionalData: additionalData === undefined ? undefined : copyBytes(additionalData, "additionalData"),
      };
    case "AES-CBC":
      return { name, iv: block(iv, "iv") };
    case "AES-CTR": {
      const counter = block(algorithm.counter, "counter");
      if (!(length >= 1 && length <= 128))
        fail("OperationError", `the counter's length is ${length}; use 1 to 128 bits`);
      // The engine counts with all 128 bits.
      if (
        length < 128 &&
        BigInt.asUintN(length, BigInt(`0x${counter.toHex()}`)) + BigInt(Math.ceil(size / 16)) > 1n << BigInt(length)
      ) {
        fail("NotSupportedError", `the counter would wrap around its ${length} bits; use a greater length`);
      }
      return { name, counter };
    }
    default:
      if (label !== undefined && label.byteLength !== 0)
        fail("NotSupportedError", "a label for RSA-OAEP is not supported");
      return { name };
  }
}

export function encrypt(
  algorithm: Algorithm,
  key: CryptoKey,
  data: BufferSource,
  usage: KeyUsage,
): Promise<ArrayBuffer> {
  const { native } = usableState(key, algorithm, usage);
  const bytes = copyBytes(data, "the data");
  return orFail(
    engine.encrypt(cipherParameters(algorithm, bytes.length), native, bytes),
    "OperationError",
    "the data was not encrypted",
  );
}

export async function decrypt(
  algorithm: Algorithm,
  key: CryptoKey,
  data: BufferSource,
  usage: KeyUsage,
): Promise<ArrayBuffer> {
  const { native } = usableState(key, algorithm, usage);
  const bytes = copyBytes(data, "the data");
  const problem = "the data is damaged, or was encrypted with another key or other parameters";
  const plain = await orFail(
    engine.decrypt(cipherParameters(algorithm, bytes.length), native, bytes),
    "OperationError",
    problem,
  );
  // The engine leaves invalid padding in place.
  if (algorithm.name === "AES-CBC" && plain.byteLength === bytes.length) fail("OperationError", problem);
  return plain;
}

export async function deriveBits(
  algorithm: Algorithm,
  key: CryptoKey,
  length: number | null,
  usage: KeyUsage,
): Promise<ArrayBuffer> {
  const state = usableState(key, algorithm, usage);
  const { name, iterations = 0 } = algorithm;
  const problem = "no bits were derived";
  if (length !== null && !(length >= 0 && length % 8 === 0))
    fail("OperationError", `the length is ${length}; use a multiple of 8`);
  if (name === "ECDH") {
    const { namedCurve = "" } = state.algorithm;
    const peer = stateOf(algorithm.public);
    if (peer.type !== "public" || peer.algorithm.name !== name || peer.algorithm.namedCurve !== namedCurve) {
      fail("InvalidAccessError", `the other key must be a public key for ECDH on ${namedCurve}`);
    }
    const bits = curves[namedCurve].size * 8;
    if ((length ?? bits) > bits)
      fail("OperationError", `the length is ${length}, and ${namedCurve} gives ${bits} bits`);
    const secret = await orFail(
      engine.deriveBits({ name, public: peer.native }, state.native, bits),
      "OperationError",
      problem,
    );
    return secret.slice(0, (length ?? bits) / 8);
  }
  if (length === null) fail("OperationError", `${name} needs a length`);
  if (name === "PBKDF2" && !(iterations >= 1)) fail("OperationError", "PBKDF2 needs at least 1 iteration");
  const parameters = {
    name,
    iterations,
    salt: copyBytes(algorithm.salt, "salt"),
    info: name === "HKDF" ? copyBytes(algorithm.info, "info") : undefined,
  };
  if (name === "PBKDF2" && parameters.salt.length === 0)
    fail("NotSupportedError", "PBKDF2 needs a salt that is not empty");
  const native = await orFail(
    importNative(state, { name, hash: { name: hashName(algorithm.hash) } }),
    "OperationError",
    problem,
  );
  return length === 0
    ? new ArrayBuffer(0)
    : orFail(engine.deriveBits(parameters, native, length), "OperationError", problem);
}
