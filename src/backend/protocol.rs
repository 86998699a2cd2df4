//! The messages between gpuq and a probe, which is one backend running in a child process. The probe receives a
//! [`Request`], and replies with one JSON [`Event`] per line.

use serde::{Deserialize, Serialize};

use super::test_protocol::{TestEvent, TestRequest};
use crate::model::{Cause, DeviceNode, Driver, Nic, Rejected, Value};

/// The maximum number of devices that a library may report. No machine has this many: eight fully partitioned MI300X
/// GPUs are 64 devices.
pub const MAX_DEVICES: u32 = 256;

/// The prefix of a probe's process name. The backend's name follows it.
pub const PROBE_NAME_PREFIX: &str = "gpuq-";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// Whether to read only the keys that need a GPU context or run work on the GPU (`--active`).
    pub active: bool,
    /// The names of the requested keys, or `None` for all keys. A probe may skip expensive calls for other keys.
    pub keys: Option<Vec<String>>,
    /// Whether to read the requested keys that need two samples with a delay between them.
    pub samples: bool,
    /// The names of the keys to read among those that are marked with `.slow()`.
    pub slow: Vec<String>,
    /// Whether to pause until another probe has finished. The backend chooses the point at which it pauses.
    pub waits: bool,
    /// The library to load, instead of searching for one.
    pub library: Option<String>,
    /// The libraries to skip, because they failed in an earlier attempt.
    pub skip: Vec<String>,
    /// The work of `gpuq test`, which replaces the reading of keys.
    pub test: Option<TestRequest>,
}

/// Identifies a device in one backend's numbering: the device index and, for a subdevice, its index within the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DeviceId(pub u32, pub Option<u32>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The name of the call that the probe makes next, so that gpuq can report which call crashed or hung.
    Call(String),
    /// The library that the probe loads next.
    Loading(String),
    Rejected(Rejected),
    Loaded {
        path: String,
        real_path: String,
        /// Whether the library is outside the dynamic linker's search path, so that only gpuq's own search finds it.
        is_outside_library_path: bool,
    },
    Driver(u32, Driver),
    /// A key's name and its value.
    Known(DeviceId, String, Value),
    /// The name of a key that has no value, with the cause and the message that explain why.
    Unknown(DeviceId, String, Cause, String),
    Node(DeviceNode),
    Nics(Vec<Nic>),
    /// The probe has paused, and is waiting for the parent process to resume it.
    Paused,
    Test(TestEvent),
    Done(Result<(), Failure>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub call: Option<String>,
    pub code: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FailureKind {
    NotInstalled,
    /// A library file exists, but could not be loaded.
    Unloadable,
    /// The library is a stub that is meant only for linking. The real library may be later in the search order.
    Stub,
    /// The library lacks a function that every version has. A complete library may be later in the search order.
    Incomplete,
    /// The library reports an impossibly large count, such as the number of devices.
    Implausible,
    Error,
}
