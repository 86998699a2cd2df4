//! `SysPath` and helper functions for reading the small files in sysfs and procfs that describe devices.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use crate::model::{Missing, Reading};

/// The buffer size for each read. It must not be much smaller, because some files return only whole records, and appear
/// empty if one record does not fit. A larger buffer is slow, because the kernel allocates and zeroes a buffer of the
/// same size for each read of `/proc/sys`.
const READ_SIZE: usize = 4096;
const MAX_FILE_SIZE: u64 = 16 << 20;

// Linux errno values. `io::ErrorKind` cannot be used, because it treats both EACCES and EPERM as "permission denied".
// amdgpu returns EPERM while the GPU is being reset, which is not a permission problem.
const ENOENT: i32 = 2;
const EACCES: i32 = 13;
const EOPNOTSUPP: i32 = 95;

/// The path of a system file or directory, with methods for reading it.
#[derive(Clone)]
pub struct SysPath {
    pub path: PathBuf,
    /// The path as shown in messages, without the `GPUQ_SYSROOT` prefix.
    pub shown: String,
    /// The system-specific function that opens a file without blocking.
    pub open: fn(&Path) -> io::Result<File>,
}

impl SysPath {
    pub fn join(&self, name: &str) -> SysPath {
        SysPath { path: self.path.join(name), shown: format!("{}/{name}", self.shown), open: self.open }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Returns the last component of this symbolic link's target.
    pub fn link_name(&self) -> Option<String> {
        Some(fs::read_link(&self.path).ok()?.file_name()?.to_string_lossy().into())
    }

    /// Returns the sorted names of this directory's entries. The list is empty if the directory cannot be read.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Returns the entry names that are numbers, in numeric order.
    pub fn numbers(&self) -> Vec<u32> {
        let mut numbers: Vec<u32> = self.names().iter().filter_map(|name| name.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Returns the number and path of each entry whose name is a number, in numeric order.
    pub fn numbered(&self) -> Vec<(u32, SysPath)> {
        self.numbers().into_iter().map(|number| (number, self.join(&number.to_string()))).collect()
    }

    /// Reads the whole file. A procfs file or a binary sysfs attribute can need several `read` calls.
    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut file = (self.open)(&self.path)?.take(MAX_FILE_SIZE);
        let (mut bytes, mut buffer) = (Vec::new(), [0; READ_SIZE]);
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(bytes),
                length => bytes.extend(&buffer[..length]),
            }
        }
    }

    pub fn read(&self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim().into())
    }

    /// Reads exactly four bytes of a binary file, starting at `offset`.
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

    /// Reads a file that exists only for some GPUs or is readable only by some users. EOPNOTSUPP counts as a missing
    /// file, because a driver may create the file for every GPU and then fail the read if the GPU lacks the feature.
    pub fn optional_text(&self) -> Reading<String> {
        self.read().map_err(|error| match error.raw_os_error() {
            Some(ENOENT | EOPNOTSUPP) => Missing::not_applicable(),
            Some(EACCES) => Missing::denied(&self.shown),
            _ => Missing::other(format!("{}: {error}", self.shown)),
        })
    }

    pub fn optional_number<T: TryFrom<i128>>(&self) -> Reading<T> {
        self.parse_number(&self.optional_text()?)
    }

    pub fn number<T: TryFrom<i128>>(&self) -> Reading<T> {
        self.parse_number(&self.text()?)
    }

    fn parse_number<T: TryFrom<i128>>(&self, text: &str) -> Reading<T> {
        number(text).ok_or_else(|| Missing::other(format!("{} is not a number", self.shown)))
    }
}

/// Parses a decimal number, or a hexadecimal number with the prefix `0x`.
pub fn number<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let wide = match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?.into(),
        None => text.parse::<i128>().ok()?,
    };
    wide.try_into().ok()
}

/// Returns the value from the first line of `text` that has the form `NAME<separator>VALUE`.
pub fn property<'a>(text: &'a str, name: &str, separator: char) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(separator)).map(str::trim)
}
