//! Intel. A large card has several tiles, which Level Zero lists under it or in its place.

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

use super::health::{HealthChecks, RESET_NEEDED};
use super::spec::{Assignments, Fabric, Knowledge, NodeAdvice};
use super::verdict::Judgement;
use crate::backend::kernel;
use crate::backend::level_zero::{self, SYSMAN_FABRIC_IDS, SYSMAN_REMOTE_FABRIC_IDS};
use crate::code::CodeFile;
use crate::model::rule::Rule;
use crate::model::{
    Backend, BackendReport, DeviceReport, Facts, Finding, FindingKind, Host, Key, KeyInfo, PciAddress, Reading,
    Snapshot, Variable, Vendor, keys,
};

pub struct Intel;

impl Knowledge for Intel {
    fn vendor(&self) -> Vendor {
        Vendor::Intel
    }

    fn variables(&self, _: &Host) -> &'static [Variable] {
        &[visibility::VISIBILITY_VARIABLE, selector::VARIABLE, visibility::HIERARCHY, visibility::PCI_ORDER]
    }

    fn keys(&self) -> &'static [KeyInfo] {
        sycl_keys::KEYS
    }

    fn rules(&self) -> Vec<&'static dyn Rule> {
        [chips::RULES, generations::RULES, sycl::RULES].concat()
    }

    fn complete(&self, snapshot: &mut Snapshot) {
        tiles::count_every_tile(snapshot);
        sycl::add_selectors(snapshot);
        sycl::keep_to_gpus(snapshot);
    }

    fn address_among(&self, device: &Facts, cards: &[&Facts], _: &Host) -> Option<PciAddress> {
        npu::address_among(device, cards)
    }

    fn lists_parts(&self) -> Backend {
        level_zero::BACKEND
    }

    fn part_in_uuid(&self, uuid: &str) -> Option<(u32, String)> {
        tiles::tile_in_uuid(uuid)
    }

    fn parts_add_up(&self, card: &DeviceReport, host: &Host) -> Reading<()> {
        tiles::add_up(card, host)
    }

    fn is_whole_card(&self, card: &DeviceReport, host: &Host) -> Reading<()> {
        tiles::is_whole_card(card, host)
    }

    fn card_uuid(&self, card: &DeviceReport) -> Option<String> {
        tiles::card_uuid(card)
    }

    fn hidden_by(&self, snapshot: &Snapshot, card: &DeviceReport, _: &DeviceReport) -> Option<Variable> {
        (card.is_gpu() && visibility::hides_unlisted_gpus(snapshot)).then_some(visibility::VISIBILITY_VARIABLE)
    }

    fn assignments_for(&self, snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments> {
        visibility::assignments_for(snapshot, rows)
    }

    fn candidates<'a>(
        &self,
        snapshot: &Snapshot,
        mut rows: Vec<&'a DeviceReport>,
        _: Backend,
        _: usize,
    ) -> Vec<&'a DeviceReport> {
        rows.retain(|row| !selector::allowed_devices(snapshot, row).is_empty());
        rows
    }

    fn fabric_keys(&self) -> &'static [&'static KeyInfo] {
        const { &[SYSMAN_FABRIC_IDS.info(), SYSMAN_REMOTE_FABRIC_IDS.info()] }
    }

    fn fabric(&self, from: &DeviceReport, to: &DeviceReport) -> Option<Fabric> {
        let ids = |gpu: &DeviceReport, key: Key<Vec<u32>>| -> Vec<u32> {
            gpu.with_subdevices().flat_map(|part| part.facts.items(key)).collect()
        };
        let theirs = ids(to, SYSMAN_FABRIC_IDS);
        ids(from, SYSMAN_REMOTE_FABRIC_IDS).iter().any(|id| theirs.contains(id)).then_some(Fabric::XeLink)
    }

    fn judge(&self, _: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
        code::judge(gpu.facts.get(keys::ARCH).as_ref(), file)
    }

    fn health_checks(&self) -> &'static HealthChecks {
        &health::CHECKS
    }

    fn causes(&self) -> Vec<&'static FindingKind> {
        [findings::CAUSES, &[RESET_NEEDED]].concat()
    }

    /// An NPU has a driver of its own, and is not judged by it.
    fn kernel_drivers(&self, device: &DeviceReport) -> &'static [&'static str] {
        if device.is_gpu() { &["xe", "i915"] } else { &[] }
    }

    fn unsupported_family(&self, device: &DeviceReport) -> Option<&'static str> {
        generations::unsupported_family(device)
    }

    fn node_advice(&self, _: &DeviceReport) -> NodeAdvice {
        NodeAdvice::RENDER_NODE
    }

    fn install_advice(&self, _: &Host) -> &'static str {
        "install the Level Zero loader and Intel's driver (libze1 and libze-intel-gpu1)"
    }

    fn hardware_fault(&self, device: &DeviceReport) -> Option<Finding> {
        findings::small_bar(device)
    }

    fn refusal(&self, snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
        (snapshot.parent_gpu(device).facts.get(kernel::WEDGED) == Some(true)).then(health::wedged)
    }

    fn remarks(&self, _: &Host, device: &DeviceReport) -> Vec<Finding> {
        findings::small_bar_of_listed(device).into_iter().collect()
    }

    fn runtime_fault(&self, snapshot: &Snapshot, _: &DeviceReport, level_zero: &BackendReport) -> Option<Finding> {
        findings::driver_missing(&snapshot.host, level_zero)
    }
}
