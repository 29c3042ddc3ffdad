//! Timers, which need `timers = true`.

use crate::event::{NANOS, SECONDS};
use crate::frame::Frame;
use crate::{FollowUp, Result, Time, sys};

const KEY: u8 = 19;

/// Has `event` delivered to this reactor alone at the given time, with
/// [`timer`](crate::Event::timer) set. An empty entity means that of the event being handled. A
/// time in the past falls due at once.
///
/// The timer is set only if the handler returns `Ok`, before the Ack. It replaces any other of the
/// same key. A key is up to 1 KiB, and is private to the reactor and the event's tenant.
/// A batch handler uses [`Batch::set_timer`](crate::Batch::set_timer) instead.
///
/// ```no_run
/// # use {rita_sdk::FollowUp, std::time::Duration};
/// # let ev = rita_sdk::Event::default();
/// let due = ev.time + Duration::from_secs(24 * 60 * 60);
/// rita_sdk::set_timer(ev.entity, due, FollowUp::new(ev.entity, "reminder-due", ""))?;
/// # Ok::<(), rita_sdk::Error>(())
/// ```
pub fn set_timer(key: &str, at: Time, event: FollowUp) -> Result {
    let request = event
        .0
        .bytes(KEY, key.as_bytes())
        .number(SECONDS, at.seconds as u64)
        .number(NANOS, at.nanos.into());
    sys::timer_set(&request.0).map(drop)
}

/// Removes the timer of a key, which need not exist, on the terms of [`set_timer`].
pub fn cancel_timer(key: &str) -> Result {
    cancel(Frame::new(), key)
}

pub(crate) fn cancel(request: Frame, key: &str) -> Result {
    sys::timer_cancel(&request.bytes(KEY, key.as_bytes()).0).map(drop)
}
