//! The interface for scripts: keys, device selection, output formats, and which backends a query loads.

use std::collections::BTreeSet;

use serde_json::json;

use crate::oracles::pocl;
use crate::support::distinct::DISTINCT_RADEON;
use crate::support::{Machine, at, bare, in_parallel, is_slow};

/// Asserts that each key has the same value in JSON, in the flat format, and in `-q` alone or with all other keys.
fn assert_outputs_agree(machine: &Machine, options: &str) {
    let catalog = machine.run("keys --json").json();
    let keys: Vec<(&str, bool)> =
        catalog.as_array().unwrap().iter().map(|key| (key["key"].as_str().unwrap(), key["unit"] == "ID")).collect();
    // Querying an OpenCL key loads OpenCL, but the full report does not load it.
    let keys: Vec<_> = keys
        .into_iter()
        .filter(|(key, _)| options.contains("-b opencl") || !key.starts_with("opencl."))
        .filter(|(key, _)| !is_slow(key))
        .collect();
    let names: Vec<&str> = keys.iter().map(|key| key.0).collect();
    let snapshot = machine.run(&format!("{options} --active --json")).exits(0).json();
    let flat = machine.run(&format!("{options} --active -f flat")).exits(0).out;
    let together = machine.run(&format!("{options} -q {}", names.join(","))).exits(0).out;
    let rows = snapshot["gpus"].as_array().unwrap();
    let is_present = |key: &str| {
        !key.contains('.')
            || rows.iter().any(|row| !row[key.split('.').next().unwrap()].is_null())
            || key == "host.name"
    };

    let numbered: Vec<_> = keys.iter().enumerate().collect();
    in_parallel(&numbered, 4, |&(column, &(key, is_id))| {
        // The other vendors' keys are all empty, so only one in ten of them is queried alone.
        let alone = (is_present(key) || column % 10 == 0).then(|| machine.run(&format!("{options} -q {key}")).out);
        for (position, row) in rows.iter().enumerate() {
            let value = at(if key == "host.name" { &snapshot } else { row }, key);
            let expected = value.as_u64().filter(|_| is_id).map_or_else(|| bare(value), |id| format!("{id:#06x}"));
            let label = [&row["index"], &row["subindex"]].map(bare).join(".");
            let start = format!("{}\t{key}\t", label.trim_end_matches('.'));
            assert_eq!(
                flat.lines().find_map(|line| line.strip_prefix(&start)).unwrap_or(""),
                expected,
                "{key} differs in the flat format"
            );
            assert_eq!(
                together.lines().nth(position).unwrap().split('\t').nth(column).unwrap(),
                expected,
                "{key} differs when queried with all keys"
            );
            alone.iter().for_each(|alone| {
                assert_eq!(alone.lines().nth(position).unwrap(), expected, "{key} differs when queried alone")
            });
        }
    });
}

#[test]
fn every_nvidia_key_has_one_value() {
    let machine = Machine::nvidia(2).under("MOCK_REVERSED=1 MOCK_NVLINK=pairs");
    assert_outputs_agree(&machine, "");
    assert_outputs_agree(&machine.env("MOCK_MIG", "2"), "-s");
}

#[test]
fn every_key_of_an_amd_gpu_with_all_sysfs_files_has_one_value() {
    assert_outputs_agree(&Machine::new(DISTINCT_RADEON).mock("hip").distinct(0), "");
}

#[test]
#[ignore = "needs tests/run"]
fn every_amd_key_has_one_value_with_hip_6_3() {
    assert_outputs_agree(&Machine::new("mi210 apu mi300x,partitions=2,hive=0").hip("6.3"), "");
}

#[test]
#[ignore = "needs tests/run"]
fn every_intel_key_has_one_value_with_bookworm() {
    assert_outputs_agree(&Machine::new("").intel(22, "pvc:4x16x8:2:2"), "");
}

#[test]
fn every_key_of_an_intel_tile_has_one_value() {
    assert_outputs_agree(&Machine::new("b580 b580").mock("level_zero").env("MOCK_CARDS", "2"), "-s");
}

#[test]
#[ignore = "needs tests/run"]
fn every_opencl_key_has_one_value_with_bookworm() {
    assert_outputs_agree(&Machine::new("").bookworm().opencl(&[pocl()]).env("POCL_MEMORY_LIMIT", "1"), "-b opencl");
}

