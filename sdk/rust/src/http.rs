//! HTTP through the host, to the origins in the reactor's `allow_http`.
//!
//! ```no_run
//! # let ev = rita_sdk::Event::default();
//! rita_sdk::http::Request::post("https://pay.example.com/charges")
//!     .header("Idempotency-Key", ev.idempotency_key)
//!     .body(ev.data)
//!     .send()?
//!     .check()?;
//! # Ok::<(), rita_sdk::Error>(())
//! ```

use std::fmt::Display;
use std::time::Duration;

use crate::frame::{self, Frame};
use crate::{Error, Result, Time, date, headers, json, sys};

const METHOD: u8 = 1;
const URL: u8 = 2;
const HEADER: u8 = 3;
const BODY: u8 = 4;
const STATUS: u8 = 5;
const NO_REDIRECT: u8 = 6;
const DISCARD_BODY: u8 = 7;
const TIMEOUT: u8 = 8;

/// The longest that the host waits.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// An HTTP request.
#[derive(Clone)]
#[must_use = "nothing is sent without send()"]
pub struct Request(Frame);

impl Request {
    /// Starts a request to an absolute URL.
    pub fn new(method: &str, url: &str) -> Self {
        Self(
            Frame::new()
                .bytes(METHOD, method.as_bytes())
                .bytes(URL, url.as_bytes()),
        )
    }

    /// Starts a `GET`.
    pub fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    /// Starts a `POST`.
    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    /// Adds a value to those of a header.
    pub fn header(self, name: &str, value: impl Display) -> Self {
        Self(self.0.pair(HEADER, name, &value))
    }

    /// Sets the body, of up to 8 MiB.
    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        Self(self.0.bytes(BODY, body.as_ref()))
    }

    /// Makes a 3xx the response, for a server that does the work and then redirects.
    /// [`Response::check`] retries a 3xx, so look for the expected status first.
    pub fn no_redirect(self) -> Self {
        Self(self.0.number(NO_REDIRECT, 1))
    }

    /// Leaves the response's body out, so that one that is too large, slow or cut short does not
    /// fail a request that succeeded.
    pub fn discard_body(self) -> Self {
        Self(self.0.number(DISCARD_BODY, 1))
    }

    /// Limits the request, with its redirects and the response's body. The error is then
    /// [`Unavailable`](crate::ErrorKind::Unavailable). With zero, only the event's time limit applies.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self(self.0.millis(TIMEOUT, timeout))
    }

    /// Sends the request through the host, which by default follows redirects and reads the whole
    /// response. An HTTP error status is not an error here: see [`Response::check`].
    pub fn send(&self) -> Result<Response> {
        let reply = sys::http(&self.0.0)?;
        Ok(Response {
            status: frame::find_number(&reply, STATUS) as u16,
            headers: headers::parse(&reply, HEADER),
            body: frame::into_value(reply, BODY),
        })
    }
}

/// An HTTP response.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use = "any status is a response; call check() to fail on a bad one"]
pub struct Response {
    /// The final status.
    pub status: u16,
    /// A name and a value for each value of each header.
    pub headers: Vec<(String, String)>,
    /// The whole body, of up to 8 MiB.
    pub body: Vec<u8>,
}

impl Response {
    /// Returns the first value of a header, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.header_values(name).next()
    }

    /// Yields all values of a header, whatever the case of its name.
    pub fn header_values<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        headers::values(&self.headers, name)
    }

    /// Parses the body with [`json::parse`].
    pub fn json(&self) -> Result<json::Value<'_>> {
        json::parse(&self.body)
    }

    /// Returns the usual result for a handler that got this response:
    ///
    /// - 2xx is `Ok`.
    /// - 4xx is a Term, except for 401, 403, 407, 408, 409, 421, 425, 429 and a 413 with
    ///   `Retry-After`, which need not be the event's fault.
    /// - Anything else is a Nak: after `Retry-After`, or else after the reactor's backoff.
    ///
    /// The reason contains the status and no other part of the request or response.
    pub fn check(&self) -> Result {
        let reason = || format!("the server answered with HTTP status {}", self.status);
        let blames_request = match self.status {
            401 | 403 | 407 | 408 | 409 | 421 | 425 | 429 => false,
            413 => self.header("Retry-After").unwrap_or_default().is_empty(),
            _ => true,
        };
        match self.status {
            200..300 => Ok(()),
            400..500 if blames_request => Err(Error::unprocessable(reason())),
            _ => {
                let delay = self.retry_after().unwrap_or_default();
                Err(Error::retry(reason()).after(delay.min(MAX_RETRY_AFTER)))
            }
        }
    }

    /// Returns `None` for a header that is missing, malformed or in the past.
    fn retry_after(&self) -> Option<Duration> {
        let value = self.header("Retry-After")?.trim();
        if !value.is_empty() && value.bytes().all(|c| c.is_ascii_digit()) {
            return Some(value.parse().map_or(Duration::MAX, Duration::from_secs));
        }
        let then = date::parse_http(value)?;
        // The date comes from the server's clock, which may differ from ours.
        let now = self.header("Date").and_then(date::parse_http);
        then.since(now.unwrap_or_else(Time::now))
    }
}
