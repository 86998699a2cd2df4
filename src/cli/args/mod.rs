//! The clap definition of the command line. The help, the man page and the shell completions are generated from it.

mod arguments;
mod format;
mod manual;
mod options;
mod smi;
mod validate;

pub use arguments::{Cli, Command, Generated, PickArguments, Tool, definition, parse};
pub use format::Format;
pub use manual::{COMMANDS, MAIN, Manual};
pub use options::{Options, backend_names};
pub use smi::SmiArguments;
