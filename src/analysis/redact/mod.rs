//! Removes the information that identifies a machine or its users from a snapshot.

mod ids;
mod names;

use ids::Ids;
use names::{Kind, Names};
use serde_json::Value as Json;

use crate::catalogue;
use crate::model::{KeyInfo, Privacy, Snapshot};

/// The Unix groups that are not redacted, because they own GPU device nodes on most machines, and the suggested fixes
/// name them.
const SYSTEM_GROUPS: [&str; 3] = ["root", "render", "video"];
/// The JSON fields that hold free text, which can contain a path or a name. Device keys are classified separately, by
/// their `Privacy`.
const FREE_TEXT: [&str; 4] = ["message", "error", "bus_error", "missing"];
/// The JSON fields that are lists of devices.
const DEVICES: [&str; 3] = ["gpus", "unreachable", "subdevices"];

/// The JSON fields whose entire value can be a path.
const PATHS: [&str; 3] = ["variables", "library", "icd_file"];

/// Replaces host and user names, serial numbers, UUIDs, process names, job and container IDs and directory names with placeholders, as
/// `--redact` does.
///
/// Equal values get the same placeholder, and different values get different ones. A redacted snapshot therefore gives
/// the same diagnosis, and a variable such as `CUDA_VISIBLE_DEVICES` still selects the same GPU. Use one redactor for
/// all snapshots that will be compared.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    names: Names,
    ids: Ids,
}

/// The kind of content in a JSON string, which follows from the field that holds the string.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Name(Kind),
    Id,
    Path,
    FreeText,
    Other,
}

impl Redactor {
    /// Registers a home directory. Those in standard locations such as `/home` are recognized without this call.
    pub(crate) fn add_home(&mut self, directory: &str) {
        self.names.add_home(directory);
    }

    /// Registers a path, so that a directory name that contains a space is recognized inside a message.
    pub(crate) fn add_path(&mut self, path: &str) {
        self.names.add_path(path);
    }

    /// Registers a user name, which is then replaced in paths and messages.
    pub(crate) fn add_user(&mut self, name: &str) {
        self.names.replace(Kind::User, name);
    }

    /// Registers all names in a snapshot, so that their placeholders do not depend on which devices are selected later.
    pub(crate) fn learn(&mut self, snapshot: &Snapshot) {
        self.redacted(snapshot);
    }

    /// Returns a copy of the snapshot in which the identifying values are replaced by placeholders.
    pub fn redacted(&mut self, snapshot: &Snapshot) -> Snapshot {
        let mut json = serde_json::to_value(snapshot).expect("every map in a snapshot has string keys");
        // The first pass collects the names, because the second pass must find them in free text.
        self.walk(&mut json, Content::Other, "", false);
        self.walk(&mut json, Content::Other, "", true);
        let mut redacted: Snapshot = serde_json::from_value(json).expect("only the text of a snapshot was changed");
        if !snapshot.title.is_empty() {
            // A title that is not the host name, such as a file name, becomes `input-N`. As `host-N`, it would look
            // like the name of another host.
            let kind = if snapshot.host.name.as_ref() == Some(&snapshot.title) { Kind::Host } else { Kind::Input };
            redacted.title = self.names.replace(kind, &snapshot.title);
        }
        redacted
    }

    /// Redacts the registered names, UUIDs and directory names in a message or a command-line argument.
    pub(crate) fn text(&mut self, text: &str) -> String {
        self.ids.in_text(&self.names.in_text(text))
    }

    /// Runs one redaction pass over `json`. Inside a device, `key_prefix` is the dotted prefix of the keys in this
    /// object.
    fn walk(&mut self, json: &mut Json, content: Content, key_prefix: &str, is_second_pass: bool) {
        match json {
            Json::String(text) => match (content, is_second_pass) {
                (Content::Name(kind), false) => *text = self.names.replace(kind, text),
                (Content::Id, false) => *text = self.ids.replace(text),
                (Content::Path, false) => self.names.add_path(text),
                (Content::Path | Content::FreeText, true) => *text = self.text(text),
                // A key from a newer gpuq can also contain UUIDs and paths.
                (Content::Other, true) => *text = self.ids.in_text(&self.names.in_paths(text)),
                _ => {}
            },
            Json::Array(items) => {
                items.iter_mut().for_each(|item| self.walk(item, content, key_prefix, is_second_pass))
            }
            Json::Object(fields) => {
                let host = fields.contains_key("container").then_some(Kind::Host);
                let name_kind = if fields.contains_key("pid") { Some(Kind::Program) } else { host };
                for (name, value) in fields {
                    // A start time could be matched with a scheduler's records, and has no useful placeholder.
                    if name == "started" && name_kind == Some(Kind::Program) {
                        *value = Json::Null;
                    }
                    let key = format!("{key_prefix}{name}");
                    let content = match content {
                        Content::Path | Content::FreeText => content,
                        _ => content_of_key(&key).unwrap_or_else(|| content_of_field(name, value, name_kind)),
                    };
                    // A key's name is its dotted path within a device, such as `memory.total`, so the prefix is reset
                    // at each device. Outside the devices, a field's dotted path is classified as if it were the name
                    // of an unrecognized key.
                    let prefix = if DEVICES.contains(&name.as_str()) { String::new() } else { key + "." };
                    // Skip `missing_kinds`, which maps key names to the kind of reason why each value is missing. It
                    // holds nothing private, but its entry for `uuid`, for example, would be redacted as if it were a
                    // UUID.
                    if name != "missing_kinds" {
                        self.walk(value, content, &prefix, is_second_pass);
                    }
                }
            }
            _ => {}
        }
    }
}

fn content_of_key(name: &str) -> Option<Content> {
    match catalogue::find(name).map_or_else(|| KeyInfo::unrecognized(name).privacy(), KeyInfo::privacy) {
        Privacy::Id => Some(Content::Id),
        Privacy::Serial => Some(Content::Name(Kind::Serial)),
        Privacy::Message => Some(Content::FreeText),
        Privacy::Public | Privacy::Processes => None,
    }
}

/// Classifies a JSON field by its name. `name_kind` is the kind of name that this object's `name` field holds, if any.
fn content_of_field(field: &str, value: &Json, name_kind: Option<Kind>) -> Content {
    match field {
        "name" => name_kind.map_or(Content::Other, Content::Name),
        "user" => Content::Name(Kind::User),
        "job" => Content::Name(Kind::Job),
        "container" => Content::Name(Kind::Container),
        "group" if !value.as_str().is_some_and(|group| SYSTEM_GROUPS.contains(&group)) => Content::Name(Kind::Group),
        _ if PATHS.contains(&field) => Content::Path,
        _ if FREE_TEXT.contains(&field) => Content::FreeText,
        _ => Content::Other,
    }
}
