use std::cell::OnceCell;

use serde_json::json;

use super::*;
use crate::backend::{cuda, hip, kernel, level_zero, nvml, opencl};
use crate::model::{Access, DeviceNode, Vendor};
use crate::survey::Survey;
use crate::survey::join::join;
use crate::survey::testing::{address, answered, failing, inventory, kernel_gpu, with};
use crate::testing::host;

const RUNTIMES: &str = "cuda nvml hip level-zero";

fn asking(names: &str) -> Requirements {
    Requirements {
        keys: names.split_whitespace().map(|name| (catalogue::find(name).unwrap(), Cost::Any)).collect(),
        ..Requirements::default()
    }
}

fn everything() -> Requirements {
    Requirements { everything: true, ..Requirements::default() }
}

fn jobs(requirements: &Requirements, host: &Host, probes: &[ProbeReport]) -> Vec<Job> {
    let (probes, joined) = (probes.iter().collect::<Vec<_>>(), OnceCell::new());
    let known = || joined.get_or_init(|| join(host.clone(), &probes));
    let driver = |library: &str, exists| InstalledDriver { library: library.into(), named_by: "x.icd".into(), exists };
    let installed = |_: &BackendSpec, _: &Fallback| vec![driver("here.so", true), driver("gone.so", false)];
    next(&State { requirements, host, probes: &probes, known: &known, installed_drivers: &installed })
}

fn names(jobs: &[Job]) -> String {
    jobs.iter().map(|job| job.backend().name()).collect::<Vec<_>>().join(" ")
}

fn due(requirements: &Requirements, probes: &[ProbeReport]) -> String {
    names(&jobs(requirements, &host(""), probes))
}

/// Adds a report with no devices for each vendor library that is not among `probes`.
fn after_runtimes(mut probes: Vec<ProbeReport>) -> Vec<ProbeReport> {
    for spec in vendor_backends() {
        if probes.iter().all(|probe| probe.backend() != spec.backend) {
            probes.push(answered(spec, []));
        }
    }
    probes
}

fn cuda_on_one_gpu() -> ProbeReport {
    answered(&cuda::SPEC, [json!({"cuda.index": 0, "cuda.busId": address(1)})])
}

fn control_node(access: Access) -> DeviceNode {
    DeviceNode { path: DeviceNode::NVIDIA_CONTROL.into(), access, ..DeviceNode::default() }
}

#[test]
fn the_first_tier_that_answers_is_enough() {
    let amd = answered(&kernel::SPEC, [with(kernel_gpu("amdgpu", 1), json!({"kernel.kfd.gfx_target_version": 90010}))]);
    assert_eq!(due(&asking("arch"), &[]), "kernel");
    assert_eq!(due(&asking("arch"), std::slice::from_ref(&amd)), "");
    assert_eq!(due(&asking("usable"), &[amd]), RUNTIMES);
    assert_eq!(due(&asking("arch memory.free"), &[inventory(&["nvidia"])]), "nvml");
    assert_eq!(due(&asking("arch memory.cache"), &[inventory(&["nvidia"])]), RUNTIMES);
    assert_eq!(due(&asking("arch"), &[inventory(&["nvidia", "xe"])]), RUNTIMES);
    assert_eq!(due(&asking("arch"), &[inventory(&["nvidia"]), answered(&nvml::SPEC, [])]), "cuda hip level-zero");
    // No runtime reports this key, so none is started.
    assert_eq!(due(&asking("numa.cpus"), &[inventory(&["nvidia"])]), "");
}

#[test]
fn the_order_of_a_surveys_keys_is_irrelevant() {
    let (first, second): (&[&KeyInfo], &[&KeyInfo]) = (&[&keys::MEMORY_CACHE], &[&keys::HEALTH]);
    for start in [Survey::of, Survey::glance_at] {
        assert_eq!(start(first).and(second), start(second).and(first));
    }
    let passive = Survey::glance_at(second).and(first).requirements;
    assert_eq!(due(&passive, &[inventory(&["nvidia"])]), "nvml");
}

#[test]
fn only_the_selected_vendors_start_a_runtime() {
    let requirements = Requirements { vendors: vec![Vendor::Nvidia], ..asking("arch") };
    assert_eq!(due(&requirements, &[inventory(&["nvidia", "xe"])]), "nvml");
}

#[test]
fn subdevices_need_the_backend_that_lists_them() {
    let requirements = Requirements { subdevices: true, ..Requirements::default() };
    for (driver, expected) in [("amdgpu", ""), ("nvidia", "nvml"), ("xe", RUNTIMES), ("panthor", "")] {
        assert_eq!(due(&requirements, &[inventory(&[driver])]), expected, "{driver}");
    }
}

#[test]
fn the_runtimes_are_asked_where_the_kernel_may_not_list_every_gpu() {
    let count = Requirements::default();
    assert_eq!(due(&count, &[inventory(&["nvidia"])]), "");
    assert_eq!(due(&count, &[inventory(&[])]), RUNTIMES);
    assert_eq!(due(&count, &[failing(inventory(&["nvidia"]), 1)]), RUNTIMES);
    for host in [Host { wsl: true, ..Host::default() }, Host { tegra: true, ..Host::default() }] {
        assert_eq!(names(&jobs(&count, &host, &[inventory(&["amdgpu"])])), RUNTIMES);
    }
    let mut before_first_use = inventory(&["amdgpu"]);
    before_first_use.nodes.insert("control".into(), control_node(Access::Missing));
    assert_eq!(due(&count, &[before_first_use]), RUNTIMES);
}

