// The SDK's only contract with the engine. `rita-host build` links the engine with a shim,
// which defines the global `__rita`. It then runs the bundle's top-level code, and saves the
// engine's memory as the module.

import { hook, importNumbers, shim } from "./shim.ts";

/**
 * An import of rita_v1 that takes a frame. A module has the newer ones only if its bundle has
 * their names as strings.
 */
export type Import = Exclude<keyof typeof importNumbers, "read">;

/** A failed import: the ABI's negative code, and the host's message. */
export class Failure {
  constructor(
    readonly code: number,
    readonly message: string,
  ) {}
}

/** Whether top-level code is running in `rita-host build`. It is false in every instance. */
export let building = true;

const empty = new Uint8Array(0);

function read(length: number): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(length);
  shim.call(importNumbers.read, bytes);
  return bytes;
}

/**
 * Calls an import, and returns its reply, which the caller owns. At build time `log` prints
 * to the build's output, and any other import fails the build.
 */
export function call(name: Import, request: Uint8Array): Uint8Array<ArrayBuffer> | Failure {
  const length = shim.call(importNumbers[name], request);
  if (length > 0) return read(length);
  if (length === 0) return empty;
  const message = read(shim.call(importNumbers.read, empty));
  return new Failure(length, text(message, 0, message.length));
}

/** Decodes a range of UTF-8. Invalid bytes become U+FFFD, and a BOM is kept. */
export const text: (bytes: Uint8Array, start: number, end: number) => string = shim.text;

/**
 * Returns the offset of the value of a frame's first field with this tag, or -1. The value's
 * length is in the four bytes before it. This is much faster than a loop in JavaScript.
 */
export const findField: (frame: Uint8Array, tag: number) => number = shim.findField;

/** Returns the text of a frame's first field with this tag, or "". */
export const fieldText: (frame: Uint8Array, tag: number) => string = shim.fieldText;

/**
 * Returns 2 for JSON that is nested over 1,000 levels deep, which could exhaust the stack. Otherwise it
 * returns 1 if a number has over 15 digits before its point or a positive exponent, or if an escape may be
 * a surrogate, and 0 if JSON.parse reads the range exactly. It does not check the syntax.
 */
export const scanJSON: (bytes: Uint8Array, start: number, end: number) => number = shim.scanJSON;

/** Reports whether a value is a promise that is fulfilled with undefined. This is much faster than `then`. */
export const isDone: (value: unknown) => boolean = shim.isDone;

/**
 * Runs promise jobs and microtasks until none is pending. If a microtask throws, so does this,
 * and the remaining jobs stay pending.
 */
export const runJobs: () => void = shim.runJobs;

/** Blocks the instance. The time may have a fraction. The handler's time limit ends a sleep with a fault. */
export const sleep: (milliseconds: number) => void = shim.sleep;

/** The import `ready`. Call it from {@link Hooks.initialize}. */
export const ready: (handlers: number) => void = shim.ready;

/** The import `ready_batch`. Call it from {@link Hooks.initialize}. */
export const readyBatch: () => void = shim.readyBatch;

/** What the module's exports call. An error that escapes from a hook is a `trap` fault, with the error as its reason. */
export interface Hooks {
  /** Runs once in each instance, before any event. */
  initialize(): void;
  /** Takes an event frame, which it owns, and returns 0 (Ack), 1 (Nak) or 2 (Term). */
  handle(frame: Uint8Array<ArrayBuffer>): number;
  /** Takes a batch frame, and returns as `handle` does. */
  handleBatch(frame: Uint8Array<ArrayBuffer>): number;
  /**
   * Runs when a promise with no handler is rejected, and again with `handled` if it gets one later.
   * It is not called at build time, where an unhandled rejection fails the build.
   */
  rejection(promise: Promise<unknown>, reason: unknown, handled: boolean): void;
}

/** Sets the hooks. The runtime calls it once, at its top level. */
export function setHooks(hooks: Hooks): void {
  shim.setHook(hook.handle, (length: number) => hooks.handle(read(length)));
  shim.setHook(hook.handleBatch, (length: number) => hooks.handleBatch(read(length)));
  shim.setHook(hook.initialize, () => {
    building = false;
    shim.setHook(hook.rejection, hooks.rejection);
    hooks.initialize();
  });
}

/**
 * Fails the build, even if the caller catches errors, naming the user's line and the fix.
 * `what` completes "top-level code asked for", as in "a timer". Call it only while {@link building}.
 * {@link call}, Math.random and the random bytes of `crypto` do this themselves.
 */
export function refuseAtBuild(what: string): never {
  shim.explain(what); // At build time this does not return.
  throw new Error(`top-level code asked for ${what}`);
}

/**
 * Rewrites the `stack` of an Error, which has only lines such as "    at f (bundle.js:1:2)", to
 * the user's files and lines. It leaves out the frames of the SDK, and keeps any other text.
 */
export function mapStack(stack: string): string {
  return shim.mapStack(stack);
}
