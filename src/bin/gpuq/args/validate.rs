//! Refusing options that a command would ignore, since a script that relies on one is wrong without knowing.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::arguments::{Cli, Command};
use super::format::Format::{self, Csv, Flat, Json, Prometheus, Table, Text};

impl Cli {
    pub fn validate(&self) -> Result<()> {
        let options = &self.options;
        let (name, formats): (&str, &[Format]) = match &self.command {
            None if self.list => ("-l", &[Text]),
            None if self.count => ("-c", &[Text, Json]),
            None if !self.query.is_empty() => ("-q", &[Text, Flat, Table, Csv, Json]),
            None => ("gpuq", &[Text, Flat, Table, Csv, Json, Prometheus]),
            Some(Command::Keys { .. }) => ("keys", &[Text, Table, Csv, Json]),
            Some(Command::Generate { .. }) => ("generate", &[Text]),
            Some(Command::Status) => ("status", &[Text, Json]),
            Some(Command::Doctor) => ("doctor", &[Text, Json]),
            Some(Command::Arch { .. }) => ("arch", &[Text, Json]),
            Some(Command::Pick { command, .. }) if !command.is_empty() => ("pick with a command", &[Text]),
            Some(Command::Pick { .. }) => ("pick", &[Text, Json]),
            Some(Command::CanRun { .. }) => ("can-run", &[Text, Json]),
            Some(Command::Topo) => ("topo", &[Text, Json]),
            Some(Command::Check { .. }) => ("check", &[Text, Json]),
            Some(Command::Diff { .. }) => ("diff", &[Text, Json]),
        };
        ensure!(!options.json || options.format.is_none_or(|format| format == Json), "--json and --format disagree");
        if !formats.contains(&options.format()) {
            let spelt = |format: &Format| format.to_possible_value().map(|value| value.get_name().to_owned());
            let known: Vec<String> = formats.iter().filter_map(spelt).collect();
            bail!("{name} has no format {}; it has {}", spelt(&options.format()).unwrap_or_default(), known.join(", "));
        }
        let prints_rows = self.list || self.count || !self.query.is_empty();
        ensure!(self.command.is_none() || !prints_rows, "-l, -c and -q do not go with {name}");
        let selects = !(options.device.is_empty() && options.where_.is_empty() && options.from.is_empty())
            || (options.all && !matches!(self.command, Some(Command::Keys { .. })))
            || options.subdevices;
        let needs_no_gpu = matches!(self.command, Some(Command::Keys { .. } | Command::Generate { .. }));
        ensure!(
            !(needs_no_gpu && selects),
            "{name} looks at no GPU, so it takes no option that selects one, and no --from"
        );
        if let Some(Command::Diff { files, .. }) = &self.command {
            ensure!(
                !(files.is_empty() && options.from.is_empty() && options.device.is_empty()),
                "diff needs snapshots (files, a folder, or - for stdin), or two GPUs, as in -d 0,1"
            );
        }
        if let Some(Command::Pick { command, .. }) = &self.command
            && let Some(program) = command.first()
        {
            ensure!(!program.is_empty(), "there is no command after --; give one, or omit -- to print the variables");
            ensure!(!options.redact, "--redact would give the command UUIDs that name no GPU");
            ensure!(
                options.from.is_empty(),
                "a saved snapshot does not show which GPUs the command may use now; omit --from"
            );
        }
        Ok(())
    }
}
