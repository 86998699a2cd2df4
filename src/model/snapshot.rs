//! All that one run learnt about one machine.

use serde_json::{Map, Value as Json};

use super::backend::Backend;
use super::device::DeviceReport;
use super::host::Host;
use super::keys;
use super::outcome::{BackendReport, Status};
use super::scope::Scope;
use super::vendor::Vendor;

/// This is raised only when an older gpuq would misread the format. New keys, fields and words do not raise it.
pub const SCHEMA: u64 = 1;

/// All that one survey learnt about one machine. Everything else that gpuq does is a function of this.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The machine, and the process that asked.
    pub host: Host,
    /// How asking each backend went.
    pub backends: Vec<BackendReport>,
    /// The cards within reach, in PCI order.
    pub gpus: Vec<DeviceReport>,
    /// The cards that are on the bus but out of the process's reach.
    pub unreachable: Vec<DeviceReport>,
    /// What to call this snapshot among others. It is not saved, and is empty unless the input had a label for it.
    pub title: String,
    /// When the survey began, in RFC 3339 and UTC. A snapshot from 0.2.0 or earlier has no time.
    pub time: Option<String>,
    pub(crate) scope: Option<Scope>,
    pub(crate) unrecognized: Map<String, Json>,
}

impl Snapshot {
    /// The cards within reach, then those out of reach.
    pub fn cards(&self) -> impl Iterator<Item = &DeviceReport> + Clone {
        self.gpus.iter().chain(&self.unreachable)
    }

    /// The backends that failed, crashed or timed out. With any, the snapshot may lack something that the machine has.
    pub fn failures(&self) -> impl Iterator<Item = &BackendReport> {
        self.backends.iter().filter(|report| report.status.is_partial())
    }

    /// Returns the whole GPU that a subdevice belongs to, or else the device itself.
    pub(crate) fn parent_gpu<'a>(&'a self, device: &'a DeviceReport) -> &'a DeviceReport {
        let card = || self.cards().find(|card| card.index() == device.index());
        device.subindex().and_then(|_| card()).unwrap_or(device)
    }

    pub(crate) fn cards_mut(&mut self) -> impl Iterator<Item = &mut DeviceReport> {
        self.gpus.iter_mut().chain(&mut self.unreachable)
    }

    pub(crate) fn gpus_of(&self, vendor: Vendor) -> impl Iterator<Item = &DeviceReport> + Clone {
        self.gpus.iter().filter(move |card| card.vendor() == vendor)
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

    /// Such a GPU could be any of the kernel's cards, unless the kernel itself has it on no bus.
    pub(crate) fn lists_gpu_without_address(&self, backend: Backend) -> bool {
        let is_unplaced = |gpu: &&DeviceReport| gpu.address().is_none() && !gpu.facts.has(&keys::DRIVER_NAME);
        self.gpus.iter().filter(is_unplaced).any(|gpu| gpu.is_gpu() && gpu.is_seen_by(backend))
    }
}
