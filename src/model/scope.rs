//! What a snapshot was asked for.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// The question behind a snapshot. A command that needs more than this cannot be answered from the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The keys that were asked for. `None` is every key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    /// The backends that `--backend` named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backends: Vec<String>,
    /// The vendors whose GPUs those backends omitted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_vendors: Vec<String>,
    /// Whether `--active` was given.
    pub active: bool,
    #[serde(flatten)]
    pub unrecognized: Map<String, Json>,
}
