// The events of one call of a batch handler.

import { cancelTimerFor, emitFor, setTimerFor } from "./effects.ts";
import { type Event, type NewEvent, readEvents, type TimerEvent } from "./event.ts";
import { historyFor } from "./history.ts";
import { callHost } from "./host.ts";
import { type Message, publishFor } from "./message.ts";
import { ExplanationTag, reasonOf, type Status, statusOf, writeExplanation } from "./result.ts";
import { runHandler } from "./run.ts";

/** The events of the running batch, in the host's order, and their indexes once one is needed. */
let delivered: readonly Event[] = [];
let indexes: Map<Event, number> | undefined;

/** Returns an event's position in the running batch, from 1. */
function positionOf(event: Event): number {
  indexes ??= new Map(delivered.map((each, index) => [each, index]));
  const index = indexes.get(event);
  if (index === undefined)
    throw new TypeError("the first argument is not an event of the running batch; pass an element of batch.events");
  return index + 1;
}

/** A batch. Each method takes one of its events, which is the cause of what the method does. */
export interface Batch<T = unknown> {
  /** There is at least one. The handler may sort or filter them. */
  readonly events: Event<T>[];
  /** Settles one event as throwing `error` would, whatever the handler's result. The last call for an event counts. */
  fail(event: Event, error: unknown): void;
  /** Queues a follow-up event, which is published only if `cause` is acknowledged. */
  emit(cause: Event, event: NewEvent): Promise<void>;
  publish(cause: Event, message: Message): Promise<void>;
  setTimer(cause: Event, key: string, at: Date | bigint, event: TimerEvent): Promise<void>;
  cancelTimer(cause: Event, key: string): Promise<void>;
  /** Yields the events that were stored before `cause`. */
  history<P = unknown>(cause: Event, entity: string): AsyncGenerator<Event<P>, void, undefined>;
}

/** Runs a handler on a batch frame. */
export function runBatch<T>(handler: (batch: Batch<T>) => unknown, frame: Uint8Array): Status {
  const events = readEvents<T>(frame);
  delivered = [...events];
  const batch: Batch<T> = {
    events,
    fail(event, error) {
      const explanation = writeExplanation(reasonOf(error), error);
      callHost(
        "fail",
        explanation.number(ExplanationTag.index, positionOf(event) - 1).number(ExplanationTag.status, statusOf(error)),
      );
    },
    emit: async (cause, event) => emitFor(positionOf(cause), event),
    publish: async (cause, message) => publishFor(positionOf(cause), message),
    setTimer: async (cause, key, at, event) => setTimerFor(positionOf(cause), key, at, event),
    cancelTimer: async (cause, key) => cancelTimerFor(positionOf(cause), key),
    history: (cause, entity) => historyFor(() => positionOf(cause), entity),
  };
  const status = runHandler(handler, batch, events.length);
  delivered = [];
  indexes = undefined;
  return status;
}
