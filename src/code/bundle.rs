//! AMD's offload bundles, plain and compressed, as LLVM's "Clang Offload Bundler" describes them.

use std::io::{self, BufReader, Read};

use flate2::read::ZlibDecoder;

use super::contents::{Contents, MAX_TARGET_LENGTH};
use super::span::{Span, damaged, number};
use super::target::Target;
use super::zstd;
use crate::model::Vendor;

pub const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED: &[u8] = b"CCOB";
/// A bundle starts with its table of entries. This holds about 1,500, and is less than one block of zstd.
const MAX_TABLE_BYTES: usize = 120 << 10;
const UNKNOWN_LAYOUT: &str = "has AMD code in a bundle that gpuq cannot read";

pub fn read(mut span: Span, contents: &mut Contents) -> io::Result<()> {
    while span.skip_padding()? {
        let start = span.peek(32)?;
        let size = if start.starts_with(PLAIN) {
            Some(read_table(BufReader::new(span), span.size, contents)?)
        } else if start.starts_with(COMPRESSED) {
            read_compressed(span, contents)?
        } else {
            None
        };
        let Some(size) = size else {
            contents.add_unread(Some(Vendor::Amd), UNKNOWN_LAYOUT);
            break;
        };
        span.split_off(size, "a bundle")?;
    }
    Ok(())
}

/// Returns the size of the bundle, which must be `most` at most.
fn read_table(bundle: impl Read, most: u64, contents: &mut Contents) -> io::Result<u64> {
    let mut table = bundle.take(MAX_TABLE_BYTES as u64);
    let mut next = |size: usize| {
        let mut bytes = vec![0; size];
        let too_long =
            |_| damaged(&format!("a bundle's table runs past its end, or the limit of {} KiB", MAX_TABLE_BYTES >> 10));
        table.read_exact(&mut bytes).map(|()| bytes).map_err(too_long)
    };
    let header = next(PLAIN.len() + 8)?;
    if !header.starts_with(PLAIN) {
        return Err(damaged("a compressed bundle holds something else"));
    }
    let mut end = 0;
    for _ in 0..number(&header, PLAIN.len(), 8) {
        let entry = next(24)?;
        end = number(&entry, 0, 8).saturating_add(number(&entry, 8, 8)).max(end);
        let length = number(&entry, 16, 8);
        if end > most || length == 0 || length > MAX_TARGET_LENGTH as u64 {
            return Err(damaged("a bundle's entry runs past the end, or has no name"));
        }
        add_entry(&String::from_utf8_lossy(&next(length as usize)?), contents)?;
    }
    Ok(end.max(MAX_TABLE_BYTES as u64 - table.limit()))
}

/// An ID is a kind, a triple and a target, as in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
pub fn add_entry(id: &str, contents: &mut Contents) -> io::Result<()> {
    match id.find("-gfx") {
        _ if id.starts_with("host-") => {}
        _ if id.ends_with("amdgcnspirv") => contents.add(Target::AmdSpirv)?,
        Some(dash) if id.len() <= MAX_TARGET_LENGTH => contents.add(Target::Gfx(id[dash + 1..].into()))?,
        _ if id.contains("-amd-") => contents.add_unread(Some(Vendor::Amd), UNKNOWN_LAYOUT),
        _ => contents.add_unread(None, "has offloaded code for a target that gpuq does not know"),
    }
    Ok(())
}

/// Returns the size that it takes in the file, or `None` for a layout that is not known.
fn read_compressed(span: Span, contents: &mut Contents) -> io::Result<Option<u64>> {
    let start = span.header(8, "a compressed bundle's header")?;
    // Version 1 does not give its size, so what follows it cannot be found.
    let width = match number(&start, 4, 2) {
        2 => 4,
        3 => 8,
        _ => return Ok(None),
    };
    let header_size = 8 + 2 * width as u64 + 8;
    let header = span.header(header_size, "a compressed bundle's header")?;
    let (size, plain_size) = (number(&header, 8, width), number(&header, 8 + width, width));
    let mut packed = span.part(0, size, "a compressed bundle")?;
    packed.split_off(header_size, "a compressed bundle's header")?;
    match number(&start, 6, 2) {
        0 => read_table(ZlibDecoder::new(packed), plain_size, contents)?,
        1 => read_table(&zstd::start(packed, MAX_TABLE_BYTES)?[..], plain_size, contents)?,
        _ => return Ok(None),
    };
    Ok(Some(size))
}
