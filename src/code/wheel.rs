//! Finds the GPU code in a Python wheel or any other zip file. Each entry that can contain GPU code is decompressed
//! separately and discarded after it has been read.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipFileHeaderRecord};
use tempfile::SpooledTempFile;

use super::contents::Contents;
use super::span::MAX_BYTES_IN_MEMORY;
use super::{binary, names};

pub const MAGIC: &[u8] = b"PK";
/// The total decompressed size of a wheel is limited to `BASE_ALLOWANCE` bytes plus `MAX_RATIO` times the wheel's size.
/// Real wheels expand by a factor of less than ten.
const BASE_ALLOWANCE: u64 = 2 << 30;
const MAX_RATIO: u64 = 50;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Reads each entry of a wheel, and passes its name and contents to `keep`, which returns false to stop. `on_progress`
/// receives the current entry's name and the number of its bytes that have been decompressed.
pub fn read(file: File, on_progress: &dyn Fn(&str, u64), mut keep: impl FnMut(&str, Contents) -> bool) -> Outcome<()> {
    let mut unclaimed = file.metadata()?.len();
    let mut allowance = BASE_ALLOWANCE + unclaimed.saturating_mul(MAX_RATIO).min(u64::MAX / 2);
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let wheel = ZipArchive::from_file(file, &mut buffer)?;
    let (mut entries, mut count) = (wheel.entries(&mut buffer), 0);
    while let Some(entry) = entries.next_entry()? {
        count += 1;
        unclaimed = unclaimed.checked_sub(entry.compressed_size_hint()).ok_or("its entries exceed the file size")?;
        let name = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        on_progress(&name, 0);
        if names::cannot_hold_code(names::file_name(&name)) {
            continue;
        }
        let contents = read_entry(&wheel, &entry, &mut allowance, &|bytes| on_progress(&name, bytes));
        if !keep(&name, contents.unwrap_or_else(|error| Contents::damaged(format!("it cannot be unpacked: {error}")))) {
            return Ok(());
        }
    }
    if count < wheel.entries_hint() { Err("its list of entries is truncated".into()) } else { Ok(()) }
}

fn read_entry(
    wheel: &ZipArchive<FileReader>,
    record: &ZipFileHeaderRecord,
    allowance: &mut u64,
    on_progress: &dyn Fn(u64),
) -> Outcome<Contents> {
    let (entry, size) = (wheel.get_entry(record.wayfinder())?, record.uncompressed_size_hint());
    let unpacked: Box<dyn Read> = match record.compression_method() {
        _ if record.flags().is_encrypted() => return Err("it is encrypted".into()),
        CompressionMethod::STORE => Box::new(entry.reader()),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.reader())),
        other => return Err(format!("compression method {other} is not supported").into()),
    };
    let (mut unpacked, mut start) = (entry.verifying_reader(unpacked), Vec::new());
    unpacked.by_ref().take(binary::MAGIC_SIZE).read_to_end(&mut start)?;
    if !binary::is_known(&start) {
        return Ok(Contents::default());
    }
    let too_large =
        || format!("it exceeds the limit of {} GiB plus {MAX_RATIO} times the wheel's size", BASE_ALLOWANCE >> 30);
    *allowance = allowance.checked_sub(size).ok_or_else(too_large)?;

    // Store the whole decompressed entry. An ELF file has its section table at the end, and a compressed stream cannot
    // seek backward from there.
    let (mut spool, mut done) = (SpooledTempFile::new(MAX_BYTES_IN_MEMORY), start.len() as u64);
    spool.write_all(&start)?;
    let mut chunk = Vec::new();
    while unpacked.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
        done += chunk.len() as u64;
        if done > size {
            return Err("it is larger than the size recorded in the wheel".into());
        }
        let no_space = |error: io::Error| format!("not enough space ({error}); set TMPDIR to a larger directory");
        spool.write_all(&chunk).map_err(no_space)?;
        chunk.clear();
        on_progress(done);
    }
    Ok(binary::read(spool, &|| on_progress(done)))
}
