//! The host's clock. On `wasm32-unknown-unknown`, that of `std` panics.

use std::fmt;
use std::ops::Add;
use std::time::Duration;

use crate::{date, sys};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A point in time. It displays as RFC 3339 in UTC: `2026-01-31T12:00:00.25Z`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    /// Since 1970 UTC, and negative before.
    pub seconds: i64,
    /// Within that second.
    pub nanos: u32,
}

impl Time {
    /// Reads the host's wall clock.
    pub fn now() -> Self {
        let nanos = sys::wall_clock();
        Self {
            seconds: (nanos / NANOS_PER_SECOND) as i64,
            nanos: (nanos % NANOS_PER_SECOND) as u32,
        }
    }

    /// Returns the time from `earlier` to this, or `None` if that is later.
    pub fn since(self, earlier: Self) -> Option<Duration> {
        let seconds = u64::try_from(self.seconds.checked_sub(earlier.seconds)?).ok()?;
        Duration::new(seconds, self.nanos).checked_sub(Duration::new(0, earlier.nanos))
    }
}

/// The seconds of the sum saturate.
impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let later = duration.saturating_add(Duration::new(0, self.nanos));
        Self {
            seconds: self.seconds.saturating_add_unsigned(later.as_secs()),
            nanos: later.subsec_nanos(),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (year, month, day) = date::from_days(self.seconds.div_euclid(date::DAY));
        let clock = self.seconds.rem_euclid(date::DAY);
        let (hour, minute, second) = (clock / 3600, clock / 60 % 60, clock % 60);
        let fraction = format!(".{:09}", self.nanos);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        write!(
            f,
            "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}Z"
        )
    }
}

/// Waits, within the event's time limit. For a long wait use [`Error::after`](crate::Error::after).
pub fn sleep(duration: Duration) {
    sys::sleep(duration.as_nanos().min(i64::MAX as u128) as u64);
}
