//! Blocking I/O on the standard streams, which the parent process may have left in non-blocking mode.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

/// A wrapper that retries until the inner stream is ready. It does not clear `O_NONBLOCK`, because other processes
/// share that flag.
pub struct BlockingStream<T>(pub T);

fn when_ready<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(1)),
            outcome => return outcome,
        }
    }
}

impl<T: Read> Read for BlockingStream<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        when_ready(|| self.0.read(buffer))
    }
}

impl<T: Write> Write for BlockingStream<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        when_ready(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        when_ready(|| self.0.flush())
    }
}
