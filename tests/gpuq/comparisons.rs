//! Tests of wildcard key patterns, of conditions that compare two keys, and of `diff` between two GPUs.

use crate::support::Machine;

#[test]
fn a_pattern_selects_every_key_that_it_matches() {
    let machine = Machine::nvidia(1);
    machine.run("-q name,FEATURES.* -f csv").prints(
        "name,features.fp16,features.fp64,features.bf16,features.fp8,features.matrix\n\
         NVIDIA H200,true,true,true,true,true\n",
    );
    machine.run("-q memory.???e:GiB,pci.*width").prints("138|16|16\n");
    machine.run("-q compute.* --json").shows(&["\"units\":132", "\"registers\":65536"]).lacks(&["compute_cap"]);
    machine.run("-q name,comptue.*").exits(2).prints("").says(&["no key matches 'comptue.*'"]);
    machine.run("-q features.*:MiB").exits(2).says(&["takes that unit"]);
}

#[test]
fn a_pattern_creates_no_context_as_a_side_effect() {
    let creates_context = |arguments| Machine::nvidia(1).calls(arguments).iter().any(|call| call.contains("Ctx"));
    assert!(
        !creates_context("-q cuda.*") && creates_context("-q cuda.* --active") && creates_context("-q cuda.limit.*")
    );
}

#[test]
fn a_number_can_be_compared_with_another_key() {
    let machine = Machine::new("mi210 mi210,width=8,used_mib=40000 mi210,power=suspended");
    machine
        .run("check -d 0 pci.width=pci.max_width memory.free:GiB>memory.used:GiB memory.total:B>memory.used")
        .exits(0);
    machine.run("-q index -w memory.used>memory.free").prints("1\n");
    machine.run("check -d 1 pci.width=pci.max_width").exits(1).shows(&["found 8, and pci.max_width is 16"]);
    machine.run("check -d 2 compute.units!=pci.width").exits(1).shows(&["pci.width is unknown (the GPU is suspended"]);
    for (condition, cause) in [
        ("memory.free>pci.width", "units differ: memory.free has bytes, and pci.width has none"),
        ("memory.free:MiB>pci.width", "units differ"),
        ("power.draw<temperature", "units differ"),
        ("pci.width=name", "name is not a number"),
        ("pci.width=pci.max_widht", "did you mean 'pci.max_width'"),
        ("name!=nvml.name", "only numbers can be compared"),
        ("count=pci.width", "only with a number"),
    ] {
        machine.run(&format!("check {condition}")).exits(2).says(&[cause]);
    }
}

#[test]
fn two_gpus_of_one_machine_are_compared() {
    let machine = Machine::new("mi210 mi210 mi210 mi210,width=8");
    machine.run("diff -d 0,1").exits(0).prints("");
    machine.run("diff -d 0,3").exits(1).prints("key        GPU 0  GPU 3\npci.width  16     8\n");
    machine.write("saved", machine.run("--json").out);
    assert_eq!(machine.run("diff saved -d 0,3 --json").exits(1).json()["after"], "GPU 3");
    machine.run("diff -d 0").exits(2).says(&["exactly two GPUs of one machine, but -d selected 1"]);
    machine.run("diff saved").exits(2).says(&["-d 0,1"]);
}

#[test]
fn the_limits_that_cuda_and_hip_share_are_paired() {
    let report = |vendor: &str| crate::support::project(&format!("tests/reports/{vendor}.json")).display().to_string();
    Machine::new("")
        .run(&format!("diff -d 0 {} {}", report("nvidia"), report("amd")))
        .exits(1)
        .shows(&["memory.local_max 227 KiB 64 KiB", "sharedMemPerBlockOptin 227 KiB 64 KiB", "warpSize 32 64"])
        .lacks(&["multiProcessorCount", "regsPerBlock", "major", "gpuDirectRDMASupported"]);
}

#[test]
fn a_key_that_an_older_gpuq_lacked_is_not_a_difference() {
    let machine = Machine::new("h200 mlx5").mock("cuda").mock("nvml");
    let mut snapshot = machine.run("--json").json();
    machine.write("new", snapshot.to_string());
    snapshot["gpus"][0]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["nic", "arch_name", "health"].contains(&key.as_str()));
    machine.write("old", snapshot.to_string());
    machine.run("diff old new").exits(0);
    machine.run("diff new new old").exits(0);
}
