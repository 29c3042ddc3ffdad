import { FrameWriter } from "./frame";
import * as imports from "./imports";

const enum Tag { Level = 1, Message, Attr }

/** An attribute of a log line. */
export class Attr {
  constructor(readonly key: string, readonly value: string) {}
}

/** Makes an attribute of text, a number, a bool or anything else with toString. */
export function attr<T>(key: string, value: T): Attr {
  // @ts-ignore: checked for each T
  return new Attr(key, value.toString());
}

/** Writes lines to the host's log. */
export namespace log {
  export function debug(message: string, attrs: Attr[] | null = null): void { write(-4, message, attrs); }
  export function info(message: string, attrs: Attr[] | null = null): void { write(0, message, attrs); }
  export function warn(message: string, attrs: Attr[] | null = null): void { write(4, message, attrs); }
  export function error(message: string, attrs: Attr[] | null = null): void { write(8, message, attrs); }
}

function write(level: i64, message: string, attrs: Attr[] | null): void {
  const frame = new FrameWriter().number(Tag.Level, level).text(Tag.Message, message);
  if (attrs) {
    for (let i = 0; i < attrs.length; i++) frame.pair(Tag.Attr, attrs[i].key, attrs[i].value);
  }
  // A lost line must not fail the event, and the host reports those it drops.
  imports.log(frame.start, frame.size);
}
