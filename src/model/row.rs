//! The attributes that a table row declares for a key.

use super::unit::Unit;
use super::vendor::Vendor;

/// How a value behaves over time and between hosts, which is what a comparison needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nature {
    /// It changes only with the hardware, its software or a setting.
    Static,
    /// It moves by itself.
    Volatile,
    /// It only tells one card, or its place in a list, from another.
    Identifying,
}

impl Nature {
    /// As `gpuq keys --json` has it.
    pub fn name(self) -> &'static str {
        match self {
            Nature::Static => "static",
            Nature::Volatile => "volatile",
            Nature::Identifying => "identifying",
        }
    }
}

/// How a common key relates a card to its tiles, partitions or slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// One value holds for all: the card's, else the one on which its subdevices agree.
    Shared,
    /// As `Shared`, but a subdevice keeps a value of its own.
    Inherited,
    /// The card's is the sum of its subdevices'.
    Sum,
    /// Each has its own.
    Own,
}

/// How `--redact` treats a key's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    Public,
    /// A UUID or another hexadecimal ID, which visibility variables and messages can quote.
    Id,
    Serial,
    /// Records with the names of users and programs.
    Processes,
    /// Free text, which can quote any name or path.
    Message,
}

/// What one row of a table says, beside the key's name and type.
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
        let nature = Nature::Static;
        Row {
            unit,
            label,
            vendor_labels: &[],
            remark: "",
            nature,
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

    /// Gives the labels for the vendors that have a term of their own.
    pub const fn vendor_labels(self, vendor_labels: &'static [(Vendor, &'static str)]) -> Row {
        Row { vendor_labels, ..self }
    }

    /// What the label leaves unsaid.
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

    /// The key is the device's number in some list. A card never takes it from its subdevices.
    pub const fn numbering(self) -> Row {
        Row { is_numbering: true, ..self.identifying() }
    }

    /// Reading the key needs a context, or runs work on the GPU.
    pub const fn active(self) -> Row {
        Row { is_active: true, ..self }
    }

    /// Reading the key runs work on the GPU only on Windows.
    pub const fn active_on_windows(self) -> Row {
        Row { is_active: cfg!(windows), ..self }
    }

    /// Reading the key takes two samples with a wait between them, so a survey reads it only when it is named.
    pub const fn sampled(self) -> Row {
        Row { is_sampled: true, ..self.volatile() }
    }

    /// The value is a UUID or a similar ID, which `--redact` replaces.
    pub const fn unique_id(self) -> Row {
        Row { privacy: Privacy::Id, ..self.identifying() }
    }

    /// The value is or contains a serial number, which `--redact` replaces.
    pub const fn serial_number(self) -> Row {
        Row { privacy: Privacy::Serial, ..self.identifying() }
    }

    /// The value lists processes, whose users and names `--redact` replaces.
    pub const fn processes(self) -> Row {
        Row { privacy: Privacy::Processes, ..self.volatile() }
    }

    /// The value is a message, in which `--redact` replaces names and paths.
    pub const fn message(self) -> Row {
        Row { privacy: Privacy::Message, ..self }
    }

    /// Reading the key takes so long that a survey reads it only when it is named itself.
    pub const fn slow(self) -> Row {
        Row { is_slow: true, ..self }
    }

    /// The join makes the key out of what the runtimes do and do not list.
    pub const fn needs_runtimes(self) -> Row {
        Row { needs_runtimes: true, ..self }
    }

    /// The key is a common one that rules derive.
    pub const fn split(self, split: Split) -> Row {
        Row { split: Some(split), ..self }
    }
}
