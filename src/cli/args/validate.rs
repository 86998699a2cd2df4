//! Rejects options that a command would ignore, so that a script that relies on one fails visibly.

use anyhow::{Result, ensure};

use super::arguments::{Cli, Command, PickArguments};
use super::format::Format::{Csv, Flat, Json, Table, Text};
use super::format::{self, Format};
use super::manual::Manual;

impl Cli {
    pub fn validate(&self) -> Result<()> {
        let options = &self.options;
        let manual = Manual::of(self.command_name);
        let (name, formats): (&str, &[Format]) = match &self.command {
            None if self.list => ("-l", &[Text]),
            None if self.count => ("-c", &[Text, Json]),
            None if !self.query.is_empty() => ("-q", &[Text, Flat, Table, Csv, Json]),
            Some(Command::Pick(pick)) if !pick.command.is_empty() => ("pick with a command", &[Text]),
            _ => (manual.name, manual.formats),
        };
        ensure!(
            !options.json || options.format.is_none_or(|format| format == Json),
            "--json conflicts with --format; use only one of them"
        );
        let (asked, known) = (format::list(&[options.format()]), format::list(formats));
        ensure!(formats.contains(&options.format()), "{name} does not support the format {asked}; use {known}");
        let prints_rows = self.list || self.count || !self.query.is_empty();
        ensure!(self.command.is_none() || !prints_rows, "-l, -c and -q cannot be used with {name}");
        let is_smi = matches!(self.command, Some(Command::Smi(_)));
        for (id, is_given) in [
            ("device", !options.device.is_empty()),
            ("where", !options.where_.is_empty()),
            ("from", !options.from.is_empty()),
            ("all", options.all),
            ("subdevices", options.subdevices),
        ] {
            ensure!(
                !is_given || manual.uses(id),
                "{name} {}does not accept --{id}",
                if is_smi { "" } else { "does not examine GPUs, so it " }
            );
        }
        ensure!(!(is_smi && options.redact), "smi does not accept --redact");
        let is_sized_test = matches!(self.command, Some(Command::Test { memory: Some(_) }));
        ensure!(
            !is_sized_test || options.from.is_empty(),
            "--from shows saved results and tests nothing; omit --memory"
        );
        if self.interval.is_some() {
            ensure!(name == "-q" || name == "status", "--loop repeats only -q and status");
            ensure!(options.from.is_empty(), "--loop watches this machine, so it cannot be combined with --from");
        }
        if let Some(Command::Pick(PickArguments { exclusive, wait, command, .. })) = &self.command {
            ensure!(
                !exclusive || cfg!(target_os = "linux"),
                "--exclusive needs reservations, which are available only on Linux"
            );
            ensure!(
                !exclusive || !command.is_empty(),
                "--exclusive reserves GPUs while a command runs; add -- COMMAND"
            );
            ensure!(wait.is_none() || options.from.is_empty(), "a saved snapshot never changes; omit --wait or --from");
        }
        if let Some(Command::CanRun { paths, run: true }) = &self.command {
            ensure!(options.from.is_empty(), "--run uses this machine's GPUs, so it cannot be combined with --from");
            let is_wheel = |path: &std::path::PathBuf| path.extension().is_some_and(|extension| extension == "whl");
            ensure!(!paths.iter().any(is_wheel), "--run cannot start a wheel; install it, and check that environment");
        }
        if let Some(Command::Diff { files, .. }) = &self.command {
            ensure!(
                !(files.is_empty() && options.from.is_empty() && options.device.is_empty()),
                "diff needs snapshots (files, a directory, or - for stdin), or two GPUs, as in -d 0,1"
            );
        }
        if let Some(Command::Pick(PickArguments { command, .. })) = &self.command
            && let Some(program) = command.first()
        {
            ensure!(!program.is_empty(), "there is no command after --; give one, or omit -- to print the variables");
            ensure!(!options.redact, "--redact would pass placeholder UUIDs to the command; omit --redact");
            ensure!(
                options.from.is_empty(),
                "a saved snapshot does not show which GPUs the command may use now; omit --from"
            );
        }
        Ok(())
    }
}
