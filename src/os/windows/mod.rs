//! The Windows implementation of the `os` interface.

mod devices;
mod host;
mod inventory;
mod libraries;
mod opencl;
mod processes;
mod text;
mod worker;

pub use host::describe_host;
pub use inventory::find_gpus;
pub use libraries::{library_candidates, library_exists, library_names, open_library};
pub use opencl::registered_opencl_drivers;
pub use processes::{has_gpu_open, identify};
pub use worker::{Worker, become_worker, end_worker, wait_for_activity, wait_until_resumed};

pub use super::absent::*;
