//! The [`VendorSpec`] for Intel. A large Intel GPU has several tiles, which Level Zero lists either as subdevices of
//! the GPU or instead of the GPU.

mod chips;
mod code;
mod findings;
mod generations;
mod health;
mod npu;
mod selector;
mod sycl;
pub mod sycl_keys;
mod tiles;
mod visibility;

use super::commands::gpu_argument;
use super::health::RESET_NEEDED;
use super::packages;
use super::spec::{
    Checks, Fabric, Interconnect, KernelDriver, NodeAdvice, Runtime, Subdevices, VendorSpec, Visibility,
};
use crate::backend::kernel;
use crate::backend::level_zero::{self, SYSMAN_FABRIC_IDS, SYSMAN_REMOTE_FABRIC_IDS};
use crate::model::{DeviceReport, Key, Vendor, hardware, keys};

pub static SPEC: VendorSpec = VendorSpec {
    vendor: Vendor::Intel,
    keys: sycl_keys::KEYS,
    rules: &[chips::RULES, generations::RULES, sycl::RULES],
    after_join: &[tiles::count_every_tile, sycl::add_selectors, sycl::remove_from_npus],
    infer_address: |device, gpus, _| npu::infer_address(device, gpus),
    driver: KernelDriver {
        // An NPU uses a different kernel driver, which gpuq does not check.
        names: |device| if device.is_gpu() { hardware::INTEL.gpu_drivers } else { &[] },
        shows_a_gpu: |_| false,
        may_omit_a_gpu: |_| false,
        is_left_for_display: |_, _| false,
        is_shared_with_guests: |device| device.facts.has(&kernel::VIRTUAL_FUNCTIONS),
        node_advice: |_| NodeAdvice::RENDER_NODE,
        install_instructions: |_, _| None,
    },
    runtime: Runtime {
        backend: level_zero::BACKEND,
        is_part_of_driver: false,
        install_advice: |host| {
            format!("install the Level Zero loader and Intel's driver ({})", packages::LEVEL_ZERO.instructions(host))
        },
        wsl_advice: "install Intel's driver in Windows, and libze1 and libze-intel-gpu1 inside WSL",
        unsupported_family: generations::unsupported_family,
        may_omit: |_, _, _| false,
        opens_when_named: |_, _| false,
        opens_when_bundled: |_, _| false,
        candidates: |snapshot, devices, _| {
            devices.into_iter().filter(|device| !selector::allowed_devices(snapshot, device).is_empty()).collect()
        },
    },
    visibility: Visibility {
        variables: |_| {
            &[visibility::VISIBILITY_VARIABLE, selector::VARIABLE, visibility::HIERARCHY, visibility::PCI_ORDER]
        },
        hiding: &[visibility::VISIBILITY_VARIABLE, selector::VARIABLE],
        numbering: visibility::numbering,
        numbering_keys: &[keys::SEEN_BY.info(), keys::INTEGRATED.info()],
        hidden_by: |snapshot, gpu, _| {
            (gpu.is_gpu() && visibility::hides_unlisted_gpus(snapshot)).then_some(visibility::VISIBILITY_VARIABLE)
        },
        assignments_for: visibility::assignments_for,
    },
    subdevices: Some(Subdevices {
        listed_by: level_zero::BACKEND,
        replace_gpu_in: None,
        parse_uuid: tiles::tile_in_uuid,
        gpu_uuid: tiles::gpu_uuid,
        gpu_address: |address| address,
        own_address: |_| None,
        numbers: |listing| vec![None; listing.addresses.len()],
        check_complete: tiles::check_complete,
        check_whole: tiles::check_whole,
    }),
    interconnect: Some(Interconnect {
        keys: &[SYSMAN_FABRIC_IDS.info(), SYSMAN_REMOTE_FABRIC_IDS.info()],
        between: xe_link,
    }),
    check_code: |_, gpu, file| code::judge(gpu.facts.get(keys::ARCH).as_ref(), file),
    health: &health::CHECKS,
    checks: Checks {
        causes: &[findings::CAUSES, &[RESET_NEEDED]],
        exclusion: &[],
        module: &[],
        hardware: &[findings::small_bar],
        loss: &[],
        runtime: &[|snapshot, _, level_zero| findings::driver_missing(&snapshot.host, level_zero)],
        management: &[],
        refusal: &[|snapshot, device| {
            let gpu = snapshot.parent_gpu(device);
            gpu.facts.get(kernel::WEDGED)?.then(|| health::wedged(&gpu_argument(gpu)))
        }],
        remarks: &[|_, device| findings::small_bar_of_listed(device)],
    },
};

fn xe_link(from: &DeviceReport, to: &DeviceReport) -> Option<Fabric> {
    let ids = |gpu: &DeviceReport, key: Key<Vec<u32>>| -> Vec<u32> {
        gpu.with_subdevices().flat_map(|device| device.facts.items(key)).collect()
    };
    let theirs = ids(to, SYSMAN_FABRIC_IDS);
    ids(from, SYSMAN_REMOTE_FABRIC_IDS).iter().any(|id| theirs.contains(id)).then_some(Fabric::XeLink)
}
