//! Looking at this machine: plan, probe and join, until the plan has nothing more to ask.

mod child;
mod collector;
mod finish;
mod job;
mod join;
mod plan;

mod progress;
mod replay;
mod requirements;
mod saved;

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

/// One look at this machine. It changes nothing, and by default runs nothing on a GPU.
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
    /// Asks for the whole snapshot, as `gpuq --json` does.
    pub fn all() -> Survey {
        let mut survey = Survey::of(&[]);
        survey.requirements.everything = true;
        survey
    }

    /// Asks only what these keys need, which can be much quicker. Any other key may then be missing.
    pub fn of(keys: &[&KeyInfo]) -> Survey {
        let settings = Settings { timeout: Duration::from_secs(30), keeps_output: false, program: None };
        Survey { requirements: Requirements::default(), settings }.and(keys)
    }

    /// Asks for these keys as `gpuq status` does. It wakes no sleeping card, and starts neither CUDA nor HIP, so a key
    /// that only they could tell stays unknown.
    pub fn glance_at(keys: &[&KeyInfo]) -> Survey {
        let mut survey = Survey::of(&[]);
        survey.requirements.cost = Cost::Passive;
        survey.and(keys)
    }

    /// Asks for what [`pick`](crate::pick) needs: [`Pick::KEYS`], and Vulkan's numbering where there are several GPUs.
    pub fn for_pick() -> Survey {
        let mut survey = Survey::of(Pick::KEYS);
        survey.requirements.picks = true;
        survey
    }

    /// Asks for these keys too, in the same way as for the first ones. The order of the keys does not matter.
    pub fn and(mut self, keys: &[&KeyInfo]) -> Survey {
        self.requirements.add(keys, self.requirements.cost);
        self
    }

    /// Asks what it takes to apply this selection, and loads no library but those of the backends that it names.
    pub fn enough_for(mut self, selection: &Selection) -> Survey {
        self.requirements.backends.clone_from(&selection.backends);
        self.requirements.subdevices = selection.needs_subdevices();
        self.requirements.add(&selection.keys(), Cost::Any);
        self
    }

    /// Starts no runtime for the sake of any other vendor's card. With none, every card counts.
    pub(crate) fn only_for(mut self, vendors: &[Vendor]) -> Survey {
        self.requirements.vendors = vendors.into();
        self
    }

    /// The longest wait for all backends together; 30 seconds by default. One that misses it is reported as timed out,
    /// and all else that was learnt is kept.
    pub fn timeout(mut self, timeout: Duration) -> Survey {
        self.settings.timeout = timeout;
        self
    }

    /// Runs the probes in an installed `gpuq` instead of in copies of this program, so that [`init`] is not needed. Use
    /// this in a plugin or a test, which has no `main` of its own. A name without a directory is looked up in `PATH`.
    ///
    /// [`run`](Self::run) returns an error unless that `gpuq` has the same version as this library.
    pub fn probe_program(mut self, gpuq: impl Into<PathBuf>) -> Survey {
        self.settings.program = Some(gpuq.into());
        self
    }

    /// Whether the whole snapshot is to have the keys that need a context or run work on the GPU, and whether a GPU
    /// that refuses a context is to count as not usable.
    pub fn active(mut self, active: bool) -> Survey {
        self.requirements.active = active;
        self
    }

    /// Whether to keep what the vendors' libraries print, for [`Progress::Ended`].
    pub(crate) fn keep_output(mut self, keeps_output: bool) -> Survey {
        self.settings.keeps_output = keeps_output;
        self
    }

    /// The backends that this survey would not have started on the machine that a saved snapshot is of. It would never
    /// have learnt of their failures.
    pub(crate) fn would_skip(&self, snapshot: &Snapshot) -> Vec<Backend> {
        if self.requirements.everything {
            return Vec::new();
        }
        let asked = replay::backends_asked(&self.requirements, snapshot);
        Backend::all().filter(|backend| !asked.contains(backend)).collect()
    }

    /// Whether this survey would create a context or run work, and a saved snapshot was taken without doing so.
    pub(crate) fn lacks_active_keys(&self, snapshot: &Snapshot) -> bool {
        saved::lacks_active_keys(&self.requirements, snapshot)
    }

    /// Returns what this survey would ask for and a saved snapshot was taken without, such as `asking CUDA`.
    pub fn shortfall_of(&self, snapshot: &Snapshot) -> Option<String> {
        saved::shortfall(&self.requirements, snapshot)
    }

    /// Takes the snapshot. A backend that fails is no error: the snapshot tells of it.
    pub fn run(&self) -> Result<Snapshot, Error> {
        self.run_watching(|_| {})
    }

    /// As [`run`](Self::run), and tells `watch` what is happening.
    pub(crate) fn run_watching(&self, mut watch: impl FnMut(Progress)) -> Result<Snapshot, Error> {
        if !child::is_ready() && self.settings.program.is_none() {
            let message = "call gpuq::init() first in main, or name an installed gpuq with Survey::probe_program";
            return Err(Error::new(ErrorKind::NotInitialized, message));
        }
        let (host, time) = (describe_host()?, humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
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
        // Windows ignores the case of a variable's name.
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

fn probe(
    Survey { requirements, settings }: &Survey,
    host: &Host,
    mut supervisor: Supervisor,
) -> Result<Snapshot, Error> {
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

/// Otherwise the snapshot would look like that of a machine with no GPU.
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

/// A library that the user names takes the place of them all.
fn installed_drivers(spec: &BackendSpec, fallback: &Fallback) -> Vec<InstalledDriver> {
    if spec.named_library().is_some() { Vec::new() } else { (fallback.installed_drivers)() }
}
