use serde_json::{Value as Json, json};

use super::*;
use crate::backend::protocol::FailureKind;
use crate::backend::{cuda, hip, kernel, level_zero, nvml, opencl};
use crate::model::Status;
use crate::survey::job::Purpose;
use crate::survey::testing::{address, answered, failing, inventory, kernel_gpu, with};
use crate::testing::{host, show};

fn joined(variables: &str, probes: &[ProbeReport]) -> Snapshot {
    join(host(variables), &probes.iter().collect::<Vec<_>>())
}

/// Returns one line for each GPU and subdevice, with the values of the keys in `names`.
fn lines(snapshot: &Snapshot, names: &str) -> Vec<String> {
    let devices = snapshot.cards().flat_map(DeviceReport::with_subdevices);
    devices.map(|device| format!("{} {}", device.label(), show(&device.facts, names))).collect()
}

fn in_cuda(bus: u32) -> Json {
    json!({"cuda.index": 0, "cuda.busId": address(bus)})
}

fn in_hip(index: u32, bus_id: &str) -> Json {
    json!({"hip.index": index, "hip.busId": bus_id})
}

fn in_level_zero(gpu: u32, last_byte: u32) -> Json {
    let uuid = format!("8680d50b-0700-{gpu:04x}-0000-0000000000{last_byte:02x}");
    json!({"ze.vendorId": 0x8086, "ze.type": "gpu", "ze.uuid": uuid, "ze.memory.totalSize": [64]})
}

fn in_opencl(kind: &str, name: &str) -> Json {
    json!({"opencl.CL_DEVICE_TYPE": [kind], "opencl.CL_DEVICE_NAME": name})
}

/// Returns the kernel's report of one AMD GPU on bus 1, with a partition for each of these KFD indices.
fn partitioned(gpu_indices: &[u32], more: Json) -> ProbeReport {
    let subdevice =
        |index: &u32| json!({"kernel.kfd.gpu_index": index, "kernel.kfd.simd_count": 40, "kernel.kfd.simd_per_cu": 4});
    let subdevices: Json = gpu_indices.iter().map(subdevice).collect();
    answered(&kernel::SPEC, [with(with(kernel_gpu("amdgpu", 1), more), json!({"subdevices": subdevices}))])
}

#[test]
fn devices_join_by_address_and_are_in_pci_order() {
    let no_driver = with(kernel_gpu("amdgpu", 1), json!({"kernel.driver": "?none"}));
    let kernel = answered(&kernel::SPEC, [no_driver, kernel_gpu("nvidia", 3), kernel_gpu("nvidia", 4)]);
    let cuda = answered(&cuda::SPEC, [json!({"cuda.index": 0}), in_cuda(4), in_cuda(2), in_cuda(3)]);
    let snapshot = joined("", &[cuda, kernel]);
    assert_eq!(
        lines(&snapshot, "kernel.address seen_by reachable"),
        [
            "0 -|cuda:2|true",
            "1 0000:03:00.0|cuda:3|true",
            "2 0000:04:00.0|cuda:1|true",
            "3 -|cuda:0|true",
            "4 0000:01:00.0||false"
        ]
    );
    assert_eq!(snapshot.unreachable.len(), 1);
}

#[test]
fn a_uuid_joins_only_where_it_is_not_ambiguous() {
    let known = |bus, uuid| with(kernel_gpu("nvidia", bus), json!({"kernel.nvidia.uuid": uuid}));
    let by_uuid = |uuid: &str| json!({"cuda.index": 0, "cuda.uuid": uuid});
    let seen = |gpus: Vec<Json>, devices: Vec<Json>| {
        lines(&joined("", &[answered(&kernel::SPEC, gpus), answered(&cuda::SPEC, devices)]), "seen_by")
    };
    assert_eq!(seen(vec![known(1, "GPU-A1"), known(2, "GPU-A2")], vec![by_uuid("a-2")]), ["0 ", "1 cuda:0"]);
    assert_eq!(seen(vec![known(1, "GPU-a1"), known(2, "GPU-a1")], vec![by_uuid("a1")]), ["0 ", "1 ", "2 cuda:0"]);
    assert_eq!(seen(vec![known(1, "GPU-a1")], vec![by_uuid("a1"), by_uuid("a1")]), ["0 ", "1 cuda:0", "2 cuda:1"]);
    assert_eq!(seen(vec![known(1, "GPU-a1")], vec![with(in_cuda(2), by_uuid("a1"))]), ["0 ", "1 cuda:0"]);
}

