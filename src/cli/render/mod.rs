//! Renders snapshots as text. All text from a driver or a file must pass through `printable`, or through the output
//! format's own escaping.

pub mod grid;
pub mod hosts;
pub mod human;
mod output;
mod printable;
pub mod prometheus;
pub mod report;
pub mod rows;
pub mod tree;
pub mod words;
pub mod wrap;

pub use output::{Output, width_of};
pub use printable::printable;
