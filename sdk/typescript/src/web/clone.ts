// structuredClone. The engine's own turns a key named __proto__ into a prototype, and turns a
// Blob or a value that cannot be cloned into an empty object.

import { Blob, File } from "./blob.ts";
import { CryptoKey } from "./crypto/key.ts";
import { DOMException } from "./native.ts";

type Copies = Map<object, unknown>;

type ViewConstructor = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView;

const errorTypes = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

export function structuredClone<T>(value: T, options?: { transfer?: Iterable<ArrayBuffer> }): T {
  const transfer = [...(options?.transfer ?? [])];
  if (!transfer.every((item) => item instanceof ArrayBuffer))
    throw new DOMException("only an ArrayBuffer can be transferred", "DataCloneError");
  const copy = clone(value, new Map()) as T;
  for (const buffer of transfer) buffer.transfer(0);
  return copy;
}

function refuse(kind: string): never {
  throw new DOMException(`a value of type ${kind} cannot be cloned`, "DataCloneError");
}

function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function clone(value: unknown, copies: Copies): unknown {
  if (typeof value === "function" || typeof value === "symbol") refuse(typeof value);
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const kind = kindOf(value);
  const copy = withoutMembers(value, kind, copies);
  copies.set(value, copy);

  if (kind === "Object" || kind === "Array") {
    for (const [key, member] of Object.entries(value)) {
      Object.defineProperty(copy, key, {
        value: clone(member, copies),
        writable: true,
        enumerable: true,
        configurable: true,
      });
    }
  } else if (value instanceof Map && copy instanceof Map) {
    for (const [key, member] of value) copy.set(clone(key, copies), clone(member, copies));
  } else if (value instanceof Set && copy instanceof Set) {
    for (const member of value) copy.add(clone(member, copies));
  } else if (value instanceof Error) {
    Object.defineProperty(copy, "stack", { value: value.stack, writable: true, configurable: true });
    if ("cause" in value)
      Object.defineProperty(copy, "cause", { value: clone(value.cause, copies), writable: true, configurable: true });
  }
  return copy;
}

/** Copies all but the members, which can refer back to the value. */
function withoutMembers(value: object, kind: string, copies: Copies): unknown {
  if (kind === "Object") return {};
  if (Array.isArray(value)) return new Array<unknown>(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const View = Reflect.get(globalThis, kind) as ViewConstructor;
    return new View(
      clone(value.buffer, copies) as ArrayBuffer,
      value.byteOffset,
      (value as { length?: number }).length ?? value.byteLength,
    );
  }
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (Error.isError(value)) return new (errorTypes.find(({ name }) => name === value.name) ?? Error)(value.message);
  if (value instanceof File) return new File([value], value.name, value);
  if (value instanceof Blob) return new Blob([value], value);
  if (value instanceof CryptoKey) return value;
  if (["Boolean", "Number", "String", "BigInt"].includes(kind)) return Object(value.valueOf());
  return refuse(kind);
}
