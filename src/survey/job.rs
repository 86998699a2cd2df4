//! One probe to run, and what it has said.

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
    /// The vendors whose GPUs count as opened by it, although its purpose is only its keys.
    pub opens: Vec<Vendor>,
    /// The backend whose end it pauses for.
    pub waits_for: Option<Backend>,
    /// The one driver that it asks, of a source that has many.
    pub driver: Option<InstalledDriver>,
}

/// What becomes of a probe's devices. Only a fallback has any but the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Each is a row, or joins one.
    Rows,
    /// The same, but its processors are left out.
    RowsButCpus,
    /// They add their own keys to the rows that others report, and change nothing else.
    KeysOnly,
}

impl Job {
    pub fn new(spec: &'static BackendSpec) -> Job {
        Job {
            spec,
            request: Request::default(),
            purpose: Purpose::Rows,
            opens: Vec::new(),
            waits_for: None,
            driver: None,
        }
    }

    pub fn backend(&self) -> Backend {
        self.spec.backend
    }

    /// The one file to load, where the user or an installed driver names it.
    pub fn named_library(&self) -> Option<PathBuf> {
        self.spec.named_library().or_else(|| Some(self.driver.as_ref()?.library.clone().into()))
    }
}

/// What one probe has said so far.
#[derive(Clone)]
pub struct ProbeReport {
    pub job: Job,
    /// Its status is `Skipped` until the probe has ended.
    pub outcome: BackendReport,
    /// The file that was loaded, past any link.
    pub real_library: Option<PathBuf>,
    pub failure: Option<FailureKind>,
    /// Whether its process ended before any of gpuq's code spoke in it.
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
