//! NVIDIA. A card in MIG mode is cut into slices.

mod code;
mod findings;
mod health;
mod mig;
mod modules;
mod naming;
mod refusals;
mod visibility;
mod xids;

use super::health::HealthChecks;
use super::spec::{Assignments, Fabric, Knowledge, NodeAdvice};
use super::verdict::Judgement;
use crate::backend::{cuda, kernel, nvml};
use crate::code::CodeFile;
use crate::model::{
    Access, Backend, BackendReport, DeviceNode, DeviceReport, Finding, FindingKind, Host, KeyInfo, Missing, NO_DEVICE,
    PciAddress, Reading, Snapshot, Variable, Vendor, keys,
};

/// The virtualisation mode of a card that is cut into vGPUs.
const HOST_OF_VGPUS: u32 = 3;

pub struct Nvidia;

impl Knowledge for Nvidia {
    fn vendor(&self) -> Vendor {
        Vendor::Nvidia
    }

    fn variables(&self, _: &Host) -> &'static [Variable] {
        &[
            visibility::VISIBILITY_VARIABLE,
            visibility::ORDER,
            Variable("NVIDIA_DRIVER_CAPABILITIES"),
            Variable("NVIDIA_VISIBLE_DEVICES"),
            code::DISABLE_JIT[0],
            code::DISABLE_JIT[1],
            code::FORCE_JIT[0],
            code::FORCE_JIT[1],
        ]
    }

    fn is_known_to_be_present(&self, host: &Host) -> bool {
        host.access(DeviceNode::NVIDIA_CONTROL) == Some(&Access::Ok)
    }

    /// A sandbox can hide a Jetson's GPU, and NVIDIA's libraries create the device nodes when they first start.
    fn may_be_unseen(&self, host: &Host) -> bool {
        host.tegra || host.access(DeviceNode::NVIDIA_CONTROL) == Some(&Access::Missing)
    }

    fn lists_parts(&self) -> Backend {
        nvml::BACKEND
    }

    fn lists_only_parts(&self, backend: Backend) -> bool {
        backend == cuda::BACKEND
    }

    fn parts_add_up(&self, _: &DeviceReport, _: &Host) -> Reading<()> {
        Err(Missing::other("MIG slices need not cover the card"))
    }

    fn hidden_by(&self, snapshot: &Snapshot, card: &DeviceReport, leaf: &DeviceReport) -> Option<Variable> {
        visibility::hides(snapshot, card, leaf).then_some(visibility::VISIBILITY_VARIABLE)
    }

    fn assignments_for(&self, snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments> {
        naming::assignments_for(snapshot, rows)
    }

    fn may_be_unlisted(&self, snapshot: &Snapshot, card: &DeviceReport, cuda: &BackendReport) -> bool {
        let has_nothing_to_open = mig::is_on(card) || self.is_shared_with_guests(card);
        let has_started = cuda.library.is_some() && cuda.code.is_none_or(|code| code == NO_DEVICE);
        has_started && (has_nothing_to_open || mig::is_crowded_out(snapshot, card))
    }

    fn opens_when_named(&self, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        mig::opens_when_named(snapshot, device)
    }

    fn candidates<'a>(
        &self,
        _: &Snapshot,
        rows: Vec<&'a DeviceReport>,
        _: Backend,
        wanted: usize,
    ) -> Vec<&'a DeviceReport> {
        mig::candidates(rows, wanted)
    }

    fn fabric_keys(&self) -> &'static [&'static KeyInfo] {
        const { &[nvml::NVLINK_TO_GPUS.info(), nvml::NVLINK_TO_SWITCH.info()] }
    }

    /// The direct links, or else as many as both cards have to the switches.
    fn fabric(&self, from: &DeviceReport, to: &DeviceReport) -> Option<Fabric> {
        let leads_there = |far_end: &&String| to.address().is_some() && PciAddress::parse(far_end) == to.address();
        let direct = from.facts.items(nvml::NVLINK_TO_GPUS).iter().filter(leads_there).count();
        let [ours, theirs] = [from, to].map(|gpu| gpu.facts.get(nvml::NVLINK_TO_SWITCH).unwrap_or(0) as usize);
        let links = direct.max(ours.min(theirs));
        (links > 0).then_some(Fabric::NvLinks(links))
    }

    fn judge(&self, host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement {
        code::judge(host, gpu, gpu.facts.get(keys::ARCH).as_ref(), file)
    }

    fn health_checks(&self) -> &'static HealthChecks {
        &health::CHECKS
    }

    fn causes(&self) -> Vec<&'static FindingKind> {
        [findings::CAUSES, mig::CAUSES, modules::CAUSES, refusals::CAUSES].concat()
    }

    fn kernel_drivers(&self, device: &DeviceReport) -> &'static [&'static str] {
        if is_jetson(device) { &["gk20a"] } else { &["nvidia"] }
    }

    fn runtime_is_part_of_driver(&self) -> bool {
        true
    }

    fn is_left_for_display(&self, device: &DeviceReport, working: &DeviceReport) -> bool {
        let is_driven_by = |gpu: &DeviceReport, driver| gpu.facts.text(kernel::DRIVER) == Some(driver);
        is_driven_by(device, "nouveau") && is_driven_by(working, "nvidia") && modules::is_older(device, working)
    }

    fn loss(&self, snapshot: &Snapshot, card: &DeviceReport) -> Option<Finding> {
        refusals::lost(snapshot, card)
    }

    fn wrong_module(&self, device: &DeviceReport) -> Option<Finding> {
        modules::wrong_module(device)
    }

    fn is_shared_with_guests(&self, device: &DeviceReport) -> bool {
        match device.facts.get(nvml::VIRTUALIZATION_MODE) {
            Some(mode) => mode == HOST_OF_VGPUS,
            None => device.facts.has(&kernel::VIRTUAL_FUNCTIONS),
        }
    }

    fn set_aside(&self, device: &DeviceReport) -> Option<Finding> {
        findings::excluded(device)
    }

    fn node_advice(&self, device: &DeviceReport) -> NodeAdvice {
        if is_jetson(device) {
            return NodeAdvice {
                container_flags: "--runtime nvidia",
                on_a_host: "look in dmesg for why nvgpu made no node",
            };
        }
        NodeAdvice {
            container_flags: "--gpus all",
            on_a_host: "create the nodes as root: nvidia-modprobe -u -c 0, or run nvidia-smi once",
        }
    }

    fn install_advice(&self, host: &Host) -> &'static str {
        if host.container {
            "start the container with --gpus all and the compute capability, which mounts the host's libcuda"
        } else {
            "install the driver's libraries (libcuda1, libnvidia-compute or nvidia-driver-cuda-libs); the toolkit is not needed"
        }
    }

    fn runtime_fault(&self, snapshot: &Snapshot, device: &DeviceReport, cuda: &BackendReport) -> Option<Finding> {
        findings::of_cuda(snapshot, device, cuda).or_else(|| mig::why_unlisted(snapshot, device, cuda))
    }

    fn management_fault(&self, host: &Host, device: &DeviceReport, nvml: &BackendReport) -> Option<Finding> {
        findings::of_nvml(host, device, nvml)
    }

    fn refusal(&self, snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
        refusals::of(snapshot, device)
    }
}

/// From Thor on, a Jetson's GPU is on the bus, and is like any other card.
fn is_jetson(device: &DeviceReport) -> bool {
    device.facts.has(&kernel::PLATFORM_DEVICE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::facts;

    #[test]
    fn two_cards_share_as_many_links_as_the_one_with_fewer_has_to_the_switches() {
        let card = |links: u32| DeviceReport {
            facts: facts(json!({nvml::NVLINK_TO_SWITCH.name(): links})),
            subdevices: Vec::new(),
        };
        assert_eq!(Nvidia.fabric(&card(18), &card(12)), Some(Fabric::NvLinks(12)));
        assert_eq!(Nvidia.fabric(&card(0), &card(18)), None);
    }
}
