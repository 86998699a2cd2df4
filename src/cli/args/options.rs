//! The options that are accepted before or after any command. The doc comments on the fields are the `--help` text.

use std::path::PathBuf;
use std::time::Duration;

use super::format::Format;
use crate::{Backend, Condition, DeviceSelector, Selection, Snapshot, Vendor};

const ALL: &str = "all";

/// The backends that one `--backend` value selects. For example, `cuda` also selects NVML.
pub type Backends = Vec<Backend>;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = backends)]
    #[arg(help = format!("Use only these backends:\n{}", Vec::from_iter(Backend::all().map(Backend::name)).join(", ")))]
    pub backend: Vec<Backends>,
    /// Select by index (1, 1.0, 2-5), runtime index (hip:1),
    /// PCI address or UUID
    #[arg(short, long, value_name = "SEL,..", value_delimiter = ',', verbatim_doc_comment)]
    pub device: Vec<String>,
    /// Select by condition, such as 'memory.free>=40GiB'
    #[arg(short, long = "where", value_name = "COND")]
    pub where_: Vec<String>,
    /// Treat tiles, partitions and MIG slices as devices
    #[arg(short, long)]
    pub subdevices: bool,
    /// Include inaccessible GPUs, and NPUs
    #[arg(short, long)]
    pub all: bool,
    /// Print as text, flat, table, csv, json or prometheus
    #[arg(short, long, value_name = "NAME", hide_possible_values = true, ignore_case = true)]
    pub(super) format: Option<Format>,
    /// Print as JSON (the same as --format json)
    #[arg(long)]
    pub(super) json: bool,
    /// Read snapshots from a file, a directory or - (stdin)
    #[arg(long, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// Also run queries that create a context or run work
    #[arg(long)]
    pub active: bool,
    /// Hide names, serial numbers, UUIDs and home paths
    #[arg(long)]
    pub redact: bool,
    /// Limit the wait for the runtimes [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Log libraries, timings and their output on stderr
    #[arg(short, long)]
    pub verbose: bool,
}

impl Options {
    /// Merges in the options that were given after the command name.
    pub fn extend(&mut self, after_command: Options) {
        let Options { backend, device, where_, subdevices, all, format, json, from, active, redact, timeout, verbose } =
            after_command;
        self.backend.extend(backend);
        self.device.extend(device);
        self.where_.extend(where_);
        self.from.extend(from);
        self.subdevices |= subdevices;
        self.all |= all;
        self.json |= json;
        self.active |= active;
        self.redact |= redact;
        self.verbose |= verbose;
        self.format = format.or(self.format);
        self.timeout = timeout.or(self.timeout);
    }

    /// Returns the device selection that the options describe. `-d` and `-w` may name a backend or key that this
    /// version of gpuq does not have, if it appears in one of the `snapshots` (saved by a newer gpuq).
    pub fn selection(&self, snapshots: &[Snapshot]) -> Result<Selection, crate::Error> {
        Ok(Selection {
            backends: self.named_backends(),
            devices: self.device.iter().map(|text| DeviceSelector::parse(text, snapshots)).collect::<Result<_, _>>()?,
            conditions: self.where_.iter().map(|text| Condition::parse(text, snapshots)).collect::<Result<_, _>>()?,
            subdevices: self.subdevices,
            all: self.all,
            ..Selection::default()
        })
    }

    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format.unwrap_or(Format::Text) }
    }

    pub fn named_backends(&self) -> Vec<Backend> {
        self.backend.concat()
    }
}

/// Returns the values that `--backend` accepts.
pub fn backend_names() -> Vec<&'static str> {
    Backend::all().map(Backend::name).chain([ALL]).collect()
}

pub fn backends(name: &str) -> Result<Backends, String> {
    match (Backend::named(name.trim()), name.trim().to_lowercase().as_str()) {
        (Some(backend), _) => Ok(backend.with_management()),
        (None, ALL) => Ok(Backend::all().collect()),
        (None, vendor) if vendor.parse::<Vendor>().is_ok() => Err(format!("that is a vendor; use -w vendor={vendor}")),
        (None, "sycl" | "oneapi") => Err("SYCL's keys come from level-zero or opencl".into()),
        (None, _) => Err(format!("unknown backend; use one of {}", backend_names().join(", "))),
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds greater than 0".into())
}
