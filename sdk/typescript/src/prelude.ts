// A script that runs before the bundle, so that it can report even a bundle that does not parse.

import { hook, importNumbers, shim } from "./shim.ts";
import { mapFrames, type Origins } from "./stack.ts";

// bundle.mjs sets this global. It is deleted so that the module does not hold the places twice.
const given = globalThis as { __origins?: { files: string[]; base64Places: string } };
const origins: Origins = {
  files: given.__origins?.files ?? [],
  places: new Uint32Array(Uint8Array.fromBase64(given.__origins?.base64Places ?? "").buffer),
};
delete given.__origins;

// The engine's own, whatever the bundle does to the globals.
const engine = globalThis as unknown as {
  Error: { stackTraceLimit: number };
  TextEncoder: new () => { encode(text: string): Uint8Array };
};
const encoder = new engine.TextEncoder();

shim.mapStack = (stack) => mapFrames(origins, stack);

shim.explain = (reason) => {
  const text = encoder.encode(reason);
  const frame = new Uint8Array(5 + text.length);
  frame[0] = 1;
  new DataView(frame.buffer).setUint32(1, text.length, true);
  frame.set(text, 5);
  shim.call(importNumbers.explain, frame);
};

Math.random = shim.random;

function describe(error: unknown): string {
  if (!(error instanceof Error)) {
    return typeof error === "object" ? JSON.stringify(error) : String(error);
  }
  return `${error}\n${shim.mapStack(error.stack ?? "")}`.trimEnd();
}

function currentStack(): string {
  const limit = engine.Error.stackTraceLimit;
  engine.Error.stackTraceLimit = 64; // enough to get from inside a package to its importer
  const stack = String(new Error().stack);
  engine.Error.stackTraceLimit = limit;
  return shim.mapStack(stack).trimEnd();
}

const unhandled = new Map<Promise<unknown>, unknown>();

/** Runs the jobs that top-level code has left, and returns why the build fails, or "". */
function finish(bundle: Promise<unknown>): string {
  let failure = "a top-level await never ends; nothing is left that could settle its promise";
  let ended = false;
  const end = (text: string): void => {
    failure = text;
    ended = true;
  };
  bundle.then(
    () => end(""),
    (error: unknown) => end(`top-level code failed: ${describe(error)}`),
  );
  try {
    shim.runJobs();
  } catch (error) {
    return `top-level code failed: ${describe(error)}`;
  }
  if (unhandled.size > 0 && !(ended && failure)) {
    return `top-level code left a rejected promise unhandled: ${describe(unhandled.values().next().value)}`;
  }
  return failure;
}

shim.setHook(hook.rejection, (promise: Promise<unknown>, reason: unknown, handled: boolean) => {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
});
shim.setHook(hook.crash, (error: unknown) => shim.explain(describe(error)));
shim.setHook(hook.describe, describe);
shim.setHook(hook.stack, currentStack);
shim.setHook(hook.finish, finish);
