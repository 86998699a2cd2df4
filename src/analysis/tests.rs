//! Tests of `pick` and `diff`, on minimal snapshots that contain only the keys that each rule reads.

use serde_json::{Value as Json, json};

use super::*;
use crate::model::{DeviceReport, Snapshot};

/// Builds a snapshot whose GPUs are numbered in the order given.
fn snapshot(host: &str, gpus: impl IntoIterator<Item = Json>) -> Snapshot {
    let numbered = gpus.into_iter().enumerate().map(|(index, gpu)| with(gpu, json!({"index": index})));
    let document = json!({"schema": 1, "host": {"name": host}, "gpus": numbered.collect::<Vec<_>>()});
    Snapshot::from_json(document.to_string()).unwrap()
}

fn with(mut gpu: Json, more: Json) -> Json {
    gpu.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    gpu
}

fn usable(runtime: &str, number: u32, free_gib: u64) -> Json {
    let (seen_by, uuid) = (format!("{runtime}:{number}"), format!("GPU-{runtime}{number}"));
    json!({"usable": true, "seen_by": [seen_by], "uuid": uuid, "memory.free": free_gib << 30})
}

fn picked(gpus: impl IntoIterator<Item = Json>, wanted: usize) -> Vec<String> {
    pick(&snapshot("a", gpus), wanted).unwrap().gpus.into_iter().map(DeviceReport::label).collect()
}

#[test]
fn a_discrete_gpu_is_picked_before_an_integrated_one_with_more_free_memory() {
    assert_eq!(picked([with(usable("hip", 0, 64), json!({"integrated": true})), usable("hip", 1, 8)], 1), ["1"]);
}

#[test]
fn the_vendor_whose_worst_gpu_is_best_is_picked() {
    let gpus = [usable("cuda", 0, 80), usable("cuda", 1, 1), usable("hip", 0, 30), usable("hip", 1, 40)];
    assert_eq!(picked(gpus.clone(), 1), ["0"]);
    assert_eq!(picked(gpus, 2), ["3", "2"]);
}

#[test]
fn the_larger_gpu_is_picked_when_free_memory_is_equal() {
    let gpu = |number, gib: u64| with(usable("cuda", number, 8), json!({"memory.total": gib << 30}));
    assert_eq!(picked([gpu(0, 16), gpu(1, 24)], 1), ["1"]);
}

#[test]
fn an_npu_is_never_picked() {
    assert_eq!(picked([with(usable("cuda", 0, 64), json!({"type": "npu"})), usable("cuda", 1, 8)], 1), ["1"]);
}

#[test]
fn a_uuid_that_two_amd_gpus_share_is_not_put_in_a_visibility_variable() {
    let gpu = |number| with(usable("hip", number, 8), json!({"uuid": "GPU-1", "kernel.kfd.gpu_index": number}));
    let twins = snapshot("a", [gpu(0), gpu(1)]);
    assert_eq!(pick(&twins, 1).unwrap().variables[0], ("ROCR_VISIBLE_DEVICES", "0".into()));
}

fn at(bus: u32) -> Json {
    json!({"pci.address": format!("0000:{bus:02x}:00.0"), "name": "card"})
}

/// Formats each difference as the indices of its GPUs, followed by the property that differs.
fn summaries(differences: &[Difference]) -> Vec<String> {
    differences.iter().map(|difference| format!("{} {}", difference.gpus.join(","), difference.subject)).collect()
}

/// Returns the differences reported for a fleet in which two hosts have the GPUs `usual` and one has the GPUs `odd`.
fn outlier_differences(usual: &[Json], odd: &[Json]) -> Vec<String> {
    let fleet = [("a", usual), ("b", usual), ("c", odd)].map(|(host, gpus)| snapshot(host, gpus.to_vec()));
    let groups = outliers(&fleet);
    let hosts = groups.iter().flat_map(|group| &group.snapshots).map(|snapshot| snapshot.host.name.as_deref());
    assert_eq!(hosts.collect::<Vec<_>>(), [Some("c")]);
    summaries(&groups[0].differences)
}

