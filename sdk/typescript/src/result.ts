// What a thrown value means for an event: its status, reason and delay.

import { RetryAfter, Unprocessable } from "./errors.ts";
import { FrameWriter } from "./frame.ts";
import { show } from "./inspect.ts";
import { maxTextLength } from "./log.ts";

export enum Status {
  ack,
  nak,
  term,
}

export enum ExplanationTag {
  reason = 1,
  delay,
  index,
  status,
}

const maxDelayMs = 24 * 60 * 60 * 1000;
const maxCauses = 16;

/** Returns an error and its causes, outermost first. */
function chainOf(error: unknown): unknown[] {
  const chain = [error];
  while (error instanceof Error && error.cause !== undefined && chain.length < maxCauses) {
    error = error.cause;
    chain.push(error);
  }
  return chain;
}

/** Returns the error, or the first of its causes, that is of this class. */
export function findCause<E extends Error>(error: unknown, kind: abstract new (...args: never[]) => E): E | undefined {
  return chainOf(error).find((cause): cause is E => cause instanceof kind);
}

export function statusOf(error: unknown): Status {
  return findCause(error, Unprocessable) ? Status.term : Status.nak;
}

/** Returns an error's message, followed by those of its causes that it does not already quote. */
export function reasonOf(error: unknown): string {
  let reason = "";
  for (const cause of chainOf(error)) {
    const message = cause instanceof Error ? show(cause.message || cause.name) : show(cause);
    if (!reason.includes(message)) reason += reason === "" ? message : `: ${message}`;
  }
  return reason;
}

/** Starts an explanation frame, with the delay that `error` asks for. */
export function writeExplanation(reason: string, error?: unknown): FrameWriter {
  const delayMs = Math.min(findCause(error, RetryAfter)?.delayMs ?? 0, maxDelayMs);
  return new FrameWriter()
    .text(ExplanationTag.reason, reason.slice(0, maxTextLength))
    .number(ExplanationTag.delay, Math.ceil(delayMs));
}
