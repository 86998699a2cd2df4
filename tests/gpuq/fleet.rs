//! Tests of `gpuq check`, `gpuq diff` and the Prometheus format.

use std::collections::HashSet;

use serde_json::json;

use crate::support::{GPUQ, Machine, Run, fetched, project};

#[test]
fn check_prints_each_failure_with_the_value_found() {
    let machine = Machine::new("h200 h200,width=8").mock("cuda").mock("nvml").env("MOCK_CARDS", "2");
    assert_eq!(machine.run("check count=2 memory.total>=80GB usable=true").exits(0).prints("").err, "");
    machine.run("check count=8 pci.width=16 memory.free>138GiB").exits(1).prints(
        "count=8 fails: found 2
GPU 1 (0000:23:00.0): pci.width=16 fails: found 8
GPU 0 (0000:13:00.0): memory.free>138GiB fails: found 137.80 GiB (147962396672)
",
    );
    let failures = machine.run("check --json pci.width=16").exits(1).json();
    assert_eq!((&failures[0]["gpu"], &failures[0]["found"]), (&"1".into(), &8.into()));
    machine.run("check -w pci.width=16 count=1").exits(0);
}

#[test]
fn nothing_passes_by_accident() {
    Machine::new("").run("check usable=true").exits(1).shows(&["there is no GPU"]);
    Machine::new("").run("check count=0").exits(0);
    let machine = Machine::nvidia(1);
    machine.run("check memory.shared!=5GiB").exits(1).shows(&["unknown"]);
    machine.run("check hip.warpSize!=5").exits(1).shows(&["does not apply"]);
    machine
        .faults("cuInit=crash")
        .run("check usable=true")
        .exits(1)
        .shows(&["found false (CUDA died of SIGSEGV in cuInit)"]);
    machine.faults("cuDeviceGetAttribute=crash").run("check usable=true").exits(3).shows(&["cuDeviceGetAttribute"]);
    machine.run("check").exits(2);
    machine.run("check memory.total").exits(2).says(&["quote the condition"]);
}

#[test]
fn a_condition_is_rejected_unless_all_of_it_is_valid() {
    let machine = Machine::nvidia(1);
    for condition in ["driver.version>=550,<560", "driver.version>=550 count=8", "driver.version!=580.*"] {
        machine.shell(&format!("gpuq check '{condition}'")).exits(2).says(&[condition]);
    }
}

#[test]
fn a_named_device_that_is_absent_fails_a_check() {
    let machine = Machine::new("h200 h200,driver=none").mock("cuda").mock("nvml");
    machine.run("-d 0,1,cuda:7 check usable=true").exits(1).prints(
        "GPU 1 (0000:23:00.0): usable=true fails: no kernel driver is bound; it needs nvidia
GPU cuda:7: usable=true fails: there is no such GPU
",
    );
    machine.run("-d 0,2 check count=1").exits(0);
    machine.run("-d 0,2 -q index").exits(1).prints("0\n").says(&["-d 2 names a GPU that is absent or inaccessible"]);
    assert_eq!(machine.run("-d 0,1 doctor").err, "");
}

#[test]
fn a_gpu_that_a_filter_may_have_missed_is_reported() {
    let two = Machine::nvidia(2).env("MOCK_MEMORY_ERROR", "0,999");
    two.run("-w memory.used>64GiB check count=0").exits(3).shows(&["GPU 1 (0000:23:00.0) may or may not match"]);
    two.write("a", two.run("--json").out);
    two.run("diff a a -w memory.used>0").exits(3).says(&["GPU 1 (0000:23:00.0) may or may not match"]);
    assert_eq!(two.run("-w index=0 check count=1").exits(0).err, "");
}

#[test]
fn diff_blames_no_host_where_there_is_no_majority() {
    let machine = Machine::new("");
    let diff = |widths: &[u32], options: &str| {
        let host =
            |(width, name)| json!({"schema": 1, "host": {"name": name}, "gpus": [{"index": 0, "pci.width": width}]});
        machine.write("fleet", widths.iter().zip('a'..).map(|node| host(node).to_string()).collect::<String>());
        machine.run(&format!("diff fleet {options}")).exits(1)
    };
    diff(&[8, 8, 16, 16], "").prints(
        "a, b
  GPU 0  pci.width  8, with no majority
c, d
  GPU 0  pci.width  16, with no majority
4 of 4 hosts are split, with no majority
",
    );
    diff(&[4, 8, 16], "").lacks(&["where most"]).shows(&["3 of 3 hosts are split"]);
    diff(&[8, 16, 16, 16, 8], "").shows(&["a, e\n", "2 of 5 hosts differ from the majority"]).lacks(&["split"]);
    assert_eq!(
        diff(&[8, 8, 16, 16], "--json").json()["outliers"][1]["differences"][0],
        json!({"gpus": ["0"], "key": "pci.width", "expected": null, "found": 16, "split": true})
    );
}

/// Returns the snapshot of a host with eight H200s, after `change` has edited their descriptions.
fn node(name: &str, change: impl Fn(Vec<String>) -> Vec<String>) -> String {
    let gpus =
        change((0..8).map(|position| format!("h200,numa={},pci=0000:{}3:00.0", position / 4, position + 1)).collect());
    let machine = Machine::new(&gpus.join(" "));
    machine.write("proc/sys/kernel/hostname", name);
    machine.run("--json").out.replace("GPU-11111111", &format!("GPU-{:08x}", name.len()))
}