#[test]
fn nvml_starts_beside_the_kernel_only_when_it_is_sure_to_be_enough() {
    let first = |requirements: Requirements, access| {
        names(&jobs(&requirements, &Host { nodes: vec![control_node(access)], ..Host::default() }, &[]))
    };
    assert_eq!(first(asking("name arch"), Access::Ok), "nvml kernel");
    assert_eq!(first(asking("name arch"), Access::Denied), "kernel");
    assert_eq!(first(asking("name"), Access::Ok), "kernel");
    assert_eq!(first(asking("arch usable"), Access::Ok), "kernel");
    assert_eq!(first(asking("arch memory.cache"), Access::Ok), "kernel");
    assert_eq!(first(Requirements { vendors: vec![Vendor::Amd], ..asking("arch") }, Access::Ok), "kernel");
}

#[test]
fn named_backends_are_the_only_ones() {
    let requirements = Requirements { backends: vec![hip::BACKEND], ..everything() };
    assert_eq!(due(&requirements, &[]), "hip kernel");
    assert_eq!(due(&requirements, &[inventory(&["nvidia"]), answered(&hip::SPEC, [])]), "");
}

#[test]
fn a_probe_waits_only_where_another_would_change_the_memory_that_is_read() {
    let waits = |requirements: Requirements, probes: &[ProbeReport]| {
        let jobs = jobs(&requirements, &host(""), probes);
        jobs.iter().filter_map(|job| Some(format!("{:?} for {:?}", job.backend(), job.waits_for?))).collect::<Vec<_>>()
    };
    assert_eq!(waits(everything(), &[]), ["nvml for cuda", "hip for kernel"]);
    assert_eq!(waits(asking("usable memory.free"), &[inventory(&["nvidia"])]), ["nvml for cuda"]);
    assert!(waits(asking("usable"), &[inventory(&["nvidia"])]).is_empty());
    assert_eq!(waits(Requirements { backends: vec![hip::BACKEND], ..asking("name") }, &[]), ["hip for kernel"]);
}

#[test]
fn a_probe_is_asked_for_its_own_needed_keys() {
    let wanted = |names: &str| jobs(&asking(names), &host(""), &[]).remove(0).request.keys;
    assert_eq!(
        wanted("pci.width kernel.class cuda.name").unwrap(),
        ["kernel.current_link_width", "kernel.windows.CurrentLinkWidth", "kernel.vendor", "kernel.class"]
    );
    assert!(wanted("seen_by").unwrap().contains(&"kernel.largest_bar".into()));
    assert_eq!(wanted("reason"), None);
}

#[test]
fn a_fallback_is_loaded_for_the_purpose_at_hand() {
    let drivers = |requirements: Requirements, probes: Vec<ProbeReport>| {
        let jobs = jobs(&requirements, &host(""), &after_runtimes(probes));
        jobs.iter().map(|job| format!("{:?} {}", job.purpose, job.driver.as_ref().unwrap().library)).collect::<Vec<_>>()
    };
    let working = || vec![inventory(&["nvidia", "intel_vpu"]), cuda_on_one_gpu()];
    assert!(drivers(asking("usable"), working()).is_empty());
    assert_eq!(drivers(everything(), working()), ["KeysOnly gone.so"]);
    assert_eq!(drivers(asking("opencl.index"), working()), ["KeysOnly here.so", "KeysOnly gone.so"]);
    let named = Requirements { backends: vec![opencl::BACKEND], ..Requirements::default() };
    assert_eq!(drivers(named, working()), ["Devices here.so", "Devices gone.so"]);
    for gpus in [&[][..], &["amdgpu"], &["panthor"]] {
        assert_eq!(
            drivers(asking("usable"), vec![inventory(gpus)]),
            ["DevicesExceptCpus here.so", "DevicesExceptCpus gone.so"]
        );
    }

    let mut hung = answered(&hip::SPEC, []);
    hung.outcome.status = Status::TimedOut;
    assert!(drivers(asking("usable"), vec![inventory(&["amdgpu"]), hung]).is_empty());
    let hidden = after_runtimes(vec![inventory(&["nvidia"])]);
    assert!(jobs(&asking("usable"), &host("CUDA_VISIBLE_DEVICES="), &hidden).is_empty());
}

#[test]
fn an_active_probe_follows_its_passive_one_once() {
    let requirements = Requirements { backends: vec![cuda::BACKEND], ..asking("cuda.limit.stackSize") };
    let mut probes = vec![inventory(&["nvidia"]), cuda_on_one_gpu()];
    let active = jobs(&requirements, &host(""), &probes);
    assert!(names(&active) == "cuda" && active[0].request.active);
    probes.push(ProbeReport::new(active[0].clone()));
    assert_eq!(due(&requirements, &probes), "");
    assert_eq!(due(&requirements, &[inventory(&["nvidia"]), answered(&cuda::SPEC, [])]), "");
}

#[test]
fn only_a_named_key_or_a_whole_active_survey_is_active() {
    for (requirements, on_cuda, on_level_zero) in [
        (everything(), false, false),
        (Requirements { active: true, ..everything() }, true, true),
        (Requirements { active: true, ..asking("name") }, false, false),
        (asking("peers"), false, true),
        (asking("cuda.memInfo.free"), true, false),
    ] {
        let found = (requirements.is_active_for(&cuda::SPEC), requirements.is_active_for(&level_zero::SPEC));
        assert_eq!(found, (on_cuda, on_level_zero), "{requirements:?}");
    }
}
