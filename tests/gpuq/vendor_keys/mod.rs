//! Checks every vendor key against the unique value that its field was given, so that a key that reads the wrong field
//! fails a test. The offsets and numbers come from the vendors' headers, and never from gpuq's bindings.

mod cuda;
mod hip;
mod kernel;
mod level_zero;
mod nvml;
mod opencl;
