//! A reader for Intel's ahead-of-time compiled SYCL images.
//!
//! An image is either an archive for several chips or an ELF binary for one chip, and may be compressed with zstd. The
//! parsing rules follow the `device_binary_format` directory in the source code of Intel's driver.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufReader, Read};

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use tempfile::SpooledTempFile;

use super::archive;
use super::contents::Contents;
use super::elf::{self, Elf, LE};
use super::span::{MAX_BYTES_IN_MEMORY, Span, damaged, number};
use super::target::Target;
use crate::backend::intel_quirks::dotted;
use crate::model::Vendor;

const ZSTD: &[u8] = &0xfd2f_b528_u32.to_le_bytes();
const SPIRV: &[u8] = &0x0723_0203_u32.to_le_bytes();
const MAX_WINDOW_BYTES: u64 = 32 << 20;
const MAX_IMAGE_BYTES: u64 = 1 << 30;
/// The type of the ELF note that contains the chip's IP version.
const PRODUCT_CONFIG: u32 = 6;
const UNKNOWN_LAYOUT: &str = "has Intel code in an image that gpuq cannot read";

pub fn read(mut span: Span, contents: &mut Contents) -> io::Result<()> {
    while span.skip_padding()? {
        let read_next = if span.peek(4)? == ZSTD { read_compressed } else { read_image };
        if !read_next(&mut span, contents)? {
            contents.add_unread(Some(Vendor::Intel), UNKNOWN_LAYOUT);
            break;
        }
    }
    Ok(())
}

/// Decompresses the zstd frame at the start of `span`, reads the image in it, and advances `span` past the frame.
/// Returns whether the image's format was recognized.
fn read_compressed(span: &mut Span, contents: &mut Contents) -> io::Result<bool> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(MAX_WINDOW_BYTES);
    let cannot_unpack = |cause: &dyn Display| io::Error::other(format!("a SYCL image cannot be unpacked: {cause}"));
    let input = BufReader::with_capacity(64 << 10, *span);
    let mut image = StreamingDecoder::new_with_decoder(input, &mut decoder).map_err(|error| cannot_unpack(&error))?;
    let (mut spool, mut size) = (SpooledTempFile::new(MAX_BYTES_IN_MEMORY), 0);
    while let step @ 1.. = io::copy(&mut image.by_ref().take(1 << 20), &mut spool).map_err(|e| cannot_unpack(&e))? {
        size += step;
        span.meter.spend(step)?;
        if size > MAX_IMAGE_BYTES {
            return Err(cannot_unpack(&format!("it is larger than the limit of {} GiB", MAX_IMAGE_BYTES >> 30)));
        }
    }
    span.split_off(decoder.bytes_read_from_source(), "a SYCL image")?;
    let spool = RefCell::new(spool);
    read_image(&mut Span::whole(&spool, span.meter)?, contents)
}

/// Reads the image at the start of `span` and advances `span` past it. Returns whether the format was recognized.
fn read_image(span: &mut Span, contents: &mut Contents) -> io::Result<bool> {
    let start = span.peek(8)?;
    if start == archive::MAGIC {
        let mut has_code = false;
        archive::members(span, |name, _| {
            let target = name.strip_prefix("64.").map(|chip| Target::Xe(chip.into()));
            let target = target.or((name == "generic_ir").then_some(Target::Spirv));
            has_code |= target.is_some();
            target.map_or(Ok(()), |target| contents.add(target))
        })?;
        Ok(has_code)
    } else if start.starts_with(elf::MAGIC) {
        let binary = Elf::open(*span)?;
        span.split_off(binary.size(), "a SYCL image")?;
        read_binary(&binary, contents)
    } else if start.starts_with(SPIRV) {
        // Skip the rest of the section. SPIR-V does not record its size, and a section contains only one kind of image.
        span.split_off(span.size, "a SYCL image")?;
        contents.add(Target::Spirv).map(|()| true)
    } else {
        Ok(false)
    }
}

/// Adds the chip that an ELF image was built for to `contents`. Returns whether the image specifies a chip.
fn read_binary(binary: &Elf, contents: &mut Contents) -> io::Result<bool> {
    let mut has_chip = false;
    binary.each_section(|name, bytes| match name {
        // This image was built for one chip (with `-fsycl-targets=intel_gpu_…`), but also contains SPIR-V. The driver
        // could compile the SPIR-V for another chip, but the SYCL runtime does not pass the image to the driver of a
        // different chip.
        ".spv" => {
            contents.add_unread(Some(Vendor::Intel), "is built for one chip, with SPIR-V that SYCL may not use");
            Ok(())
        }
        ".note.intelgt.compat" => {
            let (bytes, broken) = (bytes?.load("a note")?, |_| damaged("a SYCL image has a broken note"));
            let mut notes = NoteIterator::<FileHeader64<LittleEndian>>::new(LE, 4, &bytes).map_err(broken)?;
            while let Some(note) = notes.next().map_err(broken)? {
                if note.n_type(LE).0 == PRODUCT_CONFIG && note.desc().len() == 4 {
                    contents.add(Target::Xe(dotted(number(note.desc(), 0, 4))))?;
                    has_chip = true;
                }
            }
            Ok(())
        }
        _ => Ok(()),
    })?;
    Ok(has_chip)
}
