//! A reader for offload bundles, the container format of AMD GPU code. Both plain and compressed bundles are supported.
//! See LLVM's "Clang Offload Bundler" documentation.

use std::io::{self, BufReader, Read};

use flate2::read::ZlibDecoder;

use super::contents::{Contents, MAX_TARGET_LENGTH};
use super::span::{Span, damaged, number};
use super::target::Target;
use super::zstd;
use crate::model::Vendor;

pub const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED: &[u8] = b"CCOB";
/// The maximum size of the entry table at the start of a bundle. This is enough for about 1,500 entries, and is smaller
/// than one zstd block.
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

/// Adds the targets in a bundle's entry table to `contents`, and returns the size of the bundle. Fails if an entry ends
/// beyond `max_size`.
fn read_table(bundle: impl Read, max_size: u64, contents: &mut Contents) -> io::Result<u64> {
    let mut table = bundle.take(MAX_TABLE_BYTES as u64);
    let mut next = |size: usize| {
        let mut bytes = vec![0; size];
        let too_long =
            |_| damaged(&format!("a bundle's table runs past its end, or the limit of {} KiB", MAX_TABLE_BYTES >> 10));
        table.read_exact(&mut bytes).map(|()| bytes).map_err(too_long)
    };
    let header = next(PLAIN.len() + 8)?;
    if !header.starts_with(PLAIN) {
        return Err(damaged("the compressed data is not an offload bundle"));
    }
    let mut end = 0;
    for _ in 0..number(&header, PLAIN.len(), 8) {
        let entry = next(24)?;
        end = number(&entry, 0, 8).saturating_add(number(&entry, 8, 8)).max(end);
        let length = number(&entry, 16, 8);
        if end > max_size || length == 0 || length > MAX_TARGET_LENGTH as u64 {
            return Err(damaged("a bundle's entry runs past the end, or has no name"));
        }
        add_entry(&String::from_utf8_lossy(&next(length as usize)?), contents)?;
    }
    Ok(end.max(MAX_TABLE_BYTES as u64 - table.limit()))
}

/// Adds the target that a bundle entry ID names to `contents`. An ID consists of an offload kind, a target triple and a
/// target ID, as in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
pub fn add_entry(id: &str, contents: &mut Contents) -> io::Result<()> {
    match id.find("-gfx") {
        _ if id.starts_with("host-") => {}
        _ if id.ends_with("amdgcnspirv") => contents.add(Target::AmdSpirv)?,
        Some(dash) if id.len() <= MAX_TARGET_LENGTH => contents.add(Target::Gfx(id[dash + 1..].into()))?,
        _ if id.contains("-amd-") => contents.add_unread(Some(Vendor::Amd), UNKNOWN_LAYOUT),
        _ => contents.add_unread(None, "has offloaded code for an unrecognized target"),
    }
    Ok(())
}

/// Reads a compressed bundle and returns its size in the file. Returns `None` if the version or the compression method
/// is not supported.
fn read_compressed(span: Span, contents: &mut Contents) -> io::Result<Option<u64>> {
    let start = span.header(8, "a compressed bundle's header")?;
    // Version 1 is not supported: its header has no total size, so the next bundle cannot be located.
    let width = match number(&start, 4, 2) {
        2 => 4,
        3 => 8,
        _ => return Ok(None),
    };
    let header_size = 8 + 2 * width as u64 + 8;
    let header = span.header(header_size, "a compressed bundle's header")?;
    let (size, plain_size) = (number(&header, 8, width), number(&header, 8 + width, width));
    let mut compressed = span.subspan(0, size, "a compressed bundle")?;
    compressed.split_off(header_size, "a compressed bundle's header")?;
    match number(&start, 6, 2) {
        0 => read_table(ZlibDecoder::new(compressed), plain_size, contents)?,
        1 => read_table(&zstd::read_prefix(compressed, MAX_TABLE_BYTES)?[..], plain_size, contents)?,
        _ => return Ok(None),
    };
    Ok(Some(size))
}
