// CryptoKey. The engine's keys report the wrong usages and fix a hash too early, so each is
// wrapped, and the engine only computes.

import type { Bytes } from "../bytes.ts";
import { engineCrypto, type NativeFormat, type NativeKey } from "../native.ts";
import { setTag } from "../tag.ts";
import { allowedUsages, fail, type KeyAlgorithm, type KeyType, type KeyUsage } from "./algorithms.ts";

/** A key's value: secret bytes, PKCS #1 for RSA, or a curve's scalar or point. */
export interface Material {
  readonly type: KeyType;
  readonly bytes: Bytes;
}

export interface CryptoKeyPair {
  privateKey: CryptoKey;
  publicKey: CryptoKey;
}

interface KeyState extends Material {
  readonly algorithm: KeyAlgorithm;
  readonly extractable: boolean;
  readonly usages: readonly KeyUsage[];
  /** HKDF and PBKDF2 import the key again for each derivation, which names the hash. */
  readonly native: NativeKey;
}

export let newKey: (state: KeyState) => CryptoKey;

export let stateOf: (key: CryptoKey | undefined) => KeyState;

const internal = Symbol();

export class CryptoKey {
  readonly #state: KeyState;

  private constructor(key: symbol, state: KeyState) {
    if (key !== internal)
      throw new TypeError("a CryptoKey has no constructor; use crypto.subtle.importKey or generateKey");
    this.#state = state;
  }

  get type(): KeyType {
    return this.#state.type;
  }

  get algorithm(): KeyAlgorithm {
    return this.#state.algorithm;
  }

  get extractable(): boolean {
    return this.#state.extractable;
  }

  get usages(): KeyUsage[] {
    return [...this.#state.usages];
  }

  static {
    newKey = (state) => new CryptoKey(internal, state);
    stateOf = (key) => {
      if (!(key instanceof CryptoKey))
        throw new TypeError("the key must be a CryptoKey, such as crypto.subtle.importKey resolves to");
      return key.#state;
    };
  }
}

setTag(CryptoKey, "CryptoKey");

/** Returns the state of a key that is for this algorithm and usage. */
export function usableState(key: CryptoKey, algorithm: { name: string }, usage: KeyUsage): KeyState {
  const state = stateOf(key);
  if (state.algorithm.name !== algorithm.name)
    fail("InvalidAccessError", `the key is for ${state.algorithm.name}, not ${algorithm.name}`);
  if (!state.usages.includes(usage)) fail("InvalidAccessError", `the key's usages do not include ${usage}`);
  return state;
}

const nativeFormats: Readonly<Record<KeyType, NativeFormat>> = { secret: "raw", private: "pkcs8", public: "spki" };

/**
 * Runs a call that makes keys. The engine passes each key's usages to Object.freeze and never
 * releases what that returns, which would leak memory with every key.
 */
export function withoutFreeze<T>(call: () => T): T {
  const { freeze } = Object;
  Reflect.set(Object, "freeze", () => {});
  try {
    return call();
  } finally {
    Reflect.set(Object, "freeze", freeze);
  }
}

export function importNative({ type, bytes }: Material, algorithm: KeyAlgorithm): Promise<NativeKey> {
  return withoutFreeze(() =>
    engineCrypto.subtle.importKey(nativeFormats[type], bytes, algorithm, true, [...allowedUsages(algorithm, type)]),
  );
}

/** Returns the material of a key of the engine, or of the public half of a private one. */
export async function exportNative(native: NativeKey, type: KeyType): Promise<Material> {
  return { type, bytes: new Uint8Array(await engineCrypto.subtle.exportKey(nativeFormats[type], native)) };
}
