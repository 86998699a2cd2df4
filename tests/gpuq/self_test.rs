//! `gpuq test` on mocks, which can have each kind of defect.

use serde_json::{Value as Json, json};

use crate::reservations::Job;
use crate::support::{Machine, Run};

fn test(machine: &Machine, options: &str) -> Run {
    machine.run(&format!("test --memory 8MiB {options}"))
}

/// Returns the keys under `test` of each GPU, after checking the exit code.
#[track_caller]
fn results(machine: &Machine, options: &str, code: i32) -> Vec<Json> {
    let snapshot = test(machine, &format!("--json {options}")).exits(code).json();
    snapshot["gpus"].as_array().unwrap().iter().map(|gpu| gpu["test"].clone()).collect()
}

#[track_caller]
fn verdicts(machine: &Machine, options: &str, code: i32) -> String {
    results(machine, options, code)
        .iter()
        .map(|gpu| gpu["result"].as_str().unwrap_or("-"))
        .collect::<Vec<_>>()
        .join(" ")
}

fn intel(cards: usize) -> Machine {
    Machine::new("").mock("level_zero").under(&format!("MOCK_MODEL=b580 MOCK_CARDS={cards}"))
}

#[test]
fn healthy_gpus_pass_and_say_what_was_verified() {
    for (machine, backend) in [(Machine::nvidia(2), "cuda"), (intel(2), "level-zero")] {
        let gpu = &results(&machine, "", 0)[0];
        let keys = ["result", "backend", "compute", "memory", "memory_verified", "transfer", "peers", "peers_verified"];
        assert_eq!(json!(keys.map(|key| &gpu[key])), json!(["pass", backend, "ok", "ok", 8 << 20, "ok", "ok", ["1"]]));
        assert!(["to_gpu", "from_gpu", "peer_bandwidth"].iter().all(|key| gpu[key].as_u64() > Some(0)), "{gpu}");
    }
    let heading = "GPU NAME COMPUTE MEMORY BANDWIDTH TO GPU FROM GPU PEERS RESULT\n0 NVIDIA H200 ok ok, 8.0 MiB - ";
    test(&Machine::nvidia(1), "").exits(0).shows(&[heading, "%) - pass\n"]);
    let one_way = results(&Machine::nvidia(2).env("MOCK_ONE_WAY", "1"), "", 0);
    assert_eq!([&one_way[0]["peers"], &one_way[1]["peers"]], [&json!("ok"), &Json::Null]);
}

#[test]
fn each_defect_of_the_memory_or_the_link_fails_only_its_gpu() {
    let machine = Machine::nvidia(2).env("MOCK_BAD_GPU", "1");
    for (defect, key, reason) in [
        ("MOCK_STUCK_BIT=0", "memory", "1 word is wrong, in the bits 0x00000200"),
        ("MOCK_STUCK_BIT=1", "memory", "1 word is wrong, in the bits 0x00000200"),
        ("MOCK_ALIASED=halves", "memory", "between 0 and 8 MiB"),
        ("MOCK_BAD_LINK=upload", "transfer", "in a copy to the GPU"),
        ("MOCK_BAD_LINK=download", "transfer", "in a copy from the GPU"),
    ] {
        let gpus = results(&machine.under(defect), "", 1);
        assert_eq!([&gpus[0]["result"], &gpus[1]["result"], &gpus[1][key]], ["pass", "fail", "failed"], "{defect}");
        assert!(gpus[1]["reason"].as_str().unwrap().contains(reason), "{}", gpus[1]);
    }
    // Every allocation of more than 8 MiB is refused, so the memory is tested in several blocks.
    let in_blocks = intel(1).env("MOCK_MAX_ALLOCATION_MIB", "8");
    in_blocks.run("test --memory 24MiB").exits(0);
    in_blocks.env("MOCK_ALIASED", "blocks").run("test --memory 24MiB").exits(1).shows(&["memory: between 0 and 8 MiB"]);
}

#[test]
fn a_corrupt_or_hanging_link_names_the_pair() {
    let machine = Machine::nvidia(2).env("MOCK_BAD_GPU", "1");
    for (machine, cause) in [
        (machine.env("MOCK_BAD_PEER", "copy"), "in a copy"),
        (machine.env("MOCK_BAD_PEER", "read"), "in a kernel's reads"),
        (machine.env("MOCK_BAD_PEER", "write"), "in a kernel's writes"),
        (machine.faults("cuMemcpyPeer=hang"), "the test hung for 5 s in cuMemcpyPeer"),
    ] {
        let reason = format!("GPU 0,1: fail: peer access from GPU 0 to GPU 1: {cause}");
        test(&machine, "--timeout 5").exits(1).shows(&[&reason, "ACS", "IOMMU", " failed fail\n"]);
    }
    assert_eq!(verdicts(&machine.faults("cuCtxEnablePeerAccess=217"), "", 3), "unknown unknown");
}

