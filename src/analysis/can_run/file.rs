//! Judges one file on one GPU: its platform, its GPU code, and the libraries that it loads.

use std::path::Path;

use crate::backend::vulkan;
use crate::code::CodeFile;
use crate::model::{DeviceReport, Host, Snapshot, Vendor};
use crate::vendor_spec::{self, Judgement, Verdict};

pub fn vendors_of(file: &CodeFile) -> impl Iterator<Item = Vendor> {
    let unread = file.contents.unread.iter().filter_map(|(vendor, _)| *vendor);
    let in_archives = file.contents.kpack.iter().map(|_| Vendor::Amd);
    file.contents.targets.iter().map(|target| target.vendor()).chain(unread).chain(in_archives)
}

/// Returns whether the file has code that is meant for this GPU's vendor and this machine's platform.
pub fn is_native(host: &Host, gpu: &DeviceReport, file: &CodeFile) -> bool {
    let has_code = file.contents.has_vulkan || vendors_of(file).any(|vendor| vendor == gpu.vendor());
    has_code && platform_of(host, file).is_none()
}

/// Returns a `No` if `os` or `cpu` is not the machine's. `built_for` is the platform's name in the message.
pub fn other_platform(host: &Host, os: &str, cpu: Option<&str>, built_for: &str) -> Option<Judgement> {
    let is_other_cpu = cpu.zip(host.cpu.as_deref()).is_some_and(|(cpu, own)| cpu != own);
    let own = format!("{} {}", host.os().name(), host.cpu.as_deref().unwrap_or_default());
    let (reason, own) = (format!("is built for {built_for}, and this machine is {own}"), own.trim());
    (os != host.os().name() || is_other_cpu).then(|| Judgement::no(reason.trim(), format!("get a build for {own}")))
}

fn platform_of(host: &Host, file: &CodeFile) -> Option<Judgement> {
    let platform = file.contents.platform?;
    other_platform(
        host,
        platform.os,
        platform.cpu,
        format!("{} {}", platform.os, platform.cpu.unwrap_or_default()).trim(),
    )
}

/// Checks one file against the GPU. Returns `None` if the file is for another vendor or another platform.
pub fn judge(snapshot: &Snapshot, gpu: &DeviceReport, file: &CodeFile, is_local: bool) -> Option<Judgement> {
    let (contents, own) = (&file.contents, gpu.vendor());
    let problem = file.load.as_ref().and_then(|load| load.problem.as_ref()).map(Judgement::from);
    if let Some(doubt) = contents.damage.as_deref().or(contents.unexamined) {
        return problem
            .filter(|problem| problem.verdict == Verdict::No)
            .or(Some(Judgement::new(Verdict::Unknown, doubt)));
    } else if contents.is_empty() {
        return problem;
    } else if platform_of(&snapshot.host, file).is_some() {
        return None;
    }
    let has_archives = own == Vendor::Amd && contents.empty_archives.is_some();
    let has_code = has_archives || contents.targets.iter().any(|target| target.vendor() == own);
    let known = vendor_spec::of(own).filter(|_| has_code).map(|spec| (spec.check_code)(&snapshot.host, gpu, file));
    let unread = contents.unread.iter().find(|(vendor, _)| vendor.is_none_or(|vendor| vendor == own));
    let code = match (known, unread) {
        (Some(judgement), _) if judgement.verdict.runs() => judgement,
        _ if contents.has_vulkan => judge_vulkan(snapshot, gpu),
        (_, Some((_, what))) => Judgement::new(Verdict::Unknown, *what),
        (known, None) => known?,
    };
    let driver = || unusable_driver_library(snapshot, gpu, file).filter(|_| is_local && has_code);
    Some(problem.or_else(driver).filter(|_| code.verdict != Verdict::No).unwrap_or(code))
}

/// Returns the verdict for a file that [`judge`] skipped.
pub fn foreign(host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
    platform_of(host, file).unwrap_or_else(|| {
        let vendor = vendors_of(file).next().map_or("other".into(), Vendor::title);
        Judgement::no(
            format!("has code only for {vendor} GPUs"),
            format!("get a build for {} GPUs", gpu.vendor_title()),
        )
    })
}

fn judge_vulkan(snapshot: &Snapshot, gpu: &DeviceReport) -> Judgement {
    if gpu.is_seen_by(vulkan::BACKEND) {
        Judgement::new(Verdict::Jit, "has Vulkan shaders, which the driver compiles on the first run")
    } else if snapshot.was_asked(vulkan::BACKEND) {
        Judgement::no("needs Vulkan, which does not open this GPU", "run gpuq doctor -b vulkan to see why")
    } else {
        let remedy = Some("check with -b vulkan, or with a snapshot from gpuq -b all --json".into());
        Judgement { remedy, ..Judgement::new(Verdict::Unknown, "needs Vulkan, which was not queried") }
    }
}

/// Returns the copy of the vendor's runtime that the file loads, such as `libcuda.so.1` or `libamdhip64.so.7`.
pub fn loaded_runtime<'a>(gpu: &DeviceReport, file: &'a CodeFile) -> Option<&'a Path> {
    let start = match gpu.vendor() {
        Vendor::Nvidia => "libcuda.",
        Vendor::Amd => "libamdhip64",
        _ => return None,
    };
    let is_runtime = |path: &&Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start));
    file.load.as_ref()?.libraries.iter().map(|path| &**path).find(is_runtime)
}

/// Checks the `libcuda.so.1` that a file finds through its own search path, which can differ from gpuq's.
fn unusable_driver_library(snapshot: &Snapshot, gpu: &DeviceReport, file: &CodeFile) -> Option<Judgement> {
    let library = loaded_runtime(gpu, file).filter(|_| gpu.vendor() == Vendor::Nvidia)?;
    let (directory, name) = (library.parent()?, library.file_name()?.to_str()?);
    let numbers =
        |text: &str| text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().ok().filter(|all| all.len() > 1);
    let version = name.strip_prefix("libcuda.so.").unwrap_or_default();
    let working = snapshot.report(crate::backend::cuda::BACKEND).and_then(|report| report.library_version.as_deref());
    let module = gpu.facts.text(crate::model::keys::DRIVER_VERSION).unwrap_or_default();
    // Under WSL and on a Jetson, the library's version is not the driver's.
    let is_comparable = !snapshot.host.wsl && !snapshot.host.tegra && working != Some(version);
    let what = match numbers(version).zip(numbers(module)) {
        _ if directory.ends_with("stubs") => "is only a stub for linking".into(),
        Some((own, driver)) if own < driver && is_comparable => {
            format!("is version {version}, older than the driver's {module}")
        }
        _ => return None,
    };
    let remedy = format!("remove {} from its library search path", directory.display());
    Some(Judgement::no(format!("loads libcuda.so.1 from {}, which {what}", directory.display()), remedy))
}
