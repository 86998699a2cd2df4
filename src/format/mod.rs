//! Snapshots as JSON: writing one, and reading them as people save them.

mod documents;
mod json;
mod labels;
mod limits;
mod missing_hosts;
mod older;
mod other_text;
mod schema;
mod stray_lines;
mod stream;

pub use json::nest;
pub use limits::{MAX_INPUT_BYTES, too_large};
