//! The last diagnosis step: visibility variables such as `CUDA_VISIBLE_DEVICES`. A variable that hides some GPUs is
//! normal, and is reported as a note. A variable that hides all GPUs is rarely intended, and is reported as a fault.

use super::standing::Standing;
use crate::model::{DeviceReport, Finding, Snapshot, findings, keys};

findings! {
    static CAUSES;
    MASKED = ("masked", Note, "mask");
    MASKS_HIDE_ALL = ("masks-hide-all", Fault, "mask");
}

pub fn hidden_by_variable(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let (host, variable) = (&snapshot.host, device.facts.text(keys::HIDDEN_BY)?);
    let leaves = snapshot.gpus_of(device.vendor()).flat_map(DeviceReport::leaves);
    let mut variables: Vec<Option<&str>> = leaves.map(|leaf| leaf.facts.text(keys::HIDDEN_BY)).collect();
    // Two variables can appear here only for AMD, where HIP's variable filters the GPUs that `ROCR_VISIBLE_DEVICES`
    // leaves visible. Reverse alphabetical order puts `ROCR_VISIBLE_DEVICES` first.
    variables.sort_unstable_by(|a, b| b.cmp(a));
    variables.dedup();
    let may_be_used = |gpu: &DeviceReport| {
        gpu.facts.get(keys::USABLE) != Some(false) && Standing::of(snapshot, gpu) == Standing::Primary
    };
    let hidden = format!("hidden by {}", host.assignment(variable));
    Some(match variables[..] {
        [Some(outer), Some(inner)] => MASKS_HIDE_ALL
            .says(format!("{} and {} together hide every GPU", host.assignment(outer), host.assignment(inner)))
            .because([format!("{inner} counts from 0 among the GPUs that {outer} leaves visible")])
            .remedy(format!("unset {inner}, or set it to indices among the GPUs that {outer} leaves visible")),
        [Some(_)] if !snapshot.gpus.iter().any(may_be_used) => MASKS_HIDE_ALL
            .says(format!("{hidden}, which hides every GPU"))
            .remedy(format!("unset {variable}, or set it to existing GPUs with no duplicates")),
        _ => MASKED.says(hidden),
    })
}
