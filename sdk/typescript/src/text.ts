// UTF-8, without the web's classes, which are slower.

import { text } from "./engine.ts";

declare const TextEncoder: new () => { encode(text: string): Uint8Array<ArrayBuffer> };
const encoder = new TextEncoder();

/** Encodes text. Half a surrogate pair becomes U+FFFD. */
export function encodeText(value: string): Uint8Array<ArrayBuffer> {
  return encoder.encode(value);
}

/** Decodes a range of UTF-8. As in the other SDKs, each invalid byte becomes one U+FFFD. */
export function decodeText(bytes: Uint8Array, start = 0, end = bytes.length): string {
  const decoded = text(bytes, start, end);
  if (decoded.length === end - start || (decoded.isWellFormed() && !decoded.includes("\ufffd"))) return decoded;

  // The engine replaces several invalid bytes at once, and accepts encoded surrogates.
  let repaired = "";
  let valid = start;
  for (let at = start; at < end; ) {
    const size = characterSize(bytes, at, end);
    if (size === 0) {
      repaired += `${text(bytes, valid, at)}\ufffd`;
      valid = at + 1;
    }
    at += size || 1;
  }
  return repaired + text(bytes, valid, end);
}

/** Returns the size of the character that starts at `at`, or 0 if it is invalid. */
function characterSize(bytes: Uint8Array, at: number, end: number): number {
  const first = bytes[at];
  if (first < 0x80) return 1;
  const size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (first < 0xc2 || first > 0xf4 || at + size > end) return 0;
  const second = bytes[at + 1];
  if (second < (first === 0xe0 ? 0xa0 : first === 0xf0 ? 0x90 : 0x80)) return 0;
  if (second > (first === 0xed ? 0x9f : first === 0xf4 ? 0x8f : 0xbf)) return 0;
  for (let i = 2; i < size; i++) if ((bytes[at + i] & 0xc0) !== 0x80) return 0;
  return size;
}
