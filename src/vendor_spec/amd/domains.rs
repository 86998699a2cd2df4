//! Infers a device's PCI domain. AMD's OpenCL driver reports the bus, slot and function, but not the domain.

use crate::backend::{kernel, opencl};
use crate::model::vendor::AMD;
use crate::model::{Access, Facts, Host, PciAddress};

/// Returns the full PCI address of an OpenCL device, if all the AMD GPUs with its bus and slot are in one domain. The
/// PCI function number is not compared, because OpenCL reports a partition's number in that field.
pub fn infer_address(device: &Facts, gpus: &[&Facts], host: &Host) -> Option<PciAddress> {
    let given = opencl::address_without_domain(device)?;
    let address = |gpu: &Facts| PciAddress::parse(gpu.text(kernel::ADDRESS)?);
    let has_same_slot = |gpu: &Facts| address(gpu).is_some_and(|at| (at.bus, at.slot) == (given.bus, given.slot));
    let mut candidates = gpus.to_vec();
    candidates.retain(|gpu| gpu.get(kernel::VENDOR) == Some(AMD) && has_same_slot(gpu));
    // The OpenCL driver does not list a GPU that it cannot open, such as a GPU that was not passed to the container.
    if candidates.len() > 1 {
        candidates.retain(|gpu| gpu.items(kernel::NODES).iter().any(|node| host.access(node) == Some(&Access::Ok)));
    }
    let domain = address(candidates.first()?)?.domain;
    let is_certain = candidates.iter().all(|gpu| address(gpu).is_some_and(|at| at.domain == domain));
    is_certain.then_some(PciAddress { domain, ..given })
}
