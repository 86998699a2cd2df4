//! The attributes that can be declared for a key in a `keys!` or `facts!` table.

use super::unit::Unit;
use super::vendor::Vendor;

/// How a key's value varies over time and between hosts. Comparisons use this to decide which differences matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nature {
    /// The value changes only when the hardware, the software or a setting changes.
    Static,
    /// The value changes during normal operation, as a temperature does.
    Volatile,
    /// The value only identifies a device or its position in a list, as a UUID or an index does.
    Identifying,
}

impl Nature {
    /// Returns the name that `gpuq keys --json` prints, such as `volatile`.
    pub fn name(self) -> &'static str {
        match self {
            Nature::Static => "static",
            Nature::Volatile => "volatile",
            Nature::Identifying => "identifying",
        }
    }
}

/// How a GPU's value for a vendor-independent key relates to the values of its subdevices (tiles, partitions or MIG
/// slices).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// The GPU and its subdevices have the same value, as for `vendor`. If no backend reports a value for the whole
    /// GPU, the GPU gets the value of its subdevices, provided that they agree.
    Shared,
    /// Like `Shared`, except that a subdevice's own value is not replaced with the GPU's value, as for `name`.
    Inherited,
    /// The GPU's value is the sum of its subdevices' values.
    Sum,
    /// The GPU and each subdevice have independent values.
    Own,
}

/// How `--redact` treats a key's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    Public,
    /// A UUID or another hexadecimal ID, which visibility variables and messages can quote.
    Id,
    Serial,
    /// A list of processes, which contains user names and program names.
    Processes,
    /// Free text, which can quote any name or path.
    Message,
}

/// The attributes of a key other than its name and type, as declared by one row of a key table.
#[derive(Clone, Copy)]
pub struct Row {
    pub(super) unit: Unit,
    pub(super) label: &'static str,
    pub(super) vendor_labels: &'static [(Vendor, &'static str)],
    pub(super) remark: &'static str,
    pub(super) nature: Nature,
    pub(super) is_active: bool,
    pub is_sampled: bool,
    pub is_slow: bool,
    pub is_numbering: bool,
    pub privacy: Privacy,
    pub needs_runtimes: bool,
    pub split: Option<Split>,
    pub metric: Option<&'static str>,
    pub display: Option<fn(i128) -> Option<String>>,
}

impl Row {
    pub const fn new(unit: Unit, label: &'static str) -> Row {
        Row {
            unit,
            label,
            vendor_labels: &[],
            remark: "",
            nature: Nature::Static,
            is_active: false,
            is_sampled: false,
            is_slow: false,
            is_numbering: false,
            privacy: Privacy::Public,
            needs_runtimes: false,
            split: None,
            metric: None,
            display: None,
        }
    }

    /// Sets the key's human-readable name for each vendor that uses its own term, such as "Warp size" for NVIDIA.
    pub const fn vendor_labels(self, vendor_labels: &'static [(Vendor, &'static str)]) -> Row {
        Row { vendor_labels, ..self }
    }

    /// Sets a longer explanation of the key, which `gpuq keys` and the documentation show after its human-readable
    /// name.
    pub const fn remark(self, remark: &'static str) -> Row {
        Row { remark, ..self }
    }

    /// Exports the key as the Prometheus metric `gpuq_gpu_NAME`. A name that ends in `_total` is a counter.
    pub const fn metric(self, name: &'static str) -> Row {
        Row { metric: Some(name), ..self }
    }

    /// Sets how the report shows the key's number. If the function returns `None`, the number is shown with its unit.
    pub const fn display(self, display: fn(i128) -> Option<String>) -> Row {
        Row { display: Some(display), ..self }
    }

    pub const fn volatile(self) -> Row {
        Row { nature: Nature::Volatile, ..self }
    }

    pub const fn identifying(self) -> Row {
        Row { nature: Nature::Identifying, ..self }
    }

    /// Marks the key as an index that a backend assigns to the device, such as `cuda.index`. Unlike the backend's other
    /// keys, an index is never copied from the subdevices to their GPU.
    pub const fn numbering(self) -> Row {
        Row { is_numbering: true, ..self.identifying() }
    }

    /// Marks the key as one whose reading creates a context or runs work on the GPU.
    pub const fn active(self) -> Row {
        Row { is_active: true, ..self }
    }

    /// Marks the key as one whose reading runs work on the GPU on Windows, but not on other systems.
    pub const fn active_on_windows(self) -> Row {
        Row { is_active: cfg!(windows), ..self }
    }

    /// Marks the key as one that needs two samples with a wait between them. A survey reads such a key only when the
    /// key, or one derived from it, is requested by name.
    pub const fn sampled(self) -> Row {
        Row { is_sampled: true, ..self.volatile() }
    }

    /// Marks the value as a UUID or a similar ID, which `--redact` replaces.
    pub const fn unique_id(self) -> Row {
        Row { privacy: Privacy::Id, ..self.identifying() }
    }

    /// Marks the value as one that is or contains a serial number, which `--redact` replaces.
    pub const fn serial_number(self) -> Row {
        Row { privacy: Privacy::Serial, ..self.identifying() }
    }

    /// Marks the value as a list of processes, whose user and program names `--redact` replaces.
    pub const fn processes(self) -> Row {
        Row { privacy: Privacy::Processes, ..self.volatile() }
    }

    /// Marks the value as a message, in which `--redact` replaces names and paths.
    pub const fn message(self) -> Row {
        Row { privacy: Privacy::Message, ..self }
    }

    /// Marks the key as slow to read. A survey reads slow keys only when one of them is requested by name.
    pub const fn slow(self) -> Row {
        Row { is_slow: true, ..self }
    }

    /// Marks the key as one whose value depends on which devices the compute runtimes (such as CUDA) detect. A survey
    /// that requests the key starts those runtimes.
    pub const fn needs_runtimes(self) -> Row {
        Row { needs_runtimes: true, ..self }
    }

    /// Marks the key as a vendor-independent key that is derived from the backends' keys, and sets how a GPU's value
    /// relates to the values of its subdevices.
    pub const fn split(self, split: Split) -> Row {
        Row { split: Some(split), ..self }
    }
}
