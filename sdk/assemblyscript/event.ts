import { FrameReader } from "./frame";
import { Json, readEventData } from "./json";

export const enum EventTag {
  Id = 1, Entity, Type, Tenant, Subject, Codec, Seconds, Nanos, Data, Meta,
  Sequence, Attempt, Redelivered, IdempotencyKey, Redriven, Replayed, Cause, Timer, TimerKey,
}

/** One delivery of an event. */
export class Event {
  /** Unique within the store. */
  id: string = "";
  /** As "order.1001". */
  entity: string = "";
  /** As "order-shipped"; may contain dots. */
  type: string = "";
  tenant: string = "";
  subject: string = "";
  /** The encoding of data: "json", "msgpack", "protobuf", "binary" or "". */
  codec: string = "";
  /** The event's time since 1970 UTC, and the nanoseconds within that second. */
  seconds: i64 = 0;
  nanos: i32 = 0;
  data: Uint8Array = new Uint8Array(0);
  meta: Map<string, string> = new Map<string, string>();
  /** The position in the stream, from 1. */
  sequence: u64 = 0;
  /** Counts from 1. */
  attempt: u64 = 0;
  /** The event was delivered before, so its effects may already have happened. */
  redelivered: bool = false;
  /** An operator redrove the event from the dead letters. */
  redriven: bool = false;
  /** This reactor had moved past the event before an operator replayed it. */
  replayed: bool = false;
  /** 32 hex digits, the same each time this reactor gets this event. */
  idempotencyKey: string = "";
  /** This is one of the reactor's timers, or a tick of its schedule. Its sequence is 0, and its time is when it fell due. */
  timer: bool = false;

  /** Reads data as JSON. Its failure is a Term. */
  json(): Json {
    return readEventData(this.data, this.type, this.codec);
  }
}

export function parseEvent(frame: Uint8Array): Event {
  const ev = new Event();
  for (const field = new FrameReader(frame); field.next(); ) {
    switch (field.tag) {
      case EventTag.Id: ev.id = field.text(); break;
      case EventTag.Entity: ev.entity = field.text(); break;
      case EventTag.Type: ev.type = field.text(); break;
      case EventTag.Tenant: ev.tenant = field.text(); break;
      case EventTag.Subject: ev.subject = field.text(); break;
      case EventTag.Codec: ev.codec = field.text(); break;
      case EventTag.Seconds: ev.seconds = field.number(); break;
      case EventTag.Nanos: ev.nanos = <i32>field.number(); break;
      case EventTag.Data: ev.data = field.bytes(); break;
      case EventTag.Meta: ev.meta.set(field.pairKey(), field.pairValue()); break;
      case EventTag.Sequence: ev.sequence = field.number(); break;
      case EventTag.Attempt: ev.attempt = field.number(); break;
      case EventTag.Redelivered: ev.redelivered = field.number() != 0; break;
      case EventTag.IdempotencyKey: ev.idempotencyKey = field.text(); break;
      case EventTag.Redriven: ev.redriven = field.number() != 0; break;
      case EventTag.Replayed: ev.replayed = field.number() != 0; break;
      case EventTag.Timer: ev.timer = field.number() != 0; break;
    }
  }
  return ev;
}