#[test]
fn partitions_join_by_function_or_by_visible_order() {
    let seen = |variables, bus_ids: &[&str]| {
        let hip = answered(&hip::SPEC, (0..).zip(bus_ids).map(|(index, id)| in_hip(index, id)));
        lines(&joined(variables, &[partitioned(&[0, 1, 2], json!({})), hip]), "seen_by hidden_by")
    };
    let expected = ["0 hip:0,hip:1|-", "0.0 hip:1|-", "0.1 |ROCR_VISIBLE_DEVICES", "0.2 hip:0|-"];
    assert_eq!(seen("ROCR_VISIBLE_DEVICES=2,0", &["01:00.2", "01:00.0"]), expected);
    assert_eq!(seen("ROCR_VISIBLE_DEVICES=2,0", &["01:00.0", "01:00.0"]), expected);
    assert_eq!(seen("", &["01:00.0"]), ["0 hip:0|-", "0.0 hip:0|-", "0.1 |-", "0.2 |-"]);
    // These HIP devices cannot be identified, so they are not matched to the partitions that the kernel lists.
    assert_eq!(seen("", &["01:00.0", "01:00.0"])[4..], ["0.3 hip:0|-", "0.4 hip:1|-"]);
}

#[test]
fn a_gpu_is_the_sum_of_its_subdevices_only_if_all_are_listed() {
    let units = |more| lines(&joined("", &[partitioned(&[0, 1], more)]), "compute.units vendor");
    assert_eq!(units(json!({"kernel.kfd.hidden_nodes": 0})), ["0 20|amd", "0.0 10|amd", "0.1 10|amd"]);
    assert_eq!(
        units(json!({"kernel.kfd.hidden_nodes": 1}))[0],
        "0 ?some of the GPU's partitions may be inaccessible to this process|amd"
    );
    let subdevices =
        json!({"subdevices": [{"kernel.kfd.size_in_bytes": 5}, {"kernel.kfd.size_in_bytes": "?unreadable"}]});
    let memory =
        |own| lines(&joined("", &[answered(&kernel::SPEC, [with(own, subdevices.clone())])]), "memory.total").remove(0);
    assert_eq!(memory(kernel_gpu("amdgpu", 1)), "0 ?it is not known for every subdevice");
    assert_eq!(memory(with(kernel_gpu("amdgpu", 1), json!({"kernel.mem_info_vram_total": "?asleep"}))), "0 ?asleep");
}

#[test]
fn a_gpu_takes_only_the_values_that_its_subdevices_agree_on() {
    let subdevice = |clock: u32| {
        json!({
            "kernel.kfd.gfx_target_version": 90402, "kernel.kfd.max_engine_clk_fcompute": clock, "kernel.kfd.width": 64,
            "kernel.kfd.mem_clk_max": "?unreadable",
        })
    };
    let kernel =
        answered(&kernel::SPEC, [with(kernel_gpu("amdgpu", 1), json!({"subdevices": [subdevice(1), subdevice(2)]}))]);
    assert_eq!(
        lines(&joined("", &[kernel]), "arch compute.clock memory.bus_width memory.clock kernel.kfd.width memory.cache")
            [..2],
        [
            "0 gfx942|?its subdevices differ|?each subdevice has its own value|?unreadable|64|?no backend reports it",
            "0.0 gfx942|1|64|?unreadable|64|?no backend reports it"
        ]
    );
}

#[test]
fn tiles_that_are_listed_as_devices_join_into_one_gpu() {
    let tiles = answered(&level_zero::SPEC, [in_level_zero(0, 2), in_level_zero(0, 1), in_level_zero(1, 1)]);
    let snapshot = joined("ZE_AFFINITY_MASK=0,1,2", &[tiles]);
    assert_eq!(
        lines(&snapshot, "seen_by memory.total"),
        [
            "0 level-zero:0,level-zero:1|128",
            "0.0 level-zero:1|64",
            "0.1 level-zero:0|64",
            "1 level-zero:2|64",
            "1.0 level-zero:2|64"
        ]
    );
    assert_eq!(lines(&snapshot, "uuid")[0], "0 8680d50b-0700-0000-0000-000000000000");
    // No GPU has five tiles, so the last byte of this UUID is not a tile number.
    assert_eq!(lines(&joined("", &[answered(&level_zero::SPEC, [in_level_zero(0, 5)])]), "memory.total"), ["0 64"]);
}

