//! Event handlers for rita-host, built as a `cdylib` for `wasm32-unknown-unknown`.
//!
//! ```
//! use rita_sdk::{Event, Result, log};
//!
//! rita_sdk::handlers! { "order-shipped" => notify }
//!
//! fn notify(ev: &Event) -> Result {
//!     let email = ev.json()?.get("email")?.text()?;
//!     log::info("shipping notice", &[("to", &email)]);
//!     Ok(())
//! }
//! ```
//!
//! The crate also builds for other targets, so that `cargo test` can run a handler's own logic.
//! There is no host there: log lines are lost, and every other call to it panics.

#![deny(unsafe_code)]
#![warn(missing_docs)]

pub mod http;
pub mod json;
pub mod log;
pub mod state;

mod batch;
mod config;
mod date;
mod emit;
mod error;
mod event;
mod frame;
mod headers;
mod history;
mod message;
mod serve;
#[allow(unsafe_code)]
mod sys;
mod time;
mod timer;

pub use batch::Batch;
pub use config::{config, secret, secret_bytes};
pub use emit::FollowUp;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Meta};
pub use history::{PastEvent, history};
pub use message::{Message, Reply, ServiceError};
pub use sys::fill_random;
pub use time::{Time, sleep};
pub use timer::{cancel_timer, set_timer};

/// What [`handlers!`] and [`batch_handler!`] expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::serve::{serve, serve_batch, unrouted};
}
