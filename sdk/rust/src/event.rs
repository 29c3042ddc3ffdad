//! The delivered event, as a view of its frame.

use std::fmt;
use std::str::from_utf8;

use crate::frame::{self, Frame};
use crate::{Error, Result, Time, json};

const ID: u8 = 1;
pub(crate) const ENTITY: u8 = 2;
pub(crate) const KIND: u8 = 3;
const TENANT: u8 = 4;
const SUBJECT: u8 = 5;
pub(crate) const CODEC: u8 = 6;
pub(crate) const SECONDS: u8 = 7;
pub(crate) const NANOS: u8 = 8;
pub(crate) const DATA: u8 = 9;
pub(crate) const META: u8 = 10;
const SEQUENCE: u8 = 11;
const ATTEMPT: u8 = 12;
const REDELIVERED: u8 = 13;
const IDEMPOTENCY_KEY: u8 = 14;
const REDRIVEN: u8 = 15;
const REPLAYED: u8 = 16;
pub(crate) const CAUSE: u8 = 17;
const TIMER: u8 = 18;

/// One delivery of an event. In its texts, invalid UTF-8 reads as U+FFFD.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Event<'a> {
    /// Unique within the store.
    pub id: &'a str,
    /// What the event is about, such as `order.1001`.
    pub entity: &'a str,
    /// The event's type, such as `order-shipped`.
    pub kind: &'a str,
    /// Empty in a store without tenants.
    pub tenant: &'a str,
    /// The NATS subject that the event is stored under.
    pub subject: &'a str,
    /// The encoding of `data`: `json`, `msgpack`, `protobuf`, `binary`, or empty.
    pub codec: &'a str,
    /// When the event happened.
    pub time: Time,
    /// The encoded body.
    pub data: &'a [u8],
    /// The metadata; on a plain stream, all headers.
    pub meta: Meta<'a>,
    /// The position in the stream, from 1.
    pub sequence: u64,
    /// The number of this delivery, from 1.
    pub attempt: u64,
    /// The event was delivered before, so its effects may have happened.
    pub redelivered: bool,
    /// An operator redrove the event from the dead letters.
    pub redriven: bool,
    /// This reactor had moved past the event before an operator replayed it.
    pub replayed: bool,
    /// This is one of the reactor's timers, or a tick of its schedule. It is in no store: its
    /// `sequence` is 0, and its `time` is when it fell due.
    pub timer: bool,
    /// 32 hex digits, the same each time this reactor gets this event.
    pub idempotency_key: &'a str,
}

impl<'a> Event<'a> {
    /// Checks all of `data` and returns its JSON value. A codec other than `json`, `binary` or
    /// none, malformed data, and later a value of the wrong type are
    /// [`Unprocessable`](crate::ErrorKind::Unprocessable).
    pub fn json(&self) -> Result<json::Value<'a>> {
        if !matches!(self.codec, "" | "json" | "binary") {
            return Err(Error::unprocessable(format_args!(
                "cannot decode {}: its codec is {} and the SDK reads only json; pass data to a library for that codec",
                self.kind, self.codec
            )));
        }
        json::Value::parse(self.data, Some(self.kind))
    }

    /// Returns `None` if a text is not UTF-8: see [`repair`].
    pub(crate) fn parse(frame: &'a [u8]) -> Option<Self> {
        let mut ev = Self {
            meta: Meta(frame),
            ..Self::default()
        };
        for (tag, value) in frame::fields(frame) {
            match tag {
                ID => ev.id = text(value)?,
                ENTITY => ev.entity = text(value)?,
                KIND => ev.kind = text(value)?,
                TENANT => ev.tenant = text(value)?,
                SUBJECT => ev.subject = text(value)?,
                CODEC => ev.codec = text(value)?,
                IDEMPOTENCY_KEY => ev.idempotency_key = text(value)?,
                SECONDS => ev.time.seconds = frame::number(value) as i64,
                NANOS => ev.time.nanos = frame::number(value) as u32,
                DATA => ev.data = value,
                SEQUENCE => ev.sequence = frame::number(value),
                ATTEMPT => ev.attempt = frame::number(value),
                REDELIVERED => ev.redelivered = frame::number(value) != 0,
                REDRIVEN => ev.redriven = frame::number(value) != 0,
                REPLAYED => ev.replayed = frame::number(value) != 0,
                TIMER => ev.timer = frame::number(value) != 0,
                META => {
                    let (key, value) = frame::split_counted(value).unwrap_or_default();
                    text(key).and(text(value))?;
                }
                _ => {}
            }
        }
        Some(ev)
    }
}

fn text(bytes: &[u8]) -> Option<&str> {
    from_utf8(bytes).ok()
}

/// Copies an event frame with U+FFFD for invalid UTF-8 in its texts, so that it parses.
#[cold]
pub(crate) fn repair(frame: &[u8]) -> Vec<u8> {
    let lossy = String::from_utf8_lossy;
    let repaired = frame::fields(frame).fold(Frame::new(), |copy, (tag, value)| match tag {
        ID | ENTITY | KIND | TENANT | SUBJECT | CODEC | IDEMPOTENCY_KEY => {
            copy.bytes(tag, lossy(value).as_bytes())
        }
        META => {
            let (key, value) = frame::split_counted(value).unwrap_or_default();
            copy.pair(tag, &lossy(key), &lossy(value))
        }
        _ => copy.bytes(tag, value),
    });
    repaired.0
}

/// An event's metadata. Keys are case-sensitive.
#[derive(Clone, Copy, Default)]
pub struct Meta<'a>(&'a [u8]);

impl<'a> Meta<'a> {
    /// Returns the value of a key.
    pub fn get(self, key: &str) -> Option<&'a str> {
        self.iter()
            .find(|entry| entry.0 == key)
            .map(|entry| entry.1)
    }

    /// Yields each key with its value, in no fixed order.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        frame::pairs(self.0, META).filter_map(|(key, value)| text(key).zip(text(value)))
    }
}

impl fmt::Debug for Meta<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_tags_are_skipped_and_texts_repaired() {
        let frame = Frame::new()
            .bytes(200, b"\xff")
            .bytes(ID, b"a\xff")
            .bytes(META, b"\x02\0\0\0k\xffv")
            .bytes(DATA, b"\xff")
            .number(ATTEMPT, 3);
        assert!(Event::parse(&frame.0).is_none());
        let repaired = repair(&frame.0);
        let ev = Event::parse(&repaired).unwrap();
        assert_eq!((ev.id, ev.data, ev.attempt), ("a\u{fffd}", &b"\xff"[..], 3));
        assert_eq!(ev.meta.get("k\u{fffd}"), Some("v"));
    }
}
