import { attempt, attempts, type Checks, hex, utf8 } from "./check.ts";

const { subtle } = crypto;
const message = utf8("message");
const bytes = (length: number): Uint8Array<ArrayBuffer> => Uint8Array.from({ length }, (_, i) => i + 1);
const hashes = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];

/** A key pair that Go made, and what Go made with it of `message`. */
export async function goKey(origin: string, name: string): Promise<Record<string, Uint8Array>> {
  const fields = (await (await fetch(`${origin}/key/${name}`)).json()) as Record<string, string>;
  return Object.fromEntries(
    Object.entries(fields).map(([field, value]) => [field, Uint8Array.from(atob(value), (char) => char.charCodeAt(0))]),
  );
}

function describe({ type, extractable, usages, algorithm }: CryptoKey): unknown[] {
  const { name, hash, length, namedCurve, modulusLength, publicExponent } = algorithm;
  return [
    type,
    extractable,
    usages.toSorted(),
    name,
    hash,
    length,
    namedCurve,
    modulusLength,
    publicExponent && hex(publicExponent),
  ];
}

/** Imports the key, passes it through a JWK, and returns it with each of its forms. */
async function roundTrip(
  format: "raw" | "spki" | "pkcs8",
  data: Uint8Array,
  algorithm: Algorithm,
  usages: KeyUsage[],
): Promise<[CryptoKey, unknown]> {
  const jwk = await subtle.exportKey("jwk", await subtle.importKey(format, data, algorithm, true, usages));
  const key = await subtle.importKey("jwk", jwk, algorithm, true, usages);
  return [key, [describe(key), Object.entries(jwk).sort(), hex(await subtle.exportKey(format, key))]];
}

async function signatures(origin: string, keyName: string, algorithm: Algorithm): Promise<unknown> {
  const made = await goKey(origin, keyName);
  const [privateKey, privateForms] = await roundTrip("pkcs8", made.pkcs8, algorithm, ["sign"]);
  const [publicKey, publicForms] = await roundTrip("spki", made.spki, algorithm, ["verify"]);
  const verified = [made[algorithm.name], await subtle.sign(algorithm, privateKey, message), bytes(64)].map(
    (signature) => subtle.verify(algorithm, publicKey, signature, message),
  );
  return [privateForms, publicForms, await Promise.all(verified)];
}

