// Converts between key material and JSON Web Keys.

import { type Bytes, concatBytes } from "../bytes.ts";
import { curves, fail, type KeyAlgorithm, type KeyUsage, schemeOf } from "./algorithms.ts";
import { decode, der, encode, encodeInteger, withoutLeadingZeros } from "./der.ts";
import type { Material } from "./key.ts";

/** In the order of PKCS #1. A public key has the first two. */
const rsaFields = ["n", "e", "d", "p", "q", "dp", "dq", "qi"] as const;

type BinaryField = (typeof rsaFields)[number] | "k" | "x" | "y";

export interface JsonWebKey extends Partial<Record<BinaryField, string>> {
  kty?: string;
  crv?: string;
  alg?: string;
  use?: string;
  key_ops?: string[];
  ext?: boolean;
}

function keyType(algorithm: KeyAlgorithm): string {
  const { family } = schemeOf(algorithm);
  if (family === "KDF") fail("NotSupportedError", `a key for ${algorithm.name} has no format jwk`);
  return family === "RSA" || family === "EC" ? family : "oct";
}

/** Returns the JWK's `alg`. An EC key has none, because it does not fix a hash. */
function algOf({ name, hash }: KeyAlgorithm, { bytes }: Material): string | undefined {
  if (name.startsWith("AES-")) return `A${bytes.length * 8}${name.slice("AES-".length)}`;
  if (!hash) return undefined;
  const bits = hash.name.slice("SHA-".length);
  if (name === "RSA-OAEP") return bits === "1" ? name : `${name}-${bits}`;
  return (name === "HMAC" ? "HS" : name === "RSA-PSS" ? "PS" : "RS") + bits;
}

/** Returns the numbers of an RSA key, in the order of {@link rsaFields}. */
export function rsaNumbers({ type, bytes }: Material): Bytes[] {
  const isPrivate = type === "private";
  const tags = new Array<number>(isPrivate ? 1 + rsaFields.length : 2).fill(der.integer);
  const numbers = decode(decode(bytes, der.sequence)[0], ...tags);
  return numbers.slice(isPrivate ? 1 : 0).map(withoutLeadingZeros);
}

function field(jwk: JsonWebKey, name: BinaryField, size?: number): Bytes {
  let bytes: Bytes;
  try {
    bytes = Uint8Array.fromBase64((jwk[name] as string).replaceAll("-", "+").replaceAll("_", "/"));
  } catch {
    fail("DataError", `the JWK's ${name} is missing or is not base64url`);
  }
  if (size !== undefined && bytes.length !== size)
    fail("DataError", `the JWK's ${name} has ${bytes.length} bytes, not ${size}`);
  return bytes;
}

function readMaterial(jwk: JsonWebKey, { namedCurve }: KeyAlgorithm): Material {
  if (jwk.kty === "oct") return { type: "secret", bytes: field(jwk, "k") };
  const type = jwk.d === undefined ? "public" : "private";
  if (namedCurve) {
    if (jwk.crv !== namedCurve) fail("DataError", `the JWK's crv is ${jwk.crv}, not ${namedCurve}`);
    const { size } = curves[namedCurve];
    const point = concatBytes([Uint8Array.of(4), field(jwk, "x", size), field(jwk, "y", size)]);
    return { type, bytes: type === "public" ? point : field(jwk, "d", size) };
  }
  const numbers =
    type === "public"
      ? [field(jwk, "n"), field(jwk, "e")]
      : [Uint8Array.of(0), ...rsaFields.map((name) => field(jwk, name))];
  return { type, bytes: encode(der.sequence, ...numbers.map(encodeInteger)) };
}

export function readJWK(
  jwk: JsonWebKey,
  algorithm: KeyAlgorithm,
  extractable: boolean,
  usages: readonly KeyUsage[],
): Material {
  if (typeof jwk !== "object" || jwk === null)
    throw new TypeError("a JWK must be an object; parse its text with JSON.parse");
  if (jwk.kty !== keyType(algorithm)) fail("DataError", `the JWK's kty is ${jwk.kty}, not ${keyType(algorithm)}`);
  if (extractable && jwk.ext === false) fail("DataError", "the JWK is not extractable");
  const use = schemeOf(algorithm).usages.includes("sign") ? "sig" : "enc";
  const refused = usages.find((usage) => (jwk.use ?? use) !== use || jwk.key_ops?.includes(usage) === false);
  if (refused) fail("DataError", `the JWK's use or key_ops does not allow ${refused}`);
  const material = readMaterial(jwk, algorithm);
  const alg = algOf(algorithm, material);
  if (alg && (jwk.alg ?? alg) !== alg) fail("DataError", `the JWK's alg is ${jwk.alg}, not ${alg}`);
  return material;
}

/** `point` is the public half of a private EC key. */
export function writeJWK(material: Material, algorithm: KeyAlgorithm, point: Bytes = material.bytes): JsonWebKey {
  const jwk: JsonWebKey = { kty: keyType(algorithm) };
  const set = (name: BinaryField, bytes: Bytes): void => {
    jwk[name] = bytes.toBase64({ alphabet: "base64url", omitPadding: true });
  };
  if (algorithm.namedCurve) {
    const { size } = curves[algorithm.namedCurve];
    jwk.crv = algorithm.namedCurve;
    set("x", point.subarray(1, 1 + size));
    set("y", point.subarray(1 + size));
    if (material.type === "private") set("d", material.bytes);
    return jwk;
  }
  jwk.alg = algOf(algorithm, material);
  if (material.type === "secret") set("k", material.bytes);
  else for (const [i, number] of rsaNumbers(material).entries()) set(rsaFields[i], number);
  return jwk;
}
