//! Follow-up events.

use std::fmt::Display;

use crate::event::{CAUSE, CODEC, DATA, ENTITY, KIND, META};
use crate::frame::Frame;
use crate::{Result, sys};

/// An event to publish, which the reactor's `allow_emit` must match, or to pass to
/// [`set_timer`](crate::set_timer).
///
/// ```no_run
/// rita_sdk::FollowUp::new("order.1", "payment-captured", r#"{"cents":1950}"#).emit()?;
/// # Ok::<(), rita_sdk::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is published without emit()"]
pub struct FollowUp(pub(crate) Frame);

impl FollowUp {
    /// Starts an event of the type `kind`. The host sets its ID, tenant and time.
    pub fn new(entity: &str, kind: &str, data: impl AsRef<[u8]>) -> Self {
        let head = Frame::new()
            .bytes(ENTITY, entity.as_bytes())
            .bytes(KIND, kind.as_bytes());
        Self(head.bytes(DATA, data.as_ref()))
    }

    /// Names the encoding of the data. The default is `json` for JSON or no data, and otherwise
    /// `binary`.
    pub fn codec(self, codec: &str) -> Self {
        Self(self.0.bytes(CODEC, codec.as_bytes()))
    }

    /// Sets an entry of the metadata.
    pub fn meta(self, key: &str, value: impl Display) -> Self {
        Self(self.0.pair(META, key, &value))
    }

    /// Queues the event. It is published only if the handler returns `Ok`, before the Ack.
    /// A batch handler uses [`Batch::emit`](crate::Batch::emit) instead.
    pub fn emit(&self) -> Result {
        sys::emit(&self.0.0).map(drop)
    }

    pub(crate) fn caused_by(self, index: usize) -> Self {
        Self(self.0.cause(CAUSE, index))
    }
}
