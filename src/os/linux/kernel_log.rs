//! Reads the kernel log from `/dev/kmsg`. Reading does not remove messages, so other readers are not affected.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::sysroot;
use crate::model::{Missing, Reading};
use crate::os::process::LogLine;
use crate::os::sys_path::SysPath;

/// The read buffer size. `/dev/kmsg` returns one record for each read, and fails if the record does not fit.
const MAX_RECORD_LENGTH: usize = 16 << 10;
/// The maximum number of bytes to read, so that reading ends even if a driver is flooding the log.
const MAX_BYTES: u64 = 256 << 20;

/// Returns the kernel log lines that contain `pattern`, oldest first.
pub fn kernel_log(pattern: &str) -> Reading<Vec<LogLine>> {
    let (root, absent) = (sysroot::root(), || Missing::unsupported("there is no kernel log at /dev/kmsg"));
    let file = root.join("dev/kmsg");
    let metadata = file.path.metadata().map_err(|_| absent())?;
    // Some containers link `/dev/kmsg` to the console, where a read would consume the user's input. The real log is
    // character device 1:11.
    let is_kmsg = metadata.file_type().is_char_device() && metadata.rdev() == rustix::fs::makedev(1, 11);
    if !is_kmsg && !metadata.is_file() {
        return Err(absent());
    }
    let opened = (file.open)(&file.path).map_err(|_| Missing::denied("the kernel log"))?;
    let mut reader = BufReader::with_capacity(MAX_RECORD_LENGTH, opened.take(MAX_BYTES));
    let (now, mut lines, mut record) = (now(&root), Vec::new(), Vec::new());
    loop {
        record.clear();
        match reader.read_until(b'\n', &mut record) {
            Ok(0) => return Ok(lines),
            Ok(_) => lines.extend(parse(&String::from_utf8_lossy(&record), pattern, now)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(lines),
            // EPIPE means that the next record was overwritten before it was read. Reading can continue.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) => return Err(Missing::other(format!("{}: {error}", file.shown))),
        }
    }
}

/// Parses a record of the form `PRIORITY,NUMBER,MICROSECONDS,FLAGS;TEXT`. Returns `None` unless the text contains
/// `pattern`.
fn parse(record: &str, pattern: &str, now: Option<Duration>) -> Option<LogLine> {
    let (header, text) = record.split_once(';').filter(|(_, text)| text.contains(pattern))?;
    let written = header.split(',').nth(2).and_then(|time| time.parse().ok()).map(Duration::from_micros);
    Some(LogLine { text: text.trim_end().into(), age: now.zip(written).map(|(now, then)| now.saturating_sub(then)) })
}

/// Returns the current time on the clock of the kernel log's timestamps, which stops during system suspend. With
/// `GPUQ_SYSROOT`, the sysroot's `proc/uptime` is read instead, although that value includes the time in suspend.
fn now(root: &SysPath) -> Option<Duration> {
    if sysroot::is_real_root(root) {
        return clock_gettime(ClockId::Monotonic).try_into().ok();
    }
    Duration::try_from_secs_f64(root.join("proc/uptime").text().ok()?.split(' ').next()?.parse().ok()?).ok()
}
