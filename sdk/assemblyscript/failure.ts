/** Why something failed. Every kind but Unprocessable is a Nak. */
export enum Kind {
  /** The handler's own Nak, or a response that is worth another attempt. */
  Retry = 1,
  /** No retry would help: the event is Termed. */
  Unprocessable = 2,
  /** The call is malformed, such as by a line break in a header. */
  Invalid = -1,
  /** The call or its reply is over a limit or quota. */
  Limit = -2,
  /** host.toml does not grant the call. */
  Denied = -3,
  /** There is no such config value, secret or state key. */
  NotFound = -4,
  /** A conditional write found another revision. */
  Conflict = -5,
  /** The network or a server failed. The call may have taken effect. */
  Unavailable = -6,
  /** Nothing listens on the subject of a call. */
  NoResponders = -7,
  /** A NATS micro service replied with an error. The failure is a ServiceFailure. */
  Service = 3,
}

/** What a handler returns when it fails. Null is an Ack. */
export class Failure {
  constructor(readonly kind: Kind, readonly reason: string, readonly delayMs: i64 = 0) {}
}

/** Naks the event, to be redelivered after delayMs, or if that is 0 after the reactor's backoff. */
export function nak(reason: string, delayMs: i64 = 0): Failure {
  return new Failure(Kind.Retry, reason, delayMs);
}

/** Terms the event: it is not retried. */
export function term(reason: string): Failure {
  return new Failure(Kind.Unprocessable, reason);
}

/** The outcome of a call to the host: a value or a failure. */
export class Result<T> {
  static ok<V>(value: V): Result<V> {
    const result = new Result<V>(null);
    const held: StaticArray<V> = [value];
    result.held = held;
    return result;
  }

  static failed<V>(failure: Failure): Result<V> {
    return new Result<V>(failure);
  }

  // An array, because T may be a number, which cannot be null.
  private held: StaticArray<T> | null = null;

  private constructor(readonly failure: Failure | null) {}

  /** Aborts with the failure's reason, if there is one. */
  get value(): T {
    const failure = this.failure;
    if (failure) abort("read the value of a failed call: " + failure.reason);
    return this.held![0];
  }

  failedWith(kind: Kind): bool {
    const failure = this.failure;
    return failure != null && failure.kind == kind;
  }
}
