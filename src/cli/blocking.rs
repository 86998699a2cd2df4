//! Waiting for a pipe that is not ready. The program that started gpuq may have left its streams non-blocking.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

/// A stream that blocks, whether or not the one within does. The flag is shared with others, so it is left as it is.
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
