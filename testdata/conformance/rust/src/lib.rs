//! The conformance guest in Rust: a port of ../../go/main.go.

use std::borrow::Cow;
use std::time::Duration;

use rita_sdk::{Batch, Error, ErrorKind, Event, FollowUp, Message, PastEvent, Reply, Result, Time};
use rita_sdk::{http, json, log, state};

rita_sdk::handlers! {
    "ack" => |_| Ok(()),
    "nak" => |_| Err(Error::retry("try again")),
    "term" => |_| Err(Error::unprocessable("bad order")),
    "later" => |_| Err(Error::retry("busy").after(Duration::from_millis(1500))),
    "panic" => |_| panic!("boom"),
    "fields" => fields,
    "logs" => logs,
    "order" => order,
    "config" => |ev| perform(ev, config),
    "secret" => |ev| perform(ev, secret),
    "fetch" => |ev| perform(ev, fetch),
    "state" => |ev| perform(ev, state),
    "emit" => |ev| perform(ev, emit),
    "timer" => |ev| perform(ev, |ev, task| timer(None, ev, task)),
    "history" => |ev| perform(ev, |ev, task| history(None, ev, task)),
    "publish" => |ev| perform(ev, |_, task| publish(None, task)),
    "call" => |ev| perform(ev, call),
    _ => fallback,
}

rita_sdk::batch_handler!(batch);

/// Does for each event what its type says.
fn batch(batch: &Batch) -> Result {
    log::info("batch", &[("events", &batch.events.len())]);
    let mut result = Ok(());
    for (i, ev) in batch.events.iter().enumerate() {
        let fail = |error| batch.fail(i, error);
        // The functions for single events name no cause, so they fail.
        let cause = (!ev.kind.ends_with("-alone")).then_some((batch, i));
        match ev.kind {
            "nak" => fail(Error::retry("try again")),
            "term" => fail(Error::unprocessable("bad order")),
            "later" => fail(Error::retry("busy").after(Duration::from_millis(1500))),
            "twice" => {
                fail(Error::unprocessable("bad order"));
                fail(Error::retry("try again"));
            }
            "panic" => panic!("boom"),
            "return-later" => result = Err(Error::retry("all busy").after(Duration::from_secs(2))),
            "return-term" => result = Err(Error::unprocessable("all bad")),
            // Its emit names no cause, so it fails.
            "fields" => fields(ev).inspect_err(log_kind).unwrap_or_else(fail),
            "emit" | "emit-nak" => {
                let seen = FollowUp::new(ev.entity, "seen", ev.data);
                batch.emit(i, seen).unwrap_or_else(fail);
                if ev.kind == "emit-nak" {
                    fail(Error::retry("changed its mind"));
                }
            }
            "timer" | "timer-alone" => {
                perform(ev, |ev, task| timer(cause, ev, task)).unwrap_or_else(fail)
            }
            "history" | "history-alone" => {
                perform(ev, |ev, task| history(cause, ev, task)).unwrap_or_else(fail)
            }
            "publish" | "publish-alone" => {
                perform(ev, |_, task| publish(cause, task)).unwrap_or_else(fail)
            }
            "call" => perform(ev, call).unwrap_or_else(fail),
            _ => {}
        }
    }
    result
}

fn fallback(ev: &Event) -> Result {
    log::info("fallback", &[("type", &ev.kind)]);
    Ok(())
}

/// Logs the event, and emits its codec, data and metadata again.
fn fields(ev: &Event) -> Result {
    log::info(
        "fields",
        &[
            ("id", &ev.id),
            ("entity", &ev.entity),
            ("type", &ev.kind),
            ("tenant", &ev.tenant),
            ("subject", &ev.subject),
            ("codec", &ev.codec),
            ("key", &ev.idempotency_key),
            ("seconds", &ev.time.seconds),
            ("nanos", &ev.time.nanos),
            ("sequence", &ev.sequence),
            ("attempt", &ev.attempt),
            ("redelivered", &ev.redelivered),
            ("redriven", &ev.redriven),
            ("replayed", &ev.replayed),
            ("timer", &ev.timer),
            ("source", &ev.meta.get("source").unwrap_or_default()),
            ("bytes", &ev.data.len()),
        ],
    );
    copy_of(ev, ev.entity, "seen").emit()
}

/// Has the event's codec, data and metadata.
fn copy_of(ev: &Event, entity: &str, kind: &str) -> FollowUp {
    let mut copy = FollowUp::new(entity, kind, ev.data).codec(ev.codec);
    for (key, value) in ev.meta.iter() {
        copy = copy.meta(key, value);
    }
    copy
}

fn logs(_: &Event) -> Result {
    log::debug("quiet", &[]);
    log::info("grüße", &[("to", &"Zoë")]);
    log::warn("low", &[("stock", &-3)]);
    log::error("empty", &[("note", &"")]);
    Ok(())
}

