// The conformance guest in AssemblyScript: a port of ../go/main.go.

import {
  Batch, Event, Failure, Kind, Message, Request, Result, ServiceFailure, attr, call, cancelTimer, config, emit, fetch,
  history, log, nak, on, onBatch, onOther, publish, secret, setTimer, state, term, toBytes, toJson, toText,
} from "./rita-sdk";

on("ack", () => null);
on("nak", () => nak("try again"));
on("term", () => term("bad order"));
on("later", () => nak("busy", 1500));
on("panic", () => {
  throw new Error("boom");
});
on("fields", fields);
on("logs", logs);
on("order", order);
on("config", (ev) => run(ev, readConfig));
on("secret", (ev) => run(ev, readSecret));
on("fetch", (ev) => run(ev, send));
on("state", (ev) => run(ev, useState));
on("emit", (ev) => run(ev, emitTwo));
on("timer", (ev) => run(ev, changeTimer));
on("history", (ev) => run(ev, readHistory));
on("publish", (ev) => run(ev, publishOne));
on("call", (ev) => run(ev, callOne));
onOther((ev) => {
  log.info("fallback", [attr("type", ev.type)]);
  return null;
});
onBatch(batch);

/** Does for each event what its type says. */
function batch(b: Batch): Failure | null {
  log.info("batch", [attr("events", b.events.length)]);
  let result: Failure | null = null;
  for (let i = 0; i < b.events.length; i++) {
    const ev = b.events[i];
    if (ev.type == "term" || ev.type == "twice") b.fail(i, term("bad order"));
    if (ev.type == "nak" || ev.type == "twice") b.fail(i, nak("try again"));
    if (ev.type == "later") b.fail(i, nak("busy", 1500));
    if (ev.type == "panic") throw new Error("boom");
    if (ev.type == "return-later") result = nak("all busy", 2000);
    if (ev.type == "return-term") result = term("all bad");
    // Its emit names no cause, so it fails.
    if (ev.type == "fields") b.fail(i, logKind(fields(ev)));
    if (ev.type == "emit" || ev.type == "emit-nak") b.fail(i, b.emit(i, ev.entity, "seen", ev.data));
    if (ev.type == "emit-nak") b.fail(i, nak("changed its mind"));
    if (ev.type == "timer") b.fail(i, run(ev, changeTimer, b, i));
    if (ev.type == "history") b.fail(i, run(ev, readHistory, b, i));
    if (ev.type == "publish") b.fail(i, run(ev, publishOne, b, i));
    if (ev.type == "call") b.fail(i, run(ev, callOne));
    // These name no cause, so they fail.
    if (ev.type == "timer-alone") b.fail(i, run(ev, changeTimer));
    if (ev.type == "history-alone") b.fail(i, run(ev, readHistory));
    if (ev.type == "publish-alone") b.fail(i, run(ev, publishOne));
  }
  return result;
}

/** Logs the event, and emits its codec, data and metadata again. */
function fields(ev: Event): Failure | null {
  log.info("fields", [
    attr("id", ev.id), attr("entity", ev.entity), attr("type", ev.type), attr("tenant", ev.tenant),
    attr("subject", ev.subject), attr("codec", ev.codec), attr("key", ev.idempotencyKey),
    attr("seconds", ev.seconds), attr("nanos", ev.nanos), attr("sequence", ev.sequence), attr("attempt", ev.attempt),
    attr("redelivered", ev.redelivered), attr("redriven", ev.redriven), attr("replayed", ev.replayed), attr("timer", ev.timer),
    attr("source", ev.meta.has("source") ? ev.meta.get("source") : ""), attr("bytes", ev.data.length),
  ]);
  return emit(ev.entity, "seen", ev.data, ev.meta, ev.codec);
}

function logs(ev: Event): Failure | null {
  log.debug("quiet");
  log.info("grüße", [attr("to", "Zoë")]);
  log.warn("low", [attr("stock", -3)]);
  log.error("empty", [attr("note", "")]);
  return null;
}

