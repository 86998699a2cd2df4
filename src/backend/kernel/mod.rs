//! The kernel backend, which reads GPU information from the operating system (mainly sysfs and procfs) without a vendor
//! library. A malformed or unreadable file affects only the values that come from that file.

mod amdgpu;
mod bars;
mod cdi;
mod clients;
mod containers;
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
mod yaml;

use std::cell::{LazyCell, OnceCell};

pub use amdgpu::*;
pub(crate) use bars::{is_discrete_intel_gpu, is_nvidia_soc};
pub use containers::*;
use files::Files;
pub use intel::*;
pub use kfd::*;
pub use modules::*;
pub use nvidia::*;
pub use pci::*;
pub use processes::*;
pub use ras::*;
pub(crate) use rules::pcie_generation;
pub use samples::*;
pub use sensors::*;
use usage::ListedGpu;
pub(crate) use usage_rules::{holders, throttled_by};
pub use windows::*;
pub use xids::*;

use super::protocol::{Event, Failure};
use super::reporter::{DeviceSink, Reporter, all_except};
use super::spec::{BackendSpec, ProbeMethod};
use crate::model::vendor::NVIDIA;
use crate::model::{DeviceNode, KeyInfo, Missing};
use crate::os;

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
        CONTAINER_KEYS,
    ],
    rules: rules::RULES,
    ..BackendSpec::new(BACKEND, ProbeMethod::System(probe))
};

/// The keys that are always read, because they are needed to match the devices of different backends to physical GPUs.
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
    let cards = os::find_gpus(|step| reporter.announce(step));
    let cached = reporter.wanted(all_except(PCI_KEYS, &[IDENTITY, LINK, &[&NODES, &SHARED_NODES]]));
    // First, read the values that the kernel has cached, for all GPUs. Later reads query the device and may hang, and a
    // hang on one GPU must not keep the remaining GPUs from being listed.
    let mut listed = Vec::new();
    for (index, gpu) in (0..).zip(&cards) {
        reporter.announce(&format!("a read of the files of {}", gpu.location));
        let (sink, files) = (reporter.device(index), Files::new(gpu, reporter));
        pci::put(sink, &files, IDENTITY);
        if let Some(device) = &gpu.on_windows {
            windows::put(sink, device, &all_except(WINDOWS_KEYS, &[]));
        }
        pci::put(sink, &files, &cached);
        put_shared_nodes(sink, &files);
        if gpu.nvidia_info_file.is_none() {
            put_own_nodes(sink, &files);
        }
        listed.push(ListedGpu { sink, partitions: put_kfd(sink, &files), files });
    }

    if cached.contains(&BRIDGES.info()) {
        reporter.announce("a read of /sys/class/infiniband");
        reporter.send(&Event::Nics(os::find_nics()));
    }

    let (link, amdgpu_keys) = (reporter.wanted(LINK.iter().copied()), reporter.wanted(AMDGPU_KEYS));
    for &ListedGpu { sink, ref files, .. } in &listed {
        pci::put(sink, files, &link);
        // The PCI revision is needed to look up the GPU's name in `amdgpu.ids`.
        if files.is_driven_by(&["amdgpu"]) && amdgpu_keys.contains(&PRODUCT_NAME.info()) {
            pci::put(sink, files, &[&REVISION]);
        }
        if files.gpu.nvidia_info_file.is_some() {
            // All keys except `NVIDIA_MODULE` come from one file, which must be read anyway to find the device node.
            nvidia::put(sink, files, &all_except(NVIDIA_KEYS, &[&[&NVIDIA_MODULE]]));
            nvidia::put(sink, files, &reporter.wanted([NVIDIA_MODULE.info()]));
            put_own_nodes(sink, files);
        }
        if files.is_driven_by(&["amdgpu"]) {
            amdgpu::put(sink, files, &amdgpu_keys);
        }
        if files.gpu.driver.as_deref().is_none_or(|driver| driver == "nouveau") {
            put_modules(sink, files);
        }
    }

    put_xids(reporter, &listed);
    // All DRM drivers report sensors and processes in the same way (hwmon and fdinfo). GPUs that use NVIDIA's own
    // driver are skipped, because NVML reports their sensors and processes.
    let is_drm = |ListedGpu { files, .. }: &&ListedGpu| {
        let has_drm_nodes = || files.gpu.nvidia_info_file.is_none() && !files.drm_nodes().is_empty();
        files.is_driven_by(&["amdgpu"]) || files.is_driven_by(intel::DRIVERS) || has_drm_nodes()
    };
    let drm_gpus: Vec<&ListedGpu> = listed.iter().filter(is_drm).collect();
    for &&ListedGpu { sink, ref files, .. } in &drm_gpus {
        sensors::put(sink, files, &reporter.wanted(SENSOR_KEYS));
        if files.is_driven_by(&["amdgpu"]) {
            ras::put(sink, &Ras::new(files), &reporter.wanted(RAS_KEYS));
        } else if files.is_driven_by(intel::DRIVERS) {
            intel::put(sink, files, &reporter.wanted(INTEL_KEYS));
        }
    }
    usage::put(reporter, &drm_gpus);
    // These keys are read last, because a CDI file can name a path on a network file system that hangs.
    put_containers(reporter, &listed);
    Ok(())
}

