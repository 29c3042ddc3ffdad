// An entity's past events.

import { type Event, readEvents } from "./event.ts";
import { field, FrameWriter } from "./frame.ts";
import { callHost } from "./host.ts";
import { queueTask } from "./loop.ts";

enum Request {
  entity = 1,
  after,
  cause,
}

enum Page {
  next = 2,
}

/**
 * Yields the events of an entity that `allow_read` matches and that were stored before the
 * event being handled, oldest first. It reads a page at a time.
 */
export function history<T = unknown>(entity: string): AsyncGenerator<Event<T>, void, undefined> {
  return historyFor(() => undefined, entity);
}

/** `cause` is asked for each page, so that it can refuse once its batch has ended. */
export async function* historyFor<T>(
  cause: () => number | undefined,
  entity: string,
): AsyncGenerator<Event<T>, void, undefined> {
  let after = 0n;
  do {
    const request = new FrameWriter()
      .text(Request.entity, entity)
      .number(Request.after, after)
      .number(Request.cause, cause());
    const page = await queueTask("history", () => callHost("history", request));
    after = field(page, Page.next)?.bigint() ?? 0n;
    for (const event of readEvents<T>(page)) yield event;
  } while (after !== 0n);
}
