// The globals that rest on the event loop, the clock and the log. Those of the web are in web/.

import { monotonicMs, timeOrigin } from "./clock.ts";
import { hostConsole } from "./console.ts";
import { startTimer, stopTimer } from "./loop.ts";

declare global {
  /** The event waits for the timer, even after its handler has returned. */
  function setTimeout<A extends unknown[]>(callback: (...args: A) => void, delayMs?: number, ...args: A): number;
  function setTimeout(callback: (value: undefined) => void, delayMs?: number): number;
  /** The interval ends when the handler's promise settles. */
  function setInterval<A extends unknown[]>(callback: (...args: A) => void, delayMs?: number, ...args: A): number;
  function clearTimeout(id: number | undefined): void;
  function clearInterval(id: number | undefined): void;
  function queueMicrotask(callback: () => void): void;
  var console: typeof hostConsole;
  /** Counts from the start of the instance. */
  var performance: { now(): number; readonly timeOrigin: number };
}

const maxDelayMs = 2 ** 31 - 1;

function start(repeat: boolean, callback: unknown, delayMs: unknown, args: unknown[]): number {
  if (typeof callback !== "function") throw new TypeError("the first argument of a timer must be a function");
  const delay = Math.min(Math.max(Number(delayMs) || 0, repeat ? 1 : 0), maxDelayMs);
  return startTimer(() => callback(...args), delay, { repeat, keepAlive: !repeat });
}

const clear = (id: unknown): void => stopTimer(Number(id));

Object.assign(globalThis, {
  setTimeout: (callback: unknown, delayMs?: unknown, ...args: unknown[]) => start(false, callback, delayMs, args),
  setInterval: (callback: unknown, delayMs?: unknown, ...args: unknown[]) => start(true, callback, delayMs, args),
  clearTimeout: clear,
  clearInterval: clear,
  console: hostConsole,
  performance: {
    now: monotonicMs,
    get timeOrigin() {
      return timeOrigin;
    },
  },
});
