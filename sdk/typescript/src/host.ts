// Calls to the host.

import { call, Failure, type Import } from "./engine.ts";
import { hostError } from "./errors.ts";
import type { FrameWriter } from "./frame.ts";

/**
 * Calls an import, which blocks, and returns its reply or throws a HostError. Make a call that
 * waits for the network from `queueTask`.
 */
export function callHost(name: Import, request: FrameWriter): Uint8Array<ArrayBuffer> {
  const reply = call(name, request.finish());
  if (reply instanceof Failure) throw hostError(reply.code, reply.message);
  return reply;
}

/** Rounds the duration of an option up to whole milliseconds. It refuses 0, which in the ABI means no limit. */
export function wholeMs(option: string, value: number | undefined): number | undefined {
  if (value === undefined) return undefined;
  if (value > 0 && value <= Number.MAX_SAFE_INTEGER) return Math.ceil(value);
  throw new RangeError(`${option} is ${value}; pass a finite number of milliseconds above 0, or leave it out`);
}
