//! The implementation for operating systems on which gpuq cannot examine GPUs. Saved snapshots can still be read there.
//!
//! Every survey starts by calling `describe_host`, which returns an error. The other items are stubs that a port to a
//! new system must implement.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use super::absent::*;
use super::gpu_entry::GpuEntry;
use super::library::{LibraryNames, LoadError};
use super::process::Identity;
use super::worker::Launch;
use crate::model::Host;

fn unsupported() -> io::Error {
    let message = format!("this system, {}, is not supported: gpuq can only read snapshots here", std::env::consts::OS);
    io::Error::new(io::ErrorKind::Unsupported, message)
}

pub fn describe_host() -> io::Result<Host> {
    Err(unsupported())
}

pub fn find_gpus(_announce: impl Fn(&str)) -> Vec<GpuEntry> {
    Vec::new()
}

pub fn identify(_pid: u32) -> Identity {
    Identity::default()
}

pub fn has_gpu_open(_pid: u32) -> bool {
    false
}

pub fn registered_opencl_drivers() -> Vec<(String, String)> {
    Vec::new()
}

pub fn library_names(_library: &LibraryNames) -> &'static [&'static str] {
    &[]
}

pub fn library_candidates(_library: &LibraryNames) -> impl Iterator<Item = PathBuf> {
    std::iter::empty()
}

pub fn library_exists(_file: &Path) -> bool {
    false
}

pub fn open_library(_file: &Path) -> Result<(libloading::Library, PathBuf), LoadError> {
    Err(LoadError { is_absent: true, message: unsupported().to_string() })
}

/// A stub for a worker process. `Worker::start` always fails on an unsupported system.
pub struct Worker;

impl Worker {
    pub fn start(_launch: &Launch) -> io::Result<Worker> {
        Err(unsupported())
    }

    pub fn has_exited(&self) -> bool {
        true
    }

    pub fn read_events(&mut self, _consume: impl FnMut(&[u8])) {}

    pub fn read_output(&mut self, _consume: impl FnMut(&[u8])) {}

    pub fn resume(&self) {}

    pub fn kill(&mut self) {}

    pub fn ending(&mut self) -> String {
        unsupported().to_string()
    }
}

pub fn wait_for_activity(_workers: &[&Worker], _timeout: Duration) {}

pub fn become_worker(_name: &str, _parent: u32) -> io::Result<File> {
    Err(unsupported())
}

pub fn wait_until_resumed() {}

#[allow(clippy::exit, reason = "only a worker comes here")]
pub fn end_worker(code: i32) -> ! {
    std::process::exit(code)
}
