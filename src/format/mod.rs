//! Writes snapshots as JSON, and reads them back from files that may also contain login banners and line prefixes such
//! as `node7: `.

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
