//! What the operating system knows of the GPUs, with no vendor's library. A malformed or unreadable file costs one
//! value.

mod amdgpu;
mod bars;
mod clients;
mod fdinfo;
mod files;
mod gpu_metrics;
mod intel;
mod kfd;
mod modules;
mod nvidia;
mod pci;
mod processes;
mod ras;
mod rules;
mod samples;
mod sensors;
mod usage;
mod usage_rules;
mod windows;
mod xids;

use std::cell::LazyCell;

pub use amdgpu::*;
pub(crate) use bars::{is_an_intel_card, is_an_nvidia_soc};
use files::Files;
pub use intel::*;
pub use kfd::*;
pub use modules::*;
pub use nvidia::*;
pub use pci::*;
pub use processes::*;
pub use ras::*;
pub use samples::*;
pub use sensors::*;
use usage::Listed;
pub(crate) use usage_rules::{holders, throttled_by};
pub use windows::*;
pub use xids::*;

use super::protocol::{Event, Failure};
use super::reporter::{DeviceSink, Reporter, all_but};
use super::spec::{BackendSpec, ProbeMethod};
use crate::model::vendor::NVIDIA;
use crate::model::{DeviceNode, KeyInfo, Missing};
use crate::os::{self, Card};

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[
        PCI_KEYS,
        AMDGPU_KEYS,
        KFD_KEYS,
        NVIDIA_KEYS,
        MODULE_KEYS,
        SENSOR_KEYS,
        RAS_KEYS,
        XID_KEYS,
        INTEL_KEYS,
        SAMPLED_KEYS,
        PROCESS_KEYS,
        WINDOWS_KEYS,
    ],
    rules: rules::RULES,
    ..BackendSpec::new(BACKEND, ProbeMethod::System(probe))
};

/// The join needs these, whatever the question.
const IDENTITY: &[&KeyInfo] = &[
    ADDRESS.info(),
    PLATFORM_DEVICE.info(),
    VENDOR.info(),
    DEVICE.info(),
    DRIVER.info(),
    RUNTIME_STATUS.info(),
    RESPONDS.info(),
    VIRTUAL_FUNCTIONS.info(),
];
const LINK: &[&KeyInfo] =
    &[CURRENT_LINK_SPEED.info(), MAX_LINK_SPEED.info(), CURRENT_LINK_WIDTH.info(), MAX_LINK_WIDTH.info()];

fn probe(reporter: &Reporter) -> Result<(), Failure> {
    let cards = os::find_cards(|step| reporter.announce(step));
    let cached = reporter.wanted(all_but(PCI_KEYS, &[IDENTITY, LINK, &[&NODES, &SHARED_NODES]]));
    // All that the kernel has cached comes first, so that one wedged card does not hide those after it.
    let mut listed = Vec::new();
    for (index, card) in (0..).zip(&cards) {
        reporter.announce(&format!("a read of the files of {}", card.location));
        let (sink, files) = (reporter.device(index), Files::new(card, reporter));
        pci::put(sink, &files, IDENTITY);
        if let Some(device) = &card.on_windows {
            windows::put(sink, device, &all_but(WINDOWS_KEYS, &[]));
        }
        pci::put(sink, &files, &cached);
        put_shared_nodes(sink, &files);
        if card.nvidia_information.is_none() {
            put_own_nodes(sink, &files);
        }
        listed.push(Listed { sink, partitions: put_kfd(sink, &files), files });
    }

    if cached.contains(&BRIDGES.info()) {
        reporter.announce("a read of /sys/class/infiniband");
        reporter.send(&Event::Nics(os::find_nics()));
    }

    let (link, of_amdgpu) = (reporter.wanted(LINK.iter().copied()), reporter.wanted(AMDGPU_KEYS));
    for &Listed { sink, ref files, .. } in &listed {
        pci::put(sink, files, &link);
        // `amdgpu.ids` needs the revision to give the GPU's name.
        if has_amdgpu(files.card) && of_amdgpu.contains(&PRODUCT_NAME.info()) {
            pci::put(sink, files, &[&REVISION]);
        }
        if files.card.nvidia_information.is_some() {
            // The other keys all come from one file, which must be read for the device node anyway.
            nvidia::put(sink, files, &all_but(NVIDIA_KEYS, &[&[&NVIDIA_MODULE]]));
            nvidia::put(sink, files, &reporter.wanted([NVIDIA_MODULE.info()]));
            put_own_nodes(sink, files);
        }
        if has_amdgpu(files.card) {
            amdgpu::put(sink, files, &of_amdgpu);
        }
        if files.card.driver.as_deref().is_none_or(|driver| driver == "nouveau") {
            put_modules(sink, files);
        }
    }

    put_xids(reporter, &listed);
    // NVML answers for NVIDIA's own driver. Every DRM driver has the same files for sensors and for its clients.
    let is_drm = |card: &&Listed| {
        has_amdgpu(card.files.card)
            || card.files.is_driven_by(intel::DRIVERS)
            || (card.files.card.nvidia_information.is_none() && !card.files.drm_nodes().is_empty())
    };
    let of_drm: Vec<&Listed> = listed.iter().filter(is_drm).collect();
    for &&Listed { sink, ref files, .. } in &of_drm {
        sensors::put(sink, files, &reporter.wanted(SENSOR_KEYS));
        if has_amdgpu(files.card) {
            ras::put(sink, &Ras::new(files), &reporter.wanted(RAS_KEYS));
        } else if files.is_driven_by(intel::DRIVERS) {
            intel::put(sink, files, &reporter.wanted(INTEL_KEYS));
        }
    }
    usage::put(reporter, &of_drm);
    Ok(())
}

