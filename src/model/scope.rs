//! [`Scope`], which records what was requested when a snapshot was taken.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// The keys, backends and options that were requested when a snapshot was taken. gpuq uses this to detect that a saved
/// snapshot lacks data that a command needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The keys that were requested, or `None` if all keys were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    /// The backends that were selected with `--backend`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backends: Vec<String>,
    /// The vendors whose GPUs are not in the snapshot, because the backends selected with `--backend` do not support
    /// them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_vendors: Vec<String>,
    /// Whether `--active` was given.
    pub active: bool,
    #[serde(flatten)]
    pub unrecognized: Map<String, Json>,
}