/** Reads every kind of JSON value, and writes the email as JSON again. */
function order(ev: Event): Failure | null {
  const data = ev.json();
  const email = data.get("email").text();
  let cents: i64 = 0;
  for (const items = data.get("cents").items(); items.next(); ) cents += items.value.int();
  const attrs = [
    attr("id", data.get("id").int()), attr("cents", cents), attr("grams", <i64>(data.get("kilos").float() * 1000)),
    attr("gift", data.get("gift").bool()), attr("no_note", data.get("note").isNull()), attr("extra", data.get("extra").raw()),
  ];
  if (data.failure) return data.failure;
  log.info("order", attrs);
  return emit(ev.entity, "seen", toBytes(toJson(email)));
}

/** The data of an event that asks for a side effect. */
class Task {
  op: string = "";
  key: string = "";
  value: string = "";
  ttlMs: i64 = 0;
  timeoutMs: i64 = 0;
  noRedirect: bool = false;
  discardBody: bool = false;
  entity: string = "";
  /** "nak" or "term" to fail after a timer's change or a publish. */
  then: string = "";
  afterSeconds: i64 = 0;
  stop: i64 = 0;
  /** The batch whose event at index is the cause, or null for the functions that name none. */
  batch: Batch | null = null;
  index: i32 = 0;
}

/** Runs the event's task, and logs the kind of a failed call. */
function run(ev: Event, effect: (ev: Event, task: Task) => Failure | null, batch: Batch | null = null, index: i32 = 0): Failure | null {
  const data = ev.json();
  const task: Task = {
    op: data.get("op").text(),
    key: data.get("key").text(),
    value: data.get("value").text().repeat(max(<i32>data.get("times").int(), 1)),
    ttlMs: data.get("ttl_ms").int(),
    timeoutMs: data.get("timeout_ms").int(),
    noRedirect: data.get("no_redirect").bool(),
    discardBody: data.get("discard_body").bool(),
    entity: data.get("entity").text(),
    then: data.get("then").text(),
    afterSeconds: data.get("after_s").int(),
    stop: data.get("stop").int(),
    batch,
    index,
  };
  if (data.failure) return data.failure;
  return logKind(effect(ev, task));
}

function logKind(failure: Failure | null): Failure | null {
  if (failure && kindName(failure.kind) != "") log.warn("failed", [attr("kind", kindName(failure.kind))]);
  return failure;
}

function kindName(kind: Kind): string {
  switch (kind) {
    case Kind.Invalid: return "invalid";
    case Kind.Limit: return "limit";
    case Kind.Denied: return "denied";
    case Kind.NotFound: return "not_found";
    case Kind.Conflict: return "conflict";
    case Kind.Unavailable: return "unavailable";
    case Kind.NoResponders: return "no_responders";
  }
  return "";
}

function readConfig(ev: Event, task: Task): Failure | null {
  const got = config(task.key);
  // The event must be intact after a call has replaced the host's buffer.
  if (!got.failure) log.info("config", [attr("value", got.value), attr("entity", ev.entity)]);
  return got.failure;
}

function readSecret(ev: Event, task: Task): Failure | null {
  const got = secret(task.key);
  if (!got.failure) log.info("secret", [attr("value", toText(got.value)), attr("bytes", got.value.length)]);
  return got.failure;
}

/** Sends the value to the URL in key, with the method in op. */
function send(ev: Event, task: Task): Failure | null {
  const request = new Request(task.op, task.key, toBytes(task.value));
  request.headers.add("X-Tag", "a").add("X-Tag", "b");
  request.noRedirect = task.noRedirect;
  request.discardBody = task.discardBody;
  request.timeoutMs = task.timeoutMs;
  const got = fetch(request);
  if (got.failure) return got.failure;
  const response = got.value;
  log.info("response", [
    attr("status", response.status), attr("first", response.headers.get("x-reply")),
    attr("all", response.headers.values("X-REPLY").join("|")), attr("body", toText(response.body)),
  ]);
  return response.check();
}

/** The ops "swap" and "stale" write at the revision that they read, and at the next. */
function useState(ev: Event, task: Task): Failure | null {
  const value = toBytes(task.value);
  if (task.op == "put") return showWrite(value, 0, state.put(task.key, value, task.ttlMs));
  if (task.op == "create") return showWrite(value, 0, state.create(task.key, value, task.ttlMs));
  if (task.op == "delete") {
    const failure = state.remove(task.key);
    return failure ? failure : showState(value, false);
  }
  const got = state.get(task.key);
  if (got.failure) return got.failure;
  if (task.op == "get") return showState(got.value.value, got.value.revision > 0);
  const before = got.value.revision + (task.op == "stale" ? 1 : 0);
  return showWrite(value, before, state.compareAndSet(task.key, before, value, task.ttlMs));
}

