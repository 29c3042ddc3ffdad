// The errors that decide a handler's result, and those of calls to the host.

/** Marks an event that no retry would help. Throwing it, or an error that it caused, dead-letters the event. */
export class Unprocessable extends Error {
  constructor(message = "the event is unprocessable", options?: ErrorOptions) {
    super(message, options);
  }
}

/** Has the event retried after a delay of up to 24 hours, instead of after the reactor's backoff. */
export class RetryAfter extends Error {
  readonly delayMs: number;

  constructor(message: string, delayMs: number, options?: ErrorOptions) {
    super(message, options);
    if (!(delayMs >= 0)) {
      throw new RangeError(`the delay of RetryAfter is ${delayMs}; pass the message, and then 0 or more milliseconds`);
    }
    this.delayMs = delayMs;
  }
}

/** Has the event retried and the instance replaced, as a panic does in Go. A batch is split, and its parts run again. */
export class Fault extends Error {}

/** Why a call to the host failed. After `unavailable`, the call may still have taken effect. */
export type HostErrorCode = "invalid" | "limit" | "denied" | "not_found" | "conflict" | "unavailable" | "no_responders";

/** A failed call to the host. If the handler does not catch it, the event is retried. */
export class HostError extends Error {
  readonly code: HostErrorCode;

  constructor(code: HostErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

Unprocessable.prototype.name = "Unprocessable";
RetryAfter.prototype.name = "RetryAfter";
Fault.prototype.name = "Fault";
HostError.prototype.name = "HostError";

/** In the order of the ABI's codes, from -1 down. */
const codes: readonly HostErrorCode[] = [
  "invalid",
  "limit",
  "denied",
  "not_found",
  "conflict",
  "unavailable",
  "no_responders",
];

/** Returns the error for a negative code of the ABI. */
export function hostError(code: number, message: string): HostError {
  return new HostError(codes[-code - 1] ?? "unavailable", message);
}

/** Data of an event that cannot be read. Handlers know it as an Unprocessable. */
export class Undecodable extends Unprocessable {}
