// AbortController and AbortSignal. A signal knows its deadline, because fetch cannot be
// interrupted and must give the host a timeout instead.

import { monotonicMs } from "../clock.ts";
import { startTimer } from "../loop.ts";
import { type AddEventListenerOptions, Event, type EventListenerOrEventListenerObject, EventTarget } from "./events.ts";
import { DOMException } from "./native.ts";
import { setTag } from "./tag.ts";

export interface Deadline {
  /** On the clock of monotonicMs. */
  readonly at: number;
  /** Aborts the signal now. `cause` is the failure of the request that the deadline ended. */
  expire(cause?: Error): void;
}

/** Returns the earliest deadline that AbortSignal.timeout gave the signal or one of its sources. */
export let deadlineOf: (signal: AbortSignal) => Deadline | undefined;

let newSignal: () => AbortSignal;
let abortSignal: (signal: AbortSignal, reason: unknown) => void;

const internal = Symbol();
let aborts = 0;

export class AbortSignal extends EventTarget {
  /** `order` tells which of several sources was aborted first. */
  #outcome: { reason: unknown; order: number } | undefined;
  #deadline: Deadline | undefined;
  /**
   * A signal from `any` reads its sources, and they refer to it only once it has a listener.
   * So a source that outlives many events does not keep their signals in memory.
   */
  #sources: AbortSignal[] | undefined;
  #dependents: Set<AbortSignal> | undefined;
  #onabort: ((event: Event) => void) | null = null;
  #callOnabort: ((event: Event) => void) | undefined;

  private constructor(key: symbol) {
    if (key !== internal) throw new TypeError("an AbortSignal has no constructor; use an AbortController");
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = newSignal();
    signal.#abort(reason);
    return signal;
  }

  /** Returns a signal that aborts with a TimeoutError. Its timer does not keep the event open. */
  static timeout(milliseconds: number): AbortSignal {
    if (!(Number.isFinite(milliseconds) && milliseconds >= 0)) {
      throw new TypeError(`the timeout is ${milliseconds}; pass a number of milliseconds, from 0`);
    }
    const signal = newSignal();
    const expire = (cause?: Error): void => {
      const reason = new DOMException(`the signal's timeout of ${milliseconds}ms has passed`, "TimeoutError");
      if (cause) Object.defineProperty(reason, "cause", { value: cause, writable: true, configurable: true });
      signal.#abort(reason);
    };
    signal.#deadline = { at: monotonicMs() + milliseconds, expire };
    startTimer(expire, milliseconds, { keepAlive: false });
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const all = [...signals];
    const aborted = all.find((source) => source.aborted);
    if (aborted) return AbortSignal.abort(aborted.reason);
    const signal = newSignal();
    signal.#sources = all.flatMap((source) => source.#sources ?? source);
    for (const source of all) {
      if (source.#deadline && source.#deadline.at < (signal.#deadline?.at ?? Infinity))
        signal.#deadline = source.#deadline;
    }
    return signal;
  }

  get aborted(): boolean {
    return this.#currentOutcome() !== undefined;
  }

  get reason(): unknown {
    return this.#currentOutcome()?.reason;
  }

  get onabort(): ((event: Event) => void) | null {
    return this.#onabort;
  }

  set onabort(callback: ((event: Event) => void) | null) {
    this.#onabort = callback;
    this.#callOnabort ??= (event) => this.#onabort?.(event);
    this.addEventListener("abort", this.#callOnabort);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  override addEventListener(
    type: string,
    callback: EventListenerOrEventListenerObject | null,
    options?: boolean | AddEventListenerOptions,
  ): void {
    super.addEventListener(type, callback, options);
    if (this.#sources && !this.aborted) {
      for (const source of this.#sources) {
        source.#dependents ??= new Set();
        source.#dependents.add(this);
      }
    }
  }

  #currentOutcome(): { reason: unknown } | undefined {
    if (this.#sources && !this.#outcome) {
      for (const source of this.#sources) {
        if (source.#outcome && source.#outcome.order < (this.#outcome?.order ?? Infinity))
          this.#outcome = source.#outcome;
      }
    }
    return this.#outcome;
  }

  #abort(reason: unknown): void {
    if (this.#outcome) return;
    this.#outcome = {
      reason: reason === undefined ? new DOMException("the operation was aborted", "AbortError") : reason,
      order: ++aborts,
    };
    const dependents = [...(this.#dependents ?? [])];
    for (const dependent of dependents) {
      for (const source of dependent.#sources ?? []) source.#dependents?.delete(dependent);
    }
    for (const signal of [this, ...dependents]) signal.dispatchEvent(new Event("abort"));
  }

  static {
    newSignal = () => new AbortSignal(internal);
    abortSignal = (signal, reason) => signal.#abort(reason);
    deadlineOf = (signal) => (#deadline in signal ? signal.#deadline : undefined);
  }
}

export class AbortController {
  readonly #signal = newSignal();

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abortSignal(this.#signal, reason);
  }
}

setTag(AbortSignal, "AbortSignal");
setTag(AbortController, "AbortController");
