// The event loop: promise jobs, timers, and blocking calls to the host. It runs only during an
// event, and keeps nothing for the next one.

import { monotonicMs } from "./clock.ts";
import { building, refuseAtBuild, runJobs, sleep } from "./engine.ts";
import { HostError } from "./errors.ts";

export interface TimerOptions {
  /** Whether the timer runs again after each delay. */
  repeat?: boolean;
  /** Whether the event waits for the timer once the handler has settled. The default is true. */
  keepAlive?: boolean;
}

export interface Timer {
  readonly callback: () => void;
  readonly delayMs: number;
  readonly repeat: boolean;
  readonly keepAlive: boolean;
  /** Its stack says where a timer that keeps the event alive was started. */
  readonly origin: Error | undefined;
  dueAt: number;
}

/** What the loop needs to know of the event that it runs. */
export interface Run {
  /** Whether only leftover work remains. */
  readonly settled: boolean;
  /** Takes an error that a timer or a microtask threw. */
  uncaught(error: unknown): void;
  /** Is called before the loop sleeps for a timer that the settled handler left behind. */
  waitsFor(timer: Timer): void;
  /** Is called for each interval that the handler has not cleared. */
  dropsInterval(timer: Timer): void;
}

const timers = new Map<number, Timer>();
const tasks: (() => void)[] = [];
let lastTimerId = 0;
/** Whether the event has used a timer or a task. Most events use neither, and skip the loop. */
let used = false;
let current: Run | undefined;

/**
 * Queues a blocking call, which runs after the pending promise jobs and the calls before it.
 * `what` names it in the error at build time, as in "the network".
 */
export function queueTask<T>(what: string, call: () => T): Promise<T> {
  if (building) refuseAtBuild(what);
  used = true;
  // When the call runs, its caller is no longer on the stack.
  const origin = new Error();
  return new Promise((resolve, reject) => {
    tasks.push(() => {
      try {
        resolve(call());
      } catch (error) {
        if (error instanceof Error && (error.cause ?? error) instanceof HostError) error.stack = origin.stack;
        reject(error);
      }
    });
  });
}

/** Starts a timer and returns its ID, which is above 0. The timer ends with the event at the latest. */
export function startTimer(
  callback: () => void,
  delayMs: number,
  { repeat = false, keepAlive = true }: TimerOptions = {},
): number {
  if (building) refuseAtBuild("a timer");
  used = true;
  const origin = keepAlive ? new Error() : undefined;
  timers.set(++lastTimerId, { callback, delayMs, repeat, keepAlive, origin, dueAt: monotonicMs() + delayMs });
  return lastTimerId;
}

export function stopTimer(id: number): void {
  timers.delete(id);
}

/** Runs the timers that are due now, earliest first, each followed by its promise jobs. A task may call it. */
export function runDueTimers(): void {
  if (timers.size === 0 || current === undefined) return;
  const now = monotonicMs();
  const due: [number, Timer][] = [];
  timers.forEach((timer, id) => {
    if (timer.dueAt <= now) due.push([id, timer]);
  });
  for (const [id, timer] of due.sort(([, a], [, b]) => a.dueAt - b.dueAt)) {
    if (!timers.has(id)) continue;
    if (timer.repeat) timer.dueAt = current.settled ? Infinity : monotonicMs() + timer.delayMs;
    else timers.delete(id);
    // An interval ends with the handler. Otherwise the work that it starts could go on for ever.
    if (timer.repeat && current.settled) continue;
    try {
      timer.callback.call(undefined);
    } catch (error) {
      current.uncaught(error);
    }
    drainJobs(current);
  }
}

function drainJobs(run: Run): void {
  for (;;) {
    try {
      runJobs();
      return;
    } catch (error) {
      run.uncaught(error);
    }
  }
}

/** Runs until nothing is left to wait for. If `run` has not settled by then, it never can. */
export function runLoop(run: Run): void {
  drainJobs(run);
  if (!used) return;
  current = run;
  for (;;) {
    runDueTimers();
    const task = tasks.shift();
    if (task !== undefined) {
      task();
      drainJobs(run);
    } else if (!awaitTimer(run)) {
      break;
    }
  }
  for (const timer of timers.values()) if (timer.repeat) run.dropsInterval(timer);
  timers.clear();
  used = false;
  current = undefined;
}

/** Sleeps until the next timer is due, and reports whether there was one to wait for. */
function awaitTimer(run: Run): boolean {
  let dueAt = Infinity;
  let last: Timer | undefined;
  for (const timer of timers.values()) {
    dueAt = Math.min(dueAt, timer.dueAt);
    if (timer.keepAlive && (last === undefined || timer.dueAt > last.dueAt)) last = timer;
  }
  if (run.settled) {
    if (last === undefined) return false;
    run.waitsFor(last);
  } else if (dueAt === Infinity) {
    return false;
  }
  const wait = dueAt - monotonicMs();
  if (wait > 0) sleep(wait);
  return true;
}
