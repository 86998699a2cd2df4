//! [`Job`] describes a probe to run, and [`ProbeReport`] holds what that probe has reported.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::backend::protocol::{DeviceId, FailureKind, Request};
use crate::backend::spec::{BackendSpec, InstalledDriver};
use crate::model::{Backend, BackendReport, DeviceNode, Facts, Nic, Vendor};

#[derive(Clone)]
pub struct Job {
    pub spec: &'static BackendSpec,
    pub request: Request,
    pub purpose: Purpose,
    /// The vendors whose GPUs count as opened if this probe lists them, even though its purpose is `KeysOnly`.
    pub opens: Vec<Vendor>,
    /// The backend whose probe must exit before this probe continues from its pause.
    pub waits_for: Option<Backend>,
    /// The driver to load, for a backend such as OpenCL that can have several installed drivers.
    pub driver: Option<InstalledDriver>,
}

/// How the join uses a probe's devices. The purpose is always `Devices`, except for OpenCL and Vulkan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Each device is merged with a known GPU, or is added to the snapshot as a new device.
    Devices,
    /// Like `Devices`, but CPUs are omitted.
    DevicesExceptCpus,
    /// The devices only add this backend's keys to the GPUs that other backends report.
    KeysOnly,
}

impl Job {
    pub fn new(spec: &'static BackendSpec) -> Job {
        let request = Request::default();
        Job { spec, request, purpose: Purpose::Devices, opens: Vec::new(), waits_for: None, driver: None }
    }

    pub fn backend(&self) -> Backend {
        self.spec.backend
    }

    /// Returns the library file to load, if the user or an installed driver's entry names one.
    pub fn named_library(&self) -> Option<PathBuf> {
        self.spec.named_library().or_else(|| Some(self.driver.as_ref()?.library.clone().into()))
    }
}

/// What one probe has reported so far.
#[derive(Clone)]
pub struct ProbeReport {
    pub job: Job,
    /// The backend's result. The status is `Skipped` until the probe has ended.
    pub outcome: BackendReport,
    /// The path of the loaded library, with symbolic links resolved.
    pub real_library: Option<PathBuf>,
    pub failure: Option<FailureKind>,
    /// Whether the probe's process exited before gpuq's code in it sent any event.
    pub never_started: bool,
    pub devices: BTreeMap<DeviceId, Facts>,
    pub nodes: BTreeMap<String, DeviceNode>,
    pub nics: Vec<Nic>,
}

impl ProbeReport {
    pub fn new(job: Job) -> ProbeReport {
        let icd_file = job.driver.as_ref().map(|driver| driver.named_by.clone());
        let outcome = BackendReport { icd_file, ..BackendReport::skipped(job.backend().name()) };
        ProbeReport {
            job,
            outcome,
            real_library: None,
            failure: None,
            never_started: false,
            devices: BTreeMap::new(),
            nodes: BTreeMap::new(),
            nics: Vec::new(),
        }
    }

    pub fn backend(&self) -> Backend {
        self.job.backend()
    }
}
