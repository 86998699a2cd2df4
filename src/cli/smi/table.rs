//! Prints nvidia-smi's queries and its list of GPUs.

use super::fields::{Field, Style, mebibytes};
use super::listing::{Keys, Listing};
use crate::analysis::compute_processes;
use crate::cli::render::printable;
use crate::keys::{self, kernel, nvml};
use crate::{DeviceReport, Missing, Process, os};

const NOT_AVAILABLE: &str = "[N/A]";
const DEPRECATED: &str = "[Requested functionality has been deprecated]";
/// The first driver whose nvidia-smi has `display_attached` in place of `display_mode`.
const DISPLAY_ATTACHED_SINCE: u32 = 575;

/// The text that nvidia-smi prints for each of NVML's error codes. Any other missing value is `[N/A]`.
const ERRORS: [(i64, &str); 5] = [
    (4, "[Insufficient Permissions]"),
    (15, "[GPU is lost]"),
    (16, "[GPU requires reset]"),
    (26, DEPRECATED),
    (999, "[Unknown Error]"),
];

enum Source {
    Gpu(&'static Field),
    Pid,
    ProcessName,
    ProcessMemory,
}

struct Column {
    heading: &'static str,
    unit: Option<&'static str>,
    source: Source,
}

pub struct Query {
    columns: Vec<Column>,
    is_for_processes: bool,
    has_header: bool,
    has_units: bool,
}

impl Query {
    /// Parses the list of fields and the format. An error is the text that nvidia-smi prints.
    pub fn parse(fields: &str, is_for_processes: bool, format: &str) -> Result<Query, String> {
        if !format.split(',').all(|word| ["csv", "noheader", "nounits", ""].contains(&word)) {
            return Err("Format modifier is not recognized.\n".into());
        }
        let invalid = |name: &str| format!("Field \"{}\" is not a valid field to query.\n\n", printable(name));
        let names = fields.split(',').filter(|name| !name.is_empty());
        let columns = names.map(|name| column(name, is_for_processes).ok_or_else(|| invalid(name)));
        let columns = Some(columns.collect::<Result<Vec<_>, _>>()?)
            .filter(|all| !all.is_empty())
            .ok_or_else(|| invalid(fields))?;
        let lacks = |modifier| format.split(',').all(|word| word != modifier);
        Ok(Query { columns, is_for_processes, has_header: lacks("noheader"), has_units: lacks("nounits") })
    }

    pub fn keys(&self) -> Keys {
        let mut keys = Keys::default();
        for column in &self.columns {
            if let Source::Gpu(field) = column.source {
                keys.extend([(field.nvidia, field.other)]);
                if let Style::LinkLimit { port, current } = field.style {
                    keys.other.extend([port, current]);
                }
            }
        }
        if self.is_for_processes {
            keys.nvidia.push(nvml::COMPUTE_PROCESS_LIST.info());
            keys.other.extend([keys::PROCESSES.info(), kernel::PROCESSES.info()]);
        }
        keys
    }

    /// Returns why a GPU's processes cannot be listed. Without an error, a script would take the GPU for idle.
    pub fn failure(&self, gpus: &[(u32, &DeviceReport)]) -> Option<String> {
        gpus.iter().filter(|_| self.is_for_processes).find_map(|(index, gpu)| {
            // A suspended GPU has no processes.
            let reason =
                compute_processes(gpu).err().filter(|_| !gpu.is_asleep() || gpu.vendor() == crate::Vendor::Nvidia)?;
            Some(format!("the processes of GPU {index} are unknown: {reason}"))
        })
    }

    pub fn header(&self) -> String {
        let heading =
            |column: &Column| column.unit.map_or(column.heading.into(), |unit| format!("{} [{unit}]", column.heading));
        if self.has_header { line(self.columns.iter().map(heading)) } else { String::new() }
    }

