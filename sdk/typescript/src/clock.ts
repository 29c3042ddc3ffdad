// The monotonic clock, which counts from the start of the instance.

import { building } from "./engine.ts";

/** The engine's own counts from the build. */
const engineClock = (globalThis as unknown as { performance: { now(): number } }).performance;

let origin = 0;

/** When the instance started, in milliseconds since 1970. It is 0 at build time. */
export let timeOrigin = 0;

/** Runs once in each instance. */
export function startClock(): void {
  origin = engineClock.now();
  timeOrigin = Date.now();
}

/** Returns the milliseconds since the instance started, or 0 at build time. */
export function monotonicMs(): number {
  return building ? 0 : engineClock.now() - origin;
}
