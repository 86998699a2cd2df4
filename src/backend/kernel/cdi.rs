//! Compares NVIDIA's CDI (Container Device Interface) files with the machine. A CDI file lists the host's device nodes,
//! libraries and programs that a container needs to use a GPU, as they were when the file was generated.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::yaml;
use crate::model::Record;
use crate::os::{self, SysPath};

const MAX_PROBLEMS_PER_FILE: usize = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[serde(skip)]
    file: String,
    kind: String,
    devices: Vec<Device>,
    #[serde(default)]
    container_edits: Edits,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Device {
    name: String,
    container_edits: Edits,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Edits {
    device_nodes: Vec<Entry>,
    mounts: Vec<Entry>,
    hooks: Vec<Entry>,
}

/// A device node, a mount or a hook.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    path: String,
    host_path: String,
    major: u32,
}

/// Returns the specifications for NVIDIA GPUs that a container engine would use. Unreadable files are skipped.
pub fn specs() -> Vec<Spec> {
    let [mut permanent, generated] = ["/etc/cdi", "/var/run/cdi"]
        .map(|directory| os::cdi_files(directory).iter().filter_map(read).collect::<Vec<_>>());
    // A device in `/var/run/cdi` overrides one with the same name in `/etc/cdi`. An old file is therefore harmless if
    // `nvidia-cdi-refresh.service` has replaced all its devices.
    let overridden: BTreeSet<&str> =
        generated.iter().flat_map(|spec| &spec.devices).map(|device| &*device.name).collect();
    permanent.iter_mut().for_each(|spec| spec.devices.retain(|device| !overridden.contains(&*device.name)));
    permanent.into_iter().chain(generated).filter(|spec| !spec.devices.is_empty()).collect()
}

fn read(file: &SysPath) -> Option<Spec> {
    let text = file.read().ok()?;
    let json = serde_json::from_str(&text).ok().or_else(|| yaml::parse(&text))?;
    let spec: Spec = serde_json::from_value(json).ok()?;
    (spec.kind == "nvidia.com/gpu").then(|| Spec { file: file.shown.clone(), ..spec })
}

/// Returns the driver version in the file name of libcuda. On a Jetson, the name has a version such as 1.1 instead.
fn driver_version(path: &str) -> Option<&str> {
    let version = path.rsplit_once("/libcuda.so.")?.1;
    (version.split_once('.')?.0.parse::<u32>().ok()? >= 100).then_some(version)
}

/// Whether NVIDIA's libraries create this device node when they first need it, so that its absence proves nothing.
fn is_created_on_demand(path: &str, gpu_nodes: &[String]) -> bool {
    let is_removed_gpu = |minor: &str| minor.parse::<u32>().is_ok() && !gpu_nodes.iter().any(|node| node == path);
    path.strip_prefix("/dev/nvidia").is_some_and(|rest| !is_removed_gpu(rest))
}

impl Spec {
    /// Returns a record for each of the first few paths that no longer match the machine. `saved` and `current` are the
    /// driver's versions or a node's major numbers. A record without them means that the path does not exist.
    pub fn problems(&self, loaded_version: Option<&str>, gpu_nodes: &[String]) -> Vec<Record> {
        let edits = self.devices.iter().map(|device| &device.container_edits).chain([&self.container_edits]);
        let entries = edits.flat_map(|edits| edits.device_nodes.iter().chain(&edits.mounts).chain(&edits.hooks));
        let paths: BTreeSet<(&str, u32)> = entries
            .map(|entry| (if entry.host_path.is_empty() { &*entry.path } else { &*entry.host_path }, entry.major))
            .filter(|(path, _)| path.starts_with('/'))
            .collect();
        let record =
            |path: &str| Record::default().with("file", Some(self.file.clone())).with("path", Some(path.to_owned()));
        let changed = paths.iter().filter_map(|&(path, major)| {
            let (saved, current) = match major {
                0 => (driver_version(path)?.to_owned(), loaded_version?.to_owned()),
                _ => (major.to_string(), os::current_major(path)?.to_string()),
            };
            (saved != current).then(|| record(path).with("saved", Some(saved)).with("current", Some(current)))
        });
        let absent = paths.iter().filter(|(path, _)| !is_created_on_demand(path, gpu_nodes) && os::is_absent(path));
        changed.chain(absent.map(|(path, _)| record(path))).take(MAX_PROBLEMS_PER_FILE).collect()
    }
}
