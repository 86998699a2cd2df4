//! Examines this machine and produces a snapshot.
//!
//! A [`Survey`] repeats three steps until its requirements are met. `plan` chooses the probes to start, `supervisor`
//! runs each probe (one backend in a child process), and `join` merges the probes' reports into one entry for each GPU.

mod child;
mod collector;
mod finish;
mod job;
mod join;
mod plan;
mod progress;
mod replay;
mod requirements;
pub(crate) mod reservations;
mod saved;
pub(crate) mod self_test;
mod supervisor;
#[cfg(test)]
mod testing;

use std::cell::OnceCell;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use child::Settings;
pub use child::init;
use job::ProbeReport;
pub use progress::Progress;
use requirements::{Cost, Requirements};
use supervisor::Supervisor;

use crate::analysis::{Pick, VULKAN_VARIABLE};
use crate::backend::spec::{BackendSpec, Fallback, InstalledDriver};
use crate::model::{Backend, Error, ErrorKind, Host, KeyInfo, Snapshot, Variable, Vendor};
use crate::query::Selection;
use crate::{os, vendor_spec};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// One examination of this machine's GPUs. A survey changes nothing, and by default runs nothing on a GPU.
///
/// ```no_run
/// use gpuq::{Survey, keys};
///
/// fn main() -> Result<(), gpuq::Error> {
///     gpuq::init();
///     let snapshot = Survey::of(&[&keys::NAME, &keys::MEMORY_FREE]).run()?;
///     println!("{} GPUs", snapshot.gpus.len());
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Survey {
    requirements: Requirements,
    settings: Settings,
}

impl Survey {
    /// Creates a survey for the full snapshot, which is what `gpuq --json` prints.
    pub fn all() -> Survey {
        let mut survey = Survey::of(&[]);
        survey.requirements.everything = true;
        survey
    }

    /// Creates a survey that queries only the backends that these keys need, which can be much faster than
    /// [`Survey::all`]. Any other key may be missing from the snapshot.
    pub fn of(keys: &[&KeyInfo]) -> Survey {
        let settings = Settings { timeout: DEFAULT_TIMEOUT, keeps_output: false, ignored: Vec::new(), program: None };
        Survey { requirements: Requirements::default(), settings }.and(keys)
    }

    /// Creates a passive survey for these keys, like the one that `gpuq status` runs. A passive survey wakes no
    /// suspended GPU and starts neither CUDA nor HIP, so a key that only those runtimes report stays unknown.
    pub fn glance_at(keys: &[&KeyInfo]) -> Survey {
        let mut survey = Survey::of(&[]);
        survey.requirements.cost = Cost::Passive;
        survey.and(keys)
    }

    /// Creates a survey for what [`pick`](crate::pick) needs: [`Pick::KEYS`], and Vulkan's device indices if there are
    /// several GPUs.
    pub fn for_pick() -> Survey {
        let interconnects = vendor_spec::all().flat_map(|vendor| &vendor.interconnect);
        let mut survey = interconnects.fold(Survey::of(Pick::KEYS), |survey, links| survey.and(links.keys));
        survey.requirements.picks = true;
        survey
    }

    /// Adds more keys. If the survey was created by [`glance_at`](Self::glance_at), its restrictions apply to these
    /// keys too. The order of the keys does not matter.
    pub fn and(mut self, keys: &[&KeyInfo]) -> Survey {
        self.requirements.add(keys, self.requirements.cost);
        self
    }

    /// Adds the keys that are needed to apply this selection. If the selection names backends, the survey loads only
    /// their libraries.
    pub fn enough_for(mut self, selection: &Selection) -> Survey {
        self.requirements.backends.clone_from(&selection.backends);
        self.requirements.subdevices = selection.needs_subdevices();
        self.requirements.add(&selection.keys(), Cost::Any);
        self
    }

    /// Limits the survey to these vendors, so that no runtime is started for another vendor's GPU. An empty list means
    /// all vendors.
    pub(crate) fn only_for(mut self, vendors: &[Vendor]) -> Survey {
        self.requirements.vendors = vendors.into();
        self
    }

    /// Examines the machine as if no visibility variable hid a GPU.
    pub(crate) fn with_all_visible(mut self) -> Survey {
        let hiding = vendor_spec::all().flat_map(|vendor| vendor.visibility.hiding);
        self.settings.ignored = hiding.map(|variable| variable.0).collect();
        self
    }

    /// Sets the time limit for all backends together. The default is 30 seconds. A backend that exceeds the limit is
    /// reported as timed out, and all other results are kept.
    pub fn timeout(mut self, timeout: Duration) -> Survey {
        self.settings.timeout = timeout;
        self
    }

    /// Runs each backend in an installed `gpuq` instead of in a copy of this program, so that [`init`] is not needed.
    /// Use this in a plugin or a test, which has no `main` of its own. A name without a directory is looked up in
    /// `PATH`.
    ///
    /// [`run`](Self::run) returns an error unless that `gpuq` has the same version as this library.
    pub fn probe_program(mut self, gpuq: impl Into<PathBuf>) -> Survey {
        self.settings.program = Some(gpuq.into());
        self
    }

    /// Sets whether the survey may create contexts and run work on the GPU, like `--active`. If so, a full snapshot
    /// includes the keys that can only be read in that way, and a GPU that fails to create a context is reported as not
    /// usable.
    pub fn active(mut self, active: bool) -> Survey {
        self.requirements.active = active;
        self
    }

