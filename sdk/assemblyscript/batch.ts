import { addFollowUp } from "./emit";
import { Event, EventTag, parseEvent } from "./event";
import { Failure } from "./failure";
import { FrameReader, FrameWriter } from "./frame";
import { HistoryCursor } from "./history";
import { MAX_REASON, call, readPending, statusOf } from "./host";
import * as imports from "./imports";
import { Document, takeUnseenFailures } from "./json";
import { Message, MessageTag, sendPublish } from "./message";
import { sendCancel, sendTimer } from "./timer";

const enum BatchTag { Event = 1 }
const enum FailTag { Reason = 1, Delay, Index, Status }

/** Handles a batch. Its result settles every event that it has not passed to fail. */
export type BatchHandler = (batch: Batch) => Failure | null;

/** The events of one call of a batch handler. */
export class Batch {
  /** At least one event, of any type. It may be sorted: an index means the event that is there at the time. */
  readonly events: Event[];
  /** Of delivered, once events differs from it. */
  private indexes: Map<Event, i32> = new Map<Event, i32>();

  /** @internal */
  constructor(private delivered: Event[]) {
    this.events = delivered.slice();
  }

  /**
   * Settles events[index] with failure, whatever the handler returns. The last call for
   * an event counts, and null does nothing. It aborts if there is no such event.
   */
  fail(index: i32, failure: Failure | null): void {
    if (!failure) return;
    const request = new FrameWriter()
      .number(FailTag.Index, this.hostIndex(index))
      .number(FailTag.Status, statusOf(failure))
      .number(FailTag.Delay, max<i64>(failure.delayMs, 0))
      .text(FailTag.Reason, failure.reason.substring(0, MAX_REASON));
    const refusal = call(imports.fail, request).failure;
    // To go on would Ack an event that has failed.
    if (refusal) abort("cannot fail event " + index.toString() + " of the batch: " + refusal.reason);
  }

  /** Is like emit, with events[cause] as the cause. It is published only if that event is Acked. */
  emit(
    cause: i32,
    entity: string,
    eventType: string,
    data: Uint8Array,
    meta: Map<string, string> | null = null,
    codec: string = "",
  ): Failure | null {
    return call(imports.emit, addFollowUp(this.causeFrame(EventTag.Cause, cause), entity, eventType, data, meta, codec)).failure;
  }

  /** Is like publish, with events[cause] as the cause. */
  publish(cause: i32, message: Message): Failure | null {
    return sendPublish(this.causeFrame(MessageTag.Cause, cause), message);
  }

  /** Is like setTimer, with events[cause] as the cause. */
  setTimer(
    cause: i32,
    key: string,
    seconds: i64,
    nanos: i32,
    entity: string,
    eventType: string,
    data: Uint8Array,
    meta: Map<string, string> | null = null,
    codec: string = "",
  ): Failure | null {
    const frame = addFollowUp(this.causeFrame(EventTag.Cause, cause), entity, eventType, data, meta, codec);
    return sendTimer(frame, key, seconds, nanos);
  }

  /** Is like cancelTimer, with events[cause] as the cause. */
  cancelTimer(cause: i32, key: string): Failure | null {
    return sendCancel(this.causeFrame(EventTag.Cause, cause), key);
  }

  /** Is like history, up to events[cause]. */
  history(cause: i32, entity: string): HistoryCursor {
    return new HistoryCursor(entity, this.hostIndex(cause) + 1);
  }

  /** Starts a frame that names events[cause] under this tag. */
  private causeFrame(tag: i32, cause: i32): FrameWriter {
    return new FrameWriter().number(tag, this.hostIndex(cause) + 1);
  }

  /** Returns the position at which the host delivered events[index]. */
  private hostIndex(index: i32): i32 {
    const ev = this.events[index];
    if (index < this.delivered.length && this.delivered[index] == ev) return index;
    if (this.indexes.size == 0) {
      for (let i = 0; i < this.delivered.length; i++) this.indexes.set(this.delivered[i], i);
    }
    if (!this.indexes.has(ev)) abort("events has an event that the host did not deliver; change events in place, and do not replace them");
    return this.indexes.get(ev);
  }
}

let registered: BatchHandler | null = null;

/** Set by onBatch, so that a module without a batch handler does not import fail. */
export let serveBatch: ((size: i32) => Failure | null) | null = null;

/** Registers the handler of a reactor that has the batch setting. Call it at the top level of a file. */
export function onBatch(handler: BatchHandler): void {
  if (registered) abort("onBatch was called twice; call it once, and route by ev.type in its handler");
  registered = handler;
  serveBatch = serve;
  imports.readyBatch();
}

function serve(size: i32): Failure | null {
  const events: Event[] = [];
  for (const field = new FrameReader(readPending(size)); field.next(); ) {
    if (field.tag == BatchTag.Event) events.push(parseEvent(field.bytes()));
  }
  const result = registered!(new Batch(events));
  const unseen = takeUnseenFailures();
  if (unseen) failOwners(new Batch(events), unseen);
  return result;
}

/** Terms each event whose data the handler read as zeros, without checking for failure. */
function failOwners(batch: Batch, unseen: Document[]): void {
  const owners = new Map<Uint8Array, i32>();
  for (let i = 0; i < batch.events.length; i++) owners.set(batch.events[i].data, i);
  for (let i = 0; i < unseen.length; i++) {
    const doc = unseen[i];
    if (!owners.has(doc.data)) doc.abortUnseen();
    batch.fail(owners.get(doc.data), doc.failure);
  }
}