#[test]
fn a_crash_fails_and_a_lack_of_memory_or_a_compiler_is_unknown() {
    let machine = Machine::nvidia(1);
    for (machine, code, reason) in [
        (machine.faults("cuLaunchKernel#2=crash"), 1, "fail: memory: the test died of SIGSEGV in cuLaunchKernel"),
        (machine.faults("cuLaunchKernel#2=exit"), 1, "fail: memory: the test exited with code 0"),
        (machine.faults("cuCtxSynchronize=214"), 1, "fail: compute: cuCtxSynchronize returned 214"),
        (machine.faults("cuModuleLoadData=214"), 1, "uncorrectable ECC error"),
        (machine.faults("cuMemAllocHost_v2=304"), 3, "unknown: compute: cannot allocate memory"),
        (Machine::new("mi210").mock("hip").faults("hipGetDeviceCount=100"), 3, "install ROCm's package comgr"),
        (machine.faults("cuInit=802"), 1, "gpuq doctor has the remedy"),
        (Machine::new("h200,driver=none"), 1, "GPU 0: fail: "),
        (machine.env("MOCK_MEMORY_MIB", "4"), 3, "unknown: memory: cannot allocate memory"),
        (machine.env("MOCK_FREE_MIB", "5"), 3, "use a smaller --memory"),
        (machine.faults("cuModuleLoadData=221"), 3, "install libnvidia-ptxjitcompiler"),
        (intel(1).faults("zeModuleCreate=0x70020000"), 3, "libigc"),
        (Machine::new("mi210"), 3, "GPU 0: unknown: "),
        (
            Machine::new("mi210").mock("vulkan").under("MOCK_VENDOR=0x1002 MOCK_DEVICE=0x740f"),
            3,
            "only Vulkan opens it",
        ),
    ] {
        test(&machine, "").exits(code).shows(&[reason]);
    }
    Machine::new("").run("test").exits(1).prints("");
    for arguments in ["--memory 0", "--memory 8", "--memory lots", "--memory all --from x.json", "-f csv"] {
        machine.run(&format!("test {arguments}")).exits(2);
    }
}

#[test]
fn a_slow_test_that_makes_progress_is_not_a_hang() {
    let machine = Machine::nvidia(2).faults("cuCtxSynchronize=slow").env("MOCK_ONE_WAY", "1");
    machine.on_terminal(120, "test --memory 8MiB --timeout 4").exits(0).shows(&["gpuq: testing GPU "]);
}

#[test]
fn a_gpu_in_use_is_skipped_unless_it_is_named() {
    let machine = Machine::nvidia(2);
    machine.add_process(10, "gnome-shell", 1000, &[("/dev/nvidia0", "")]);
    for state in ["MOCK_BUSY=0,10", "MOCK_RUNNING=1:c:11:500"] {
        assert_eq!(verdicts(&machine.under(state), "", 3), "pass skipped");
        assert_eq!(verdicts(&machine.under(state), "-d 1", 0), "- pass");
    }
    let surveys =
        |machine: Machine| machine.calls("test --memory 1MiB").iter().filter(|call| *call == "nvmlInit_v2").count();
    assert_eq!([surveys(machine.clone()), surveys(machine.env("MOCK_BUSY", "0,100"))], [1, 2]);
    assert_eq!(verdicts(&machine.under("MOCK_BUSY=9,9 MOCK_RUNNING=0:c:10:90+1:g:12:90"), "", 0), "pass pass");
    assert_eq!(verdicts(&machine.env("CUDA_VISIBLE_DEVICES", "1"), "", 0), "skipped pass");
    test(&machine.env("CUDA_VISIBLE_DEVICES", "-1"), "").exits(1).says(&["no GPU is visible"]);

    let unknown_use = machine.faults("nvmlDeviceGetComputeRunningProcesses_v3=999");
    assert_eq!(verdicts(&unknown_use, "", 0), "pass pass");
    unknown_use.run("test --memory all").exits(3).shows(&["GPU 0: skipped: it may be in use"]);
    let laptop = Machine::new("h200 uhd770,pci=0000:00:02.0").mock("cuda").mock("nvml");
    assert_eq!(verdicts(&laptop, "", 0), "- pass");
    assert_eq!(verdicts(&laptop, "-d 0", 3), "unknown -");
}

#[test]
fn reservations_are_respected_and_made() {
    let machine = Machine::nvidia(2);
    let jobs = [Job::start(&machine, "-d 0"), Job::start(&machine, "--exclusive")];
    assert_eq!(verdicts(&machine, "", 3), "skipped skipped");
    assert_eq!(verdicts(&machine, "-d 0,1", 3), "pass skipped");
    drop(jobs);
    machine.shell("gpuq pick --exclusive -- gpuq test --memory 8MiB").exits(0);
    let until_reserved =
        "for _ in {1..500}; do gpuq -c -w reserved=true 2>/dev/null | grep -x 1 && break; sleep 0.02; done";
    let script = format!("MOCK_FAULTS=cuLaunchKernel=hang gpuq test -d 0 >/dev/null & {until_reserved}; kill $!; wait");
    machine.shell(&format!("{script}; gpuq -c -w reserved=false")).prints("1\n2\n");
}

