//! Reading which GPUs a file has code for. Nothing here loads a file or judges it: `vendor` and `analysis` judge.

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
    /// Reads programs, libraries, objects, wheels and folders, and never loads or runs them.
    ///
    /// What is damaged or cannot be read costs only itself.
    pub fn read(paths: &[impl AsRef<Path>]) -> GpuCode {
        GpuCode::read_watching(paths, |_, _| {})
    }

    /// As [`read`](Self::read). `watch` is often given the file in hand, and how many of its bytes have been unpacked.
    pub(crate) fn read_watching(paths: &[impl AsRef<Path>], mut watch: impl FnMut(&str, u64)) -> GpuCode {
        walk::read(&paths.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &mut watch)
    }
}
