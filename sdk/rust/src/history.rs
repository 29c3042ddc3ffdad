//! The past events of an entity, which need `allow_read`.

use std::{fmt, iter, vec};

use crate::frame::{self, Frame};
use crate::{Event, Result, batch, event, sys};

const ENTITY: u8 = 1;
const AFTER: u8 = 2;
pub(crate) const CAUSE: u8 = 3;

/// The tag that a page adds to a batch frame.
const NEXT: u8 = 2;

/// Yields the events of an entity that the reactor's `allow_read` matches, oldest first. They are
/// those of this tenant that were stored before the event being handled, or before a timer fell
/// due, so each attempt sees the same.
///
/// It reads a page when it needs one, holds only that page, and ends after an error.
/// A batch handler uses [`Batch::history`](crate::Batch::history) instead.
///
/// ```no_run
/// let mut cents = 0;
/// for past in rita_sdk::history("order.1") {
///     cents += past?.event().json()?.get("cents")?.int()?;
/// }
/// # Ok::<(), rita_sdk::Error>(())
/// ```
pub fn history(entity: &str) -> impl Iterator<Item = Result<PastEvent>> + use<> {
    read(Frame::new(), entity)
}

pub(crate) fn read(
    request: Frame,
    entity: &str,
) -> impl Iterator<Item = Result<PastEvent>> + use<> {
    let request = request.bytes(ENTITY, entity.as_bytes());
    let mut events = vec::IntoIter::default();
    let mut next_page = Some(0);
    iter::from_fn(move || {
        // A page may be empty.
        while events.len() == 0 {
            let page = match sys::history(&request.clone().number(AFTER, next_page.take()?).0) {
                Ok(page) => page,
                Err(error) => return Some(Err(error)),
            };
            next_page = Some(frame::find_number(&page, NEXT)).filter(|&after| after != 0);
            events = Vec::from_iter(batch::event_frames(&page).map(PastEvent::new)).into_iter();
        }
        events.next().map(Ok)
    })
}

/// An event of a [`history`]. It owns its bytes, so it may be kept.
#[derive(Clone)]
pub struct PastEvent(Vec<u8>);

impl PastEvent {
    fn new(frame: &[u8]) -> Self {
        Self(match Event::parse(frame) {
            Some(_) => frame.to_vec(),
            None => event::repair(frame),
        })
    }

    /// Returns the event, which borrows from this.
    pub fn event(&self) -> Event<'_> {
        Event::parse(&self.0).expect("repaired texts are UTF-8")
    }
}

impl fmt::Debug for PastEvent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.event().fmt(f)
    }
}
