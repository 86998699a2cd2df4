//! The options that go before or after any command.

use std::path::PathBuf;
use std::time::Duration;

use super::format::Format;
use crate::{Backend, Condition, DeviceSelector, Selection, Snapshot, Vendor};

const ALL: &str = "all";

/// The backends that one name stands for.
type Backends = Vec<Backend>;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = backends)]
    #[arg(help = format!("Only {}", Backend::all().map(Backend::name).collect::<Vec<_>>().join(",")))]
    backend: Vec<Backends>,
    /// Only these: 1, 1.0, 2-5, hip:1, PCI address or UUID
    #[arg(short, long, value_name = "SEL,..", value_delimiter = ',')]
    pub device: Vec<String>,
    /// Only where this holds, as in 'memory.free>=40GiB'
    #[arg(short, long = "where", value_name = "COND")]
    pub where_: Vec<String>,
    /// Tiles, partitions and MIG slices as rows
    #[arg(short, long)]
    pub subdevices: bool,
    /// Also inaccessible GPUs, and NPUs
    #[arg(short, long)]
    pub all: bool,
    /// text, flat, table, csv, json or prometheus
    #[arg(short, long, value_name = "NAME", hide_possible_values = true, ignore_case = true)]
    pub(super) format: Option<Format>,
    /// The same as --format json
    #[arg(long)]
    pub(super) json: bool,
    /// Read snapshots: a file, a folder, or - for stdin
    #[arg(long, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// Also ask what needs a context or runs work
    #[arg(long)]
    pub active: bool,
    /// Replace names, serial numbers, UUIDs and home folders
    #[arg(long)]
    pub redact: bool,
    /// The longest wait for the runtimes [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Show libraries, timings and their output on stderr
    #[arg(short, long)]
    pub verbose: bool,
}

impl Options {
    /// Adds the options that came after a command.
    pub fn extend(&mut self, later: Options) {
        let Options { backend, device, where_, subdevices, all, format, json, from, active, redact, timeout, verbose } =
            later;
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

    /// The rows to work on. A key or a backend of a later gpuq is found if one of `snapshots` has it.
    pub fn selection(&self, snapshots: &[Snapshot]) -> Result<Selection, crate::Error> {
        let mut selection = Selection::default();
        selection.backends = self.named_backends();
        for text in &self.device {
            selection.devices.push(DeviceSelector::parse(text, snapshots)?);
        }
        for text in &self.where_ {
            selection.conditions.push(Condition::parse(text, snapshots)?);
        }
        selection.subdevices = self.subdevices;
        selection.all = self.all;
        Ok(selection)
    }

    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format.unwrap_or(Format::Text) }
    }

    pub fn named_backends(&self) -> Vec<Backend> {
        self.backend.concat()
    }
}

/// What `--backend` takes.
pub fn backend_names() -> Vec<&'static str> {
    Backend::all().map(Backend::name).chain([ALL]).collect()
}

fn backends(name: &str) -> Result<Backends, String> {
    match (Backend::named(name.trim()), name.trim().to_lowercase().as_str()) {
        (Some(backend), _) => Ok(backend.with_management()),
        (None, ALL) => Ok(Backend::all().collect()),
        (None, vendor) if vendor.parse::<Vendor>().is_ok() => Err(format!("that is a vendor; use -w vendor={vendor}")),
        (None, "sycl" | "oneapi") => Err("SYCL's keys come from level-zero or opencl".into()),
        (None, _) => Err(format!("unknown backend; use one of {}", backend_names().join(", "))),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0".into())
}
