//! The command line, as clap reads it. Help, the man page and the completions all come from here.

mod arguments;
mod format;
mod manual;
mod options;
mod validate;

pub use arguments::{Cli, Command, Generated, Tool, definition, parse};
pub use format::Format;
pub use manual::{COMMANDS, MAIN, Manual};
pub use options::{Options, backend_names};