    /// Sets whether to capture what the vendors' libraries print, which is passed to [`Progress::Ended`].
    pub(crate) fn keep_output(mut self, keeps_output: bool) -> Survey {
        self.settings.keeps_output = keeps_output;
        self
    }

    /// Returns the backends that this survey would not have started on the machine where a saved snapshot was taken. A
    /// live run of this survey would not have seen their failures.
    pub(crate) fn would_skip(&self, snapshot: &Snapshot) -> Vec<Backend> {
        if self.requirements.everything {
            return Vec::new();
        }
        let asked = replay::backends_asked(&self.requirements, snapshot);
        Backend::all().filter(|backend| !asked.contains(backend)).collect()
    }

    /// Whether this survey would create a context or run work on a GPU, but the saved snapshot was taken without doing
    /// so.
    pub(crate) fn lacks_active_keys(&self, snapshot: &Snapshot) -> bool {
        saved::lacks_active_keys(&self.requirements, snapshot)
    }

    /// Returns what this survey needs and a saved snapshot lacks, or `None` if the snapshot is sufficient. The text,
    /// such as `asking CUDA`, completes the sentence "the snapshot was saved without ...".
    pub fn shortfall_of(&self, snapshot: &Snapshot) -> Option<String> {
        saved::shortfall(&self.requirements, snapshot)
    }

    /// Takes the snapshot. A backend's failure is not an error, and is recorded in the snapshot instead.
    pub fn run(&self) -> Result<Snapshot, Error> {
        self.run_with_progress(|_| {})
    }

    /// Takes the snapshot like [`run`](Self::run), and calls `watch` to report progress.
    pub(crate) fn run_with_progress(&self, mut watch: impl FnMut(Progress)) -> Result<Snapshot, Error> {
        if !child::is_ready() && self.settings.program.is_none() {
            let message = "call gpuq::init() first in main, or name an installed gpuq with Survey::probe_program";
            return Err(Error::new(ErrorKind::NotInitialized, message));
        }
        let (mut host, time) = (describe_host()?, humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
        host.variables.retain(|name, _| !self.settings.ignored.contains(&name.as_str()));
        let mut snapshot = probe(self, &host, Supervisor::new(&self.settings, &mut watch))?;
        finish::finish(&mut snapshot, &self.requirements);
        (snapshot.time, snapshot.scope) = (Some(time), Some(self.requirements.scope()));
        Ok(snapshot)
    }
}

fn describe_host() -> Result<Host, Error> {
    let mut host = os::describe_host().map_err(|error| Error::new(ErrorKind::UnsupportedSystem, error.to_string()))?;
    host.cpu = Some(std::env::consts::ARCH.into());
    host.gpuq_version = Some(child::VERSION.into());
    let variables: Vec<_> = vendor_spec::all().flat_map(|vendor| (vendor.visibility.variables)(&host)).collect();
    for (name, value) in std::env::vars_os() {
        // Environment variable names are case-insensitive on Windows.
        let name = if host.is_windows() { name.to_ascii_uppercase() } else { name };
        let name = name.to_string_lossy();
        let is_named = |Variable(known): &Variable| match known.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == *known,
        };
        if variables.iter().copied().chain([&VULKAN_VARIABLE]).any(is_named) {
            host.variables.insert(name.into(), value.to_string_lossy().into());
        }
    }
    Ok(host)
}

fn probe(survey: &Survey, host: &Host, mut supervisor: Supervisor) -> Result<Snapshot, Error> {
    let Survey { requirements, settings } = survey;
    loop {
        let (probes, joined) = (supervisor.reports(), OnceCell::new());
        let join = || join::join(host.clone(), &probes);
        let known = || joined.get_or_init(join);
        let state =
            plan::State { requirements, host, probes: &probes, known: &known, installed_drivers: &installed_drivers };
        let jobs = plan::next(&state);
        if !jobs.is_empty() && supervisor.has_time() {
            supervisor.run(jobs);
        } else if supervisor.is_busy() {
            supervisor.wait_to_the_end();
        } else {
            let began = supervisor.check_that_all_started().and_then(|()| check_that_one_started(&probes, settings));
            let snapshot = began.map(|()| joined.into_inner().unwrap_or_else(join));
            supervisor.finish();
            return snapshot;
        }
    }
}

/// Returns an error if every probe process exited before it reached gpuq's code. Without this check, the snapshot would
/// look like that of a machine with no GPU.
fn check_that_one_started(probes: &[&ProbeReport], settings: &Settings) -> Result<(), Error> {
    let [first, ..] = probes else { return Ok(()) };
    if !probes.iter().all(|probe| probe.never_started) {
        return Ok(());
    }
    let ending = first.outcome.message.as_deref().unwrap_or("ended");
    let message = match &settings.program {
        Some(program) => format!("{} {ending}: it must be gpuq {}", program.display(), child::VERSION),
        None => format!(
            "a copy of this program {ending}: it must reach gpuq::init() before it reads its arguments, and must find \
             its own libraries without the working directory"
        ),
    };
    Err(Error::new(ErrorKind::ProbeDidNotStart, message))
}

/// Returns the installed OpenCL or Vulkan drivers. The list is empty if the user named a library to load instead.
fn installed_drivers(spec: &BackendSpec, fallback: &Fallback) -> Vec<InstalledDriver> {
    if spec.named_library().is_some() { Vec::new() } else { (fallback.installed_drivers)() }
}