#[test]
fn only_the_backends_that_the_keys_need_are_loaded() {
    let loaded = |machine: &Machine, arguments| {
        let calls = machine.mock("hip").mock("opencl").calls(arguments);
        calls
            .iter()
            .filter_map(|call| call.strip_prefix("load-"))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (nvidia, amd) =
        (Machine::nvidia(1).env("MOCK_LIAR", "hip").env("MOCK_CLAIMED", "0"), Machine::new("mi210").mock("nvml"));
    for (machine, arguments, expected) in [
        (&amd, "-q arch,memory.free,compute.units", ""),
        (&amd, "arch", ""),
        (&nvidia, "-c", ""),
        (&nvidia, "-q name,uuid,pci.address", ""),
        (&nvidia, "check pci.width=16", ""),
        (&nvidia, "-q arch,memory.total,memory.free", "nvml"),
        (&nvidia, "-s -c", "nvml"),
        (&nvidia, "-q warpSize", "cuda hip nvml"),
        (&nvidia, "-c -w usable=true", "cuda hip nvml"),
        (&nvidia, "-b cuda", "cuda nvml"),
        (&nvidia, "-b nvml", "nvml"),
        (&nvidia, "-b kernel", ""),
        (&nvidia, "-b all -c", "cuda hip nvml opencl"),
    ] {
        assert_eq!(loaded(machine, arguments), expected, "{arguments}");
    }
    assert!(!nvidia.calls("-q memory.free").contains(&"nvmlDeviceGetEccMode".into()));
}

#[test]
fn the_runtimes_are_queried_when_the_kernel_may_not_list_every_gpu() {
    let before_first_use = Machine::nvidia(2);
    ["dev/nvidiactl", "dev/nvidia0", "dev/nvidia1"].iter().for_each(|node| before_first_use.remove(node));
    before_first_use.run("-c").exits(0).prints("2\n");
    Machine::new("").mock("cuda").mock("nvml").run("-q name,pci.address").exits(0).prints("NVIDIA H200|0000:13:00.0\n");
}

#[test]
fn keys_accept_aliases_and_any_letter_case() {
    let machine = Machine::nvidia(1);
    machine
        .run(
            "-q WARPSIZE,Memory.Total:mib,compute_cap,pci.bus_id,\
             driver_version,gpu_name,host.name,vendor_id,maxThreadsDim,usable",
        )
        .exits(0)
        .prints("32|143771|9.0|00000000:13:00.0|580.178.04|NVIDIA H200|node1|0x10de|1024,1024,64|true\n");
    machine.run("-q hip.warpSize").exits(1).prints("\n").says(&["does not apply to any"]);
    machine.run("-q memory.shared,index").exits(0).prints("|0\n");
    machine.run("keys warp").exits(0).shows(&[
        "hip.warpSize number Warp size",
        "compute.subgroup_sizes",
        "cuda.warpSize, hip.warpSize",
    ]);
    machine.run("-q vram").exits(2).says(&["did you mean 'memory.total'?"]);
    machine.run("-d 0 -q pcie.link.width.current,pci.width").exits(0).prints("16|16\n");
    machine.run("-q power.state").exits(2).says(&["unknown key 'power.state'; `gpuq keys` lists"]);
    machine.run("keys no-such-word").exits(1);
}

#[test]
fn selecting_gpus_does_not_change_their_indices() {
    let machine = Machine::nvidia(3).env("MOCK_REVERSED", "1");
    for (options, expected) in [
        ("-d 2,0", "0\n2\n"),
        ("-d cuda:0", "2\n"),
        ("-d 00000000:23:00.0 -d 33:00.0", "1\n2\n"),
        ("-d GPU-11111111-2222-3333-4444-000000000002", "1\n"),
        ("-d 11111111-2222", "0\n1\n2\n"),
        ("-w memory.free>137.5GiB -w arch>=sm_80 -w name~h200", "1\n2\n"),
        ("-w compute_cap>=8.6 -w driver_version>=550 -d 1", "1\n"),
    ] {
        machine.run(&format!("{options} -q index")).exits(0).prints(expected);
    }
    machine.env("CUDA_VISIBLE_DEVICES", "0").run("-b cuda -w usable=true -q index").prints("2\n");
    machine.run("-d 0 -w index<2 check count=2 -d 1,2 -w index>=0").exits(0);
    machine.run("-d 7").exits(1).says(&["no GPU matches"]);
    machine.run("-w memory.shared!=1GiB -c").exits(1).prints("0\n");
}

#[test]
fn each_format_has_the_expected_layout() {
    let machine = Machine::nvidia(1);
    let query = |format| machine.run(&format!("-q index,memory.total,maxThreadsDim,memory.shared -f {format}"));
    query("csv").prints("index,memory.total,maxThreadsDim,memory.shared\n0,150754820096,\"1024,1024,64\",\n");
    query("table")
        .prints("index  memory.total  maxThreadsDim     memory.shared\n0      140.40 GiB    1024 x 1024 x 64  -\n");
    query("flat").prints("0|index|0\n0|memory.total|150754820096\n0|maxThreadsDim|1024,1024,64\n0|memory.shared|\n");
    assert_eq!(
        query("json").json(),
        json!([{
            "index": 0,
            "memory": {"total": 150754820096u64},
            "cuda": {"maxThreadsDim": [1024, 1024, 64]},
            "missing": {"memory.shared": "no backend reports it"},
        }])
    );
    let snapshot = machine.env("SECRET", "hunter2").run("--json").omits(&["hunter2"]);
    assert_eq!(snapshot.out.lines().count(), 1);
    assert_eq!(
        snapshot.json().as_object().unwrap().keys().collect::<Vec<_>>(),
        ["schema", "time", "scope", "host", "backends", "gpus", "unreachable"]
    );
}

#[test]
fn the_overview_of_eight_gpus_fits_a_screen() {
    let table = Machine::nvidia(8)
        .run("-f table")
        .exits(0)
        .shows(&["7 NVIDIA H200 sm_90 132 SMs 140.40 GiB 138.80 GiB 0000:83:00.0 yes"])
        .out;
    assert!(table.lines().count() == 9 && table.lines().all(|line| line.len() <= 100), "{table}");
}

#[test]
fn control_characters_in_a_name_are_escaped_in_every_format() {
    let name = "=cmd|\"a\\b\"\n\t\x1b[2J\u{9b}\u{202e}x\u{200f}\u{61c}";
    let machine = Machine::new("").mock("cuda").mock("nvml").env("MOCK_NAME", name).env("MOCK_CARDS", "2");
    let snapshot = machine.run("--json").exits(0);
    assert_eq!(snapshot.json()["gpus"][0]["name"], name);
    // Put the same text in the snapshot's other strings, and in a key name.
    let quoted = json!(name).to_string();
    let edited = ["node1", "sm_90", "580.178.04", "GPU-11111111-2222-3333-4444-000000000002"]
        .iter()
        .fold(snapshot.out, |text, value| text.replace(&format!("\"{value}\""), &quoted));
    machine.write("edited.json", edited.replace("\"warpSize\"", &quoted));
    machine.write("plain.json", machine.unset("MOCK_NAME").run("--json").out);
    for arguments in [
        "",
        "-l",
        "-q name,arch",
        "-f flat",
        "-f table",
        "-f csv",
        "--json",
        "-f prometheus",
        "doctor",
        "topo",
        "check name=x",
        "diff plain.json",
        "arch",
        "pick",
        "--from plain.json",
        "-q nmae",
    ] {
        let run = machine.run(&format!("--from edited.json {arguments}"));
        let stray = run
            .out
            .chars()
            .chain(run.err.chars())
            .find(|&c| c.is_control() && !"\n\t".contains(c) || "\u{202e}\u{200f}\u{61c}".contains(c));
        assert!(stray.is_none() && !run.out.contains("\n\t"), "{run}");
    }
    machine.run("-d 0 -q name,index").prints("=cmd|\"a\\b\"\\n\\t\\u{1b}[2J\\u{9b}\\u{202e}x\\u{200f}\\u{61c}|0\n");
    machine.run("-d 0 -q name -f csv").shows(&["\n\"'=cmd|\"\"a"]);
    machine.run("-f prometheus").shows(&[r#"name="=cmd|\"a\\b\"\\n\\t"#]);
    machine.run("--from edited.json arch").exits(3).prints("");
    machine.run("--from edited.json pick").exits(0).prints("CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID\n");
}
