//! AMD. A card can be cut into partitions, which its runtimes list as devices of their own.

mod chips;
mod code;
mod completeness;
mod domains;
mod findings;
mod health;
mod memory;
mod partitions;
mod visibility;

use super::health::HealthChecks;
use super::spec::{Assignments, Fabric, Knowledge, Listing, NodeAdvice};
use super::verdict::Judgement;
use crate::backend::{hip, kernel};
use crate::code::CodeFile;
use crate::model::rule::Rule;
use crate::model::{
    Backend, BackendReport, DeviceReport, Facts, Finding, FindingKind, Host, KeyInfo, PciAddress, Reading, Snapshot,
    Variable, Vendor, keys,
};

pub struct Amd;

impl Knowledge for Amd {
    fn vendor(&self) -> Vendor {
        Vendor::Amd
    }

    fn variables(&self, host: &Host) -> &'static [Variable] {
        // ROCr reads the other two, and Windows has none.
        if host.is_windows() {
            return &[visibility::HIP, visibility::CUDA, visibility::ORDINAL, chips::WGP_MODE];
        }
        &[
            visibility::ROCR,
            visibility::HIP,
            visibility::CUDA,
            visibility::ORDINAL,
            chips::OVERRIDE,
            chips::NODE_OVERRIDES,
            chips::WGP_MODE,
            Variable("HSA_ENABLE_DXG_DETECTION"),
        ]
    }

    fn rules(&self) -> Vec<&'static dyn Rule> {
        [chips::RULES, memory::RULES].concat()
    }

    fn address_among(&self, device: &Facts, cards: &[&Facts], host: &Host) -> Option<PciAddress> {
        domains::address_among(device, cards, host)
    }

    fn lists_parts(&self) -> Backend {
        kernel::BACKEND
    }

    /// The runtimes put a partition's number in the function bits.
    fn card_address(&self, given: PciAddress) -> PciAddress {
        given.first_function()
    }

    fn part_address(&self, part: &DeviceReport) -> Option<PciAddress> {
        PciAddress::parse(part.facts.text(hip::BUS_ID)?)
    }

    fn parts_listed(&self, listing: &Listing) -> Vec<Option<u32>> {
        partitions::listed(listing)
    }

    fn parts_add_up(&self, card: &DeviceReport, _: &Host) -> Reading<()> {
        completeness::add_up(card)
    }

    fn hidden_by(&self, snapshot: &Snapshot, _: &DeviceReport, leaf: &DeviceReport) -> Option<Variable> {
        visibility::hidden_by(snapshot, leaf)
    }

    fn assignments_for(&self, snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments> {
        visibility::assignments_for(snapshot, rows)
    }

    fn opens_without_runtime(&self, snapshot: &Snapshot, row: &DeviceReport) -> bool {
        chips::unsupported_family(row).is_none() && !visibility::open_without_hip(snapshot, row).is_empty()
    }

    fn fabric_keys(&self) -> &'static [&'static KeyInfo] {
        const { &[kernel::KFD_HIVE_ID.info()] }
    }

    /// A hive is a set of linked cards. An ID of zeros stands for none.
    fn fabric(&self, from: &DeviceReport, to: &DeviceReport) -> Option<Fabric> {
        let hive = from.facts.text(kernel::KFD_HIVE_ID).filter(|id| !id.trim_matches('0').is_empty())?;
        (to.facts.text(kernel::KFD_HIVE_ID) == Some(hive)).then_some(Fabric::Xgmi)
    }

    fn judge(&self, host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
        code::judge(host, gpu, gpu.facts.get(keys::ARCH).as_ref(), file)
    }

    fn health_checks(&self) -> &'static HealthChecks {
        &health::CHECKS
    }

    fn causes(&self) -> Vec<&'static FindingKind> {
        [findings::CAUSES, completeness::CAUSES].concat()
    }

    fn kernel_drivers(&self, _: &DeviceReport) -> &'static [&'static str] {
        &["amdgpu"]
    }

    fn unsupported_family(&self, device: &DeviceReport) -> Option<&'static str> {
        chips::unsupported_family(device)
    }

    fn node_advice(&self, _: &DeviceReport) -> NodeAdvice {
        NodeAdvice {
            container_flags: "--device /dev/kfd --device /dev/dri",
            on_a_host: "look in dmesg for why amdgpu or kfd made no node",
        }
    }

    fn install_advice(&self, _: &Host) -> &'static str {
        "install ROCm's HIP runtime (libamdhip64), or set ROCM_PATH to where it is; PyTorch's ROCm wheels bring their own, so they and gpuq pick need neither"
    }

    fn runtime_fault(&self, snapshot: &Snapshot, device: &DeviceReport, hip: &BackendReport) -> Option<Finding> {
        findings::of_hip(snapshot, device, hip)
    }

    fn remarks(&self, host: &Host, device: &DeviceReport) -> Vec<Finding> {
        findings::arch_overridden(host, device)
            .into_iter()
            .chain(completeness::partition_missing(host, device))
            .collect()
    }
}
