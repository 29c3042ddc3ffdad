// Binary data, as the web APIs take and return it.

export type BufferSource = ArrayBufferView | ArrayBuffer;

export type Bytes = Uint8Array<ArrayBuffer>;

export function isBufferSource(value: unknown): value is BufferSource {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/** Returns a copy, so that the caller may change its buffer afterwards. `what` names the argument in the error. */
export function copyBytes(source: unknown, what: string): Bytes {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  if (source instanceof ArrayBuffer) return new Uint8Array(source.slice(0));
  throw new TypeError(`${what} must be an ArrayBuffer or a view of one; convert a string with TextEncoder`);
}

export function concatBytes(parts: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
