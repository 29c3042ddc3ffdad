import { addFollowUp } from "./emit";
import { EventTag } from "./event";
import { Failure } from "./failure";
import { FrameWriter } from "./frame";
import { call } from "./host";
import * as imports from "./imports";

/**
 * Has an event delivered to this reactor alone at a time since 1970 UTC, with timer set; needs
 * timers = true. An empty entity means that of the event being handled. A time in the
 * past falls due at once.
 *
 * The timer is set only if the handler returns null, before the Ack. It replaces any other
 * of the same key. A key is up to 1 KiB, and is private to the reactor and the event's
 * tenant. A batch handler uses Batch.setTimer instead.
 */
export function setTimer(
  key: string,
  seconds: i64,
  nanos: i32,
  entity: string,
  eventType: string,
  data: Uint8Array,
  meta: Map<string, string> | null = null,
  codec: string = "",
): Failure | null {
  return sendTimer(addFollowUp(new FrameWriter(), entity, eventType, data, meta, codec), key, seconds, nanos);
}

/** Removes the timer of a key, which need not exist, on the terms of setTimer. */
export function cancelTimer(key: string): Failure | null {
  return sendCancel(new FrameWriter(), key);
}

/** Adds the key and time to the frame of an event, and sends it. */
export function sendTimer(frame: FrameWriter, key: string, seconds: i64, nanos: i32): Failure | null {
  frame.text(EventTag.TimerKey, key).number(EventTag.Seconds, seconds).number(EventTag.Nanos, nanos);
  return call(imports.timerSet, frame).failure;
}

/** Adds the key to frame, and sends it. */
export function sendCancel(frame: FrameWriter, key: string): Failure | null {
  return call(imports.timerCancel, frame.text(EventTag.TimerKey, key)).failure;
}
