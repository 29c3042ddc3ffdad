//! The headers of an HTTP response or a NATS reply.

use crate::frame;

/// Returns the name and value of each pair with this tag.
pub(crate) fn parse(frame: &[u8], tag: u8) -> Vec<(String, String)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    frame::pairs(frame, tag)
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

/// Yields all values of a header, whatever the case of its name.
pub(crate) fn values<'a>(
    headers: &'a [(String, String)],
    name: &str,
) -> impl Iterator<Item = &'a str> {
    headers
        .iter()
        .filter(move |header| header.0.eq_ignore_ascii_case(name))
        .map(|header| header.1.as_str())
}
