//! Sets the key `hidden_by` to the visibility variable, such as `CUDA_VISIBLE_DEVICES`, that hides a GPU. A GPU is
//! marked as hidden only if its runtime does not report it and the variable's value excludes it.

use crate::model::{DeviceReport, Role, Snapshot, Variable, keys};
use crate::{backend, vendor_spec};

pub fn mark(snapshot: &mut Snapshot) {
    let variables_for = |gpu: &DeviceReport| gpu.leaves().iter().map(|leaf| hidden_by(snapshot, gpu, leaf)).collect();
    let all: Vec<Vec<Option<Variable>>> = snapshot.gpus.iter().map(variables_for).collect();
    for (gpu, variables) in snapshot.gpus.iter_mut().zip(all) {
        let is_all_hidden =
            gpu.leaves().iter().zip(&variables).all(|(leaf, variable)| variable.is_some() || !leaf.is_reachable());
        for (subdevice, variable) in gpu.subdevices.iter_mut().zip(&variables) {
            if let Some(Variable(name)) = *variable {
                subdevice.facts.set(keys::HIDDEN_BY, name.into());
            }
        }
        // A runtime can list a GPU in addition to its SR-IOV functions, so the GPU can be visible although all its
        // subdevices are hidden.
        let is_listed = backend::native_runtime(gpu.vendor()).is_some_and(|native| gpu.is_seen_by(native));
        if is_all_hidden
            && !is_listed
            && let Some(Variable(name)) = variables.into_iter().flatten().next()
        {
            gpu.facts.set(keys::HIDDEN_BY, name.into());
        }
    }
}

fn hidden_by(snapshot: &Snapshot, gpu: &DeviceReport, leaf: &DeviceReport) -> Option<Variable> {
    let native = backend::native_runtime(gpu.vendor())?;
    // If the vendor's own runtime was not queried, a device that OpenCL or Vulkan reports is not hidden.
    let is_in_a_fallback = || backend::with_role(Role::Fallback).any(|spec| leaf.is_seen_by(spec.backend));
    if leaf.is_seen_by(native) || (!snapshot.was_asked(native) && is_in_a_fallback()) {
        return None;
    }
    (vendor_spec::of(gpu.vendor())?.visibility.hidden_by)(snapshot, gpu, leaf)
}
