//! Decides which devices `gpuq test` tests, through which runtime, and with how much memory.

use super::size::{self, MemorySize};
use crate::analysis::compute_processes;
use crate::backend::spec::BackendSpec;
use crate::backend::test_protocol::TestDevice;
use crate::backend::{self, hip, opencl};
use crate::diagnosis::{self, Standing};
use crate::model::test_keys::{self as test, FAIL, SKIPPED, UNKNOWN};
use crate::model::{Backend, DeviceReport, Process, Role, Snapshot, Vendor, keys};
use crate::query::Selection;
use crate::vendor_spec::{self, Assignments};

/// The utilization, in percent, from which a GPU counts as in use.
pub const BUSY: u32 = 10;
/// The names of display servers and compositors, as the kernel shortens them.
const DISPLAY_SERVERS: &str = "X Xorg Xwayland gnome-shell gnome-remote-de mutter kwin_wayland kwin_x11 plasmashell sway \
    Hyprland weston cosmic-comp niri labwc wayfire gamescope gamescope-wl cinnamon dwm.exe";

/// A device to test.
#[derive(Clone)]
pub struct Target {
    pub label: String,
    pub spec: &'static BackendSpec,
    pub library: Option<String>,
    /// The visibility variables that the runtime needs to list the device. They are empty if it lists the device already.
    pub variables: Assignments,
    pub device: TestDevice,
}

/// The value of `test.result` for a device that is not tested, and the reason.
pub type Refusal = (&'static str, String);

/// Returns the device's index in the runtime, if the runtime lists it as a device of its own.
fn index_in(device: &DeviceReport, backend: Backend) -> Option<u32> {
    device.seen_by().iter().find(|seen| seen.is_of(backend) && seen.subindex.is_none()).map(|seen| seen.index)
}

/// Returns the devices that get a result, including hidden ones. A GPU is replaced by its subdevices if programs see
/// those as separate devices.
pub fn subjects<'a>(snapshot: &'a Snapshot, selection: &Selection) -> Vec<&'a DeviceReport> {
    let is_listed = |device: &DeviceReport| Backend::all().any(|one| one.computes() && index_in(device, one).is_some());
    // An OpenCL device that is not a GPU is tested only if the user selects OpenCL.
    let takes_any_type = |device: &DeviceReport| {
        device.facts.has(&test::RESULT)
            || (selection.backends.contains(&opencl::BACKEND) && device.is_seen_by(opencl::BACKEND))
    };
    let mut devices = selection.judged(snapshot);
    devices.retain(|device| device.is_gpu());
    devices.extend(selection.rows(snapshot).into_iter().filter(|device| !device.is_gpu() && takes_any_type(device)));
    let split = |gpu: &'a DeviceReport| {
        if gpu.subdevices().iter().any(is_listed) { gpu.leaves() } else { std::slice::from_ref(gpu) }
    };
    devices.into_iter().flat_map(split).collect()
}

/// Returns each subject's index, with how to test it or why it is not tested.
pub fn plan(snapshot: &Snapshot, selection: &Selection, size: MemorySize) -> Vec<(String, Result<Target, Refusal>)> {
    let devices = subjects(snapshot, selection);
    let sharers = devices.iter().filter(|device| size::uses_system_memory(snapshot, device)).count();
    let decide = |device: &DeviceReport| {
        if let Some(reason) = why_skipped(snapshot, device, !selection.devices.is_empty(), size) {
            return Err((SKIPPED, reason));
        }
        let mut target = target(snapshot, selection, device)?;
        target.device.memory = size.on(snapshot, device, sharers).map_err(|reason| (UNKNOWN, reason))?;
        target.device.takes_what_fits = size == MemorySize::All;
        Ok(target)
    };
    devices.iter().map(|device| (device.label(), decide(device))).collect()
}

fn why_skipped(snapshot: &Snapshot, device: &DeviceReport, is_named: bool, size: MemorySize) -> Option<String> {
    let reservations = device.foreign_reservations();
    if let Some(variable) = device.facts.text(keys::HIDDEN_BY) {
        return Some(format!("it is hidden by {}", snapshot.host.assignment(variable)));
    } else if reservations.iter().any(|reservation| reservation.exclusive) {
        return Some("another command has reserved it exclusively".into());
    } else if is_named || Standing::of(snapshot, device) == Standing::Broken {
        return None;
    }
    let cause = match (other_processes(snapshot, device), device.facts.get(keys::UTILIZATION)) {
        _ if !reservations.is_empty() => "another command has reserved it".into(),
        (Some(processes), _) if !processes.is_empty() => format!("process {} is using it", processes[0].pid),
        (_, Some(percent @ BUSY..)) => format!("its utilization is {percent}%"),
        (None, _) if size == MemorySize::All && device.is_gpu() => {
            "it may be in use, and --memory all would leave no room".into()
        }
        _ => return None,
    };
    Some(format!("{cause}; add -d {} to test it anyway", device.label()))
}

