//! Generates the man page, which covers all commands.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::cli::args::{self, COMMANDS, MAIN, Manual};
use crate::{Backend, keys};

const VARIABLES: [(&str, &str); 3] = [
    ("GPUQ_LOCK_DIR", "Keep reservations in this directory instead of /tmp/gpuq-locks."),
    ("GPUQ_SYSROOT", "Read sys/, proc/ and dev/ under this directory."),
    ("NO_COLOR, CLICOLOR_FORCE", "Disable or force colored output."),
];

pub fn page() -> io::Result<String> {
    let (mut page, man) = (Vec::new(), Man::new(args::definition()));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    let examples = [&MAIN].into_iter().chain(&COMMANDS).flat_map(|manual| columns(manual.examples));
    section(&mut page, "EXAMPLES", examples)?;
    man.render_options_section(&mut page)?;
    section(&mut page, "COMMANDS", args::Cli::command().get_subcommands().flat_map(describe))?;
    let common_keys = keys::all().filter(|key| key.is_common());
    let common_keys = common_keys.map(|key| (key.name(), format!("{} ({})", key.meaning(), key.unit().name())));
    section(&mut page, "COMMON KEYS", common_keys)?;
    section(&mut page, "EXIT STATUS", columns(MAIN.exit_codes))?;
    let library_variables = Backend::all().filter_map(Backend::library_variable).collect::<Vec<_>>().join(", ");
    let library_variables = (library_variables.as_str(), "Load this library file instead of searching for one.");
    section(&mut page, "ENVIRONMENT", [library_variables].into_iter().chain(VARIABLES))?;
    Ok(String::from_utf8_lossy(&page).into())
}

/// Splits each line into a term and its meaning, at the first run of two or more spaces.
fn columns(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once("  ")).map(|(term, meaning)| (term, meaning.trim()))
}

/// Returns an entry for the command, and one for each of its own arguments.
fn describe(command: &clap::Command) -> Vec<(String, String)> {
    let mut command = command.clone().disable_help_flag(true);
    command.build();
    let Manual { name, description, exit_codes, .. } = Manual::of(command.get_name());
    let about = format!("{description} Exit codes: {}", exit_codes.replace("  ", ": ")).replace('\n', " ");
    let help = |argument: &clap::Arg| argument.get_help().map(ToString::to_string).unwrap_or_default();
    let arguments = command.get_arguments().map(|argument| (format!("gpuq {name} {argument}"), help(argument)));
    [(format!("gpuq {name}"), about)].into_iter().chain(arguments).collect()
}

fn section(
    page: &mut impl Write,
    title: &str,
    items: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> io::Result<()> {
    let mut roff = Roff::new();
    roff.control("SH", [title]);
    for (term, meaning) in items {
        roff.control("TP", []).text([bold(term)]).text([roman(meaning)]);
    }
    roff.to_writer(page)
}
