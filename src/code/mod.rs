//! Reads binaries, wheels and directories to find out which GPU architectures they contain code for.
//!
//! Files are only parsed, never loaded or executed. The `vendor_spec` and `analysis` modules decide whether the code
//! can run on a GPU.

mod archive;
mod binary;
mod bundle;
mod contents;
mod dynamic;
mod elf;
mod fatbin;
mod found;
mod kpack;
pub mod names;
mod pe;
mod span;
mod sycl;
mod target;
mod walk;
mod wheel;
mod zstd;

pub use dynamic::{Dynamic, Unloadable};
pub use found::{CodeFile, Load, Problem};
pub use target::{Suffix, Target};
pub use walk::{MAX_RESULT_BYTES, Walk};
