// Which handler gets an event.

import { type Batch, runBatch } from "./batch.ts";
import { building, fieldText, ready, readyBatch } from "./engine.ts";
import { Unprocessable } from "./errors.ts";
import { Event, EventTag } from "./event.ts";
import type { Status } from "./result.ts";
import { runHandler } from "./run.ts";

/** Returning acknowledges the event, throwing Unprocessable dead-letters it, and throwing anything else has it retried. */
export type Handler<T = unknown> = (event: Event<T>) => void | Promise<void>;

const byType = new Map<string, Handler>();
let fallback: Handler | undefined;
let serveBatch: ((frame: Uint8Array) => Status) | undefined;

function checkRegistration(name: string, handler: unknown): void {
  if (!building) throw new Error(`${name} was called in a handler; call it at the top level of the module`);
  if (typeof handler !== "function")
    throw new TypeError(`${name} needs a function as its handler, and got ${typeof handler}`);
}

/** Registers the handler of one event type, whose data is a `T`. Call it at the top level, once for each type. */
export function on<T = unknown>(type: string, handler: Handler<T>): void {
  if (typeof type !== "string" || type === "")
    throw new TypeError("on needs an event type; name one, or use onOther for all types");
  checkRegistration("on", handler);
  if (byType.has(type)) throw new Error(`${type} has two handlers; register one for each event type`);
  byType.set(type, handler as Handler);
}

/** Registers the handler of all events whose type has none of its own. Without it, they are dead-lettered. */
export function onOther<T = unknown>(handler: Handler<T>): void {
  checkRegistration("onOther", handler);
  if (fallback !== undefined)
    throw new Error("onOther was called twice; call it once, and use on to route by event type");
  fallback = handler as Handler;
}

/** Registers the handler of a reactor that has `batch`. Its result settles every event that it has not passed to `batch.fail`. */
export function onBatch<T = unknown>(handler: (batch: Batch<T>) => void | Promise<void>): void {
  checkRegistration("onBatch", handler);
  if (serveBatch !== undefined)
    throw new Error("onBatch was called twice; call it once, and switch on each event's type");
  serveBatch = (frame) => runBatch(handler, frame);
}

/** Tells the host what the module handles. It then calls only the exports that have a handler. */
export function reportHandlers(): void {
  ready(byType.size + (fallback === undefined ? 0 : 1));
  if (serveBatch !== undefined) readyBatch();
}

function unrouted(event: Event): never {
  throw new Unprocessable(`no handler for event type ${event.type}`);
}

export function handle(frame: Uint8Array<ArrayBuffer>): Status {
  return runHandler(byType.get(fieldText(frame, EventTag.type)) ?? fallback ?? unrouted, new Event(frame), 1);
}

export function handleBatch(frame: Uint8Array): Status {
  if (serveBatch === undefined) throw new Error("the module has no handler of batches; register one with onBatch");
  return serveBatch(frame);
}
