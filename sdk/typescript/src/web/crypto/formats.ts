// Converts between key material and the formats raw, spki and pkcs8.

import type { Bytes } from "../bytes.ts";
import { curves, fail, type KeyAlgorithm, type KeyType, schemeOf } from "./algorithms.ts";
import { decode, der, encode, encodeInteger } from "./der.ts";
import type { Material } from "./key.ts";

export type BinaryFormat = "raw" | "spki" | "pkcs8";

const rsaOID = "2a864886f70d010101";
const ecOID = "2a8648ce3d0201";

function oid(hex: string): Bytes {
  return encode(der.oid, Uint8Array.fromHex(hex));
}

/** Returns the contents of the AlgorithmIdentifier of an RSA or EC key. */
function identifier({ namedCurve }: KeyAlgorithm): Bytes[] {
  return namedCurve ? [oid(ecOID), oid(curves[namedCurve].oid)] : [oid(rsaOID), encode(der.null)];
}

function checkIdentifier(found: Bytes, algorithm: KeyAlgorithm): void {
  const wanted = identifier(algorithm).slice(0, algorithm.namedCurve ? 2 : 1);
  if (!found.toHex().startsWith(wanted.map((part) => part.toHex()).join(""))) {
    fail("DataError", `the key is not for ${algorithm.namedCurve ?? "RSA"}; pass the algorithm that it was made for`);
  }
}

/** Returns the type of key that the format holds for this algorithm. */
function typeIn(format: BinaryFormat, algorithm: KeyAlgorithm): KeyType {
  const { family } = schemeOf(algorithm);
  if (family === "RSA" || family === "EC") {
    if (format === "pkcs8") return "private";
    if (format === "spki" || (format === "raw" && family === "EC")) return "public";
  } else if (format === "raw") {
    return "secret";
  }
  return fail("NotSupportedError", `a key for ${algorithm.name} has no format ${format}`);
}

export function readBinary(format: BinaryFormat, data: Bytes, algorithm: KeyAlgorithm): Material {
  const type = typeIn(format, algorithm);
  if (format === "raw") return { type, bytes: data };
  const [info] = decode(data, der.sequence);
  if (format === "spki") {
    const [found, bits] = decode(info, der.sequence, der.bitString);
    checkIdentifier(found, algorithm);
    return { type, bytes: bits.slice(1) };
  }
  const [, found, key] = decode(info, der.integer, der.sequence, der.octetString);
  checkIdentifier(found, algorithm);
  return {
    type,
    bytes: algorithm.namedCurve ? decode(decode(key, der.sequence)[0], der.integer, der.octetString)[1] : key,
  };
}

/** `point` is the public half of a private EC key. */
export function writeBinary(
  format: BinaryFormat,
  { type, bytes }: Material,
  algorithm: KeyAlgorithm,
  point: Bytes | undefined,
): Bytes {
  if (typeIn(format, algorithm) !== type) fail("InvalidAccessError", `a ${type} key cannot be exported as ${format}`);
  if (format === "raw") return bytes.slice();
  const bitString = (bits: Bytes): Bytes => encode(der.bitString, Uint8Array.of(0), bits);
  const version = (number: number): Bytes => encodeInteger(Uint8Array.of(number));
  const id = encode(der.sequence, ...identifier(algorithm));
  if (format === "spki") return encode(der.sequence, id, bitString(bytes));
  const key = point
    ? encode(der.sequence, version(1), encode(der.octetString, bytes), encode(der.explicit1, bitString(point)))
    : bytes;
  return encode(der.sequence, version(0), id, encode(der.octetString, key));
}
