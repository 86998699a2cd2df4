//! [`Snapshot`], the result of examining one machine.

use serde_json::{Map, Value as Json};

use super::backend::Backend;
use super::device::DeviceReport;
use super::host::Host;
use super::keys;
use super::outcome::{BackendReport, Status};
use super::scope::Scope;
use super::vendor::Vendor;

/// The version of the snapshot format. It is incremented only when an older gpuq would misread the format, and not for
/// new keys, fields or enum values.
pub const SCHEMA: u64 = 1;

/// The data that one [`Survey`](crate::Survey) collected about one machine.
///
/// Analyses such as [`diagnose`](crate::diagnose) use only the snapshot, so they also work on a snapshot that was saved
/// on another machine.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The machine, and the process that took the snapshot.
    pub host: Host,
    /// The result of querying each backend.
    pub backends: Vec<BackendReport>,
    /// The GPUs that were accessible to the process, in PCI order.
    pub gpus: Vec<DeviceReport>,
    /// The GPUs that are on the bus but were inaccessible to the process.
    pub unreachable: Vec<DeviceReport>,
    /// A name that distinguishes this snapshot from others in the output, such as a host name. The command-line program
    /// sets it when it reads saved snapshots. The name is empty by default, and is not saved.
    pub title: String,
    /// The time when the survey began, in RFC 3339 format and UTC. This is `None` in snapshots from 0.2.0 or earlier.
    pub time: Option<String>,
    pub(crate) scope: Option<Scope>,
    pub(crate) unrecognized: Map<String, Json>,
}

impl Snapshot {
    /// Returns an iterator over all GPUs: first the accessible ones, then the inaccessible ones.
    pub fn cards(&self) -> impl Iterator<Item = &DeviceReport> + Clone {
        self.gpus.iter().chain(&self.unreachable)
    }

    /// Returns the reports of the backends that failed, crashed or timed out. If there are any, the snapshot may be
    /// incomplete.
    pub fn failures(&self) -> impl Iterator<Item = &BackendReport> {
        self.backends.iter().filter(|report| report.status.is_partial())
    }

    /// Returns the whole GPU that a subdevice belongs to, or else the device itself.
    pub(crate) fn parent_gpu<'a>(&'a self, device: &'a DeviceReport) -> &'a DeviceReport {
        device.subindex().and_then(|_| self.cards().find(|gpu| gpu.index() == device.index())).unwrap_or(device)
    }

    pub(crate) fn all_gpus_mut(&mut self) -> impl Iterator<Item = &mut DeviceReport> {
        self.gpus.iter_mut().chain(&mut self.unreachable)
    }

    pub(crate) fn gpus_of(&self, vendor: Vendor) -> impl Iterator<Item = &DeviceReport> + Clone {
        self.gpus.iter().filter(move |gpu| gpu.vendor() == vendor)
    }

    pub(crate) fn reports(&self, backend: Backend) -> impl Iterator<Item = &BackendReport> {
        self.backends.iter().filter(move |report| report.name == backend.name())
    }

    pub(crate) fn report(&self, backend: Backend) -> Option<&BackendReport> {
        self.reports(backend).next()
    }

    pub(crate) fn status(&self, backend: Backend) -> &Status {
        self.report(backend).map_or(&Status::Skipped, |report| &report.status)
    }

    pub(crate) fn was_asked(&self, backend: Backend) -> bool {
        *self.status(backend) != Status::Skipped
    }

    /// Returns `true` if the backend reports a GPU that has no PCI address and was not matched to a device in the
    /// kernel's device list. Such a GPU could be a duplicate of any GPU in that list.
    pub(crate) fn lists_gpu_without_address(&self, backend: Backend) -> bool {
        let is_unmatched = |gpu: &&DeviceReport| gpu.address().is_none() && !gpu.facts.has(&keys::DRIVER_NAME);
        self.gpus.iter().filter(is_unmatched).any(|gpu| gpu.is_gpu() && gpu.is_seen_by(backend))
    }
}
