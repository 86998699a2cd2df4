//! Findings about a host on which NVIDIA GPUs work, but containers may not be able to use them.

use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, Record, Snapshot, findings};
use crate::vendor_spec::packages;

findings! {
    // These findings never make a GPU unusable, so they do not list their keys, which only a full survey then reads.
    static CAUSES;
    CONTAINER_TOOLKIT_MISSING = ("container-toolkit-missing", Note, "library");
    CDI_STALE = ("cdi-stale", Warning, "library");
}

pub fn toolkit_missing(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    device.facts.get(kernel::CONTAINER_TOOLKIT).filter(|is_installed| !is_installed)?;
    let engines = device.facts.items(kernel::CONTAINER_ENGINES);
    let configure = match engines.iter().any(|engine| engine == "Docker") {
        true => ", then run sudo nvidia-ctk runtime configure --runtime=docker and restart Docker",
        false => "",
    };
    let instructions = packages::CONTAINER_TOOLKIT.instructions(&snapshot.host);
    let found = CONTAINER_TOOLKIT_MISSING
        .says(format!("the NVIDIA Container Toolkit was not found, and {} containers need it", engines.join(" and ")))
        .because(["there is no nvidia-ctk in the system's directories, and no CDI file for nvidia.com/gpu"]);
    Some(found.remedy(format!("to use the GPU in containers, install the toolkit ({instructions}){configure}")))
}

fn describe(problem: &Record) -> Option<String> {
    let [file, path, saved, current] = ["file", "path", "saved", "current"].map(|name| problem.field::<String>(name));
    let (file, path) = (file?, path?);
    Some(match saved.zip(current) {
        Some((saved, current)) if path.starts_with("/dev/") => {
            format!("{file} gives {path} the major number {saved}, but the driver now has {current}")
        }
        Some((saved, current)) => format!("{file} is for driver {saved}, but the loaded driver is {current}"),
        None => format!("{file} lists {path}, which does not exist"),
    })
}

pub fn cdi_stale(_: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let problems = device.facts.get(kernel::STALE_CDI)?;
    let mut files: Vec<String> = problems.iter().filter_map(|problem| problem.field("file")).collect();
    files.dedup();
    let quoted = files.iter().filter_map(|file| shlex::try_quote(file).ok());
    let commands: Vec<_> = quoted.map(|file| format!("sudo nvidia-ctk cdi generate --output={file}")).collect();
    let found = CDI_STALE
        .says("a CDI file is out of date, so containers that use it may fail to start or to open the GPU")
        .because(problems.iter().filter_map(describe));
    Some(found.remedy(format!("regenerate the file ({}), or delete it if no container uses it", commands.join("; "))))
}