export const webCrypto: Checks = {
  "random values": () =>
    attempts(
      () => /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()),
      () => crypto.getRandomValues(new BigUint64Array(2)).every((number) => number > 0n),
      () => crypto.getRandomValues(new Float32Array(1) as never),
      () => crypto.getRandomValues(new Uint8Array(65537)),
    ),
  digests: () =>
    attempts(
      ...[...hashes, "sha-256", "MD5"].map((hash) => async () => hex(await subtle.digest(hash, message.subarray(1)))),
      async () => hex(await subtle.digest("SHA-256", new ArrayBuffer(0))),
      () => subtle.digest("SHA-256", "text" as never),
    ),
  HMAC: () =>
    Promise.all(
      hashes.map(async (hash) => {
        const [key, forms] = await roundTrip("raw", bytes(200), { name: "hmac", hash }, ["sign", "verify"]);
        const signature = await subtle.sign("HMAC", key, message);
        const generated = await subtle.generateKey({ name: "HMAC", hash }, false, ["sign"]);
        return [
          forms,
          hex(signature),
          await subtle.verify("HMAC", key, signature, message),
          await subtle.verify("HMAC", key, signature.slice(0, 8), message),
          describe(generated),
        ];
      }),
    ),
  AES: () =>
    Promise.all(
      [
        { name: "AES-GCM", iv: bytes(12), additionalData: bytes(3) },
        { name: "AES-CBC", iv: bytes(16) },
        { name: "AES-CTR", counter: bytes(16), length: 64 },
      ].map(async (algorithm, i) => {
        const [key, forms] = await roundTrip("raw", bytes(16 + 8 * i), algorithm, ["encrypt", "decrypt"]);
        const sealed = await subtle.encrypt(algorithm, key, bytes(40));
        return attempts(
          () => [forms, hex(sealed)],
          async () => hex(await subtle.encrypt(algorithm, key, bytes(0))),
          async () => hex(await subtle.decrypt(algorithm, key, sealed)),
          async () => hex(await subtle.decrypt(algorithm, key, bytes(32))),
        );
      }),
    ),
  "HKDF and PBKDF2": () =>
    Promise.all(
      [
        { name: "HKDF", hash: "SHA-512", salt: bytes(0), info: bytes(0) },
        { name: "HKDF", hash: "SHA-256", salt: bytes(8), info: bytes(4) },
        { name: "PBKDF2", hash: "SHA-1", salt: bytes(8), iterations: 10 },
        { name: "PBKDF2", hash: "SHA-384", salt: bytes(1), iterations: 2 },
      ].map(async (algorithm) => {
        const key = await subtle.importKey("raw", message, algorithm.name, false, ["deriveBits", "deriveKey"]);
        const derived = await subtle.deriveKey(algorithm, key, { name: "HMAC", hash: "SHA-256" }, true, ["sign"]);
        return [
          describe(key),
          hex(await subtle.deriveBits(algorithm, key, 136)),
          hex(await subtle.exportKey("raw", derived)),
        ];
      }),
    ),
  "RSASSA-PKCS1-v1_5": (origin) => signatures(origin, "RSA", { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }),
  "RSA-PSS": (origin) => signatures(origin, "RSA", { name: "RSA-PSS", hash: "SHA-256", saltLength: 32 }),
  ECDSA: (origin) =>
    Promise.all(
      ["P-256", "P-384", "P-521"].map((namedCurve) =>
        signatures(origin, namedCurve, { name: "ECDSA", namedCurve, hash: "SHA-256" }),
      ),
    ),
  "RSA-OAEP": async (origin) => {
    const algorithm = { name: "RSA-OAEP", hash: "SHA-256" };
    const made = await goKey(origin, "RSA");
    const [publicKey, forms] = await roundTrip("spki", made.spki, algorithm, ["encrypt"]);
    const privateKey = await subtle.importKey("pkcs8", made.pkcs8, algorithm, false, ["decrypt"]);
    const sealed = [made["RSA-OAEP"], await subtle.encrypt(algorithm, publicKey, message)];
    return [
      forms,
      await attempts(...sealed.map((data) => async () => hex(await subtle.decrypt(algorithm, privateKey, data)))),
    ];
  },
  ECDH: async (origin) => {
    const algorithm = { name: "ECDH", namedCurve: "P-256" };
    const made = await goKey(origin, "P-256");
    const privateKey = await subtle.importKey("pkcs8", made.pkcs8, algorithm, false, ["deriveBits"]);
    const point = await subtle.exportKey("raw", await subtle.importKey("spki", made.spki, algorithm, true, []));
    const publicKey = await subtle.importKey("raw", point, algorithm, true, []);
    const other = await subtle.generateKey(algorithm, false, ["deriveBits"]);
    const shared = async (own: CryptoKey, peer: CryptoKey): Promise<string> =>
      hex(await subtle.deriveBits({ name: "ECDH", public: peer }, own, 128));
    return [
      hex(point),
      await shared(privateKey, publicKey),
      describe(other.privateKey),
      describe(other.publicKey),
      (await shared(privateKey, other.publicKey)) === (await shared(other.privateKey, publicKey)),
    ];
  },
  "keys are wrapped": async () => {
    const algorithm = { name: "AES-GCM", iv: bytes(12), length: 256 };
    const wrapping = await subtle.generateKey(algorithm, false, ["wrapKey", "unwrapKey"]);
    const key = await subtle.importKey("raw", bytes(16), "AES-CBC", true, ["encrypt"]);
    const wrapped = await subtle.wrapKey("jwk", key, wrapping, algorithm);
    const unwrapped = await subtle.unwrapKey("jwk", wrapped, wrapping, algorithm, "AES-CBC", true, ["encrypt"]);
    return [
      hex(await subtle.exportKey("raw", unwrapped)),
      await attempt(() => subtle.encrypt(algorithm, wrapping, message)),
    ];
  },
  "a wrong key is refused": async (origin) => {
    const hmac = { name: "HMAC", hash: "SHA-256" };
    const key = await subtle.importKey("raw", bytes(32), hmac, false, ["verify"]);
    const { spki } = await goKey(origin, "P-256");
    const ecdsa = (namedCurve: string, data: Uint8Array) => (): Promise<CryptoKey> =>
      subtle.importKey("spki", data, { name: "ECDSA", namedCurve }, true, ["verify"]);
    return attempts(
      () => subtle.sign("HMAC", key, message),
      () => subtle.verify({ name: "ECDSA", hash: "SHA-256" }, key, message, message),
      () => subtle.importKey("raw", bytes(32), hmac, false, ["encrypt"]),
      () => subtle.importKey("raw", bytes(32), hmac, false, []),
      () => subtle.importKey("raw", bytes(15), "AES-GCM", false, ["encrypt"]),
      () => subtle.importKey("jwk", { kty: "oct", k: "AQID", alg: "HS512" }, hmac, false, ["sign"]),
      () => subtle.importKey("jwk", { kty: "oct", k: "AQID", key_ops: ["verify"] }, hmac, false, ["sign"]),
      () => subtle.exportKey("raw", key).catch(() => "refused"),
      ecdsa("P-384", spki),
      ecdsa("P-256", spki.subarray(0, -1)),
      ecdsa("P-256", spki.with(-1, spki[spki.length - 1] ^ 1)),
    );
  },
};
