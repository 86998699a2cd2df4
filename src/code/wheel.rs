//! The files in a wheel, or in any zip. Each that can have GPU code is unpacked by itself, and then thrown away.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipFileHeaderRecord};
use tempfile::SpooledTempFile;

use super::binary;
use super::contents::Contents;
use super::span::MAX_BYTES_IN_MEMORY;

pub const MAGIC: &[u8] = b"PK";
/// A wheel may unpack to this many bytes, and so many times its own size. Real ones stay below ten times.
const ALLOWANCE: (u64, u64) = (2 << 30, 50);

type Outcome<T> = Result<T, Box<dyn Error>>;

/// `watch` is given an entry's name and its unpacked bytes so far. `keep` says whether to go on.
pub fn read(file: File, watch: &dyn Fn(&str, u64), mut keep: impl FnMut(&str, Contents) -> bool) -> Outcome<()> {
    let mut allowance = ALLOWANCE.0 + file.metadata()?.len().saturating_mul(ALLOWANCE.1).min(u64::MAX / 2);
    let mut unclaimed = file.metadata()?.len();
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let wheel = ZipArchive::from_file(file, &mut buffer)?;
    let (mut entries, mut count) = (wheel.entries(&mut buffer), 0);
    while let Some(entry) = entries.next_entry()? {
        count += 1;
        unclaimed = unclaimed.checked_sub(entry.compressed_size_hint()).ok_or("its entries are larger than itself")?;
        let name = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        watch(&name, 0);
        let contents = read_entry(&wheel, &entry, &mut allowance, &|bytes| watch(&name, bytes));
        if !keep(&name, contents.unwrap_or_else(|error| Contents::damaged(format!("it cannot be unpacked: {error}")))) {
            return Ok(());
        }
    }
    if count < wheel.entries_hint() { Err("its list of entries is cut off".into()) } else { Ok(()) }
}

fn read_entry(
    wheel: &ZipArchive<FileReader>,
    record: &ZipFileHeaderRecord,
    allowance: &mut u64,
    watch: &dyn Fn(u64),
) -> Outcome<Contents> {
    let (entry, size) = (wheel.get_entry(record.wayfinder())?, record.uncompressed_size_hint());
    let unpacked: Box<dyn Read> = match record.compression_method() {
        _ if record.flags().is_encrypted() => return Err("it is encrypted".into()),
        CompressionMethod::STORE => Box::new(entry.reader()),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.reader())),
        other => return Err(format!("gpuq does not know its method, {other}").into()),
    };
    let (mut unpacked, mut start) = (entry.verifying_reader(unpacked), Vec::new());
    unpacked.by_ref().take(binary::START).read_to_end(&mut start)?;
    if !binary::is_known(&start) {
        return Ok(Contents::default());
    }
    let too_large =
        || format!("it is past the limit of {} GiB and {} times the wheel's size", ALLOWANCE.0 >> 30, ALLOWANCE.1);
    *allowance = allowance.checked_sub(size).ok_or_else(too_large)?;

    // An ELF file's table of sections is at its end, and a compressed stream cannot go back from there.
    let (mut kept, mut done) = (SpooledTempFile::new(MAX_BYTES_IN_MEMORY), start.len() as u64);
    kept.write_all(&start)?;
    let mut piece = Vec::new();
    while unpacked.by_ref().take(1 << 20).read_to_end(&mut piece)? > 0 {
        done += piece.len() as u64;
        if done > size {
            return Err("it is longer than the wheel says".into());
        }
        let no_room = |error: io::Error| format!("there is no room for it ({error}); set TMPDIR to a folder with more");
        kept.write_all(&piece).map_err(no_room)?;
        piece.clear();
        watch(done);
    }
    Ok(binary::read(kept, &|| watch(done)))
}
