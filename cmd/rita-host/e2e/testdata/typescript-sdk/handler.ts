// A guest for what is particular to the TypeScript SDK. cases.jsonl specifies it.

import {
  call,
  config,
  emit,
  type Event,
  type Handler,
  log,
  on,
  onBatch,
  RetryAfter,
  setTimer,
  state,
  Unprocessable,
} from "rita-sdk";

import { remindLate, reserve } from "./stock.ts";

const url = "https://api.example.com/";
const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
const fail = (error: unknown): Promise<never> => Promise.reject(error);
const seen = (event: Event, data: unknown): Promise<void> => emit({ entity: event.entity, type: "seen", data });

const atBuildTime = { now: performance.now(), origin: performance.timeOrigin };
let ticks = 0;
let release: (() => void) | undefined;

const routes: Record<string, Handler<Record<string, unknown>>> = {
  forgot: () => void fail(new Error("lost")),
  "forgot-term": () => void fail(new Unprocessable("lost")),
  "forgot-delay": () => void fail(new RetryAfter("lost", 3000)),
  "forgot-fetch": () => void fetch(url),
  "forgot-emit": (event) => void emit({ entity: event.entity, type: "not-granted" }),
  "forgot-timer": () => void sleep(2).then(() => fail(new Error("lost later"))),
  "forgot-success": (event) =>
    void sleep(2)
      .then(() => fetch(url))
      .then((response) => seen(event, response.status)),
  "forgot-and-term"() {
    void fail(new Error("lost"));
    throw new Unprocessable("bad order");
  },
  async "caught-later"() {
    const failed = fail(new Error("caught"));
    await sleep(1);
    await failed.catch(() => {});
  },
  "timer-throws": () => void setTimeout(() => JSON.parse("{"), 1),
  "microtask-throws"() {
    queueMicrotask(() => {
      throw new Error("in a microtask");
    });
    queueMicrotask(() => log.info("the next microtask"));
  },

  never: () => new Promise((resolve) => (release = resolve)),
  "never-after-timer": () => sleep(1).then(() => new Promise(() => {})),
  "never-after-error"() {
    setInterval(() => {}, 1);
    return new Promise(() => setTimeout(() => BigInt(0.5)));
  },
  release: (event) => seen(event, release !== undefined),

  "late-timer": remindLate,
  "cleared-timer": () => clearTimeout(setTimeout(() => {}, 3_600_000)),
  "timeout-signal": () => void AbortSignal.timeout(3_600_000),
  interval: () => new Promise((resolve) => setInterval(() => ++ticks === 3 && resolve(), 1)),
  ticks: (event) => sleep(5).then(() => seen(event, ticks)),
  async order(event) {
    const order: string[] = [];
    const last = sleep(0).then(() => sleep(3));
    setTimeout((name) => order.push(name), 0, "timer");
    setTimeout(() => queueMicrotask(() => order.push("timer's microtask")));
    setTimeout(() => order.push("next timer"));
    queueMicrotask(() => order.push("microtask"));
    order.push("handler");
    await last;
    await seen(event, order);
  },
  async sleeps(event) {
    const start = performance.now();
    await sleep(20);
    await seen(event, performance.now() - start >= 20);
  },

  stack: () => reserve({ count: 0 }),
  cause: () => fail(new Error("cannot ship", { cause: new Unprocessable("no address") })),
  "throws-object": () => fail({ status: 7 }),
  "throws-undefined": () => fail(undefined),
  "throws-huge": () => fail(new Error("x".repeat(4 << 20))),
  "returns-error": (() => new Unprocessable("returned")) as () => void,
  "returns-function": (() => remindLate) as () => void,
  generator: async function* () {} as () => void,
  "local-time": (event) => log.info(event.time.toLocaleString("ja-JP", { timeZone: "Asia/Tokyo" })),
  "forgets-interval": () => void setInterval(() => {}, 50),
  "registers-late": () => on("late", () => {}),

  console(event) {
    const loop: Record<string, unknown> = { "a b": [1n, "x", null], map: new Map([[1, new Set([2])]]) };
    loop.self = loop;
    console.debug("%s has %d%%", "Zoë", 5, true);
    console.log(loop, new Date(0), new Uint8Array([1, 2]));
    console.warn(new URL(url));
    console.error("failed:", new TypeError("outer", { cause: "inner" }));
    console.info(event);
  },

  types: (event) =>
    seen(
      event,
      Object.values(event.data).map((value) => typeof value),
    ),
  echo: (event) => seen(event, event.data),
  recurses(event) {
    const depth = (n: number): number => (n === 0 ? 0 : 1 + depth(n - 1));
    return seen(event, depth(Number(event.data)));
  },
  config: (event) => seen(event, [config("sender", "unused"), config("absent", "fallback")]),
  async count(event) {
    const entry = await state.get<number>("count");
    await state.compareAndSet("count", entry?.revision, { data: (entry?.data ?? 0) + 1 });
    await seen(event, entry?.data ?? null);
  },
  "state-no-form": async () => void (await state.put("k", { count: 1 } as never)),
  "state-no-key": async () => void (await state.get(undefined as never)),
  "bytes-as-data": (event) => seen(event, event.bytes),
  "promise-as-data": (event) => seen(event, { stock: state.get("count") }),
  "set-as-data": (event) => seen(event, new Set([1])),
  "promise-as-body": () => void fetch(url, { method: "POST", body: Promise.resolve("a") as never }),
  "object-as-body": (event) => void fetch(url, { method: "POST", body: event.data as never }),
  "timer-date": (event) => setTimer("k", new Date(event.time.getTime() + 1500), { type: "due" }),
  "timer-bad-date": () => setTimer("k", new Date("soon"), { type: "due" }),
  "reply-malformed": async () => void (await call({ subject: "prices.get" })).data,

  instance() {
    const now = performance.now();
    throw new Error(
      JSON.stringify({
        random: [Math.random(), Math.random()],
        uuid: crypto.randomUUID(),
        now,
        origin: performance.timeOrigin,
        atBuildTime,
      }),
    );
  },
};
for (const [type, handler] of Object.entries(routes)) on(type, handler);

onBatch<{ id: number }>(async (batch) => {
  batch.events.reverse();
  for (const event of batch.events) {
    if (event.type === "term") batch.fail(event, new Unprocessable(event.entity));
    if (event.type === "forgot") void batch.emit(event, { entity: event.entity, type: "not-granted" });
    if (event.type === "fails-later") void sleep(1).then(() => batch.fail(event, new Error("later")));
    if (event.type === "copy") batch.fail({ ...event } as Event, new Error("lost"));
    if (event.type === "read") log.info("read", { id: event.data.id });
  }
});
