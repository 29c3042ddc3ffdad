// As much of DER as keys need.

import { type Bytes, concatBytes } from "../bytes.ts";
import { fail } from "./algorithms.ts";

export const der = {
  integer: 0x02,
  bitString: 0x03,
  octetString: 0x04,
  null: 0x05,
  oid: 0x06,
  sequence: 0x30,
  explicit1: 0xa1,
} as const;

export function encode(tag: number, ...contents: Uint8Array[]): Bytes {
  const value = concatBytes(contents);
  const size = value.length;
  if (size > 0xffff) fail("DataError", "the key is too large");
  const length = size < 0x80 ? [size] : size <= 0xff ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return concatBytes([Uint8Array.of(tag, ...length), value]);
}

export function withoutLeadingZeros(number: Bytes): Bytes {
  const first = number.findIndex((byte) => byte !== 0);
  return number.slice(first < 0 ? -1 : first);
}

/** Encodes an unsigned big-endian number. */
export function encodeInteger(number: Bytes): Bytes {
  const digits = withoutLeadingZeros(number);
  return encode(der.integer, new Uint8Array(digits[0] >= 0x80 ? 1 : 0), digits);
}

/** Returns the contents of the first elements, which must have these tags. Any later elements are ignored. */
export function decode<const Tags extends readonly number[]>(
  bytes: Bytes,
  ...tags: Tags
): { [K in keyof Tags]: Bytes } {
  let at = 0;
  return tags.map((tag) => {
    const found = bytes[at++];
    let size = bytes[at++] ?? 0;
    if (size >= 0x80) {
      const digits = bytes.subarray(at, at + size - 0x80);
      at += size - 0x80;
      size = digits.reduce((sum, digit) => sum * 256 + digit, 0);
    }
    if (found !== tag || at + size > bytes.length) {
      fail(
        "DataError",
        'the key is not in this format; "pkcs8" and "spki" take the decoded base64 of a PEM PRIVATE KEY and PUBLIC KEY',
      );
    }
    at += size;
    return bytes.slice(at - size, at);
  }) as { [K in keyof Tags]: Bytes };
}