fn put_xids(reporter: &Reporter, listed: &[Listed]) {
    let (wanted, log) = (reporter.wanted(XID_KEYS), LazyCell::new(xids::log));
    for card in listed.iter().filter(|card| card.files.is_driven_by(&["nvidia"]) && !wanted.is_empty()) {
        if let Ok(address) = card.files.address() {
            reporter.announce("a read of /dev/kmsg");
            xids::put(card.sink, &(&log, address), &wanted);
        }
    }
}

fn put_modules(sink: DeviceSink, files: &Files) {
    let Ok(vendor) = files.card.vendor_id else { return };
    sink.reporter.announce("a read of /sys/module and the firmware's variables");
    modules::put(sink, &os::loaded_module(vendor), &sink.reporter.wanted(MODULE_KEYS));
    if vendor == NVIDIA {
        nvidia::put(sink, files, &[&NVIDIA_MODULE]);
    }
}

fn has_amdgpu(card: &Card) -> bool {
    card.driver.as_deref() == Some("amdgpu")
}

fn report_node(sink: DeviceSink, path: &str) {
    sink.reporter.send(&Event::Node(os::inspect_node(path)));
}

fn put_own_nodes(sink: DeviceSink, files: &Files) {
    for path in files.nodes().unwrap_or_default() {
        report_node(sink, &path);
    }
    pci::put(sink, files, &[&NODES]);
}

fn put_shared_nodes(sink: DeviceSink, files: &Files) {
    if let Some(path) = files.card.shared_node {
        report_node(sink, path);
    }
    // This node is no condition of reach, since CUDA creates it on demand. It is evidence when CUDA fails.
    if files.card.nvidia_information.is_some() {
        report_node(sink, DeviceNode::NVIDIA_UVM);
    }
    pci::put(sink, files, &[&SHARED_NODES]);
}

/// Returns the number of each of the card's partitions, if it has any.
fn put_kfd(sink: DeviceSink, files: &Files) -> Vec<u32> {
    let card = files.card;
    if !has_amdgpu(card) {
        return Vec::new();
    }
    let Some(first) = card.kfd_nodes.first() else {
        sink.put(KFD_NODE, Err(Missing::other("KFD has no node for it that this process can read")));
        return Vec::new();
    };
    let ids: &[&KeyInfo] = &[&KFD_UNIQUE_ID, &KFD_HIVE_ID];
    let always: &[&KeyInfo] = &[&KFD_NODE, &KFD_GPU_INDEX, &KFD_GFX_TARGET_VERSION];
    let of_card: &[&KeyInfo] = &[&KFD_HIDDEN_NODES, &KFD_CPU_NODE];
    let wanted = sink.reporter.wanted(all_but(KFD_KEYS, &[ids, always, of_card]));
    let of_node = [always, ids, &wanted].concat();
    let first = Kfd::new(card, first);
    if card.directory.is_none() {
        kfd::put(sink, &first, &sink.reporter.wanted([KFD_CPU_NODE.info()]));
    }
    if card.kfd_nodes.len() == 1 && !is_partitioned(files) {
        kfd::put(sink, &first, &of_node);
        return Vec::new();
    }

    // Every partition says these of its whole card.
    let memory = sink.reporter.wanted([KFD_WIDTH.info(), KFD_MEM_CLK_MAX.info()]);
    kfd::put(sink, &first, &[ids, &memory, &[&KFD_HIDDEN_NODES]].concat());
    // These tell whether a partition is missing, which no sum may overlook.
    amdgpu::put(sink, files, &[&CURRENT_COMPUTE_PARTITION, &MEM_INFO_VRAM_TOTAL]);
    let of_node = [&of_node[..], &[&KFD_SIMD_COUNT, &KFD_SIMD_PER_CU, &KFD_SIZE_IN_BYTES]].concat();
    // Kernels that do not number the partitions give all the same function.
    let functions: Vec<u32> = card.kfd_nodes.iter().filter_map(|node| Some(node.address()?.function)).collect();
    let is_numbered = functions.len() == card.kfd_nodes.len() && functions.is_sorted_by(|a, b| a < b);
    let numbers = if is_numbered { functions } else { (0..card.kfd_nodes.len() as u32).collect() };
    for (&number, node) in numbers.iter().zip(&card.kfd_nodes) {
        let sink = sink.subdevice(number);
        kfd::put(sink, &Kfd::new(card, node), &of_node);
        let render_node = node.render_node().ok_or_else(|| Missing::other("KFD names no render node"));
        sink.put(NODES, render_node.map(|path| vec![path]));
    }
    numbers
}

/// This holds even where the process is shown only one of the partitions.
fn is_partitioned(files: &Files) -> bool {
    let mode = || files.cached("current_compute_partition")?.text();
    files.is_awake() && mode().is_ok_and(|mode| ["DPX", "TPX", "QPX", "CPX"].contains(&mode.as_str()))
}
