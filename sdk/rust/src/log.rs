//! Lines in the host's log. Over the host's limit on lines they are dropped.
//!
//! ```
//! rita_sdk::log::info("charged", &[("card", &"visa"), ("cents", &1950)]);
//! ```

use std::fmt::Display;

use crate::frame::Frame;
use crate::sys;

const LEVEL: u8 = 1;
const MESSAGE: u8 = 2;
const ATTRIBUTE: u8 = 3;

/// Logs at the debug level.
pub fn debug(message: &str, attrs: &[(&str, &dyn Display)]) {
    write(-4, message, attrs);
}

/// Logs at the info level.
pub fn info(message: &str, attrs: &[(&str, &dyn Display)]) {
    write(0, message, attrs);
}

/// Logs at the warning level.
pub fn warn(message: &str, attrs: &[(&str, &dyn Display)]) {
    write(4, message, attrs);
}

/// Logs at the error level.
pub fn error(message: &str, attrs: &[(&str, &dyn Display)]) {
    write(8, message, attrs);
}

fn write(level: i64, message: &str, attrs: &[(&str, &dyn Display)]) {
    let mut line = Frame::new()
        .number(LEVEL, level as u64)
        .bytes(MESSAGE, message.as_bytes());
    for (key, value) in attrs {
        line = line.pair(ATTRIBUTE, key, value);
    }
    if cfg!(target_arch = "wasm32") {
        // A lost line must not fail the event, and the host reports those it drops.
        let _ = sys::log(&line.0);
    }
}
