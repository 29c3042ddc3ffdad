// Events, as they arrive and as a handler writes them.

import { fieldText } from "./engine.ts";
import { Undecodable } from "./errors.ts";
import { field, FrameReader, FrameWriter } from "./frame.ts";
import { type Content, encodeContent, Payload } from "./payload.ts";

/** The tags of an event frame. */
export enum EventTag {
  id = 1,
  entity,
  type,
  tenant,
  subject,
  codec,
  seconds,
  nanoseconds,
  data,
  meta,
  sequence,
  attempt,
  redelivered,
  idempotencyKey,
  redriven,
  replayed,
  cause,
  timer,
  timerKey,
}

/** One delivery of an event, whose `data` is a `T`. Reading `data` that is not JSON throws Unprocessable. */
export class Event<T = unknown> extends Payload<T> {
  /** Unique within the store. */
  get id(): string {
    return fieldText(this.frame, EventTag.id);
  }

  /** Such as "order.1001". */
  get entity(): string {
    return fieldText(this.frame, EventTag.entity);
  }

  /** Such as "order-shipped". */
  get type(): string {
    return fieldText(this.frame, EventTag.type);
  }

  /** Empty in a store without tenants. */
  get tenant(): string {
    return fieldText(this.frame, EventTag.tenant);
  }

  get subject(): string {
    return fieldText(this.frame, EventTag.subject);
  }

  /** "json", "msgpack", "protobuf", "binary" or empty. */
  get codec(): string {
    return fieldText(this.frame, EventTag.codec);
  }

  get time(): Date {
    return new Date(this.number(EventTag.seconds) * 1000 + Math.floor(this.number(EventTag.nanoseconds) / 1e6));
  }

  /** The exact time, in nanoseconds since 1970. */
  get timeNanos(): bigint {
    return BigInt(this.number(EventTag.seconds)) * 1_000_000_000n + BigInt(this.number(EventTag.nanoseconds));
  }

  get meta(): Readonly<Record<string, string>> {
    const meta: Record<string, string> = Object.create(null);
    for (const reader = new FrameReader(this.frame); reader.find(EventTag.meta); ) {
      const [key, value] = reader.pair();
      meta[key] = value;
    }
    return meta;
  }

  /** The position in the stream, from 1. It is 0 for a timer. */
  get sequence(): bigint {
    return field(this.frame, EventTag.sequence)?.bigint() ?? 0n;
  }

  /** The number of this attempt, from 1. It is 0 in history. */
  get attempt(): number {
    return this.number(EventTag.attempt);
  }

  /** The same in each attempt. Pass it to the service that performs the side effect. */
  get idempotencyKey(): string {
    return fieldText(this.frame, EventTag.idempotencyKey);
  }

  /** Whether the event was delivered before, so that its side effect may already have happened. */
  get redelivered(): boolean {
    return this.number(EventTag.redelivered) !== 0;
  }

  /** Whether an operator redrove the event from its dead letter. */
  get redriven(): boolean {
    return this.number(EventTag.redriven) !== 0;
  }

  /** Whether this reactor had moved past the event before an operator replayed it. */
  get replayed(): boolean {
    return this.number(EventTag.replayed) !== 0;
  }

  /** Whether this is a timer or a tick, and not an event from the store. */
  get timer(): boolean {
    return this.number(EventTag.timer) !== 0;
  }

  /** Gives JSON.stringify and console.log the fields, with the sequence as a string and the body as `text`. */
  toJSON(): Record<string, unknown> {
    const {
      id,
      entity,
      type,
      tenant,
      subject,
      codec,
      time,
      meta,
      attempt,
      idempotencyKey,
      redelivered,
      redriven,
      replayed,
      timer,
      text,
    } = this;
    const sequence = String(this.sequence);
    return {
      id,
      entity,
      type,
      tenant,
      subject,
      codec,
      time,
      meta,
      sequence,
      attempt,
      idempotencyKey,
      redelivered,
      redriven,
      replayed,
      timer,
      text,
    };
  }

  get [Symbol.toStringTag](): string {
    return "Event";
  }

  protected get bodyTag(): number {
    return EventTag.data;
  }

  protected undecodable(why: string): Error {
    return new Undecodable(`cannot decode ${this.type}: ${why}`);
  }

  protected override parse(): unknown {
    const codec = fieldText(this.frame, EventTag.codec);
    if (codec === "json" || codec === "" || codec === "binary") return super.parse();
    throw this.undecodable(`its codec is ${codec} and data reads only json; pass bytes to a library for that codec`);
  }

  private number(tag: EventTag): number {
    return field(this.frame, tag)?.number() ?? 0;
  }
}

/** Returns the events of a batch frame or a page of history. Each has a copy of its part, so that keeping one does not keep all. */
export function readEvents<T>(frame: Uint8Array): Event<T>[] {
  const events: Event<T>[] = [];
  for (const reader = new FrameReader(frame); reader.find(1); ) events.push(new Event(reader.bytes()));
  return events;
}

/** The event that a timer delivers. */
export type TimerEvent = Content & {
  type: string;
  /** The default is the entity of the event being handled. */
  entity?: string;
  /** The default is "json" if the body is JSON or empty, and otherwise "binary". */
  codec?: string;
  meta?: Readonly<Record<string, string>>;
};

/** A follow-up event. */
export type NewEvent = TimerEvent & { entity: string };

/** Starts an event frame. `cause` is a position in the batch, from 1. */
export function writeEvent(event: TimerEvent, cause: number | undefined): FrameWriter {
  const frame = new FrameWriter()
    .text(EventTag.entity, event.entity)
    .text(EventTag.type, event.type)
    .text(EventTag.codec, event.codec)
    .bytes(EventTag.data, encodeContent(event))
    .number(EventTag.cause, cause);
  for (const [key, value] of Object.entries(event.meta ?? {})) {
    if (value !== undefined) frame.pair(EventTag.meta, key, value);
  }
  return frame;
}
