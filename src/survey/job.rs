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
    /// The vendors for which `Purpose::KeysOnly` has an exception: if this probe reports a GPU of such a vendor, the
    /// backend is added to the GPU's `seen_by`. This lets Vulkan make a GPU usable when its vendor's runtime is not
    /// installed.
    pub opens: Vec<Vendor>,
    /// The backend to wait for. This probe pauses partway, and continues when that backend's probe has exited. For
    /// example, NVML waits for CUDA so that it does not report the CUDA probe's GPU memory as used.
    pub waits_for: Option<Backend>,
    /// The driver to load, for a backend such as OpenCL that can have several installed drivers.
    pub driver: Option<InstalledDriver>,
}

/// How a probe's devices are used in the snapshot. The purpose is always `Devices`, except for OpenCL and Vulkan.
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

    /// Returns the library file that the user named, or else the one that the driver's ICD file names.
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
    /// Whether the probe's process exited before it announced its first call or library load.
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
