//! NATS messages: publishes into streams, and calls.

use std::fmt::Display;
use std::time::Duration;

use crate::frame::{self, Frame};
use crate::{Error, Result, headers, json, sys};

const SUBJECT: u8 = 1;
const HEADER: u8 = 2;
const DATA: u8 = 3;
const CAUSE: u8 = 4;
const TIMEOUT: u8 = 5;

/// A NATS message to send.
///
/// ```no_run
/// # use {rita_sdk::Message, std::time::Duration};
/// let price = Message::new("prices.get", "sku-1").timeout(Duration::from_secs(2)).call()?;
/// Message::new("mail.send", price.data).header("Template", "offer").publish()?;
/// # Ok::<(), rita_sdk::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is sent without publish() or call()"]
pub struct Message(Frame);

impl Message {
    /// Starts a message to a subject without wildcards.
    pub fn new(subject: &str, data: impl AsRef<[u8]>) -> Self {
        let head = Frame::new().bytes(SUBJECT, subject.as_bytes());
        Self(head.bytes(DATA, data.as_ref()))
    }

    /// Adds a value to those of a header, whose name must not start with `Nats-`.
    pub fn header(self, name: &str, value: impl Display) -> Self {
        Self(self.0.pair(HEADER, name, &value))
    }

    /// Limits a [`call`](Self::call). The error is then
    /// [`Unavailable`](crate::ErrorKind::Unavailable). With zero, only the event's time limit applies.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self(self.0.millis(TIMEOUT, timeout))
    }

    /// Queues the message for the stream that takes its subject, which the reactor's
    /// `allow_publish` must match. It is stored only if the handler returns `Ok`, before the Ack.
    /// A batch handler uses [`Batch::publish`](crate::Batch::publish) instead.
    pub fn publish(&self) -> Result {
        sys::publish(&self.0.0).map(drop)
    }

    /// Sends the message as a request, whose subject the reactor's `allow_call` must match, and
    /// returns the reply.
    ///
    /// If nothing listens, the error is [`NoResponders`](crate::ErrorKind::NoResponders). If the
    /// reply has the error headers of a NATS micro service, it is in [`Error::service`].
    pub fn call(&self) -> Result<Reply> {
        let frame = sys::call(&self.0.0)?;
        let reply = Reply {
            subject: String::from_utf8_lossy(frame::find(&frame, SUBJECT)).into_owned(),
            headers: headers::parse(&frame, HEADER),
            data: frame::into_value(frame, DATA),
        };
        let header = |name| reply.header(name).unwrap_or_default().to_owned();
        let code = header("Nats-Service-Error-Code");
        let description = header("Nats-Service-Error");
        if code.is_empty() && description.is_empty() {
            return Ok(reply);
        }
        Err(Error::from_service(ServiceError {
            code,
            description,
            reply,
        }))
    }

    pub(crate) fn caused_by(self, index: usize) -> Self {
        Self(self.0.cause(CAUSE, index))
    }
}

/// The reply to a [`Message::call`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// The subject that the reply was sent to, if any.
    pub subject: String,
    /// A name and a value for each value of each header.
    pub headers: Vec<(String, String)>,
    /// The payload.
    pub data: Vec<u8>,
}

impl Reply {
    /// Returns the first value of a header, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.header_values(name).next()
    }

    /// Yields all values of a header, whatever the case of its name.
    pub fn header_values<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        headers::values(&self.headers, name)
    }

    /// Parses the data with [`json::parse`].
    pub fn json(&self) -> Result<json::Value<'_>> {
        json::parse(&self.data)
    }
}

/// The error that a NATS micro service has put into its reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServiceError {
    /// The service's own code, such as `404`.
    pub code: String,
    /// The service's own text.
    pub description: String,
    /// The whole reply, whose data may have details.
    pub reply: Reply,
}
