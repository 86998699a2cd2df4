//! A reader for NVIDIA's fatbin containers. Each container holds the cubins and PTX compiled from one source file.
//! Apart from very small cubins, only the headers are read.

use std::io;

use super::contents::Contents;
use super::span::{Span, damaged, number};
use super::target::{Suffix, Target};
use super::{elf, zstd};
use crate::model::Vendor;

pub const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const CONTAINER_HEADER: u64 = 16;
/// The number of bytes of an entry header that gpuq reads. The real header can be longer.
const ENTRY_HEADER: u64 = 48;
const PTX: u64 = 1;
const CUBIN: u64 = 2;
const ARCHITECTURE_ONLY: u64 = 0x10_0000;
const FAMILY_ONLY: u64 = 0x20_0000;
const IS_LZ4: u64 = 0x2000;
const IS_ZSTD: u64 = 0x8000;
/// The size above which a cubin is assumed to contain code. A cubin without code is about 2 KiB.
const MAX_EMPTY_CUBIN_BYTES: usize = 8 << 10;
const UNKNOWN_LAYOUT: &str = "has NVIDIA code in a container that gpuq cannot read";

/// Reads consecutive fatbin containers and adds their targets to `contents`. `is_linked` is false for relocatable code
/// (built with `-rdc`) that is stored as it was before linking.
pub fn read(mut span: Span, is_linked: bool, contents: &mut Contents) -> io::Result<()> {
    while span.skip_padding()? {
        if span.peek(4)? != MAGIC {
            contents.add_unread(Some(Vendor::Nvidia), UNKNOWN_LAYOUT);
            break;
        }
        let header = span.header(CONTAINER_HEADER, "a container's header")?;
        let (version, header_size, size) = (number(&header, 4, 2), number(&header, 6, 2), number(&header, 8, 8));
        if header_size < CONTAINER_HEADER {
            return Err(damaged("a container's header is too short"));
        }
        span.split_off(header_size, "a container's header")?;
        let entries = span.split_off(size, "a container of NVIDIA code")?;
        match version {
            1 => read_container(entries, is_linked, contents)?,
            _ => contents.add_unread(Some(Vendor::Nvidia), UNKNOWN_LAYOUT),
        }
    }
    Ok(())
}

/// Adds the targets of one container to `contents`. If all its cubins are empty, the targets are recorded separately.
///
/// The linker adds a container without code for nvcc's default architecture. Such a container does not restrict which
/// GPUs can run the file. For example, cuFFT has no other container, and runs on any GPU.
fn read_container(mut entries: Span, is_linked: bool, contents: &mut Contents) -> io::Result<()> {
    let (mut found, mut has_cubin, mut has_code) = (Contents::default(), false, false);
    while entries.size > 0 {
        let header = entries.header(ENTRY_HEADER, "an entry's header")?;
        let header_size = number(&header, 4, 4);
        if header_size < ENTRY_HEADER {
            return Err(damaged("an entry's header is too short"));
        }
        entries.split_off(header_size, "an entry's header")?;
        let payload = entries.split_off(number(&header, 8, 8), "an entry of NVIDIA code")?;
        match target(&header) {
            Some(target) => found.add(target)?,
            None => contents.add_unread(Some(Vendor::Nvidia), "has NVIDIA code that is neither a cubin nor PTX"),
        }
        contents.built_by_cuda = contents.built_by_cuda.max(toolkit(&header));
        if let Some(target) = target(&header).filter(|_| number(&header, 40, 8) & IS_ZSTD != 0) {
            contents.add_zstd(target)?;
        }
        if number(&header, 0, 2) == CUBIN {
            (has_cubin, has_code) = (true, has_code || !is_empty_cubin(&header, payload));
        }
    }
    if has_cubin && !has_code {
        found.targets.into_iter().try_for_each(|target| contents.add_empty(target))
    } else {
        contents.add_container(found.targets, is_linked)
    }
}

/// Returns the ISA version for PTX, or the format version for a cubin.
fn version(header: &[u8]) -> (u16, u16) {
    (number(header, 26, 2) as u16, number(header, 24, 2) as u16)
}

fn target(header: &[u8]) -> Option<Target> {
    let sm = number(header, 28, 4) as u32;
    let suffix = match number(header, 40, 8) {
        flags if flags & ARCHITECTURE_ONLY != 0 => Suffix::Architecture,
        flags if flags & FAMILY_ONLY != 0 => Suffix::Family,
        _ => Suffix::None,
    };
    match number(header, 0, 2) {
        CUBIN => Some(Target::Cubin { sm, suffix }),
        PTX => Some(Target::Ptx { sm, suffix, isa: version(header) }),
        _ => None,
    }
}

/// Infers the oldest major version of CUDA that could have built an entry. With a statically linked runtime, there is
/// no other evidence of the version. CUDA 12 uses cubin format 1.8 only for sm_100 and later, whereas CUDA 13 uses it
/// for every architecture.
fn toolkit(header: &[u8]) -> Option<u32> {
    match (number(header, 0, 2), version(header)) {
        (CUBIN, (1, 8)) if number(header, 28, 4) < 100 => Some(13),
        (CUBIN, (1, 8)) | (PTX, (8, _)) => Some(12),
        _ => None,
    }
}

/// Returns whether a cubin contains no code. Every kernel and function has a section named `.text.NAME`, so this
/// searches for `.text`. A cubin that cannot be read is assumed to contain code.
fn is_empty_cubin(header: &[u8], payload: Span) -> bool {
    let compressed = payload.subspan(0, number(header, 16, 4), "a cubin").ok();
    let cubin = match number(header, 40, 8) {
        _ if payload.size > MAX_EMPTY_CUBIN_BYTES as u64 => None,
        flags if flags & IS_ZSTD != 0 => {
            compressed.and_then(|data| zstd::read_prefix(data, MAX_EMPTY_CUBIN_BYTES).ok())
        }
        flags if flags & IS_LZ4 != 0 => compressed.and_then(|data| {
            let mut cubin = vec![0; MAX_EMPTY_CUBIN_BYTES];
            let size = lz4_flex::block::decompress_into(&data.load("a cubin").ok()?, &mut cubin).ok()?;
            Some(cubin[..size].to_vec())
        }),
        _ => payload.load("a cubin").ok(),
    };
    cubin.is_some_and(|cubin| {
        let has = |name: &[u8]| memchr::memmem::find(&cubin, name).is_some();
        cubin.len() < MAX_EMPTY_CUBIN_BYTES && cubin.starts_with(elf::MAGIC) && has(b".shstrtab") && !has(b".text")
    })
}
