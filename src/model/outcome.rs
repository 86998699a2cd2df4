//! How asking each backend went.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::missing::{Cause, Missing, MissingKind};
use super::words::words;

words! {
    /// How asking a backend went.
    #[derive(Default)]
    pub enum Status {
        /// It answered, with devices.
        Ok = "ok",
        /// Its library was not found.
        NotInstalled = "not-installed",
        /// It lists no device, and the machine has none that it should list.
        NoDevices = "no-devices",
        /// It was not asked.
        #[default]
        Skipped = "skipped",
        /// It returned an error, or does not list a GPU of its own.
        Failed = "failed",
        /// Its process died or exited.
        Crashed = "crashed",
        /// It gave no answer in time.
        TimedOut = "timed-out",
    }
}

impl Status {
    /// Whether the answer may lack something that the machine has.
    pub fn is_partial(&self) -> bool {
        matches!(self, Status::Failed | Status::Crashed | Status::TimedOut)
    }
}

/// The [`BackendReport::code`] with which CUDA and HIP say that they see no device, whatever the cause.
pub const NO_DEVICE: i64 = 100;

/// One backend's outcome. OpenCL has one for each installed driver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackendReport {
    /// The backend's name. It is text, since a later gpuq may have backends that this one lacks.
    pub name: String,
    /// How it went.
    pub status: Status,
    /// What went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The call that failed, crashed or hung.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// What that call returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i64>,
    /// The path of the library that was loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// Whether the dynamic linker does not find that library, and only gpuq's own search did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside_library_path: bool,
    /// The version in the name of the library's real file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library_version: Option<String>,
    /// The file or variable that names this installed driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub icd_file: Option<String>,
    /// The libraries that could not be used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejected>,
    /// The drivers behind the library, each with its devices.
    #[serde(default)]
    pub drivers: Vec<Driver>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

impl BackendReport {
    pub(crate) fn skipped(name: &str) -> BackendReport {
        BackendReport { name: name.into(), ..BackendReport::default() }
    }

    /// One line, as in `hip: crashed: …`, with the library when the message does not name it.
    pub fn summary(&self) -> String {
        let mut line = format!("{}: {}", self.name, self.status.name().replace('-', " "));
        if let Some(message) = &self.message {
            line += &format!(": {message}");
        }
        match &self.library {
            Some(library) if !line.contains(library.as_str()) => format!("{line} ({library})"),
            _ => line,
        }
    }

    /// Its failure, as the reason for a value that it did not report.
    pub(crate) fn as_reason(&self) -> Missing {
        let status = self.status.name().replace('-', " ");
        let what = self.message.as_ref().map_or_else(|| status.clone(), |message| format!("{status}: {message}"));
        let kind = if self.code.is_some() { MissingKind::CallFailed } else { MissingKind::Interrupted };
        Missing::with_cause(Cause { kind, call: self.call.clone(), code: self.code }, format!("{}: {what}", self.name))
    }

    pub(crate) fn device_count(&self) -> usize {
        self.drivers.iter().map(|driver| driver.devices.len()).sum()
    }

    /// A line of evidence for a finding.
    pub(crate) fn library_evidence(&self) -> Option<String> {
        self.library.as_ref().map(|library| format!("the library is {library}"))
    }
}

/// A library that was found, or needed, and could not be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejected {
    /// Its path or name.
    pub library: String,
    /// What was wrong with it.
    pub error: String,
    /// Whether it only serves to link against.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stub: bool,
    /// The variable that led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

/// A Level Zero driver, an OpenCL platform, or the one runtime of another backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Driver {
    /// Its name, where the backend can have several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its own version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The version of the interface that it offers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The backend's own indices of this driver's devices.
    #[serde(default)]
    pub devices: Vec<u32>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}
