//! Snapshots that earlier releases saved must stay readable, because users keep them. The files are never regenerated.

use std::fs;

use serde_json::Value as Json;

use crate::support::{Machine, project};

/// Returns a machine with no GPU and a copy of the named snapshot in `old.json`.
fn machine_with_snapshot(name: &str) -> Machine {
    let machine = Machine::new("");
    machine.write("old.json", fs::read(project("tests/snapshots").join(name)).unwrap());
    machine
}

#[test]
fn every_snapshot_is_read_completely() {
    let files = fs::read_dir(project("tests/snapshots")).unwrap();
    let names: Vec<String> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert!(names.len() >= 3, "{names:?}");
    for name in names {
        let machine = machine_with_snapshot(&name);
        let saved: Json = serde_json::from_slice(&fs::read(machine.path("old.json")).unwrap()).unwrap();
        let has_failure = name.contains("failed");
        let code = if has_failure { 3 } else { 0 };
        let read = machine.run("--from old.json --json").exits(code);
        assert_eq!(read.json(), saved, "{name}");
        assert_eq!(read.err.lines().count(), usize::from(has_failure), "{name}");
        for options in ["-a", "-a -s"] {
            machine
                .run(&format!("--from old.json {options}"))
                .exits(code)
                .shows(&["GPU 0"])
                .lacks(&["From a newer gpuq"]);
        }
    }
}

/// `every_snapshot_is_read_completely` relies on this heading to detect a key that gpuq no longer recognizes. This test
/// fails if the heading is reworded.
#[test]
fn an_unrecognized_key_is_shown_under_its_own_heading() {
    let machine = machine_with_snapshot("0.1.0-nvidia.json");
    machine.shell("sed s/warpSize/weftSize/ old.json | gpuq --from -").exits(0).shows(&["From a newer gpuq"]);
}

#[test]
fn amd_with_a_partitioned_gpu_and_an_inaccessible_gpu() {
    let machine = machine_with_snapshot("0.1.0-amd.json");
    let run = |arguments: &str| machine.run(&format!("--from old.json {arguments}")).exits(0);
    run("-q name,arch,compute.units,hip.multiProcessorCount,memory.total:MiB")
        .prints("AMD Instinct MI300X|gfx942|304|76|196608\nRadeon RX 7900 XTX|gfx1100|96|48|24560\n");
    run("-d 0.2 -q seen_by,memory.total:GiB,kernel.nodes").prints("hip:2|48|/dev/dri/renderD130\n");
    run("-s -c").prints("5\n");
    run("-a -d 2 -q pci.address,reachable,driver.name").prints("0000:33:00.0|false|vfio-pci\n");
    run("arch --for cmake-hip").prints("gfx942;gfx1100\n");
    run("pick").prints("ROCR_VISIBLE_DEVICES=0,1,2,3 HIP_VISIBLE_DEVICES=0,1,2,3\n");
    run("topo").shows(&["GPU0 X SYS+ 0 0-1", "GPU1 SYS+ X 1 2-3"]);
    run("doctor").shows(&["usable through HIP", "note [passthrough] GPU 2", "No fault found."]);
}

#[test]
fn intel_with_tiles() {
    let machine = machine_with_snapshot("0.1.0-intel.json");
    let run = |arguments: &str| machine.run(&format!("--from old.json {arguments}")).exits(0);
    run("-q device_id,ze.numSlices,sycl.max_compute_units,peers").prints("0x0bd5|8|1024|1\n0x0bd5|8|1024|0\n");
    run("-d 1.1 -q seen_by,ze.numSlices,ze.subdeviceId").prints("level-zero:1.1|4|1\n");
    run("-s -c").prints("4\n");
    run("-q name,compute.units --json").shows(&["at most 128 Xe-cores"]);
    run("-l").shows(&["level-zero: driver 1.3.24595, API 1.3", "level-zero:0.1"]);
    run("pick -d 1").prints("ZE_AFFINITY_MASK=1\n");
    run("doctor").shows(&["usable through Level Zero", "No fault found."]);
}

#[test]
fn each_vendors_snapshots_from_0_2_0_give_their_verdicts() {
    for (vendor, count, variable) in [("amd", 2, "ROCR_"), ("intel", 2, "ZE_"), ("nvidia", 1, "CUDA_")] {
        let run = |kind, command: &str| {
            machine_with_snapshot(&format!("0.2.0-{vendor}{kind}.json")).run(&format!("--from old.json {command}"))
        };
        run("", &format!("check count={count} usable=true")).exits(0);
        run("", "doctor").exits(0).shows(&["No fault found"]);
        run("", "pick").exits(0).shows(&[variable]);
        run("-status", "status").exits(0).shows(&["HEALTH\n0 "]);
        run("-failed", "check usable=true").exits(1);
        run("-failed", "doctor").exits(1).shows(&["fault ["]);
    }
}

#[test]
fn nvidia_from_real_hardware() {
    let machine = machine_with_snapshot("0.1.0-nvidia.json");
    let run = |arguments: &str| machine.run(&format!("--from old.json {arguments}")).exits(0);
    run("-q name,compute.units,memory.total,cuda.totalGlobalMem,numa.node")
        .prints("NVIDIA H200|132|150754820096|150109880320|\n");
    run("arch --for nvcc").prints("-gencode=arch=compute_90,code=sm_90\n");
    run("pick").prints("CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID\n");
    run("check count=1 arch>=sm_80 driver.version>=550");
    machine.run("--from old.json check memory.total>=200GiB").exits(1);
    run("doctor").shows(&["usable through CUDA, on nvidia 580.178.04", "No fault found."]);
}
