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
