//! What a probe is asked, and what it says back: one JSON event a line.

use serde::{Deserialize, Serialize};

use crate::model::{Cause, DeviceNode, Driver, Nic, Rejected, Value};

/// More than any machine has: eight MI300X in their finest mode are 64.
pub const MAX_DEVICES: u32 = 256;

/// A probe's process is called this, and then its backend's name.
pub const PROBE_NAME_START: &str = "gpuq-";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// Whether to read the keys that need a context or run work, and no others.
    pub active: bool,
    /// The keys that are worth a costly call. `None` is all of them.
    pub keys: Option<Vec<String>>,
    /// Whether to take the wait for those of them that need two samples.
    pub samples: bool,
    /// Whether to read those of them that are slow.
    pub slow: bool,
    /// Whether to pause for another probe, at the point that the source chooses.
    pub waits: bool,
    /// The one library to load, in place of a search.
    pub library: Option<String>,
    /// The libraries that an earlier attempt found to be at fault.
    pub skip: Vec<String>,
}

/// A device by its backend's own numbering: an index, and a subdevice's place under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DeviceId(pub u32, pub Option<u32>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// This call is about to be made, so a crash or a hang can be blamed on it.
    Call(String),
    /// This library is about to be loaded.
    Loading(String),
    Rejected(Rejected),
    Loaded {
        path: String,
        real_path: String,
        /// Whether only gpuq's own search finds it.
        is_unfindable: bool,
    },
    Driver(u32, Driver),
    /// A key's name and its value.
    Known(DeviceId, String, Value),
    /// A key's name, and the cause and message of the reason for its absence.
    Unknown(DeviceId, String, Cause, String),
    Node(DeviceNode),
    Nics(Vec<Nic>),
    /// The probe waits to be resumed.
    Paused,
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
    /// No library could be loaded.
    Unloadable,
    /// The library only serves to link against. Another may be real.
    Stub,
    /// The library lacks a function that every version has. Another may be whole.
    Incomplete,
    /// The library claims more devices than can be true.
    Implausible,
    Error,
}
