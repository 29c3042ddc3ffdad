import { Event, parseEvent } from "./event";
import { Failure, Result } from "./failure";
import { FrameReader, FrameWriter } from "./frame";
import { call } from "./host";
import * as imports from "./imports";

const enum RequestTag { Entity = 1, After, Cause }
const enum PageTag { Event = 1, Next }

/**
 * Iterates over the events of an entity that the reactor's allow_read matches, oldest first.
 * They are those of this tenant that were stored before the event being handled, or before a
 * timer fell due, so each attempt sees the same. A batch handler uses Batch.history instead.
 */
export function history(entity: string): HistoryCursor {
  return new HistoryCursor(entity, 0);
}

/** Reads a page when it needs one, and holds only that page. Call next first. */
export class HistoryCursor {
  private current: Result<Event> | null = null;
  private page: FrameReader = new FrameReader(new Uint8Array(0));
  private after: i64 = 0;
  private more: bool = true;

  /** @internal */
  constructor(private entity: string, private cause: i32) {}

  /** Moves to the next event or to a failure, and reports whether there is one. A failure is the last. */
  next(): bool {
    while (!this.nextInPage()) {
      if (!this.more) return false;
      this.more = false;
      const request = new FrameWriter().text(RequestTag.Entity, this.entity);
      const reply = call(imports.history, request.number(RequestTag.After, this.after).number(RequestTag.Cause, this.cause));
      const failure = reply.failure;
      if (failure) {
        this.current = Result.failed<Event>(failure);
        break;
      }
      this.page = new FrameReader(reply.value);
    }
    return true;
  }

  /** Set if a page could not be read. */
  get failure(): Failure | null {
    const current = this.current;
    return current ? current.failure : null;
  }

  /** Aborts with the failure's reason, if there is one. */
  get value(): Event {
    const current = this.current;
    if (!current) throw new Error("the history has no event here; read value only after next has returned true");
    return current.value;
  }

  private nextInPage(): bool {
    for (const field = this.page; field.next(); ) {
      if (field.tag == PageTag.Next) {
        this.after = field.number();
        this.more = this.after != 0;
      } else if (field.tag == PageTag.Event) {
        // A copy, so that an event that is kept does not keep its page.
        this.current = Result.ok(parseEvent(field.bytes().slice()));
        return true;
      }
    }
    return false;
  }
}