/// Returns the processes that compute on the device, or `None` if that is unknown.
fn other_processes(snapshot: &Snapshot, device: &DeviceReport) -> Option<Vec<Process>> {
    let is_display_server =
        |process: &Process| DISPLAY_SERVERS.split(' ').any(|name| process.name.as_deref() == Some(name));
    let servers: Vec<u32> =
        device.facts.items(keys::PROCESSES).iter().filter(|one| is_display_server(one)).map(|one| one.pid).collect();
    let mut processes = compute_processes(device).ok()?;
    processes.retain(|process| !servers.contains(&process.pid));
    // On Windows, and with other vendors' drivers, a desktop's applications look the same as compute processes.
    let knows_the_kind = matches!(device.vendor(), Vendor::Nvidia | Vendor::Amd);
    let is_ambiguous = snapshot.host.is_windows() || (!knows_the_kind && !servers.is_empty());
    match processes.is_empty() {
        true => device.facts.has(&keys::PROCESS_COUNT).then_some(processes),
        false => (!is_ambiguous).then_some(processes),
    }
}

fn target(snapshot: &Snapshot, selection: &Selection, device: &DeviceReport) -> Result<Target, Refusal> {
    if device.facts.get(keys::USABLE) == Some(false) {
        return Err(why_unusable(snapshot, device));
    }
    let is_allowed = |spec: &&&BackendSpec| selection.backends.is_empty() || selection.backends.contains(&spec.backend);
    let mut runtimes = backend::ALL.iter().filter(|spec| spec.compute.is_some()).filter(is_allowed);
    let listed = runtimes.clone().find_map(|&spec| Some((spec, index_in(device, spec.backend)?, Vec::new())));
    // CUDA lists one MIG slice at a time, so any other slice must be named in its visibility variable.
    let when_named = || {
        let vendor =
            vendor_spec::of(device.vendor()).filter(|vendor| (vendor.runtime.opens_when_named)(snapshot, device))?;
        let spec = *runtimes.find(|spec| spec.backend == vendor.runtime.backend)?;
        Some((spec, 0, (vendor.visibility.assignments_for)(snapshot, &[device])?))
    };
    let Some((spec, mut index, variables)) = listed.or_else(when_named) else {
        return Err((UNKNOWN, why_unlisted(device)));
    };
    let mut report = snapshot.report(spec.backend);
    if spec.backend.role() == Role::Fallback {
        // OpenCL's devices are numbered across all drivers, but a worker loads only one driver.
        let position = |report: &crate::model::BackendReport| {
            report.drivers.iter().flat_map(|driver| &driver.devices).position(|&own| own == index)
        };
        let found = snapshot.reports(spec.backend).find_map(|report| Some((Some(report), position(report)? as u32)));
        (report, index) = found.ok_or_else(|| (UNKNOWN, why_unlisted(device)))?;
    }
    let target =
        device.facts.text(hip::GCN_ARCH_NAME).and_then(|name| name.split(':').next()).unwrap_or_default().into();
    let compute_units = device.facts.get(keys::COMPUTE_UNITS).unwrap_or(u64::MAX);
    let max_allocation = device.facts.get(keys::MEMORY_MAX_ALLOC).unwrap_or(u64::MAX);
    let (label, library) = (device.label(), report.and_then(|report| report.library.clone()));
    let device = TestDevice { index, target, compute_units, max_allocation, ..TestDevice::default() };
    Ok(Target { label, spec, library, variables, device })
}

/// Returns the targets as one process must open them, or `None` if no visibility variable selects them all.
pub fn together(snapshot: &Snapshot, mut targets: Vec<Target>) -> Option<Vec<Target>> {
    if targets.iter().all(|target| target.variables.is_empty()) {
        return Some(targets);
    }
    let gpus = targets
        .iter()
        .map(|target| snapshot.gpus.iter().find(|gpu| gpu.label() == target.label))
        .collect::<Option<Vec<_>>>()?;
    let variables = (vendor_spec::of(gpus[0].vendor())?.visibility.assignments_for)(snapshot, &gpus)?;
    for (index, target) in (0..).zip(&mut targets) {
        (target.variables, target.device.index) = (variables.clone(), index);
    }
    Some(targets)
}

/// A GPU fails if it is broken or its runtime does not start. A runtime that is not installed proves nothing.
fn why_unusable(snapshot: &Snapshot, device: &DeviceReport) -> Refusal {
    let runtime = snapshot.report(diagnosis::runtime_for(device));
    if let Some(advice) =
        runtime.filter(|_| device.vendor() == Vendor::Amd && device.is_reachable()).and_then(hip::missing_compiler)
    {
        return (UNKNOWN, advice);
    }
    let did_not_start =
        runtime.is_some_and(|report| report.status.is_partial() && report.call.as_deref() != Some("dlopen"));
    let is_unlisted = !device.is_seen_by(diagnosis::runtime_for(device));
    let is_failure =
        Standing::of(snapshot, device) == Standing::Broken || (did_not_start && is_unlisted && device.is_reachable());
    let reason = device.facts.text(keys::REASON).unwrap_or("no runtime can open it");
    (if is_failure { FAIL } else { UNKNOWN }, format!("{reason}; gpuq doctor has the remedy"))
}

fn why_unlisted(device: &DeviceReport) -> String {
    let is_nested = device.seen_by().iter().any(|seen| seen.subindex.is_some());
    match backend::graphics_apis_of(device).next() {
        _ if is_nested => "the runtime lists it only as a part of its GPU; test the whole GPU".into(),
        Some(api) => format!("only {api} opens it, and the test needs CUDA, HIP, Level Zero or OpenCL"),
        None => "none of the selected compute runtimes lists it".into(),
    }
}
