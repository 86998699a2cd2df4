//! `Span`, a byte range of a file, and `Meter`, which limits the work spent on one file. Every offset and size that is
//! read from a file is bounds-checked here before it is used.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Seek, SeekFrom};

/// The maximum number of bytes to read or decompress for one file. The file's size does not limit this number, because
/// sections can overlap, so that the same bytes are read many times.
const MAX_WORK: u64 = 32 << 30;
/// The minimum number of bytes that one read counts toward `MAX_WORK`. This limits a file to two million reads.
const MIN_COST: u64 = 16 << 10;
/// The maximum size of a table that is loaded into memory.
const MAX_READ_BYTES: u64 = 32 << 20;
/// Decompressed data that is larger than this is stored in an unnamed temporary file instead of in memory.
pub const MAX_BYTES_IN_MEMORY: usize = 16 << 20;

pub fn damaged(what: &str) -> io::Error {
    io::Error::other(format!("it is damaged or truncated: {what}"))
}

/// Returns the little-endian integer of `size` bytes at `offset`. The caller must ensure that `header` is long enough.
pub fn number(header: &[u8], offset: usize, size: usize) -> u64 {
    header[offset..offset + size].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// Returns whether the bytes contain the header of a SPIR-V 1.x module.
pub fn has_spirv(mut span: Span) -> io::Result<bool> {
    const CHUNK: u64 = 1 << 20;
    while span.size > 0 {
        let bytes = span.peek(CHUNK + 7)?;
        if memchr::memmem::find_iter(&bytes, b"\x03\x02\x23\x07\0").any(|at| bytes.get(at + 6..at + 8) == Some(&[1, 0]))
        {
            return Ok(true);
        }
        span.split_off(CHUNK.min(span.size), "a section")?;
    }
    Ok(false)
}

pub trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

/// Counts the bytes that were read or decompressed for one file, enforces `MAX_WORK`, and reports progress.
pub struct Meter<'a> {
    spent: Cell<u64>,
    on_progress: &'a dyn Fn(),
}

impl<'a> Meter<'a> {
    pub fn new(on_progress: &'a dyn Fn()) -> Meter<'a> {
        Meter { spent: Cell::new(0), on_progress }
    }

    pub fn spend(&self, bytes: u64) -> io::Result<()> {
        (self.on_progress)();
        self.spent.update(|spent| spent.saturating_add(bytes.max(MIN_COST)));
        if self.spent.get() > MAX_WORK {
            let message = format!("it exceeds the limit of 2 million reads or {} GiB", MAX_WORK >> 30);
            return Err(io::Error::other(message));
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Span<'a> {
    file: &'a RefCell<dyn Seekable + 'a>,
    pub meter: &'a Meter<'a>,
    start: u64,
    pub size: u64,
}

impl<'a> Span<'a> {
    pub fn whole(file: &'a RefCell<dyn Seekable + 'a>, meter: &'a Meter<'a>) -> io::Result<Span<'a>> {
        let size = file.borrow_mut().seek(SeekFrom::End(0))?;
        Ok(Span { file, meter, start: 0, size })
    }

    /// Returns the range of `size` bytes at `offset` in this span, or an error if the range is out of bounds. `what`
    /// describes the range in the error message.
    pub fn subspan(self, offset: u64, size: u64, what: &str) -> io::Result<Span<'a>> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => Ok(Span { start: self.start + offset, size, ..self }),
            _ => Err(damaged(&format!("{what} runs past the end"))),
        }
    }

    /// Removes the first `size` bytes from this span, and returns them as a new span.
    pub fn split_off(&mut self, size: u64, what: &str) -> io::Result<Span<'a>> {
        let front = self.subspan(0, size, what)?;
        (self.start, self.size) = (self.start + size, self.size - size);
        Ok(front)
    }

    pub fn load(mut self, what: &str) -> io::Result<Vec<u8>> {
        if self.size > MAX_READ_BYTES {
            return Err(io::Error::other(format!("{what} is larger than the limit of {} MiB", MAX_READ_BYTES >> 20)));
        }
        let mut bytes = vec![0; self.size as usize];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads exactly the first `size` bytes, without advancing the span.
    pub fn header(self, size: u64, what: &str) -> io::Result<Vec<u8>> {
        self.subspan(0, size, what)?.load(what)
    }

    /// Reads the first `max_size` bytes, or the whole span if it is shorter, without advancing the span.
    pub fn peek(self, max_size: u64) -> io::Result<Vec<u8>> {
        self.header(max_size.min(self.size), "the start")
    }

    /// Skips the zero bytes that a linker inserts for alignment. Returns whether any data follows them.
    pub fn skip_padding(&mut self) -> io::Result<bool> {
        let mut step = 16;
        while self.size > 0 {
            let bytes = self.peek(step)?;
            let end = bytes.iter().position(|&byte| byte != 0);
            self.split_off(end.unwrap_or(bytes.len()) as u64, "padding")?;
            if end.is_some() {
                return Ok(true);
            }
            step = (step * 256).min(1 << 20);
        }
        Ok(false)
    }
}

impl Read for Span<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max_size = self.size.min(buffer.len() as u64);
        self.meter.spend(max_size)?;
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(self.start))?;
        let count = file.read(&mut buffer[..max_size as usize])?;
        (self.start, self.size) = (self.start + count as u64, self.size - count as u64);
        Ok(count)
    }
}
