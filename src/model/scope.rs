//! [`Scope`], which records what was requested when a snapshot was taken.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// The keys, backends and options that were requested when a snapshot was taken. A command that needs more than these
/// cannot be answered from the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The keys that were requested, or `None` if all keys were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    /// The backends that were selected with `--backend`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backends: Vec<String>,
    /// The vendors whose GPUs were omitted because the selected backends do not list them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_vendors: Vec<String>,
    /// Whether `--active` was given.
    pub active: bool,
    #[serde(flatten)]
    pub unrecognized: Map<String, Json>,
}
