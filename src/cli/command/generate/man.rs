//! The man page: one page, with every command in it.

use std::io::{self, Write};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::cli::args::{self, COMMANDS, MAIN, Manual};
use crate::{Backend, keys};

const VARIABLES: [(&str, &str); 2] = [
    ("GPUQ_SYSROOT", "Read sys/, proc/ and dev/ under this folder."),
    ("NO_COLOR, CLICOLOR_FORCE", "Turn colour off, or on."),
];

pub fn page() -> io::Result<String> {
    let (mut page, man) = (Vec::new(), Man::new(args::definition()));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    section(
        &mut page,
        "EXAMPLES",
        columns(MAIN.examples).chain(COMMANDS.iter().flat_map(|own| columns(own.examples))),
    )?;
    man.render_options_section(&mut page)?;
    section(
        &mut page,
        "COMMANDS",
        <args::Cli as clap::CommandFactory>::command().get_subcommands().flat_map(describe),
    )?;
    section(
        &mut page,
        "COMMON KEYS",
        keys::all()
            .filter(|key| key.is_common())
            .map(|key| (key.name(), format!("{} ({})", key.meaning(), key.unit().name()))),
    )?;
    section(&mut page, "EXIT STATUS", columns(MAIN.exit_codes))?;
    let of_libraries = Backend::all().filter_map(Backend::library_variable).collect::<Vec<_>>().join(", ");
    let of_libraries = (of_libraries.as_str(), "Load this file, and search for no other.");
    section(&mut page, "ENVIRONMENT", [of_libraries].into_iter().chain(VARIABLES))?;
    Ok(String::from_utf8_lossy(&page).into())
}

/// Splits each line at its first run of spaces that is wider than one.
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
