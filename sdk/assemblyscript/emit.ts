import { EventTag } from "./event";
import { Failure } from "./failure";
import { FrameWriter } from "./frame";
import { call } from "./host";
import * as imports from "./imports";

/**
 * Queues a follow-up event, which the reactor's allow_emit must match. It is
 * published only if the handler returns null, before the Ack. The default codec is
 * "json" for JSON or no data, and otherwise "binary". A batch handler uses Batch.emit
 * instead.
 */
export function emit(
  entity: string,
  eventType: string,
  data: Uint8Array,
  meta: Map<string, string> | null = null,
  codec: string = "",
): Failure | null {
  return call(imports.emit, addFollowUp(new FrameWriter(), entity, eventType, data, meta, codec)).failure;
}

/** Adds the fields of an event that a handler may set. */
export function addFollowUp(
  frame: FrameWriter,
  entity: string,
  eventType: string,
  data: Uint8Array,
  meta: Map<string, string> | null,
  codec: string,
): FrameWriter {
  frame.text(EventTag.Entity, entity).text(EventTag.Type, eventType).text(EventTag.Codec, codec);
  if (meta) {
    const keys = meta.keys();
    for (let i = 0; i < keys.length; i++) frame.pair(EventTag.Meta, keys[i], meta.get(keys[i]));
  }
  return frame.bytes(EventTag.Data, data);
}
