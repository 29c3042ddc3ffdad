// Where the sandbox differs from Node. The test also type-checks this file.

import { HostError } from "rita-sdk";
import { attempts } from "./checks/check.ts";
import { goKey } from "./checks/crypto.ts";

export async function limits(origin: string): Promise<Record<string, unknown>> {
  const { subtle } = crypto;
  const bytes = new Uint8Array(16).fill(0xff);
  const aes = (name: string): Promise<CryptoKey> => subtle.importKey("raw", bytes, name, false, ["encrypt"]);
  const { spki } = await goKey(origin, "RSA");
  const rsa = (name: string, usage: KeyUsage): Promise<CryptoKey> =>
    subtle.importKey("spki", spki, { name, hash: "SHA-256" }, false, [usage]);
  const redirected = await fetch(`${origin}/status/307`);
  const discarded = await fetch(`${origin}/cut`, { discardBody: true });
  return {
    missing: [
      typeof Intl,
      // @ts-expect-error
      typeof Buffer,
      // @ts-expect-error
      typeof process,
      // @ts-expect-error
      typeof WebSocket,
      // @ts-expect-error
      typeof WebAssembly,
      // @ts-expect-error
      typeof CompressionStream,
      // @ts-expect-error
      typeof window,
      // @ts-expect-error
      typeof redirected.redirected,
    ].filter((type) => type !== "undefined"),
    unsupported: [
      ...new Set(
        await attempts(
          () => aes("AES-KW"),
          () => subtle.importKey("raw", new Uint8Array(32), "Ed25519", false, ["verify"]),
          async () => subtle.encrypt({ name: "AES-GCM", iv: bytes, tagLength: 96 }, await aes("AES-GCM"), bytes),
          async () => subtle.encrypt({ name: "AES-CTR", counter: bytes, length: 8 }, await aes("AES-CTR"), spki),
          async () => subtle.encrypt({ name: "RSA-OAEP", label: bytes }, await rsa("RSA-OAEP", "encrypt"), bytes),
          async () => subtle.verify({ name: "RSA-PSS", saltLength: 0 }, await rsa("RSA-PSS", "verify"), bytes, bytes),
          () =>
            subtle.generateKey(
              { name: "RSA-PSS", hash: "SHA-256", modulusLength: 2048, publicExponent: Uint8Array.of(3) },
              false,
              ["sign"],
            ),
        ),
      ),
    ],
    latin1: await attempts(() => new TextDecoder("latin1")),
    redirected: [redirected.status, redirected.url.slice(origin.length), redirected.statusText],
    discarded: [discarded.status, await discarded.text()],
    denied: await fetch(origin.replace("http:", "https:")).catch(
      (error: unknown) => error instanceof TypeError && error.cause instanceof HostError && error.cause.code,
    ),
    userAgent: self.navigator.userAgent,
  };
}
