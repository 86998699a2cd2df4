//! A part of a file. Every offset and size in a file is checked here before it is believed.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Seek, SeekFrom};

/// What reading and unpacking one file may cost. Sections can overlap, and so the file's size is no bound.
const MAX_WORK: u64 = 32 << 30;
/// What a read costs however short it is. That allows two million.
const MIN_COST: u64 = 16 << 10;
/// The largest table that is held in memory.
const MAX_READ_BYTES: u64 = 32 << 20;
/// More than this of an unpacked file waits in a file with no name.
pub const MAX_BYTES_IN_MEMORY: usize = 16 << 20;

pub fn damaged(what: &str) -> io::Error {
    io::Error::other(format!("it is damaged or cut off: {what}"))
}

/// The little-endian number of `size` bytes at `offset`, in a header that is known to be long enough.
pub fn number(header: &[u8], offset: usize, size: usize) -> u64 {
    header[offset..offset + size].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

pub trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

/// Counts the work on one file, and tells of it.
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
            return Err(io::Error::other(format!(
                "it is past the limit of two million parts or {} GiB",
                MAX_WORK >> 30
            )));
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

    /// `what` names the part in the error.
    pub fn part(self, offset: u64, size: u64, what: &str) -> io::Result<Span<'a>> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => Ok(Span { start: self.start + offset, size, ..self }),
            _ => Err(damaged(&format!("{what} runs past the end"))),
        }
    }

    /// Takes a part off the front.
    pub fn split_off(&mut self, size: u64, what: &str) -> io::Result<Span<'a>> {
        let front = self.part(0, size, what)?;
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

    /// Just this many bytes from the start.
    pub fn header(self, size: u64, what: &str) -> io::Result<Vec<u8>> {
        self.part(0, size, what)?.load(what)
    }

    /// The first bytes, or all if there are fewer.
    pub fn peek(self, most: u64) -> io::Result<Vec<u8>> {
        self.header(most.min(self.size), "the start")
    }

    /// Passes the zeros with which a linker aligns things, and says whether anything follows.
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
        let most = self.size.min(buffer.len() as u64);
        self.meter.spend(most)?;
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(self.start))?;
        let count = file.read(&mut buffer[..most as usize])?;
        (self.start, self.size) = (self.start + count as u64, self.size - count as u64);
        Ok(count)
    }
}
