//! The kernel's log. Reading it takes nothing away from other readers.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::sysroot;
use crate::model::{Missing, Reading};
use crate::os::process::Logged;
use crate::os::sys_path::SysPath;

/// The device gives one record in each read, and refuses a buffer that cannot hold it.
const MAX_RECORD_LENGTH: usize = 16 << 10;
/// A driver that floods the log must not keep the reader for ever.
const MAX_BYTES: u64 = 256 << 20;

/// The lines that hold `mark`, the oldest first.
pub fn kernel_log(mark: &str) -> Reading<Vec<Logged>> {
    let (root, absent) = (sysroot::root(), || Missing::unsupported("there is no kernel log at /dev/kmsg"));
    let file = root.join("dev/kmsg");
    let metadata = file.path.metadata().map_err(|_| absent())?;
    // Some containers link it to the console, whose input a read would take.
    let is_the_log = metadata.file_type().is_char_device() && metadata.rdev() == rustix::fs::makedev(1, 11);
    if !is_the_log && !metadata.is_file() {
        return Err(absent());
    }
    let opened = (file.open)(&file.path).map_err(|_| Missing::denied("the kernel log"))?;
    let mut reader = BufReader::with_capacity(MAX_RECORD_LENGTH, opened.take(MAX_BYTES));
    let (now, mut lines, mut record) = (now(&root), Vec::new(), Vec::new());
    loop {
        record.clear();
        match reader.read_until(b'\n', &mut record) {
            Ok(0) => return Ok(lines),
            Ok(_) => lines.extend(parse(&String::from_utf8_lossy(&record), mark, now)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(lines),
            // The log has overwritten the record that was next.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) => return Err(Missing::other(format!("{}: {error}", file.shown))),
        }
    }
}

/// A record is `PRIORITY,NUMBER,MICROSECONDS,FLAGS;TEXT`.
fn parse(record: &str, mark: &str, now: Option<Duration>) -> Option<Logged> {
    let (header, text) = record.split_once(';').filter(|(_, text)| text.contains(mark))?;
    let written = header.split(',').nth(2).and_then(|time| time.parse().ok()).map(Duration::from_micros);
    Some(Logged { text: text.trim_end().into(), age: now.zip(written).map(|(now, then)| now.saturating_sub(then)) })
}

/// The log's clock stops while the machine sleeps, and that of `/proc/uptime` does not.
fn now(root: &SysPath) -> Option<Duration> {
    if sysroot::is_the_real_one(root) {
        return clock_gettime(ClockId::Monotonic).try_into().ok();
    }
    Duration::try_from_secs_f64(root.join("proc/uptime").text().ok()?.split(' ').next()?.parse().ok()?).ok()
}
