// Event and EventTarget, for targets that are not in a tree.

import { monotonicMs } from "../clock.ts";
import { DOMException } from "./native.ts";
import { setTag } from "./tag.ts";
import type { AbortSignal } from "./abort.ts";

export interface EventInit {
  bubbles?: boolean;
  cancelable?: boolean;
  composed?: boolean;
}

export interface CustomEventInit<T = unknown> extends EventInit {
  detail?: T;
}

export type EventListener = (event: Event) => void;

export type EventListenerOrEventListenerObject = EventListener | { handleEvent(event: Event): void };

export interface EventListenerOptions {
  capture?: boolean;
}

export interface AddEventListenerOptions extends EventListenerOptions {
  once?: boolean;
  passive?: boolean;
  signal?: AbortSignal;
}

interface Listener {
  readonly callback: EventListenerOrEventListenerObject;
  readonly capture: boolean;
  readonly once: boolean;
  removed: boolean;
}

/** Has the event that is being handled end in a Nak with this error, as an unhandled rejection does. */
export function reportError(error: unknown): void {
  void Promise.reject(error);
}

/** Calls `deliver` for each listener, until one of them stops the event. */
let dispatch: (event: Event, target: EventTarget, listeners: Listener[], deliver: (listener: Listener) => void) => void;

export class Event {
  readonly #type: string;
  readonly #init: EventInit;
  readonly #timeStamp = monotonicMs();
  #target: EventTarget | null = null;
  #dispatching = false;
  #canceled = false;
  #stopped = false;

  constructor(type: string, init?: EventInit) {
    this.#type = String(type);
    this.#init = { ...init };
  }

  get type(): string {
    return this.#type;
  }

  get bubbles(): boolean {
    return Boolean(this.#init.bubbles);
  }

  get cancelable(): boolean {
    return Boolean(this.#init.cancelable);
  }

  get composed(): boolean {
    return Boolean(this.#init.composed);
  }

  get timeStamp(): number {
    return this.#timeStamp;
  }

  get target(): EventTarget | null {
    return this.#target;
  }

  get currentTarget(): EventTarget | null {
    return this.#dispatching ? this.#target : null;
  }

  get defaultPrevented(): boolean {
    return this.#canceled;
  }

  preventDefault(): void {
    this.#canceled = this.cancelable;
  }

  /** Has no effect, because a target has no parent. */
  stopPropagation(): void {}

  stopImmediatePropagation(): void {
    this.#stopped = true;
  }

  static {
    dispatch = (event, target, listeners, deliver) => {
      if (event.#dispatching) throw new DOMException("the event is already being dispatched", "InvalidStateError");
      event.#target = target;
      event.#dispatching = true;
      for (const listener of listeners) {
        if (!event.#stopped && !listener.removed) deliver(listener);
      }
      event.#dispatching = event.#stopped = false;
    };
  }
}

export class CustomEvent<T = unknown> extends Event {
  readonly #detail: T;

  constructor(type: string, init?: CustomEventInit<T>) {
    super(type, init);
    this.#detail = (init?.detail ?? null) as T;
  }

  get detail(): T {
    return this.#detail;
  }
}

function isCapture(options: boolean | EventListenerOptions | undefined): boolean {
  return Boolean(typeof options === "object" ? options?.capture : options);
}

export class EventTarget {
  /** A list is replaced and never changed, so that a dispatch is not affected by new listeners. */
  #listeners: Map<string, Listener[]> | undefined;

  addEventListener(
    type: string,
    callback: EventListenerOrEventListenerObject | null,
    options?: boolean | AddEventListenerOptions,
  ): void {
    const { once = false, signal } = (typeof options === "object" && options) || {};
    if (!callback || signal?.aborted) return;
    const capture = isCapture(options);
    this.#listeners ??= new Map();
    const listeners = this.#listeners.get(type) ?? [];
    if (listeners.some((other) => other.callback === callback && other.capture === capture)) return;
    const listener = { callback, capture, once, removed: false };
    this.#listeners.set(type, [...listeners, listener]);
    signal?.addEventListener("abort", () => this.#remove(type, listener));
  }

  removeEventListener(
    type: string,
    callback: EventListenerOrEventListenerObject | null,
    options?: boolean | EventListenerOptions,
  ): void {
    const capture = isCapture(options);
    const listener = this.#listeners
      ?.get(type)
      ?.find((other) => other.callback === callback && other.capture === capture);
    if (listener) this.#remove(type, listener);
  }

  /** Returns false if a listener called preventDefault. An error from a listener goes to {@link reportError}. */
  dispatchEvent(event: Event): boolean {
    if (!(event instanceof Event)) throw new TypeError("dispatchEvent takes an Event");
    dispatch(event, this, this.#listeners?.get(event.type) ?? [], (listener) => {
      if (listener.once) this.#remove(event.type, listener);
      try {
        if (typeof listener.callback === "function") listener.callback.call(this, event);
        else listener.callback.handleEvent(event);
      } catch (error) {
        reportError(error);
      }
    });
    return !event.defaultPrevented;
  }

  #remove(type: string, listener: Listener): void {
    listener.removed = true;
    const rest = this.#listeners?.get(type)?.filter((other) => other !== listener);
    if (rest?.length) this.#listeners?.set(type, rest);
    else this.#listeners?.delete(type);
  }
}

setTag(Event, "Event");
setTag(CustomEvent, "CustomEvent");
setTag(EventTarget, "EventTarget");
