//! Reads binaries, wheels and directories to find out which GPU architectures they contain code for.
//!
//! Files are only parsed, never loaded or executed. The `vendor_spec` and `analysis` modules decide whether the code
//! can run on a GPU.

mod archive;
mod binary;
mod bundle;
mod contents;
mod elf;
mod fatbin;
mod found;
mod pe;
mod span;
mod sycl;
mod target;
mod walk;
mod wheel;
mod zstd;

use std::path::Path;

pub use found::{CodeFile, GpuCode};
pub use target::{Suffix, Target};

impl GpuCode {
    /// Finds the GPU code in programs, libraries, object files, wheels and directories, without loading or running
    /// them.
    ///
    /// A damaged or unreadable file does not prevent the other files from being read.
    pub fn read(paths: &[impl AsRef<Path>]) -> GpuCode {
        GpuCode::read_with_progress(paths, |_, _| {})
    }

    /// Works like [`read`](Self::read), but reports progress. `on_progress` is called repeatedly with the name of the
    /// current file and the number of its bytes that have been decompressed.
    pub(crate) fn read_with_progress(paths: &[impl AsRef<Path>], mut on_progress: impl FnMut(&str, u64)) -> GpuCode {
        walk::read(&paths.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &mut on_progress)
    }
}
