//! [`BackendReport`] and related types, which record the result of querying each backend.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::missing::{Cause, Missing, MissingKind};
use super::words::words;

words! {
    /// The result of querying a backend.
    #[derive(Default)]
    pub enum Status {
        /// The backend responded and listed devices.
        Ok = "ok",
        /// The backend's library was not found.
        NotInstalled = "not-installed",
        /// The backend found no devices, and the machine has no GPU that the backend is expected to find.
        NoDevices = "no-devices",
        /// The backend was not queried.
        #[default]
        Skipped = "skipped",
        /// The backend returned an error, or did not find a GPU that the machine has and that the backend is expected
        /// to find.
        Failed = "failed",
        /// The backend's process was killed by a signal or exited early.
        Crashed = "crashed",
        /// The backend did not finish before the timeout.
        TimedOut = "timed-out",
    }
}

impl Status {
    /// Returns `true` if the backend failed, crashed or timed out, so that its data may be incomplete.
    pub fn is_partial(&self) -> bool {
        matches!(self, Status::Failed | Status::Crashed | Status::TimedOut)
    }
}

/// The error code that CUDA and HIP return when they find no device, whatever the cause. See [`BackendReport::code`].
pub const NO_DEVICE: i64 = 100;

/// The result of querying one backend. OpenCL has a separate report for each installed driver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackendReport {
    /// The backend's name. This is a string because a snapshot from a newer gpuq may contain other backends.
    pub name: String,
    /// Whether the query succeeded.
    pub status: Status,
    /// A description of the failure, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The call that failed, crashed or hung.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The error code that the failed call returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i64>,
    /// The path of the library that was loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// Whether the library is outside the dynamic linker's search path, and was found only by gpuq's own search.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside_library_path: bool,
    /// The version in the library's file name, after symbolic links are resolved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library_version: Option<String>,
    /// The ICD (installable client driver) file or the environment variable that names this OpenCL driver's library.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub icd_file: Option<String>,
    /// The libraries that could not be used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejected>,
    /// The drivers that the library exposes, each with its devices.
    #[serde(default)]
    pub drivers: Vec<Driver>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

impl BackendReport {
    pub(crate) fn skipped(name: &str) -> BackendReport {
        BackendReport { name: name.into(), ..BackendReport::default() }
    }

    /// Returns a one-line summary, such as `hip: crashed: …`. The library's path is appended unless the message already
    /// contains it.
    pub fn summary(&self) -> String {
        let line = self.status_line();
        match &self.library {
            Some(library) if !line.contains(library.as_str()) => format!("{line} ({library})"),
            _ => line,
        }
    }

    /// Returns the backend's failure as a [`Missing`], which explains each value that the backend did not report.
    pub(crate) fn as_reason(&self) -> Missing {
        let kind = if self.code.is_some() { MissingKind::CallFailed } else { MissingKind::Interrupted };
        Missing::with_cause(Cause { kind, call: self.call.clone(), code: self.code }, self.status_line())
    }

    fn status_line(&self) -> String {
        let message = self.message.as_ref().map_or(String::new(), |message| format!(": {message}"));
        format!("{}: {}{message}", self.name, self.status.name().replace('-', " "))
    }

    pub(crate) fn device_count(&self) -> usize {
        self.drivers.iter().map(|driver| driver.devices.len()).sum()
    }

    /// Returns a line that names the loaded library, for use as evidence in a finding.
    pub(crate) fn library_evidence(&self) -> Option<String> {
        self.library.as_ref().map(|library| format!("the library is {library}"))
    }
}

/// A library that gpuq found or needed, but could not use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejected {
    /// The path or name of the library.
    pub library: String,
    /// The reason why the library could not be used.
    pub error: String,
    /// Whether the library is a stub, which is intended only for linking.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stub: bool,
    /// The environment variable that caused this library to be found, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

/// A driver that a backend exposes: a Level Zero driver, an OpenCL platform, or the single runtime of another backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Driver {
    /// The driver's name, if the backend can have several drivers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The version of the driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The version of the API that the driver implements.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The indices of this driver's devices, as numbered by the backend.
    #[serde(default)]
    pub devices: Vec<u32>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}
