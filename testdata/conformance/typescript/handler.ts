// The conformance guest in TypeScript. It behaves as ../go/main.go does.

import {
  type Batch,
  call,
  cancelTimer,
  checkResponse,
  config,
  emit,
  type Event,
  Fault,
  history,
  HostError,
  log,
  type Message,
  on,
  onBatch,
  onOther,
  publish,
  type Reply,
  RetryAfter,
  secret,
  ServiceError,
  setTimer,
  state,
  Unprocessable,
} from "rita-sdk";

const failures: Record<string, () => Error> = {
  nak: () => new Error("try again"),
  term: () => new Unprocessable("bad order"),
  later: () => new RetryAfter("busy", 1500),
  panic: () => new Fault("boom"),
};

for (const [type, failure] of Object.entries(failures)) {
  on(type, () => {
    throw failure();
  });
}

on("ack", () => {});
on("fields", fields);
onOther((event) => log.info("fallback", { type: event.type }));

on("logs", () => {
  log.debug("quiet");
  log.info("grüße", { to: "Zoë" });
  log.warn("low", { stock: -3 });
  log.error("empty", { note: "" });
});

const seconds = (event: Event): number => Math.floor(event.time.getTime() / 1000);

/** Logs the event, and emits its codec, data and metadata again. */
async function fields(event: Event): Promise<void> {
  const {
    id,
    entity,
    type,
    tenant,
    subject,
    codec,
    sequence,
    attempt,
    redelivered,
    redriven,
    replayed,
    timer,
    meta,
    bytes,
  } = event;
  log.info("fields", {
    id,
    entity,
    type,
    tenant,
    subject,
    codec,
    sequence,
    attempt,
    redelivered,
    redriven,
    replayed,
    timer,
    key: event.idempotencyKey,
    seconds: seconds(event),
    nanos: event.timeNanos - BigInt(seconds(event)) * 1_000_000_000n,
    source: meta.source ?? "",
    bytes: bytes.length,
  });
  await emit({ entity, type: "seen", codec, bytes, meta });
}

// The SDK checks no types, so this route does what a schema would.
on<Record<string, unknown>>("order", async (event) => {
  const order = event.data;
  expect(typeof order === "object" && !Array.isArray(order), "an object");
  const email = order.email ?? "";
  const gift = order.gift ?? false;
  const kilos = order.kilos ?? 0;
  const cents = order.cents ?? [];
  expect(typeof email === "string", "text");
  expect(typeof gift === "boolean", "a boolean");
  expect(typeof kilos === "number", "a number");
  expect(Array.isArray(cents), "an array");

  // A property that is NaN or infinite throws when it is read, so these are taken from the text.
  const isWord = (key: string): boolean => Object.getOwnPropertyDescriptor(order, key)?.get !== undefined;
  expect(!(isWord("id") && /\d/.test(literal(event, "id") ?? "")), "a whole number within 64 bits");
  log.info("order", {
    id: whole(order.id ?? 0, typeof order.id === "number" ? literal(event, "id") : undefined),
    cents: cents.reduce((sum: bigint, each) => sum + whole(each), 0n),
    grams: Math.trunc(kilos * 1000),
    gift,
    no_note: !isWord("note") && order.note === null,
    extra: isWord("extra") ? literal(event, "extra") : (JSON.stringify(order.extra) ?? ""),
  });
  await emit({ entity: event.entity, type: "seen", data: email });
});

function expect(holds: boolean, what: string): asserts holds {
  if (!holds) throw new Unprocessable(`expected ${what}`);
}

/** Returns the number or word after a key, as it was written. */
function literal({ text }: Event, key: string): string | undefined {
  const at = text.indexOf(`"${key}"`) + key.length + 2;
  return /^\s*:\s*([\w.+-]+)/.exec(text.slice(at, at + 64))?.[1];
}

/** A number cannot show a fraction as small as that of 1950.0000000000000000001, but its literal can. */
function whole(value: unknown, written?: string): bigint {
  expect(typeof value === "number" || typeof value === "bigint", "a number");
  const digits = (text: string): string => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  const exact =
    typeof value === "bigint" ||
    (Number.isSafeInteger(value) && (written === undefined || digits(written) === digits(String(value))));
  expect(exact && BigInt.asIntN(64, BigInt(value)) === BigInt(value), "a whole number within 64 bits");
  return BigInt(value);
}

/** The data of an event that asks for a side effect. */
interface Task {
  op?: string;
  key: string;
  value?: string;
  entity?: string;
  /** "nak" or "term" fails after a timer's change or a publish. */
  then?: string;
  /** Repeats the value. */
  times?: number;
  ttl_ms?: number;
  timeout_ms?: number;
  after_s?: number;
  stop?: number;
  no_redirect?: boolean;
  discard_body?: boolean;
}

/** The functions that need a cause, which in a batch is one of its events. */
const alone = { setTimer, cancelTimer, history, publish };

type Effect = (event: Event<Task>, task: Task, caused: typeof alone) => void | Promise<void>;

const repeated = ({ value = "", times = 1 }: Task): string => value.repeat(times);

