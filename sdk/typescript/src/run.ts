// One call of a handler, from its start to its result.

import { isDone } from "./engine.ts";
import { Fault, RetryAfter, Undecodable, Unprocessable } from "./errors.ts";
import { callHost } from "./host.ts";
import { show } from "./inspect.ts";
import { log, placesOf, stackOf } from "./log.ts";
import { type Run, runLoop, type Timer } from "./loop.ts";
import { findCause, reasonOf, Status, statusOf, writeExplanation } from "./result.ts";

/** Anything can be thrown, even undefined, so a failure is boxed. */
interface Thrown {
  error: unknown;
  /** Says how an error went past the handler. */
  prefix: string;
}

// An instance runs one call at a time, and a call that does not settle ends the instance. So
// these can be shared, and a call that succeeds allocates nothing here.
let pending = false;
let failure: Thrown | undefined;
/** The first error that went past the handler. */
let stray: Thrown | undefined;
let awaitedTimer: Timer | undefined;
const unhandled = new Map<Promise<unknown>, unknown>();

function reject(error: unknown): void {
  failure = { error, prefix: "" };
  pending = false;
  run.settled = true;
}

function fulfil(value: unknown): void {
  const error = value === undefined ? undefined : errorIn(value);
  if (error !== undefined) failure = { error, prefix: "" };
  pending = false;
  run.settled = true;
}

/** Returning an error, as one does in Go, or code that has not run, must not acknowledge the event. */
function errorIn(value: unknown): Error | undefined {
  if (value instanceof Error) return value;
  if (typeof value !== "function" && !Object.prototype.toString.call(value).endsWith("Generator]")) return undefined;
  return new TypeError(
    "the handler returned a function or a generator, which nothing runs; do the work in the handler",
  );
}

const run = {
  settled: true as boolean,

  uncaught(error: unknown): void {
    noteStray(error, "a callback threw: ");
    run.settled = true;
  },

  // The host adds the last explanation to the reason of a timeout.
  waitsFor(timer: Timer): void {
    if (timer === awaitedTimer) return;
    awaitedTimer = timer;
    const place = placesOf(timer.origin)[0];
    const name = `a setTimeout of ${timer.delayMs} ms${place === undefined ? "" : ` ${place}`}`;
    const outcome = stray ?? failure;
    const before =
      outcome === undefined ? "the handler had returned" : `${reasonOf(outcome.error)}; the handler had failed`;
    callHost("explain", writeExplanation(`${before}, and the event waited for ${name}; clear that timer`));
  },

  dropsInterval(timer: Timer): void {
    log.warn(
      `a setInterval of ${timer.delayMs} ms has ended with its event, and so has any work that waited for it; await that work, and clear the interval`,
    );
  },
} satisfies Run;

function noteStray(error: unknown, prefix: string): void {
  log.error(prefix + show(error), stackOf(error));
  stray ??= { error, prefix };
}

/** The engine's hook for rejected promises. */
export function trackRejection(promise: Promise<unknown>, reason: unknown, handled: boolean): void {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

/** Runs a handler and all that it starts, for a number of events. It throws for a fault. */
export function runHandler<A>(handler: (argument: A) => unknown, argument: A, events: number): Status {
  pending = true;
  run.settled = false;
  try {
    const result = handler(argument);
    if (result === undefined || isDone(result)) fulfil(undefined);
    else (result instanceof Promise ? result : Promise.resolve(result)).then(fulfil, reject);
  } catch (error) {
    reject(error);
  }
  runLoop(run);
  awaitedTimer = undefined;
  if (!pending && failure === undefined && stray === undefined && unhandled.size === 0) return Status.ack;
  try {
    return explainFailure(events);
  } finally {
    failure = stray = undefined;
    unhandled.clear();
  }
}

function explainFailure(events: number): Status {
  if (failure !== undefined && !(failure.error instanceof Unprocessable || failure.error instanceof RetryAfter)) {
    log.error(`uncaught ${show(failure.error)}`, stackOf(failure.error));
  }
  for (const error of unhandled.values()) {
    // Several promises may reject with the handler's own error.
    if (failure === undefined || error !== failure.error)
      noteStray(error, "a promise that nothing awaited was rejected: ");
  }

  // The handler's own Nak says the most. Its Term must not hide a stray error, which a retry may mend.
  const thrown =
    failure !== undefined && (stray === undefined || statusOf(failure.error) === Status.nak) ? failure : stray;
  if (thrown === undefined) {
    throw new Fault(
      "the handler awaits a promise that can never settle, as no request or timer is left; resolve or reject it on every path",
    );
  }
  const reason = thrown.prefix + reasonOf(thrown.error);
  // A handler that is still suspended could be resumed by the next event, so its instance must go.
  if (pending || findCause(thrown.error, Fault)) throw new Fault(reason);
  // One event's bad data must not dead-letter the rest of its batch. A split finds that event.
  if (events > 1 && findCause(thrown.error, Undecodable))
    throw new Fault(`${reason}; catch this and pass it to batch.fail`);
  callHost("explain", writeExplanation(reason, thrown.error));
  return thrown === failure ? statusOf(thrown.error) : Status.nak;
}
