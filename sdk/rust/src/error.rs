//! How a handler, or a call to the host, fails.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::ServiceError;

/// A handler's result, and that of a call to the host. `Ok` from a handler is an Ack.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// What went wrong. Only [`Unprocessable`](Self::Unprocessable) is a Term; the rest are Naks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No retry would help the event.
    Unprocessable,
    /// The call is malformed, such as by a line break in a header.
    Invalid,
    /// The call or its reply is over a limit or quota.
    Limit,
    /// host.toml does not grant the call.
    Denied,
    /// There is no such config value, secret or state key.
    NotFound,
    /// A conditional write found another revision.
    Conflict,
    /// The network or a server failed. The call may have taken effect.
    Unavailable,
    /// Any other failure.
    Other,
    /// Nothing listens on the subject of a [`Message::call`](crate::Message::call).
    NoResponders,
    /// A NATS micro service replied with an error, which is in [`Error::service`].
    Service,
}

/// A failure, whose text is the reason in the host's log.
///
/// `?` turns any [`std::error::Error`] into one of the kind [`ErrorKind::Other`]. That is why
/// this type cannot implement that trait itself.
#[derive(Clone, Debug)]
pub struct Error(Box<Failure>);

#[derive(Clone, Debug)]
struct Failure {
    kind: ErrorKind,
    reason: String,
    delay: Duration,
    service: Option<Box<ServiceError>>,
}

impl Error {
    /// Returns a Nak: the event is redelivered after the reactor's backoff.
    pub fn retry(reason: impl Display) -> Self {
        Self::new(ErrorKind::Other, reason.to_string())
    }

    /// Returns a Term: the event is not retried.
    pub fn unprocessable(reason: impl Display) -> Self {
        Self::new(ErrorKind::Unprocessable, reason.to_string())
    }

    /// Delays a Nak's redelivery by `delay`, at most 24 hours, instead of by the reactor's backoff.
    /// A Term stays a Term.
    #[must_use]
    pub fn after(mut self, delay: Duration) -> Self {
        self.0.delay = delay;
        self
    }

    /// Puts `what` and a colon before the reason, and keeps kind and delay.
    #[must_use]
    pub fn context(mut self, what: impl Display) -> Self {
        self.0.reason = format!("{what}: {self}");
        self
    }

    /// Returns the kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the wait that a Nak asks for, or zero for the reactor's backoff.
    pub fn delay(&self) -> Duration {
        self.0.delay
    }

    /// Returns the code, description and reply of an error of the kind [`ErrorKind::Service`].
    pub fn service(&self) -> Option<&ServiceError> {
        self.0.service.as_deref()
    }

    pub(crate) fn reason(&self) -> &str {
        &self.0.reason
    }

    pub(crate) fn new(kind: ErrorKind, reason: String) -> Self {
        Self(Box::new(Failure {
            kind,
            reason,
            delay: Duration::ZERO,
            service: None,
        }))
    }

    pub(crate) fn from_service(service: ServiceError) -> Self {
        let (code, description) = (&service.code, &service.description);
        let reason = format!("the service replied with the error {code}: {description}");
        let mut error = Self::new(ErrorKind::Service, reason);
        error.0.service = Some(Box::new(service));
        error
    }

    pub(crate) fn from_host(code: i32, message: &[u8]) -> Self {
        let kind = match code {
            -1 => ErrorKind::Invalid,
            -2 => ErrorKind::Limit,
            -3 => ErrorKind::Denied,
            -4 => ErrorKind::NotFound,
            -5 => ErrorKind::Conflict,
            -6 => ErrorKind::Unavailable,
            -7 => ErrorKind::NoResponders,
            _ => ErrorKind::Other,
        };
        Self::new(kind, String::from_utf8_lossy(message).into_owned())
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.reason())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::retry(cause)
    }
}
