//! The last step: a visibility variable. Hiding some GPUs is what masks are for, but leaving none is seldom meant.

use super::standing::Standing;
use crate::model::{DeviceReport, Finding, Snapshot, findings, keys};

findings! {
    static CAUSES;
    MASKED = ("masked", Note, "mask");
    MASKS_HIDE_ALL = ("masks-hide-all", Fault, "mask");
}

pub fn mask(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let (host, variable) = (&snapshot.host, device.facts.text(keys::HIDDEN_BY)?);
    let leaves = snapshot.gpus_of(device.vendor()).flat_map(DeviceReport::leaves);
    let mut variables: Vec<Option<&str>> = leaves.map(|leaf| leaf.facts.text(keys::HIDDEN_BY)).collect();
    // Only AMD's masks stack, and the outer one, ROCr's, is the last in the alphabet.
    variables.sort_unstable_by(|a, b| b.cmp(a));
    variables.dedup();
    let may_be_used = |card: &DeviceReport| {
        card.facts.get(keys::USABLE) != Some(false) && Standing::of(snapshot, card) == Standing::Primary
    };
    let hidden = format!("hidden by {}", host.assignment(variable));
    Some(match variables[..] {
        [Some(outer), Some(inner)] => MASKS_HIDE_ALL
            .says(format!("{} and {} stack, and leave no GPU", host.assignment(outer), host.assignment(inner)))
            .because([format!("{inner} counts from 0 among the GPUs that {outer} leaves")])
            .remedy(format!("unset {inner}, or number it within what {outer} leaves")),
        [Some(_)] if !snapshot.gpus.iter().any(may_be_used) => MASKS_HIDE_ALL
            .says(format!("{hidden}, which leaves no GPU"))
            .remedy(format!("unset {variable}, or name GPUs that exist, each once")),
        _ => MASKED.says(hidden),
    })
}
