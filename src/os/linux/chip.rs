//! The GPUs on a processor's own chip, which Linux has as platform devices.
//!
//! They go by their driver's name, since display controllers and codecs have render nodes too.

use super::nodes::nodes_in;
use crate::model::Missing;
use crate::model::vendor::{APPLE, ARM, BROADCOM, IMAGINATION, NVIDIA, QUALCOMM};
use crate::os::card::{Card, Location};
use crate::os::sys_path::{SysPath, property};

/// The drivers that bind to the GPU itself, each with its maker's ID. Vivante has none.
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
/// The drivers of display controllers that have their GPU's render node, if they have one.
const DISPLAY_DRIVERS: [(&str, Option<u32>); 4] =
    [("msm", Some(QUALCOMM)), ("msm_dpu", Some(QUALCOMM)), ("msm_mdp", Some(QUALCOMM)), ("vc4-drm", Some(BROADCOM))];

const JETSON_DRIVER: &str = "gk20a";
/// A Jetson's GPU has one of these or both, by the age of its software.
const JETSON_NODES: [&str; 2] = ["/dev/nvgpu/igpu0/ctrl", "/dev/nvhost-ctrl-gpu"];
/// All of a Jetson's GPU memory comes through this node.
const JETSON_MEMORY: &str = "/dev/nvmap";

pub fn gpus(root: &SysPath) -> Vec<Card> {
    let mut gpus = bound_to(root, &GPU_DRIVERS);
    for display in bound_to(root, &DISPLAY_DRIVERS).into_iter().filter(|display| display.nodes.is_ok()) {
        match gpus.iter_mut().find(|gpu| gpu.vendor_id == display.vendor_id) {
            Some(gpu) if gpu.nodes.is_err() => gpu.nodes = display.nodes,
            Some(_) => {}
            None => gpus.push(display),
        }
    }
    // Beside another GPU, Vivante's core is an NPU or draws in 2D.
    if gpus.len() > 1 {
        gpus.retain(|gpu| gpu.driver.as_deref() != Some("etnaviv"));
    }
    add_jetson_nodes(root, &mut gpus);
    gpus
}

fn bound_to(root: &SysPath, drivers: &[(&str, Option<u32>)]) -> Vec<Card> {
    // A machine can have hundreds of platform devices, and most machines have none of these drivers.
    let registered = root.join("sys/bus/platform/drivers");
    if !drivers.iter().any(|(name, _)| registered.join(name).exists()) {
        return Vec::new();
    }
    let devices = root.join("sys/bus/platform/devices");
    let gpu = |name: String| {
        let directory = devices.join(&name);
        let driver = directory.join("driver").link_name()?;
        let &(_, vendor) = drivers.iter().find(|(known, _)| *known == driver)?;
        Some(card(name, driver, vendor, Some(&directory)))
    };
    devices.names().into_iter().filter_map(gpu).collect()
}

fn card(device: String, driver: String, vendor: Option<u32>, directory: Option<&SysPath>) -> Card {
    let uevent = directory.and_then(|directory| directory.join("uevent").text().ok()).unwrap_or_default();
    let compatible = property(&uevent, "OF_COMPATIBLE_0", '=').map(Into::into).ok_or_else(Missing::not_applicable);
    let nodes = Some(directory.map(nodes_in).unwrap_or_default()).filter(|nodes| !nodes.is_empty());
    Card {
        location: Location::Chip { device, compatible },
        vendor_id: vendor.ok_or_else(Missing::not_applicable),
        device_id: Err(Missing::not_applicable()),
        driver: Some(driver),
        nodes: nodes.ok_or_else(|| Missing::other("the driver made no render node for it")),
        shared_node: None,
        directory: None,
        virtual_functions: Vec::new(),
        nvidia_information: None,
        is_withheld: false,
        kfd_nodes: Vec::new(),
        denied_kfd_nodes: 0,
        on_windows: None,
    }
}

/// The nodes alone show the GPU in a sandbox that hides sysfs.
fn add_jetson_nodes(root: &SysPath, gpus: &mut Vec<Card>) {
    let is_jetson = |gpu: &Card| gpu.driver.as_deref() == Some(JETSON_DRIVER);
    let mut nodes: Vec<String> = JETSON_NODES.map(String::from).into();
    nodes.retain(|path| root.join(path.trim_start_matches('/')).exists());
    if !nodes.is_empty() && !gpus.iter().any(is_jetson) {
        gpus.push(card("igpu0".into(), JETSON_DRIVER.into(), Some(NVIDIA), None));
    }
    if nodes.is_empty() {
        nodes.push(JETSON_NODES[0].into());
    }
    for gpu in gpus.iter_mut().filter(|gpu| is_jetson(gpu)) {
        (gpu.nodes, gpu.shared_node) = (Ok(nodes.clone()), Some(JETSON_MEMORY));
    }
}