/// Reads every kind of JSON value, and writes the email as JSON again.
fn order(ev: &Event) -> Result {
    let (mut email, mut extra) = (Cow::from(""), Cow::from(""));
    let (mut gift, mut no_note) = (false, false);
    let (mut id, mut cents, mut kilos) = (0, 0_i64, 0.0);
    for (key, value) in ev.json()?.members()? {
        match &*key {
            "id" => id = value.int()?,
            "email" => email = value.text()?,
            "gift" => gift = value.bool()?,
            "kilos" => kilos = value.float()?,
            "note" => no_note = value.is_null(),
            "extra" => extra = value.raw(),
            "cents" => {
                for item in value.items()? {
                    cents = cents.wrapping_add(item.int()?);
                }
            }
            _ => {}
        }
    }
    log::info(
        "order",
        &[
            ("id", &id),
            ("cents", &cents),
            ("grams", &((kilos * 1000.0) as i64)),
            ("gift", &gift),
            ("no_note", &no_note),
            ("extra", &extra),
        ],
    );
    FollowUp::new(ev.entity, "seen", json::to_string(email)).emit()
}

/// The data of an event that asks for a side effect.
struct Task<'a> {
    op: Cow<'a, str>,
    key: Cow<'a, str>,
    value: String,
    ttl: Option<Duration>,
    timeout: Duration,
    no_redirect: bool,
    discard_body: bool,
    entity: Cow<'a, str>,
    /// "nak" or "term" to fail after a timer's change or a publish.
    then: Cow<'a, str>,
    after_s: i64,
    stop: i64,
}

/// Runs an effect, and logs the kind of a failed call.
fn perform(ev: &Event, effect: impl FnOnce(&Event, Task) -> Result) -> Result {
    let data = ev.json()?;
    let times = data.get("times")?.int()?.max(1).try_into()?;
    let ttl_ms = data.get("ttl_ms")?.int()?.try_into()?;
    let task = Task {
        op: data.get("op")?.text()?,
        key: data.get("key")?.text()?,
        value: data.get("value")?.text()?.repeat(times),
        ttl: (ttl_ms > 0).then(|| Duration::from_millis(ttl_ms)),
        timeout: Duration::from_millis(data.get("timeout_ms")?.int()?.try_into()?),
        no_redirect: data.get("no_redirect")?.bool()?,
        discard_body: data.get("discard_body")?.bool()?,
        entity: data.get("entity")?.text()?,
        then: data.get("then")?.text()?,
        after_s: data.get("after_s")?.int()?,
        stop: data.get("stop")?.int()?,
    };
    effect(ev, task).inspect_err(log_kind)
}

fn log_kind(error: &Error) {
    let kind = match error.kind() {
        ErrorKind::Invalid => "invalid",
        ErrorKind::Limit => "limit",
        ErrorKind::Denied => "denied",
        ErrorKind::NotFound => "not_found",
        ErrorKind::Conflict => "conflict",
        ErrorKind::Unavailable => "unavailable",
        ErrorKind::NoResponders => "no_responders",
        _ => return,
    };
    log::warn("failed", &[("kind", &kind)]);
}

fn config(ev: &Event, task: Task) -> Result {
    let value = rita_sdk::config(&task.key)?;
    // The event must be intact after a call has replaced the host's buffer.
    log::info("config", &[("value", &value), ("entity", &ev.entity)]);
    Ok(())
}

fn secret(_: &Event, task: Task) -> Result {
    let value = rita_sdk::secret(&task.key)?;
    log::info("secret", &[("value", &value), ("bytes", &value.len())]);
    Ok(())
}

/// Sends the value to the URL in key, with the method in op.
fn fetch(_: &Event, task: Task) -> Result {
    let mut request = http::Request::new(&task.op, &task.key)
        .header("X-Tag", "a")
        .header("X-Tag", "b")
        .body(task.value)
        .timeout(task.timeout);
    if task.no_redirect {
        request = request.no_redirect();
    }
    if task.discard_body {
        request = request.discard_body();
    }
    let response = request.send()?;
    let all: Vec<_> = response.header_values("X-REPLY").collect();
    log::info(
        "response",
        &[
            ("status", &response.status),
            ("first", &response.header("x-reply").unwrap_or_default()),
            ("all", &all.join("|")),
            ("body", &String::from_utf8_lossy(&response.body)),
        ],
    );
    response.check()
}

