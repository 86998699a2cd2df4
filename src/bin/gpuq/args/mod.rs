//! The command line, as clap reads it. Help, the man page and the completions all come from here.

mod arguments;
mod format;
mod options;
mod validate;

pub use arguments::{Cli, Command, EXAMPLES, Generated, Tool, definition, parse};
pub use format::Format;
pub use options::{Options, backend_names};
