//! Reading the small files in which a kernel describes its devices.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use crate::model::{Missing, Reading};

/// Some files return only whole records, and look empty to a read that is too small for one. A larger size is slow,
/// because the kernel allocates and zeroes that much for each read of `/proc/sys`.
const READ_SIZE: usize = 4096;
const MAX_FILE_SIZE: u64 = 16 << 20;

// These are Linux's numbers. Rust gives one kind to EACCES and EPERM, and amdgpu means by EPERM that it is in a reset.
const ENOENT: i32 = 2;
const EACCES: i32 = 13;
const EOPNOTSUPP: i32 = 95;

/// A file or folder, named in messages as the machine itself would name it.
#[derive(Clone)]
pub struct SysPath {
    pub path: PathBuf,
    pub shown: String,
    /// The system's way to open a file without waiting for it.
    pub open: fn(&Path) -> io::Result<File>,
}

impl SysPath {
    pub fn join(&self, name: &str) -> SysPath {
        SysPath { path: self.path.join(name), shown: format!("{}/{name}", self.shown), open: self.open }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// The last part of this link's target.
    pub fn link_name(&self) -> Option<String> {
        Some(fs::read_link(&self.path).ok()?.file_name()?.to_string_lossy().into())
    }

    /// The names in this folder, sorted. A folder that cannot be read has none.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// The names that are numbers, in numeric order.
    pub fn numbers(&self) -> Vec<u32> {
        let mut numbers: Vec<u32> = self.names().iter().filter_map(|name| name.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    /// The same, each with its place.
    pub fn numbered(&self) -> Vec<(u32, SysPath)> {
        self.numbers().into_iter().map(|number| (number, self.join(&number.to_string()))).collect()
    }

    /// Reads the whole file. A file of procfs, or a binary attribute of sysfs, can take several reads.
    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut reader = BufReader::with_capacity(READ_SIZE, (self.open)(&self.path)?.take(MAX_FILE_SIZE));
        loop {
            match reader.fill_buf()? {
                [] => return Ok(bytes),
                more => bytes.extend(more),
            }
            reader.consume(reader.buffer().len());
        }
    }

    pub fn read(&self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim().into())
    }

    /// Reads only four bytes of a binary file.
    pub fn word_at(&self, offset: u64) -> io::Result<[u8; 4]> {
        let (mut file, mut bytes) = ((self.open)(&self.path)?, [0; 4]);
        file.seek(io::SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }

    pub fn text(&self) -> Reading<String> {
        let problem = match self.read() {
            Ok(text) if text.is_empty() => format!("{} is empty", self.shown),
            Ok(text) => return Ok(text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => format!("there is no {}", self.shown),
            Err(error) => format!("{}: {error}", self.shown),
        };
        Err(Missing::other(problem))
    }

    /// Reads a file that only some GPUs or users can read. A driver makes some such files for every GPU, and then
    /// refuses those that the GPU does not have.
    pub fn optional_text(&self) -> Reading<String> {
        self.read().map_err(|error| match error.raw_os_error() {
            Some(ENOENT | EOPNOTSUPP) => Missing::not_applicable(),
            Some(EACCES) => Missing::denied(&self.shown),
            _ => Missing::other(format!("{}: {error}", self.shown)),
        })
    }

    pub fn optional_number<T: TryFrom<i128>>(&self) -> Reading<T> {
        number(&self.optional_text()?).ok_or_else(|| self.is_no_number())
    }

    fn is_no_number(&self) -> Missing {
        Missing::other(format!("{} is not a number", self.shown))
    }

    pub fn number<T: TryFrom<i128>>(&self) -> Reading<T> {
        number(&self.text()?).ok_or_else(|| self.is_no_number())
    }
}

/// Decimal or `0x` hex.
pub fn number<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let wide = match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?.into(),
        None => text.parse::<i128>().ok()?,
    };
    wide.try_into().ok()
}

/// The value on the line `NAME<separator>VALUE`.
pub fn property<'a>(text: &'a str, name: &str, separator: char) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(separator)).map(str::trim)
}