fn put_xids(reporter: &Reporter, listed: &[ListedGpu]) {
    let (wanted, log) = (reporter.wanted(XID_KEYS), LazyCell::new(xids::log));
    for gpu in listed.iter().filter(|gpu| gpu.files.is_driven_by(&["nvidia"]) && !wanted.is_empty()) {
        if let Ok(address) = gpu.files.address() {
            reporter.announce("a read of /dev/kmsg");
            xids::put(gpu.sink, &(&log, address), &wanted);
        }
    }
}

fn put_containers(reporter: &Reporter, listed: &[ListedGpu]) {
    let (wanted, setup) = (reporter.wanted(CONTAINER_KEYS), &OnceCell::new());
    let all: Vec<&Files> = listed.iter().map(|gpu| &gpu.files).collect();
    for ListedGpu { sink, files, .. } in listed.iter().filter(|_| !wanted.is_empty()) {
        reporter.announce("a read of /proc/devices and the CDI files");
        containers::put(*sink, &Sources { files, all: &all, setup }, &wanted);
    }
}

fn put_modules(sink: DeviceSink, files: &Files) {
    let Ok(vendor) = files.gpu.vendor_id else { return };
    sink.reporter.announce("a read of /sys/module and the firmware's variables");
    modules::put(sink, &Modules::of(vendor), &sink.reporter.wanted(MODULE_KEYS));
    if vendor == NVIDIA {
        nvidia::put(sink, files, &[&NVIDIA_MODULE]);
    }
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
    if let Some(path) = files.gpu.shared_node {
        report_node(sink, path);
    }
    // A missing `/dev/nvidia-uvm` does not make the GPU inaccessible, because CUDA creates that node on demand. The
    // node's state is reported only to help diagnose a CUDA failure.
    if files.gpu.nvidia_info_file.is_some() {
        report_node(sink, DeviceNode::NVIDIA_UVM);
    }
    pci::put(sink, files, &[&SHARED_NODES]);
}

/// Reports the keys from KFD (AMD's compute driver) for the GPU and its partitions. Returns the partition numbers, or
/// an empty list if the GPU is not partitioned.
fn put_kfd(sink: DeviceSink, files: &Files) -> Vec<u32> {
    let gpu = files.gpu;
    if !files.is_driven_by(&["amdgpu"]) {
        return Vec::new();
    }
    let Some(first) = gpu.kfd_nodes.first() else {
        sink.put(KFD_NODE, Err(Missing::other("this process cannot read a KFD node for the GPU")));
        return Vec::new();
    };
    let ids: &[&KeyInfo] = &[&KFD_UNIQUE_ID, &KFD_HIVE_ID];
    let always: &[&KeyInfo] = &[&KFD_NODE, &KFD_GPU_INDEX, &KFD_GFX_TARGET_VERSION];
    let gpu_keys: &[&KeyInfo] = &[&KFD_HIDDEN_NODES, &KFD_CPU_NODE];
    let wanted = sink.reporter.wanted(all_except(KFD_KEYS, &[ids, always, gpu_keys]));
    let node_keys = [always, ids, &wanted].concat();
    let first = Kfd::new(gpu, first);
    if gpu.directory.is_none() {
        kfd::put(sink, &first, &sink.reporter.wanted([KFD_CPU_NODE.info()]));
    }
    if gpu.kfd_nodes.len() == 1 && !is_partitioned(files) {
        kfd::put(sink, &first, &node_keys);
        return Vec::new();
    }

    // Every partition reports the whole GPU's values for these keys, so read them from the first partition.
    let memory = sink.reporter.wanted([KFD_WIDTH.info(), KFD_MEM_CLK_MAX.info()]);
    kfd::put(sink, &first, &[ids, &memory, &[&KFD_HIDDEN_NODES]].concat());
    // These keys are needed to detect that this process sees only some of the partitions, as in a container. A sum over
    // the visible partitions would then be lower than the GPU's total.
    amdgpu::put(sink, files, &[&CURRENT_COMPUTE_PARTITION, &MEM_INFO_VRAM_TOTAL]);
    let node_keys = [&node_keys[..], &[&KFD_SIMD_COUNT, &KFD_SIMD_PER_CU, &KFD_SIZE_IN_BYTES]].concat();
    // A partition's number is the function number in its PCI address. Some kernels report the same address for all
    // partitions, which are then numbered from 0 in the order of their KFD nodes.
    let functions: Vec<u32> = gpu.kfd_nodes.iter().filter_map(|node| Some(node.address()?.function)).collect();
    let is_numbered = functions.len() == gpu.kfd_nodes.len() && functions.is_sorted_by(|a, b| a < b);
    let numbers = if is_numbered { functions } else { (0..gpu.kfd_nodes.len() as u32).collect() };
    for (&number, node) in numbers.iter().zip(&gpu.kfd_nodes) {
        let sink = sink.subdevice(number);
        kfd::put(sink, &Kfd::new(gpu, node), &node_keys);
        let render_node = node.render_node().ok_or_else(|| Missing::other("KFD reports no render node"));
        sink.put(NODES, render_node.map(|path| vec![path]));
    }
    numbers
}

/// Returns whether the GPU is in a mode with several compute partitions, even if this process can see only one of them.
fn is_partitioned(files: &Files) -> bool {
    let mode = || files.cached("current_compute_partition")?.text();
    files.is_awake() && mode().is_ok_and(|mode| ["DPX", "TPX", "QPX", "CPX"].contains(&mode.as_str()))
}
