//! Frames: sequences of a tag byte, a little-endian `u32` length and that many bytes.

use std::fmt::{self, Display, Write};
use std::time::Duration;

/// The bytes before a field's value.
pub(crate) const FIELD_HEAD: usize = 5;

/// Yields the tag and value of each field of a frame.
pub(crate) fn fields(mut frame: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&tag, rest) = frame.split_first()?;
        let (value, rest) = split_counted(rest)?;
        frame = rest;
        Some((tag, value))
    })
}

/// Yields the key and value of each pair with this tag.
pub(crate) fn pairs(frame: &[u8], tag: u8) -> impl Iterator<Item = (&[u8], &[u8])> {
    fields(frame)
        .filter(move |field| field.0 == tag)
        .filter_map(|field| split_counted(field.1))
}

/// Splits after as many bytes as the leading `u32` says.
pub(crate) fn split_counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}

pub(crate) fn number(value: &[u8]) -> u64 {
    value.try_into().map_or(0, u64::from_le_bytes)
}

/// Returns the value with this tag, or an empty one.
pub(crate) fn find(frame: &[u8], tag: u8) -> &[u8] {
    fields(frame)
        .find(|field| field.0 == tag)
        .map_or(&[], |field| field.1)
}

/// Returns the number with this tag, or 0.
pub(crate) fn find_number(frame: &[u8], tag: u8) -> u64 {
    number(find(frame, tag))
}

/// Shrinks a frame to the value with this tag, so that a large one is not held twice.
pub(crate) fn into_value(mut frame: Vec<u8>, tag: u8) -> Vec<u8> {
    let mut start = 0;
    let found = fields(&frame).find_map(|(found, value)| {
        start += FIELD_HEAD + value.len();
        (found == tag).then(|| start - value.len()..start)
    });
    let range = found.unwrap_or_default();
    frame.truncate(range.end);
    frame.drain(..range.start);
    frame
}

/// A frame that is being written.
#[derive(Clone)]
pub(crate) struct Frame(pub(crate) Vec<u8>);

impl Frame {
    /// Holds the small fields of most frames.
    const ROOM: usize = 256;

    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(Self::ROOM))
    }

    pub(crate) fn bytes(mut self, tag: u8, value: &[u8]) -> Self {
        if self.0.capacity() - self.0.len() < FIELD_HEAD + value.len() {
            // With room to spare, so that a small field after a large one does not double it.
            self.0.reserve(value.len() + 4 * Self::ROOM);
        }
        self.0.push(tag);
        self.0.extend((value.len() as u32).to_le_bytes());
        self.0.extend_from_slice(value);
        self
    }

    pub(crate) fn number(self, tag: u8, value: u64) -> Self {
        self.bytes(tag, &value.to_le_bytes())
    }

    /// Writes the position, from 1, by which the host knows the event at `index` of a batch.
    pub(crate) fn cause(self, tag: u8, index: usize) -> Self {
        self.number(tag, (index as u64).saturating_add(1))
    }

    /// Writes whole milliseconds, rounded up.
    pub(crate) fn millis(self, tag: u8, value: Duration) -> Self {
        let millis = value.as_nanos().div_ceil(1_000_000);
        self.number(tag, millis.min(i64::MAX as u128) as u64)
    }

    pub(crate) fn pair(mut self, tag: u8, key: &str, value: &dyn Display) -> Self {
        self.0.extend([tag, 0, 0, 0, 0]);
        let start = self.0.len();
        self.0.extend((key.len() as u32).to_le_bytes());
        self.0.extend_from_slice(key.as_bytes());
        write!(self, "{value}").expect("a Display implementation failed");
        let len = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&len.to_le_bytes());
        self
    }
}

impl Write for Frame {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}
