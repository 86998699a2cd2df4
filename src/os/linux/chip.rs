//! Finds the GPUs in a system on a chip (SoC), which Linux lists as platform devices and not as PCI devices.
//!
//! GPUs are recognized by driver name. A render node is not enough, because display controllers and video codecs also
//! have render nodes.

use super::nodes::nodes_in;
use crate::model::Missing;
use crate::model::vendor::{APPLE, ARM, BROADCOM, IMAGINATION, NVIDIA, QUALCOMM};
use crate::os::gpu_entry::{GpuEntry, Location};
use crate::os::sys_path::{SysPath, property};

/// The drivers that bind to the GPU itself, each with its vendor ID. Vivante (`etnaviv`) has no vendor ID.
const GPU_DRIVERS: [(&str, Option<u32>); 14] = [
    ("adreno", Some(QUALCOMM)),
    ("asahi", Some(APPLE)),
    ("etnaviv", None),
    ("gk20a", Some(NVIDIA)),
    ("kgsl-3d", Some(QUALCOMM)),
    ("lima", Some(ARM)),
    ("mali", Some(ARM)),
    ("nouveau", Some(NVIDIA)),
    ("panfrost", Some(ARM)),
    ("panthor", Some(ARM)),
    ("powervr", Some(IMAGINATION)),
    ("pvrsrvkm", Some(IMAGINATION)),
    ("tyr", Some(ARM)),
    ("v3d", Some(BROADCOM)),
];
/// The display controller drivers whose render node, if they have one, belongs to the SoC's GPU.
const DISPLAY_DRIVERS: [(&str, Option<u32>); 4] =
    [("msm", Some(QUALCOMM)), ("msm_dpu", Some(QUALCOMM)), ("msm_mdp", Some(QUALCOMM)), ("vc4-drm", Some(BROADCOM))];

const JETSON_DRIVER: &str = "gk20a";
/// The device nodes of a Jetson GPU. One or both exist, depending on the software version.
const JETSON_NODES: [&str; 2] = ["/dev/nvgpu/igpu0/ctrl", "/dev/nvhost-ctrl-gpu"];
/// The device node through which all GPU memory is allocated on a Jetson.
const JETSON_MEMORY: &str = "/dev/nvmap";

pub fn gpus(root: &SysPath) -> Vec<GpuEntry> {
    let mut gpus = bound_to(root, &GPU_DRIVERS);
    for display in bound_to(root, &DISPLAY_DRIVERS).into_iter().filter(|display| display.nodes.is_ok()) {
        match gpus.iter_mut().find(|gpu| gpu.vendor_id == display.vendor_id) {
            Some(gpu) if gpu.nodes.is_err() => gpu.nodes = display.nodes,
            Some(_) => {}
            None => gpus.push(display),
        }
    }
    // If the SoC has another GPU, its Vivante core is an NPU or a 2D engine and is not listed.
    if gpus.len() > 1 {
        gpus.retain(|gpu| gpu.driver.as_deref() != Some("etnaviv"));
    }
    add_jetson_nodes(root, &mut gpus);
    gpus
}

fn bound_to(root: &SysPath, drivers: &[(&str, Option<u32>)]) -> Vec<GpuEntry> {
    // Return early if none of the drivers is registered, which is the usual case. This avoids scanning hundreds of
    // platform devices.
    let registered = root.join("sys/bus/platform/drivers");
    if !drivers.iter().any(|(name, _)| registered.join(name).exists()) {
        return Vec::new();
    }
    let devices = root.join("sys/bus/platform/devices");
    let gpu = |name: String| {
        let directory = devices.join(&name);
        let driver = directory.join("driver").link_name()?;
        let &(_, vendor) = drivers.iter().find(|(known, _)| *known == driver)?;
        Some(platform_gpu(name, driver, vendor, Some(&directory)))
    };
    devices.names().into_iter().filter_map(gpu).collect()
}

fn platform_gpu(device: String, driver: String, vendor: Option<u32>, directory: Option<&SysPath>) -> GpuEntry {
    let uevent = directory.and_then(|directory| directory.join("uevent").text().ok()).unwrap_or_default();
    let compatible = property(&uevent, "OF_COMPATIBLE_0", '=').map(Into::into).ok_or_else(Missing::not_applicable);
    let nodes = Some(directory.map(nodes_in).unwrap_or_default()).filter(|nodes| !nodes.is_empty());
    GpuEntry {
        location: Location::Chip { device, compatible },
        vendor_id: vendor.ok_or_else(Missing::not_applicable),
        device_id: Err(Missing::not_applicable()),
        driver: Some(driver),
        nodes: nodes.ok_or_else(|| Missing::other("the driver created no render node for the GPU")),
        shared_node: None,
        directory: None,
        virtual_functions: Vec::new(),
        nvidia_info_file: None,
        is_withheld: false,
        kfd_nodes: Vec::new(),
        denied_kfd_nodes: 0,
        on_windows: None,
    }
}

/// Sets the device nodes of each Jetson GPU. If the nodes exist but no such GPU was found, as in a sandbox that hides
/// sysfs, also adds the GPU.
fn add_jetson_nodes(root: &SysPath, gpus: &mut Vec<GpuEntry>) {
    let is_jetson = |gpu: &GpuEntry| gpu.driver.as_deref() == Some(JETSON_DRIVER);
    let mut nodes: Vec<String> = JETSON_NODES.map(String::from).into();
    nodes.retain(|path| root.join(path.trim_start_matches('/')).exists());
    if !nodes.is_empty() && !gpus.iter().any(is_jetson) {
        gpus.push(platform_gpu("igpu0".into(), JETSON_DRIVER.into(), Some(NVIDIA), None));
    }
    if nodes.is_empty() {
        nodes.push(JETSON_NODES[0].into());
    }
    for gpu in gpus.iter_mut().filter(|gpu| is_jetson(gpu)) {
        (gpu.nodes, gpu.shared_node) = (Ok(nodes.clone()), Some(JETSON_MEMORY));
    }
}
