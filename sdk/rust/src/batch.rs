//! Several events in one call.

use crate::frame::{self, Frame};
use crate::{Error, Event, FollowUp, Message, PastEvent, Result, Time};
use crate::{event, history, serve, sys, timer};

const EVENT: u8 = 1;

const INDEX: u8 = 3;
const STATUS: u8 = 4;

/// The events of one call of a [`batch_handler!`](crate::batch_handler).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Batch<'a> {
    /// At least one event, of any type.
    pub events: &'a [Event<'a>],
}

impl Batch<'_> {
    /// Settles `events[index]` with `error`, whatever the handler returns. The last call for an
    /// event counts.
    ///
    /// # Panics
    ///
    /// If there is no such event.
    #[track_caller]
    pub fn fail(&self, index: usize, error: Error) {
        let request = serve::explanation(error.reason(), error.delay())
            .number(INDEX, index as u64)
            .number(STATUS, serve::status(&error) as u64);
        // To go on would Ack an event that has failed.
        if let Err(refusal) = sys::fail(&request.0) {
            panic!("cannot fail event {index} of the batch: {refusal}");
        }
    }

    /// Queues an event whose cause is `events[cause]`. It is published only if that event is Acked.
    pub fn emit(&self, cause: usize, event: FollowUp) -> Result {
        event.caused_by(cause).emit()
    }

    /// Is [`Message::publish`] with `events[cause]` as the cause.
    pub fn publish(&self, cause: usize, message: Message) -> Result {
        message.caused_by(cause).publish()
    }

    /// Is [`set_timer`](crate::set_timer) with `events[cause]` as the cause.
    pub fn set_timer(&self, cause: usize, key: &str, at: Time, event: FollowUp) -> Result {
        timer::set_timer(key, at, event.caused_by(cause))
    }

    /// Is [`cancel_timer`](crate::cancel_timer) with `events[cause]` as the cause.
    pub fn cancel_timer(&self, cause: usize, key: &str) -> Result {
        timer::cancel(Frame::new().cause(event::CAUSE, cause), key)
    }

    /// Is [`history`](crate::history()) up to `events[cause]`.
    pub fn history(
        &self,
        cause: usize,
        entity: &str,
    ) -> impl Iterator<Item = Result<PastEvent>> + use<> {
        history::read(Frame::new().cause(history::CAUSE, cause), entity)
    }
}

/// Returns `None` if a text is not UTF-8: see [`repair`].
pub(crate) fn parse(frame: &[u8]) -> Option<Vec<Event<'_>>> {
    let mut events = Vec::with_capacity(event_frames(frame).count());
    for one in event_frames(frame) {
        events.push(Event::parse(one)?);
    }
    Some(events)
}

/// Copies a batch frame with each of its events repaired, so that it parses.
#[cold]
pub(crate) fn repair(frame: &[u8]) -> Vec<u8> {
    let copy = Frame(Vec::with_capacity(frame.len() + frame.len() / 8));
    event_frames(frame)
        .fold(copy, |copy, one| copy.bytes(EVENT, &event::repair(one)))
        .0
}

pub(crate) fn event_frames(frame: &[u8]) -> impl Iterator<Item = &[u8]> {
    frame::fields(frame).filter_map(|(tag, value)| (tag == EVENT).then_some(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::ENTITY;

    #[test]
    fn events_keep_their_positions_among_unknown_tags_and_repairs() {
        let event = |entity: &[u8]| Frame::new().bytes(ENTITY, entity).0;
        let frame = Frame::new()
            .bytes(EVENT, &event(b"a"))
            .bytes(200, &event(b"unknown"))
            .bytes(EVENT, b"")
            .bytes(EVENT, &event(b"c\xff"));
        assert!(parse(&frame.0).is_none());
        let repaired = repair(&frame.0);
        let events = parse(&repaired).unwrap();
        let entities: Vec<_> = events.iter().map(|ev| ev.entity).collect();
        assert_eq!(entities, ["a", "", "c\u{fffd}"]);
    }
}