#[test]
fn the_memory_to_test_fits_the_gpu_and_the_system() {
    let verified = |machine: &Machine, options: &str| {
        let snapshot = machine.run(&format!("test --json {options}")).exits(0).json();
        snapshot["gpus"][0]["test"]["memory_verified"].as_u64().unwrap() >> 20
    };
    let machine = Machine::nvidia(1).env("MOCK_FREE_MIB", "70");
    assert_eq!([verified(&machine, ""), verified(&machine, "--memory all")], [33, 67]);
    assert_eq!(verified(&machine.env("MOCK_MEMORY_MIB", "55"), "--memory all"), 48);

    let integrated = intel(1).env("MOCK_MODEL", "integrated");
    integrated.write("proc/meminfo", "MemTotal: 999999 kB\nMemAvailable: 40960 kB\n");
    assert_eq!(verified(&integrated, "-d 0 --memory all"), 20);
    integrated.run("test --memory 21MiB").exits(3);
    integrated.write("proc/self/cgroup", "0::/job/step\n");
    integrated.write("sys/fs/cgroup/job/memory.max", (16 << 20).to_string());
    integrated.write("sys/fs/cgroup/job/memory.stat", "anon 4194304\nfile 9999999\n");
    assert_eq!(verified(&integrated, "-d 0 --memory all"), 6);
}

#[test]
fn each_mig_slice_is_tested() {
    let machine = Machine::nvidia(1).env("MOCK_MIG", "2");
    test(&machine, "").exits(0).shows(&["\n0.0 ", "\n0.1 "]);
    assert_eq!(verdicts(&machine, "", 0), "pass");
    assert_eq!(verdicts(&machine, "-d 0.1", 0), "skipped");
    let with_whole_gpus = Machine::nvidia(3).under("MOCK_MIG=1 MOCK_BAD_PEER=write MOCK_BAD_GPU=2");
    test(&with_whole_gpus, "").exits(1).shows(&["GPU 1,2: fail: peer access from GPU 1 to GPU 2"]);
}

#[test]
fn saved_results_work_with_the_other_commands_which_never_run_the_test() {
    let machine = Machine::nvidia(1);
    let mut snapshot = machine.run("test --memory 512MiB --json").exits(0).json();
    assert!(snapshot["gpus"][0]["test"]["bandwidth"].as_u64() > Some(0));
    for (name, speed, result) in
        [("a", 4000, "pass"), ("b", 4100, "pass"), ("c", 3210, "pass"), ("slow", 3190, "pass"), ("z", 4050, "fail")]
    {
        snapshot["host"]["name"] = name.into();
        (snapshot["gpus"][0]["test"]["bandwidth"], snapshot["gpus"][0]["test"]["result"]) =
            (json!(speed * 1_000_000_000u64), result.into());
        machine.write(&format!("fleet/{name}.json"), snapshot.to_string());
    }
    let outliers =
        ["slow\n GPU 0 test.bandwidth 3.19 TB/s, where most have 4.00 TB/s\n", "z\n GPU 0 test.result fail", "2 of 5"];
    machine.run("diff fleet").exits(1).shows(&outliers);
    machine.run("diff fleet/a.json fleet/c.json").exits(0);
    machine.run("diff fleet/slow.json fleet/a.json").exits(1).shows(&["test.bandwidth 3.19 TB/s 4.00 TB/s"]);
    machine.run("check --from fleet/a.json test.result=pass test.bandwidth>=3.9TB/s").exits(0);
    machine.run("test --from fleet/a.json").exits(0).shows(&["4.00 TB/s (83%)"]);
    machine.run("test --from fleet").exits(1);
    machine.run("doctor --from fleet/z.json").exits(1).shows(&["failed gpuq test"]);
    let metrics = ["result=\"pass\"} 1\n", "gpuq_gpu_test_memory_bytes_per_second{gpu=\"0\""];
    machine.run("--from fleet/a.json -f prometheus").shows(&metrics);

    machine.write("untested.json", machine.run("--json").out);
    machine.run("test --from untested.json").exits(3).shows(&["the snapshot has no result"]);
    machine.run("-q memory").exits(2).says(&["memory.total"]);
    machine.run("check test.result=pass").exits(1).shows(&["gpuq test"]);
    for arguments in ["-q test.*", "--active -q * --json", "check test.result=pass", "doctor --active"] {
        assert!(!machine.calls(arguments).contains(&"cuMemAlloc_v2".into()), "{arguments}");
    }
    machine.on_terminal(80, "doctor").shows(&["run `gpuq test`.\nNo fault found.\n"]);
    machine.run("doctor").omits(&["gpuq test"]);
}
