//! Which variable hides a GPU. A GPU is called hidden only if its runtime does not list it and the mask explains why.

use crate::model::{DeviceReport, Role, Snapshot, Variable, keys};
use crate::{backend, vendor_spec};

pub fn mark(snapshot: &mut Snapshot) {
    let of_card = |card: &DeviceReport| card.leaves().iter().map(|leaf| hidden_by(snapshot, card, leaf)).collect();
    let all: Vec<Vec<Option<Variable>>> = snapshot.gpus.iter().map(of_card).collect();
    for (card, variables) in snapshot.gpus.iter_mut().zip(all) {
        let is_all_hidden =
            card.leaves().iter().zip(&variables).all(|(leaf, variable)| variable.is_some() || !leaf.is_reachable());
        for (subdevice, variable) in card.subdevices.iter_mut().zip(&variables) {
            if let Some(Variable(name)) = *variable {
                subdevice.facts.set(keys::HIDDEN_BY, name.into());
            }
        }
        // A runtime can list a card beside the SR-IOV functions that are its parts.
        let is_listed = backend::native_runtime(card.vendor()).is_some_and(|native| card.is_seen_by(native));
        if is_all_hidden
            && !is_listed
            && let Some(Variable(name)) = variables.into_iter().flatten().next()
        {
            card.facts.set(keys::HIDDEN_BY, name.into());
        }
    }
}

fn hidden_by(snapshot: &Snapshot, card: &DeviceReport, leaf: &DeviceReport) -> Option<Variable> {
    let native = backend::native_runtime(card.vendor())?;
    // A fallback that lists the device answers in place of a runtime that was not asked.
    let is_in_a_fallback = || backend::with_role(Role::Fallback).any(|spec| leaf.is_seen_by(spec.backend));
    if leaf.is_seen_by(native) || (!snapshot.was_asked(native) && is_in_a_fallback()) {
        return None;
    }
    (vendor_spec::of(card.vendor())?.visibility.hidden_by)(snapshot, card, leaf)
}
