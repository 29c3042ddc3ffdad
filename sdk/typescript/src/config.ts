// The reactor's config and secrets.

import { HostError } from "./errors.ts";
import { FrameWriter } from "./frame.ts";
import { callHost } from "./host.ts";
import { decodeText } from "./text.ts";

const keyTag = 1;

/** Returns a value of the reactor's `config`. Without one, it returns `fallback` if that is given, and otherwise throws a HostError. */
export function config(key: string, fallback?: string): string {
  try {
    return decodeText(callHost("config", new FrameWriter().text(keyTag, key)));
  } catch (error) {
    if (fallback !== undefined && error instanceof HostError && error.code === "not_found") return fallback;
    throw error;
  }
}

/** Returns a value of the reactor's `secrets`, or throws a HostError. */
export function secret(name: string): string {
  return decodeText(callHost("secret", new FrameWriter().text(keyTag, name)));
}
