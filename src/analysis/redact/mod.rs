//! Taking out of a snapshot what tells whose machine it is.

mod ids;
mod names;

use ids::Ids;
use names::{Kind, Names};
use serde_json::Value as Json;

use crate::catalogue;
use crate::model::{KeyInfo, Privacy, Snapshot};

/// These own device nodes on every machine, and a remedy names them.
const SYSTEM_GROUPS: [&str; 3] = ["root", "render", "video"];
/// The fields outside the keys whose text is free, and so can hold a path or a name.
const FREE_TEXT: [&str; 4] = ["message", "error", "bus_error", "missing"];
/// The lists whose items are devices.
const DEVICES: [&str; 3] = ["gpus", "unreachable", "subdevices"];

/// The fields whose whole text can be a path.
const PATHS: [&str; 3] = ["variables", "library", "icd_file"];

/// Replaces host and user names, serial numbers, UUIDs, process names and directory names, as `--redact` does.
///
/// The same thing always gets the same stand-in, and what was different stays so. So a redacted snapshot gives the same
/// diagnosis, and a mask still names the same card. Use one redactor for all snapshots that are to be compared.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    names: Names,
    ids: Ids,
}

/// What a string of a snapshot is, by where it stands.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Name(Kind),
    Id,
    Path,
    FreeText,
    Other,
}

impl Redactor {
    /// Tells it of a home folder. It knows those under `/home` and the like by itself.
    pub(crate) fn add_home(&mut self, directory: &str) {
        self.names.add_home(directory);
    }

    /// Tells it of a path, so that a directory name with a space in it is recognised inside a message.
    pub(crate) fn add_path(&mut self, path: &str) {
        self.names.add_path(path);
    }

    /// Tells it of a user's name, which it then takes out of paths and messages.
    pub(crate) fn add_user(&mut self, name: &str) {
        self.names.replace(Kind::User, name);
    }

    /// Learns a snapshot's names without changing it. The stand-ins then do not depend on which rows are chosen later.
    pub(crate) fn learn(&mut self, snapshot: &Snapshot) {
        self.redacted(snapshot);
    }

    /// The snapshot with its stand-ins.
    pub fn redacted(&mut self, snapshot: &Snapshot) -> Snapshot {
        let mut json = serde_json::to_value(snapshot).expect("every map in a snapshot has text for keys");
        // The names come first, since the free text can hold any of them.
        self.walk(&mut json, Role::Other, "", false);
        self.walk(&mut json, Role::Other, "", true);
        let mut redacted: Snapshot = serde_json::from_value(json).expect("only the text of a snapshot was changed");
        if !snapshot.title.is_empty() {
            // Another title is that of a file, which is no second host.
            let kind = if snapshot.host.name.as_ref() == Some(&snapshot.title) { Kind::Host } else { Kind::Input };
            redacted.title = self.names.replace(kind, &snapshot.title);
        }
        redacted
    }

    /// A message or an argument, with the stand-ins for what it has learnt, for UUIDs and for directories.
    pub(crate) fn text(&mut self, text: &str) -> String {
        self.ids.in_text(&self.names.in_text(text))
    }

    /// Inside a device, `key_prefix` is the start of the names of the keys in this object.
    fn walk(&mut self, json: &mut Json, role: Role, key_prefix: &str, is_for_text: bool) {
        match json {
            Json::String(text) => match (role, is_for_text) {
                (Role::Name(kind), false) => *text = self.names.replace(kind, text),
                (Role::Id, false) => *text = self.ids.replace(text),
                (Role::Path, false) => self.names.add_path(text),
                (Role::Path | Role::FreeText, true) => *text = self.text(text),
                // A later gpuq's key can hold these too.
                (Role::Other, true) => *text = self.ids.in_text(&self.names.in_paths(text)),
                _ => {}
            },
            Json::Array(items) => items.iter_mut().for_each(|item| self.walk(item, role, key_prefix, is_for_text)),
            Json::Object(fields) => {
                let names_whom = if fields.contains_key("pid") {
                    Some(Kind::Program)
                } else {
                    fields.contains_key("container").then_some(Kind::Host)
                };
                for (name, value) in fields {
                    let key = format!("{key_prefix}{name}");
                    let role = match role {
                        Role::Path | Role::FreeText => role,
                        _ => role_of_key(&key).unwrap_or_else(|| role_of(name, value, names_whom)),
                    };
                    // A newer gpuq's fields outside the devices are judged by their names, as its keys are.
                    let prefix = if DEVICES.contains(&name.as_str()) { String::new() } else { key + "." };
                    // The kinds of the reasons are under the keys' names too, and hold nothing private.
                    if name != "missing_kinds" {
                        self.walk(value, role, &prefix, is_for_text);
                    }
                }
            }
            _ => {}
        }
    }
}

fn role_of_key(name: &str) -> Option<Role> {
    match catalogue::find(name).map_or_else(|| KeyInfo::unrecognized(name).privacy(), KeyInfo::privacy) {
        Privacy::Id => Some(Role::Id),
        Privacy::Serial => Some(Role::Name(Kind::Serial)),
        Privacy::Message => Some(Role::FreeText),
        Privacy::Public | Privacy::Processes => None,
    }
}

/// `names_whom` says what a field called `name` is in this object.
fn role_of(field: &str, value: &Json, names_whom: Option<Kind>) -> Role {
    match field {
        "name" => names_whom.map_or(Role::Other, Role::Name),
        "user" => Role::Name(Kind::User),
        "group" if !value.as_str().is_some_and(|group| SYSTEM_GROUPS.contains(&group)) => Role::Name(Kind::Group),
        _ if PATHS.contains(&field) => Role::Path,
        _ if FREE_TEXT.contains(&field) => Role::FreeText,
        _ => Role::Other,
    }
}