function showWrite(value: Uint8Array, before: u64, after: Result<u64>): Failure | null {
  return after.failure ? after.failure : showState(value, after.value > before);
}

function showState(value: Uint8Array, newer: bool): Failure | null {
  log.info("state", [attr("value", toText(value)), attr("newer", newer)]);
  return null;
}

/** Emits two events of the type in key, and then fails if op is "fail". */
function emitTwo(ev: Event, task: Task): Failure | null {
  for (let n = 1; n <= 2; n++) {
    const failure = emit(ev.entity, task.key, toBytes(toJson(n)));
    if (failure) return failure;
  }
  return task.op == "fail" ? nak("changed its mind") : null;
}

/** Returns the failure of a call, or else the one that then asks for. */
function finish(task: Task, failure: Failure | null): Failure | null {
  if (failure) return failure;
  if (task.then == "nak") return nak("changed its mind");
  return task.then == "term" ? term("changed its mind") : null;
}

/**
 * Cancels the timer of key if op is "cancel". Otherwise it sets it to after_s from the event's
 * time, with entity, with the type in value, and with this event's codec, data and metadata.
 */
function changeTimer(ev: Event, task: Task): Failure | null {
  const b = task.batch;
  if (task.op == "cancel") return finish(task, b ? b.cancelTimer(task.index, task.key) : cancelTimer(task.key));
  const seconds = ev.seconds + task.afterSeconds;
  if (b) return finish(task, b.setTimer(task.index, task.key, seconds, ev.nanos, task.entity, task.value, ev.data, ev.meta, ev.codec));
  return finish(task, setTimer(task.key, seconds, ev.nanos, task.entity, task.value, ev.data, ev.meta, ev.codec));
}

/** Reads the events of entity, or only the first stop of them. It logs the first three, and then a summary. */
function readHistory(ev: Event, task: Task): Failure | null {
  const b = task.batch;
  let count: i64 = 0;
  let last = "";
  for (const cursor = b ? b.history(task.index, task.entity) : history(task.entity); cursor.next(); ) {
    if (cursor.failure) return cursor.failure;
    const past = cursor.value;
    if (++count <= 3) {
      log.info("past", [
        attr("id", past.id), attr("entity", past.entity), attr("type", past.type), attr("tenant", past.tenant),
        attr("seconds", past.seconds), attr("sequence", past.sequence), attr("attempt", past.attempt), attr("key", past.idempotencyKey),
        attr("source", past.meta.has("source") ? past.meta.get("source") : ""), attr("data", toText(past.data)),
      ]);
    }
    last = past.id;
    if (count == task.stop) break;
  }
  log.info("history", [attr("count", count), attr("last", last), attr("current", ev.id)]);
  return null;
}

/** Has the subject in key and the data in value. op names one more header, if it is set. */
function messageOf(task: Task): Message {
  const message = new Message(task.key, toBytes(task.value));
  message.headers.add("X-Tag", "a").add("X-Tag", "b");
  if (task.op != "") message.headers.add(task.op, "1");
  return message;
}

function publishOne(ev: Event, task: Task): Failure | null {
  const b = task.batch;
  return finish(task, b ? b.publish(task.index, messageOf(task)) : publish(messageOf(task)));
}

/** Logs the reply, and a service's error after it. */
function callOne(ev: Event, task: Task): Failure | null {
  const got = call(messageOf(task), task.timeoutMs);
  if (!got.failure) showReply(got.value);
  if (got.failedWith(Kind.Service)) {
    const failure = got.failure as ServiceFailure;
    showReply(failure.reply);
    log.warn("service error", [attr("code", failure.code), attr("description", failure.description)]);
  }
  return got.failure;
}

function showReply(reply: Message): void {
  log.info("reply", [
    attr("first", reply.headers.get("x-reply")), attr("all", reply.headers.values("X-REPLY").join("|")), attr("data", toText(reply.data)),
  ]);
}
