//! A reader for `ar` archives. Existing crates cannot be used, because Intel's compiler concatenates several archives
//! in one section with no end marker.

use std::io;

use super::span::{Span, damaged};

pub const MAGIC: &[u8] = b"!<arch>\n";
const MEMBER_HEADER: u64 = 60;

/// Calls `visit` with the short name and the contents of each archive member, and advances `span` past the archive.
pub fn members<'a>(span: &mut Span<'a>, mut visit: impl FnMut(&str, Span<'a>) -> io::Result<()>) -> io::Result<()> {
    span.split_off(MAGIC.len() as u64, "an archive's header")?;
    loop {
        let header = span.peek(MEMBER_HEADER)?;
        // Detect the end of the archive. A member's header starts with the member's name, whose first character is a
        // letter, a digit or `/`. Padding, the next archive and other image formats start with other bytes.
        let starts_with_name = header.first().is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'/');
        if !starts_with_name && !header.ends_with(b"`\n") {
            return Ok(());
        }
        span.split_off(MEMBER_HEADER, "an archive's member")?;
        let size = String::from_utf8_lossy(&header[48..58]).trim().parse::<u64>();
        let size = size.map_err(|_| damaged("an archive's member has no size"))?;
        let member = span.split_off(size, "an archive's member")?;
        visit(String::from_utf8_lossy(&header[..16]).trim_end().trim_end_matches('/'), member)?;
        span.split_off((size % 2).min(span.size), "padding")?;
    }
}
