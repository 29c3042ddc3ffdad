import { attempt, type Checks } from "./check.ts";

const nameOf = (error: unknown): string => (error as Error).name;

export const events: Checks = {
  "listeners run in order": () => {
    const target = new EventTarget();
    const seen: unknown[] = [];
    const controller = new AbortController();
    const twice = (event: Event): void =>
      void seen.push(["twice", event.target === target, (event as CustomEvent).detail]);
    const removed = (): void => void seen.push("removed");
    target.addEventListener("a", twice);
    target.addEventListener("a", twice);
    target.addEventListener("a", () => target.removeEventListener("a", removed));
    target.addEventListener("a", removed);
    target.addEventListener("a", { handleEvent: (event) => event.preventDefault() }, { once: true });
    target.addEventListener("a", () => seen.push("until aborted"), { signal: controller.signal });
    target.addEventListener("a", (event) => event.stopImmediatePropagation());
    target.addEventListener("a", () => seen.push("stopped"));
    seen.push(target.dispatchEvent(new CustomEvent("a", { detail: 1, cancelable: true })));
    controller.abort();
    seen.push(target.dispatchEvent(new CustomEvent("a", { cancelable: true })));
    return seen;
  },
  "a signal aborts once": async () => {
    const controller = new AbortController();
    const { signal } = controller;
    const seen: unknown[] = [signal.aborted, signal.reason];
    signal.onabort = (event) => seen.push(event.type);
    controller.abort();
    controller.abort("again");
    return [
      seen,
      signal.reason instanceof DOMException,
      await attempt(() => signal.throwIfAborted()),
      AbortSignal.abort(null).reason,
    ];
  },
  "any has the first reason": () => {
    const [first, second] = [new AbortController(), new AbortController()];
    const unheard = AbortSignal.any([second.signal, first.signal]);
    const nested = AbortSignal.any([AbortSignal.any([first.signal]), second.signal]);
    const seen: unknown[] = [unheard.aborted];
    first.signal.addEventListener("abort", () => seen.push("source"));
    nested.addEventListener("abort", () => seen.push(["nested", nested.reason]));
    first.abort("first");
    second.abort("second");
    return [seen, unheard.reason, AbortSignal.any([second.signal, first.signal]).reason];
  },
  "timeout aborts": async () => {
    const signal = AbortSignal.timeout(1);
    const before = signal.aborted;
    // Node does not wait for the signal's timer alone.
    const keepAlive = setTimeout(() => {}, 60_000);
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    clearTimeout(keepAlive);
    return [before, nameOf(signal.reason)];
  },
};
