// Follow-up events and timers, which take effect only if their cause is acknowledged.

import { EventTag, type NewEvent, type TimerEvent, writeEvent } from "./event.ts";
import { FrameWriter } from "./frame.ts";
import { callHost } from "./host.ts";

/** Queues a follow-up event, which `allow_emit` must match. It is published only if the handler succeeds. */
export async function emit(event: NewEvent): Promise<void> {
  emitFor(undefined, event);
}

/**
 * Has an event delivered to this reactor at a time, which as a bigint is in nanoseconds since 1970.
 * It needs `timers = true`, replaces any timer of the same key, and is set only if the handler succeeds.
 */
export async function setTimer(key: string, at: Date | bigint, event: TimerEvent): Promise<void> {
  setTimerFor(undefined, key, at, event);
}

/** Removes the timer of a key, which need not exist, if the handler succeeds. */
export async function cancelTimer(key: string): Promise<void> {
  cancelTimerFor(undefined, key);
}

export function emitFor(cause: number | undefined, event: NewEvent): void {
  callHost("emit", writeEvent(event, cause));
}

export function setTimerFor(cause: number | undefined, key: string, at: Date | bigint, event: TimerEvent): void {
  if (typeof at !== "bigint" && !(at instanceof Date && Number.isFinite(at.getTime()))) {
    throw new TypeError(`the time of the timer ${key} is ${String(at)}; pass a valid Date`);
  }
  const second = 1_000_000_000n;
  const nanos = typeof at === "bigint" ? at : BigInt(at.getTime()) * 1_000_000n;
  const within = ((nanos % second) + second) % second;
  const frame = writeEvent(event, cause).text(EventTag.timerKey, key);
  callHost("timer_set", frame.number(EventTag.seconds, (nanos - within) / second).number(EventTag.nanoseconds, within));
}

export function cancelTimerFor(cause: number | undefined, key: string): void {
  callHost("timer_cancel", new FrameWriter().text(EventTag.timerKey, key).number(EventTag.cause, cause));
}