    pub fn rows(&self, listing: &Listing, gpus: &[(u32, &DeviceReport)]) -> String {
        let timestamp = timestamp();
        let row = |index: u32, gpu: &DeviceReport, process: &Process| {
            line(self.columns.iter().map(|column| {
                let value = match column.source {
                    Source::Gpu(Field { style: Style::Timestamp, .. }) => Ok(timestamp.clone()),
                    Source::Gpu(Field { style: Style::Index, .. }) => Ok(index.to_string()),
                    Source::Gpu(Field { style: Style::Count, .. }) => Ok(listing.all().len().to_string()),
                    Source::Gpu(field) => cell(listing, gpu, field),
                    Source::Pid => Ok(process.pid.to_string()),
                    Source::ProcessName => process_name(listing, process).ok_or("[Not Found]"),
                    Source::ProcessMemory => process.memory.map(mebibytes).ok_or(NOT_AVAILABLE),
                };
                match (value, column.unit.filter(|_| self.has_units)) {
                    (Ok(value), Some(unit)) => format!("{value} {unit}"),
                    // There is no quoting in this format, so a comma in a value would add a column.
                    (Ok(value), None) => printable(&value).replace(',', "?"),
                    (Err(text), _) => text.into(),
                }
            }))
        };
        let rows_of = |&(index, gpu): &(u32, &DeviceReport)| {
            let processes = if self.is_for_processes {
                compute_processes(gpu).unwrap_or_default()
            } else {
                vec![Process::default()]
            };
            processes.iter().map(|process| row(index, gpu, process)).collect::<String>()
        };
        gpus.iter().map(rows_of).collect()
    }
}

fn line(cells: impl Iterator<Item = String>) -> String {
    cells.collect::<Vec<_>>().join(", ") + "\n"
}

fn column(name: &str, is_for_processes: bool) -> Option<Column> {
    let own = |heading, unit, source| Some(Column { heading, unit, source });
    match name {
        _ if !is_for_processes => {
            Field::named(name).and_then(|field| own(field.heading(), field.style.unit(), Source::Gpu(field)))
        }
        "pid" => own("pid", None, Source::Pid),
        "process_name" | "name" => own("process_name", None, Source::ProcessName),
        "used_gpu_memory" | "used_memory" => own("used_gpu_memory", Some("MiB"), Source::ProcessMemory),
        _ => {
            let heading = ["timestamp", "gpu_name", "gpu_bus_id", "gpu_serial", "gpu_uuid"]
                .into_iter()
                .find(|known| *known == name)?;
            own(heading, None, Source::Gpu(Field::named(name)?))
        }
    }
}

/// Returns a field's value, or the text that stands for a missing value.
fn cell(listing: &Listing, gpu: &DeviceReport, field: &Field) -> Result<String, &'static str> {
    let series = gpu.facts.text(nvml::DRIVER_VERSION).and_then(|version| version.split('.').next()?.parse().ok());
    if matches!(field.style, Style::DisplayMode) && series >= Some(DISPLAY_ATTACHED_SINCE) {
        return Err(DEPRECATED);
    }
    let key = if listing.is_nvidia() { field.nvidia } else { field.other }.ok_or(NOT_AVAILABLE)?;
    // A partition or tile shares its GPU's sensors, but not its memory.
    let shared = || listing.snapshot.parent_gpu(gpu).facts.value(key).filter(|_| !matches!(field.style, Style::MiB));
    match gpu.facts.value(key).or_else(shared) {
        Some(value) => match (field.style, value.as_int()) {
            (Style::LinkLimit { port, current }, Some(own)) if !listing.is_nvidia() => {
                let number = |key| {
                    let value = listing.snapshot.parent_gpu(gpu).facts.value(key)?;
                    value.as_int().or_else(|| Some(kernel::pcie_generation(value.as_str()?.into())?.into()))
                };
                // Behind a switch, the GPU's own link can be faster than the root port's.
                Ok(number(port).map_or(own, |port| own.min(port.max(number(current).unwrap_or(0)))).to_string())
            }
            _ => field.format(value, key.unit()).ok_or(NOT_AVAILABLE),
        },
        None if key == keys::NAME.info() => Ok(gpu.title()),
        None => {
            let code = gpu.fact(key).and_then(Result::err).and_then(Missing::code).filter(|_| listing.is_nvidia());
            Err(ERRORS.iter().find(|(known, _)| Some(*known) == code).map_or(NOT_AVAILABLE, |(_, text)| text))
        }
    }
}

/// Returns the process's `argv[0]`, which is read here so that it never reaches a snapshot.
fn process_name(listing: &Listing, process: &Process) -> Option<String> {
    // A process without a name may be on a container's host. nvidia-smi looks up its PID regardless.
    (listing.is_nvidia() || process.name.is_some()).then_some(())?;
    os::first_argument(process.pid).or_else(|| os::identify(process.pid).name)
}

fn timestamp() -> String {
    let now = time::OffsetDateTime::now_local().unwrap_or_else(|_| time::OffsetDateTime::now_utc());
    let ((year, month, day), (hour, minute, second, milli)) = (now.to_calendar_date(), now.to_hms_milli());
    format!("{year}/{:02}/{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}", u8::from(month))
}

/// Returns the output of `-L`.
pub fn list(listing: &Listing, gpus: &[(u32, &DeviceReport)]) -> String {
    let uuid = |device: &DeviceReport| {
        let known = device.facts.text(nvml::UUID).or(device.facts.text(keys::UUID));
        known.or(listing.snapshot.parent_gpu(device).facts.text(keys::UUID)).unwrap_or("N/A").to_owned()
    };
    let mut lines = Vec::new();
    for (index, gpu) in gpus {
        lines.push(format!(
            "GPU {index}: {} (UUID: {})",
            gpu.facts.get(nvml::NAME).unwrap_or_else(|| gpu.title()),
            uuid(gpu)
        ));
        for slice in gpu.subdevices().iter().filter(|_| listing.is_nvidia()) {
            let profile = slice.facts.text(nvml::NAME).and_then(|name| name.rsplit("MIG ").next()).unwrap_or_default();
            let number = slice.facts.get(nvml::SUBINDEX).unwrap_or_default();
            lines.push(format!("  MIG {profile:<11} Device {number:2}: (UUID: {})", uuid(slice)));
        }
    }
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}