const effects: Record<string, Effect> = {
  config(event, task) {
    log.info("config", { value: config(task.key), entity: event.entity });
  },

  secret(_, task) {
    const value = secret(task.key);
    log.info("secret", { value, bytes: value.length });
  },

  async fetch(_, task) {
    const response = await fetch(task.key, {
      method: task.op,
      headers: [
        ["X-Tag", "a"],
        ["X-Tag", "b"],
      ],
      body: repeated(task) || undefined,
      redirect: task.no_redirect ? "manual" : "follow",
      discardBody: task.discard_body,
      signal: task.timeout_ms ? AbortSignal.timeout(task.timeout_ms) : undefined,
    });
    const replies = (response.headers.get("x-reply") ?? "").split(", ");
    log.info("response", {
      status: response.status,
      first: replies[0],
      all: replies.join("|"),
      body: await response.text(),
    });
    checkResponse(response);
  },

  async state(_, task) {
    const { op, key } = task;
    const entry = { text: repeated(task), ttlMs: task.ttl_ms };
    let [before, after] = [0n, 0n];
    if (op === "put" || op === "create") {
      after = await state[op](key, entry);
    } else if (op === "delete") {
      await state.delete(key);
    } else {
      const stored = await state.get(key);
      if (stored === undefined) throw new HostError("not_found", `state has no key ${key}`);
      if (op === "get") {
        [entry.text, after] = [stored.text, stored.revision];
      } else {
        before = stored.revision + (op === "stale" ? 1n : 0n);
        after = await state.compareAndSet(key, before, entry);
      }
    }
    log.info("state", { value: entry.text, newer: after > before });
  },

  async emit({ entity }, task) {
    for (const data of [1, 2]) await emit({ entity, type: task.key, data });
    if (task.op === "fail") throw new Error("changed its mind");
  },

  async timer({ timeNanos, codec, bytes, meta }, task, caused) {
    const at = timeNanos + BigInt(task.after_s ?? 0) * 1_000_000_000n;
    if (task.op === "cancel") await caused.cancelTimer(task.key);
    else await caused.setTimer(task.key, at, { entity: task.entity, type: repeated(task), codec, bytes, meta });
    finish(task);
  },

  async history(event, task, caused) {
    let [count, last] = [0, ""];
    for await (const past of caused.history(task.entity ?? "")) {
      if (++count <= 3) {
        const { id, entity, type, tenant, sequence, attempt, idempotencyKey: key, text: data } = past;
        log.info("past", {
          id,
          entity,
          type,
          tenant,
          sequence,
          attempt,
          key,
          data,
          seconds: seconds(past),
          source: past.meta.source ?? "",
        });
      }
      last = past.id;
      if (count === task.stop) break;
    }
    log.info("history", { count, last, current: event.id });
  },

  async publish(_, task, caused) {
    await caused.publish(message(task));
    finish(task);
  },

  async call(_, task) {
    const logReply = (reply: Reply): void =>
      log.info("reply", {
        first: reply.header("x-reply") ?? "",
        all: reply.headers["X-Reply"]?.join("|") ?? "",
        data: reply.text,
      });
    try {
      logReply(await call({ ...message(task), timeoutMs: task.timeout_ms }));
    } catch (error) {
      if (error instanceof ServiceError) {
        logReply(error.reply);
        log.warn("service error", { code: error.code, description: error.description });
      }
      throw error;
    }
  },
};

function message(task: Task): Message {
  return {
    subject: task.key,
    text: repeated(task),
    headers: { "X-Tag": ["a", "b"], ...(task.op ? { [task.op]: "1" } : {}) },
  };
}

function finish(task: Task): void {
  if (task.then === "nak") throw new Error("changed its mind");
  if (task.then === "term") throw new Unprocessable("changed its mind");
}

/** Logs the kind of a call's error, and passes the error on. */
async function logFailure(run: () => void | Promise<void>): Promise<void> {
  try {
    await run();
  } catch (error) {
    const cause = error instanceof Error && error.cause !== undefined ? error.cause : error;
    if (cause instanceof HostError) log.warn("failed", { kind: cause.code });
    throw error;
  }
}

for (const [type, effect] of Object.entries(effects)) {
  on<Task>(type, (event) => logFailure(() => effect(event, event.data, alone)));
}

onBatch<Task>(async (batch) => {
  log.info("batch", { events: batch.events.length });
  let result: Error | undefined;
  for (const event of batch.events) {
    if (event.type === "panic") throw new Fault("boom");
    if (event.type === "return-later") result = new RetryAfter("all busy", 2000);
    if (event.type === "return-term") result = new Unprocessable("all bad");
    await logFailure(() => inBatch(batch, event)).catch((error) => batch.fail(event, error));
  }
  if (result !== undefined) throw result;
});

/** Does what an event's type says. A type that ends in "-alone" uses the functions for single events, which fail. */
async function inBatch(batch: Batch, event: Event<Task>): Promise<void> {
  const { type, entity } = event;
  if (type in failures) throw failures[type]();
  if (type === "fields") return fields(event);
  if (type === "twice") {
    batch.fail(event, new Unprocessable("bad order"));
    throw new Error("try again");
  }
  if (type === "emit" || type === "emit-nak") {
    await batch.emit(event, { entity, type: "seen", bytes: event.bytes });
    if (type === "emit-nak") throw new Error("changed its mind");
    return;
  }
  const caused: typeof alone = {
    setTimer: (key, at, due) => batch.setTimer(event, key, at, due),
    cancelTimer: (key) => batch.cancelTimer(event, key),
    history: (other) => batch.history(event, other),
    publish: (sent) => batch.publish(event, sent),
  };
  const route = type.replace(/-alone$/, "");
  await effects[route]?.(event, event.data, route === type ? caused : alone);
}
