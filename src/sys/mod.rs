//! bindgen's output, written by `build.rs`. Every function is an optional field of a library struct; the methods of
//! the same names panic on a missing symbol, so nothing calls them.
#![allow(unsafe_code, dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(unnecessary_transmutes, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]

pub mod cuda;
pub mod hip;
pub mod level_zero;
pub mod opencl;
