//! The man page: one page, with every command in it.

use std::io::{self, Write};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use gpuq::{Backend, keys};

use crate::args::{self, EXAMPLES};

const EXIT_CODES: [(&str, &str); 4] = [
    ("0", "Answered."),
    (
        "1",
        "The answer is no: no GPU found or matched, -d names an absent GPU, no asked value known, a check failed, snapshots differ, doctor found a fault, or can-run found no code for a GPU.",
    ),
    ("2", "Wrong usage, an input that cannot be read, or a limit on processes or open files that stops gpuq."),
    (
        "3",
        "Partial: a runtime crashed, timed out or cannot open a GPU of its own, or a value that the answer depends on is unknown. All the rest was printed.",
    ),
];

const VARIABLES: [(&str, &str); 2] = [
    ("GPUQ_SYSROOT", "Read sys/, proc/ and dev/ under this folder."),
    ("NO_COLOR, CLICOLOR_FORCE", "Turn colour off, or on."),
];

pub fn page() -> io::Result<String> {
    let (mut page, man) = (Vec::new(), Man::new(args::definition()));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    let examples = EXAMPLES.lines().filter_map(|line| line.split_once("  "));
    section(&mut page, "EXAMPLES", examples.map(|(command, meaning)| (command, meaning.trim())))?;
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
    section(&mut page, "EXIT STATUS", EXIT_CODES)?;
    let of_libraries = Backend::all().filter_map(Backend::library_variable).collect::<Vec<_>>().join(", ");
    let of_libraries = (of_libraries.as_str(), "Load this file, and search for no other.");
    section(&mut page, "ENVIRONMENT", [of_libraries].into_iter().chain(VARIABLES))?;
    Ok(String::from_utf8_lossy(&page).into())
}

/// The command, then each of its own arguments.
fn describe(command: &clap::Command) -> Vec<(String, String)> {
    let mut command = command.clone().disable_help_flag(true);
    command.build();
    let (name, about) = (command.get_name(), command.get_about().map(ToString::to_string).unwrap_or_default());
    let arguments = command.get_arguments().map(|argument| {
        let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let help = argument
            .get_help()
            .map(ToString::to_string)
            .into_iter()
            .chain((!values.is_empty()).then(|| values.join(", ")));
        (format!("gpuq {name} {argument}"), help.collect::<Vec<_>>().join(": "))
    });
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
