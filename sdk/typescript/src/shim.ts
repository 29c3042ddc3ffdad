// The global that rita-host links into the engine. Only engine.ts and prelude.ts use it.

/** The functions of rita-host's shim.wat. */
interface Shim {
  call(importNumber: number, bytes: Uint8Array): number;
  text(bytes: Uint8Array, start: number, end: number): string;
  findField(frame: Uint8Array, tag: number): number;
  fieldText(frame: Uint8Array, tag: number): string;
  scanJSON(bytes: Uint8Array, start: number, end: number): number;
  isDone(value: unknown): boolean;
  runJobs(): void;
  sleep(milliseconds: number): void;
  ready(handlers: number): void;
  readyBatch(): void;
  random(): number;
  setHook(hook: number, callback: (...args: never[]) => unknown): void;
}

/** What the prelude adds for the bundle. */
interface Prelude {
  mapStack(stack: string): string;
  explain(reason: string): void;
}

declare const __rita: Shim & Prelude;

export const shim = __rita;

/** The numbers of the hooks. The last three are called only at build time. */
export const hook = {
  handle: 0,
  handleBatch: 1,
  initialize: 2,
  rejection: 3,
  crash: 4,
  describe: 5,
  stack: 6,
  finish: 7,
} as const;

/** The numbers of the imports of rita_v1 that take bytes. */
export const importNumbers = {
  read: 0,
  log: 1,
  explain: 2,
  fail: 3,
  config: 4,
  secret: 5,
  http: 6,
  state_get: 7,
  state_put: 8,
  state_delete: 9,
  emit: 10,
  timer_set: 11,
  timer_cancel: 12,
  history: 13,
  publish: 14,
  call: 15,
} as const;