#[test]
fn what_only_one_host_has_is_not_missing_from_the_others() {
    assert_eq!(outlier_differences(&[at(1)], &[at(1), at(2)]), [" count", "1 card"]);
    let without_vbios = with(at(1), json!({"missing": {"vbios": "it is not reported"}}));
    assert_eq!(outlier_differences(&[without_vbios], &[with(at(1), json!({"vbios": "1"}))]), ["0 vbios"]);
}

#[test]
fn gpus_on_other_buses_are_paired_in_order_though_one_address_is_shared() {
    let gpu = |bus, name| with(at(bus), json!({"name": name}));
    let before = snapshot("a", [gpu(1, "first"), gpu(2, "second")]);
    assert_eq!(compare(&before, &snapshot("b", [gpu(2, "first"), gpu(3, "second")])), []);
}

#[test]
fn a_missing_gpu_is_reported_once_without_its_subdevices_or_shifted_indices() {
    let split = with(at(1), json!({"subdevices": [{"index": 0, "subindex": 0}, {"index": 0, "subindex": 1}]}));
    assert_eq!(summaries(&compare(&snapshot("a", [split, at(2)]), &snapshot("a", [at(2)]))), [" count", "0 card"]);
}

#[test]
fn peers_count_only_where_both_snapshots_know_them() {
    let with_peers = |peers: &[u32]| snapshot("a", [with(at(1), json!({"peers": peers}))]);
    assert_eq!(compare(&snapshot("a", [at(1)]), &with_peers(&[1])), []);
    assert_eq!(summaries(&compare(&with_peers(&[]), &with_peers(&[1]))), ["0 peers"]);
}

#[test]
fn a_gpu_that_half_the_hosts_have_is_reported_for_both_halves() {
    let fleet = [2, 2, 1, 1].map(|gpus| snapshot("a", (1..=gpus).map(at)));
    let groups = outliers(&fleet);
    assert_eq!(groups.iter().map(|group| summaries(&group.differences)).collect::<Vec<_>>(), [[" count", "1 card"]; 2]);
    assert!(groups.iter().flat_map(|group| &group.differences).all(|difference| difference.is_split));
}

#[test]
fn a_backend_key_that_few_hosts_report_is_compared_among_those() {
    let with_stack_size = |size: u32| with(at(1), json!({"cuda.limit.stackSize": size}));
    let gpus = [at(1), at(1), at(1), at(1), with_stack_size(1), with_stack_size(1), with_stack_size(2)];
    let fleet = gpus.map(|gpu| snapshot("a", [gpu]));
    let groups = outliers(&fleet);
    assert_eq!((groups.len(), &groups[0].snapshots[..]), (1, &[&fleet[6]][..]));
}

#[test]
fn two_gpus_at_one_address_are_both_compared() {
    let gpus = |first: &str| snapshot("a", [with(at(1), json!({"vbios": first})), at(1)]);
    assert_eq!(summaries(&compare(&gpus("1"), &gpus("2"))), ["0 vbios"]);
}

#[test]
fn hosts_that_lack_different_gpus_are_each_reported_in_any_order() {
    for first in 0..3 {
        let mut fleet =
            [snapshot("a", [2, 3].map(at)), snapshot("b", [1, 2].map(at)), snapshot("c", [1, 2, 3].map(at))];
        fleet.rotate_left(first);
        let lacks_a_gpu = |group: &&Outliers| group.differences.iter().any(|found| found.subject == Subject::Card);
        let groups = outliers(&fleet);
        let mut hosts: Vec<_> =
            groups.iter().filter(lacks_a_gpu).map(|group| group.snapshots[0].host.name.clone()).collect();
        hosts.sort();
        assert_eq!(hosts, [Some("a".into()), Some("b".into())]);
    }
}