/// The ops "swap" and "stale" write at the revision that they read, and at the next.
fn state(_: &Event, task: Task) -> Result {
    let (key, mut value) = (&*task.key, task.value.into_bytes());
    let mut before = 0;
    let after = match &*task.op {
        "get" => {
            let entry = state::get(key)?;
            value = entry.value;
            entry.revision
        }
        "put" => state::put(key, &value, task.ttl)?,
        "create" => state::create(key, &value, task.ttl)?,
        "delete" => state::delete(key).map(|()| 0)?,
        "swap" | "stale" => {
            before = state::get(key)?.revision + u64::from(task.op == "stale");
            state::compare_and_set(key, before, &value, task.ttl)?
        }
        _ => 0,
    };
    log::info(
        "state",
        &[
            ("value", &String::from_utf8_lossy(&value)),
            ("newer", &(after > before)),
        ],
    );
    Ok(())
}

/// Emits two events of the type in key, and then fails if op is "fail".
fn emit(ev: &Event, task: Task) -> Result {
    for data in ["1", "2"] {
        FollowUp::new(ev.entity, &task.key, data).emit()?;
    }
    if task.op == "fail" {
        return Err(Error::retry("changed its mind"));
    }
    Ok(())
}

/// An event of a batch, or `None` for the functions that name no cause.
type Cause<'a> = Option<(&'a Batch<'a>, usize)>;

/// Returns the failure that then asks for.
fn finish(task: &Task) -> Result {
    match &*task.then {
        "nak" => Err(Error::retry("changed its mind")),
        "term" => Err(Error::unprocessable("changed its mind")),
        _ => Ok(()),
    }
}

/// Cancels the timer of key if op is "cancel". Otherwise it sets it to after_s from the event's
/// time, with entity, with the type in value, and with this event's codec, data and metadata.
fn timer(cause: Cause, ev: &Event, task: Task) -> Result {
    let due = copy_of(ev, &task.entity, &task.value);
    let at = Time {
        seconds: ev.time.seconds + task.after_s,
        ..ev.time
    };
    match (&*task.op, cause) {
        ("cancel", Some((batch, i))) => batch.cancel_timer(i, &task.key)?,
        ("cancel", None) => rita_sdk::cancel_timer(&task.key)?,
        (_, Some((batch, i))) => batch.set_timer(i, &task.key, at, due)?,
        (_, None) => rita_sdk::set_timer(&task.key, at, due)?,
    }
    finish(&task)
}

/// Reads the events of entity, or only the first stop of them. It logs the first three, and then
/// a summary.
fn history(cause: Cause, ev: &Event, task: Task) -> Result {
    let events: &mut dyn Iterator<Item = Result<PastEvent>> = match cause {
        Some((batch, i)) => &mut batch.history(i, &task.entity),
        None => &mut rita_sdk::history(&task.entity),
    };
    let (mut count, mut last) = (0, None);
    for past in events {
        let past = last.insert(past?).event();
        count += 1;
        if count <= 3 {
            log::info(
                "past",
                &[
                    ("id", &past.id),
                    ("entity", &past.entity),
                    ("type", &past.kind),
                    ("tenant", &past.tenant),
                    ("seconds", &past.time.seconds),
                    ("sequence", &past.sequence),
                    ("attempt", &past.attempt),
                    ("key", &past.idempotency_key),
                    ("source", &past.meta.get("source").unwrap_or_default()),
                    ("data", &String::from_utf8_lossy(past.data)),
                ],
            );
        }
        if count == task.stop {
            break;
        }
    }
    let last = last.as_ref().map_or("", |past| past.event().id);
    log::info(
        "history",
        &[("count", &count), ("last", &last), ("current", &ev.id)],
    );
    Ok(())
}

/// Has the subject in key and the data in value. op names one more header, if it is set.
fn message_of(task: &Task) -> Message {
    let message = Message::new(&task.key, &task.value)
        .header("X-Tag", "a")
        .header("X-Tag", "b");
    match &*task.op {
        "" => message,
        name => message.header(name, 1),
    }
}

fn publish(cause: Cause, task: Task) -> Result {
    match cause {
        Some((batch, i)) => batch.publish(i, message_of(&task))?,
        None => message_of(&task).publish()?,
    }
    finish(&task)
}

/// Logs the reply, and a service's error after it.
fn call(_: &Event, task: Task) -> Result {
    let reply = message_of(&task).timeout(task.timeout).call();
    if let Some(failure) = reply.as_ref().err().and_then(Error::service) {
        show_reply(&failure.reply);
        log::warn(
            "service error",
            &[
                ("code", &failure.code),
                ("description", &failure.description),
            ],
        );
    }
    reply.map(|reply| show_reply(&reply))
}

fn show_reply(reply: &Reply) {
    let all: Vec<_> = reply.header_values("X-REPLY").collect();
    log::info(
        "reply",
        &[
            ("first", &reply.header("x-reply").unwrap_or_default()),
            ("all", &all.join("|")),
            ("data", &String::from_utf8_lossy(&reply.data)),
        ],
    );
}