#[test]
fn a_cuda_device_on_a_mig_gpu_is_always_a_subdevice() {
    let slice = |uuid: &str| json!({"nvml.index": 0, "nvml.uuid": uuid, "nvml.name": "slice"});
    let sliced = json!({
        "nvml.index": 0, "nvml.busId": address(1), "nvml.uuid": "GPU-c0", "nvml.name": "card",
        "subdevices": [slice("MIG-a0"), slice("MIG-a1")],
    });
    let seen = |uuid: &str| {
        let cuda = answered(&cuda::SPEC, [with(in_cuda(1), json!({"cuda.uuid": uuid}))]);
        lines(&joined("", &[answered(&nvml::SPEC, [sliced.clone()]), cuda]), "name seen_by")
    };
    assert_eq!(seen("a1"), ["0 card|cuda:0,nvml:0", "0.0 slice|nvml:0.0", "0.1 slice|cuda:0,nvml:0.1"]);
    assert_eq!(seen("c0")[3], "0.2 card|cuda:0");
}

#[test]
fn a_visibility_variable_is_blamed_only_for_what_it_explains() {
    let hidden = |value: &str, listed: &[u32]| {
        let gpus =
            [1, 2].map(|bus| with(kernel_gpu("nvidia", bus), json!({"kernel.nvidia.uuid": format!("GPU-a{bus}")})));
        let probes = [answered(&kernel::SPEC, gpus), answered(&cuda::SPEC, listed.iter().map(|&bus| in_cuda(bus)))];
        let snapshot = joined(&format!("CUDA_VISIBLE_DEVICES={value}"), &probes);
        (snapshot.gpus.iter().map(DeviceReport::is_hidden).collect::<Vec<_>>(), snapshot.status(cuda::BACKEND).clone())
    };
    assert_eq!(hidden("1", &[1]), (vec![false, true], Status::Ok));
    assert_eq!(hidden("0,1", &[1]), (vec![false, false], Status::Failed));
    assert_eq!(hidden("0,2,1", &[1]), (vec![false, true], Status::Ok));
    assert_eq!(hidden("GPU-a2", &[]), (vec![true, false], Status::Failed));
    assert_eq!(hidden("GPU-b,0", &[]), (vec![true, true], Status::NoDevices));
}

#[test]
fn ze_affinity_mask_hides_all_only_if_it_names_no_gpu() {
    for (value, expected) in [("1", "0 ZE_AFFINITY_MASK"), ("1,0.0", "0 -"), ("", "0 -")] {
        let probes = [inventory(&["xe"]), answered(&level_zero::SPEC, [])];
        assert_eq!(lines(&joined(&format!("ZE_AFFINITY_MASK={value}"), &probes), "hidden_by"), [expected], "{value}");
    }
}

#[test]
fn usable_is_unknown_if_the_runtime_cannot_report_it() {
    let usable = |probes: &[ProbeReport]| lines(&joined("", probes), "usable reason").remove(0);
    assert_eq!(usable(&[inventory(&["nvidia"])]), "0 ?CUDA was not asked|-");
    assert_eq!(usable(&[inventory(&["nvidia"]), answered(&cuda::SPEC, [in_cuda(1)])]), "0 true|-");
    assert_eq!(
        usable(&[inventory(&["nvidia"]), answered(&cuda::SPEC, [])]),
        "0 false|CUDA starts, but does not list it"
    );
    let without_address = answered(&cuda::SPEC, [json!({"cuda.index": 0})]);
    assert_eq!(
        usable(&[inventory(&["nvidia"]), without_address]),
        "0 ?CUDA reports no PCI address to identify the GPU|-"
    );
}