#[test]
fn diff_reports_only_the_hosts_that_differ() {
    let machine = Machine::new("");
    let usual = node("usual", |gpus| gpus);
    let mut fleet: String = (0..20)
        .map(|number| {
            usual.replace("usual", &format!("n{number}")).replace("16.0 GT/s PCIe\",\"max", "2.5 GT/s PCIe\",\"max")
        })
        .collect();
    // This host is a different server model, with the same GPUs on other PCI buses.
    fleet += &node("other-buses", |gpus| gpus.iter().map(|gpu| gpu.replace("pci=0000", "pci=0001")).collect());
    machine.write("fleet.json", &fleet);
    machine.run("diff fleet.json").exits(0).prints("");

    fleet += &node("narrow", |mut gpus| {
        gpus[5] += ",width=8";
        gpus
    });
    fleet += &node("seven", |gpus| [&gpus[..2], &gpus[3..]].concat());
    fleet += &["old1", "old2"].map(|name| usual.replace("usual", name).replace("580.178.04", "570.86.15")).concat();
    machine.write("fleet.json", fleet);
    machine.run("diff fleet.json").exits(1).prints(
        "narrow
  GPU 5  pci.width  8, where most have 16
seven
  host   count  7, where most have 8
  GPU 2  card   missing, where most have NVIDIA H200 at 0000:33:00.0
old1, old2
  GPU 0-7  driver.version          570.86.15, where most have 580.178.04
  GPU 0-7  kernel.nvidia.firmware  570.86.15, where most have 580.178.04
4 of 25 hosts differ from the majority
",
    );
    assert_eq!(machine.run("diff --json fleet.json").json()["outliers"][0]["differences"][0]["found"], 8);
}

#[test]
fn diff_of_one_host_ignores_changing_values_and_notices_a_swapped_card() {
    let machine = Machine::nvidia(2);
    let before = machine.run("--json").out;
    machine.write("before", &before);
    machine.write(
        "busy",
        machine
            .env("MOCK_TRANSIENT", "99")
            .run("--json --active -b cuda")
            .out
            .replace("\"temperature\":31", "\"temperature\":80"),
    );
    machine.run("diff before busy").exits(0).prints("");
    machine.write("after", before.replace("000000000002", "000000000009").replace("\"13.0\"", "\"13.1\""));
    machine.run("diff before after").exits(1).shows(&[
        "key before after",
        "GPU 0,1 cuda.version 13.0 13.1",
        "GPU 1 uuid",
    ]);
    machine.write("sibling", before.replace("000000000002", "000000000009").replace("node1", "node2"));
    machine.run("diff before sibling").exits(0);
    machine.run("diff before").exits(2).says(&["two snapshots"]);
}

fn metrics_of_a_mixed_fleet() -> Machine {
    let machine = Machine::nvidia(2).env("MOCK_NAME", "a\"b\\c\nd");
    machine.write("fleet/a", machine.env("CUDA_VISIBLE_DEVICES", "1").run("--json").out);
    machine.write(
        "fleet/b",
        Machine::new("mi300x,partitions=2 mi210,driver=none").opencl(&["a.so".into(), "b.so".into()]).run("--json").out,
    );
    machine.write("fleet/c", machine.faults("cuInit=crash").run("--json").out);
    machine
}

#[test]
fn metrics_have_no_duplicate_series() {
    let machine = metrics_of_a_mixed_fleet();
    machine.run("-f prometheus").exits(0).shows(&[
        "gpuq_gpus 2\n",
        "gpuq_gpu_usable{gpu=\"1\",pci_address=\"0000:23:00.0\"} 1\n",
        "gpuq_gpu_memory_size_bytes{gpu=\"0\",pci_address=\"0000:13:00.0\"} 150754820096\n",
        "gpuq_gpu_pcie_lanes{gpu=\"0\",pci_address=\"0000:13:00.0\"} 16\n",
        "gpuq_backend_up{backend=\"cuda\"} 1\n",
    ]);
    let fleet = machine
        .run("--from fleet -s -f prometheus")
        .exits(3)
        .shows(&["gpuq_backend_failed{host=\"fleet/c\",backend=\"cuda\"} 1"])
        .out;
    let mut seen = HashSet::new();
    assert!(
        fleet.lines().filter(|line| !line.starts_with('#')).all(|line| seen.insert(line.rsplit_once(' ').unwrap().0))
    );
    Machine::new("").run("-f prometheus").exits(1).shows(&["gpuq_gpus 0\n"]);
}

#[test]
#[ignore = "needs tests/run"]
fn promtool_accepts_the_metrics_with_cluster_tools() {
    let (machine, promtool) = (metrics_of_a_mixed_fleet(), fetched("cluster_tools/usr/bin/promtool"));
    for arguments in ["", "-b kernel", "--from fleet -s"] {
        let metrics = machine.run(&format!("-f prometheus {arguments}")).shows(&["gpuq_gpu_info{"]).out;
        machine.write("metrics", metrics);
        assert_eq!(machine.shell(&format!("{} check metrics < metrics", promtool.display())).exits(0).err, "");
    }
}

#[test]
fn a_typo_does_not_make_not_equal_pass_and_a_small_size_gets_no_warning() {
    let saved = project("tests/snapshots/0.1.0-example.json");
    let check =
        |condition: &str| Run::of(Machine::new("").command(GPUQ).arg("--from").arg(&saved).args(["check", condition]));
    for value in ["580.178x", "580.178+", "570.86-580", "580.178.04<590", "580.178.04&570.1", "580.178.04 (bad)"] {
        check(&format!("driver.version!={value}")).exits(2);
    }
    for value in ["^NVIDIA H200$", "(NVIDIA H200|NVIDIA H100)", "NVIDIA H200&&NVIDIA H100"] {
        check(&format!("name!={value}")).exits(2);
    }
    for condition in ["driver.version!=6.8.0-45-generic", "driver.version!=6.8.0-45", "memory.local>=49152"] {
        assert_eq!(check(condition).exits(0).err, "");
    }
}