#[test]
fn listing_no_device_is_a_failure_only_if_the_vendor_has_a_gpu() {
    let summary = |drivers: &[&str], report: ProbeReport| {
        let backend = report.backend();
        joined("", &[inventory(drivers), report]).report(backend).unwrap().summary().replace(" (lib.so)", "")
    };
    let (none, one) = (|| answered(&cuda::SPEC, []), || answered(&cuda::SPEC, [in_cuda(1)]));
    assert_eq!(summary(&["amdgpu"], failing(none(), 100)), "cuda: no devices: init returned 100");
    assert_eq!(summary(&["nvidia"], failing(none(), 100)), "cuda: failed: init returned 100");
    assert_eq!(summary(&["nvidia"], failing(one(), 1)), "cuda: failed: init returned 1");
    assert_eq!(summary(&["nvidia", "nvidia"], one()), "cuda: failed: it does not list 0000:02:00.0");
    assert_eq!(
        summary(&["nvidia", "nvidia"], failing(one(), 1)),
        "cuda: failed: init returned 1; it does not list 0000:02:00.0"
    );
    assert_eq!(summary(&["intel_vpu"], answered(&level_zero::SPEC, [])), "level-zero: no devices");
    let implausible = ProbeReport { failure: Some(FailureKind::Implausible), ..failing(none(), 1) };
    assert_eq!(summary(&[], implausible), "cuda: failed: init returned 1");
}

#[test]
fn peers_are_the_gpus_whose_every_device_is_accessible() {
    let device = |index, bus_id, peers: &[u32]| with(in_hip(index, bus_id), json!({"hip.peers": peers}));
    let devices = [
        device(0, "03:00.0", &[1, 2, 3]),
        device(1, "02:00.0", &[2]),
        device(2, "01:00.0", &[0, 1]),
        device(3, "01:00.1", &[0]),
    ];
    let snapshot = joined("", &[inventory(&["amdgpu", "amdgpu", "amdgpu", "nvidia"]), answered(&hip::SPEC, devices)]);
    assert_eq!(
        lines(&snapshot, "peers"),
        ["0 2", "0.0 1,2", "0.1 2", "1 ", "2 0,1", "3 ?no runtime that answered lists it"]
    );
}

#[test]
fn a_fallbacks_devices_are_numbered_across_its_drivers() {
    let driver = |library: &str, devices: Vec<Json>| {
        let mut report = answered(&opencl::SPEC, devices);
        report.job.purpose = Purpose::DevicesExceptCpus;
        ProbeReport { real_library: Some(library.into()), ..report }
    };
    let first = driver("a.so", vec![in_opencl("cpu", "a0"), in_opencl("gpu", "a1")]);
    let snapshot = joined("", &[first.clone(), first, driver("b.so", vec![in_opencl("gpu", "b0")])]);
    assert_eq!(lines(&snapshot, "name opencl.index seen_by"), ["0 a1|1|opencl:1", "1 b0|2|opencl:2"]);
    assert_eq!(snapshot.reports(opencl::BACKEND).last().unwrap().drivers[0].devices, [2]);
}

#[test]
fn a_fallback_that_is_loaded_for_its_keys_changes_nothing_else() {
    let on_the_card = with(in_opencl("gpu", "own"), json!({"opencl.CL_DEVICE_PCI_BUS_INFO_KHR": address(1)}));
    let mut report = answered(&opencl::SPEC, [on_the_card, in_opencl("gpu", "other")]);
    report.job.purpose = Purpose::KeysOnly;
    let snapshot = joined("", &[inventory(&["nvidia"]), report]);
    assert_eq!(lines(&snapshot, "opencl.CL_DEVICE_NAME name seen_by"), ["0 own|?no backend reports it|"]);
}

#[test]
fn each_key_that_a_probe_did_not_read_has_a_reason() {
    let passive = || answered(&cuda::SPEC, [in_cuda(1)]);
    let crashed = |mut report: ProbeReport| {
        report.outcome.status = Status::Crashed;
        report.outcome.message = Some("died".into());
        report
    };
    let mut active = answered(&cuda::SPEC, [json!({"cuda.limit.stackSize": 1024})]);
    active.job.request.active = true;
    let gaps = |probes: &[ProbeReport]| lines(&joined("", probes), "cuda.name cuda.limit.stackSize cuda.memInfo.free");
    assert_eq!(gaps(&[passive()]), ["0 -|?needs --active|?needs --active"]);
    assert_eq!(gaps(&[failing(passive(), 1)]), ["0 -|?needs --active|?needs --active"]);
    assert_eq!(gaps(&[crashed(passive())]), ["0 ?cuda: crashed: died|?cuda: crashed: died|?cuda: crashed: died"]);
    assert_eq!(gaps(&[passive(), crashed(active)]), ["0 -|1024|?cuda: crashed: died"]);
    assert_eq!(lines(&joined("", &[crashed(inventory(&["nvidia"]))]), "kernel.kfd.node"), ["0 -"]);
}
