//! Which GPUs `pick` prefers, and how it runs a command.

use crate::support::{Machine, examine};

/// Runs `pick`, and returns one digit for each chosen GPU: its index plus one. An AMD GPU's UUID ends with that digit.
#[track_caller]
fn picked(machine: &Machine, options: &str) -> String {
    let run = machine.run(&format!("pick {options}")).exits(0);
    machine.write("saved.json", machine.run("--json").out);
    machine.run(&format!("pick {options} --from saved.json")).prints(&run.out);
    let (_, entries) = run.out.split_whitespace().next().unwrap().split_once('=').unwrap();
    let digit = |entry: &str| {
        entry.parse().map_or_else(|_| entry[entry.len() - 1..].into(), |index: u32| (index + 1).to_string())
    };
    entries.split(',').map(digit).collect()
}

#[test]
fn a_gpu_with_a_fault_is_skipped_and_a_warning_only_breaks_a_tie() {
    let machine = Machine::nvidia(2);
    assert_eq!(picked(&machine.under("MOCK_REMAP_PENDING=0,1"), ""), "1");
    assert_eq!(picked(&machine.under("MOCK_REMAP_PENDING=0,1 MOCK_BUSY=50,0"), ""), "2");
    let unhealthy = machine.under("MOCK_UNCORRECTED=0,3");
    assert_eq!(picked(&unhealthy, ""), "1");
    unhealthy.run("pick -n 2").exits(1).prints("").says(&[
        "GPU 1 was skipped: 3 uncorrected errors",
        "only 1 suitable GPU of one vendor was found, and 2 were requested",
    ]);
}

#[test]
fn an_idle_gpu_beats_a_busy_one_with_more_free_memory() {
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_BUSY=3,0,95"), ""), "2");
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_BUSY=0,0,3"), ""), "3");
    let amd = |used: u32| Machine::new(&format!("mi210,gpu_busy_percent=95 mi210,gpu_busy_percent=0,used_mib={used}"));
    assert_eq!(picked(&amd(30_000), ""), "2");
    // A busy GPU is preferred to an idle GPU whose memory is almost full.
    assert_eq!(picked(&amd(64_000), ""), "1");
    assert_eq!(picked(&Machine::new("rx7900xtx,used_mib=20000 rx7900xtx,power=suspended"), ""), "2");
}

#[test]
fn among_nearly_equal_gpus_the_best_connected_are_picked_together() {
    let hives = |used: u32| Machine::new(&format!("mi210,hive=1 mi210,hive=1,used_mib={used} mi210,hive=0"));
    assert_eq!(picked(&hives(310), "-n 2"), "12");
    assert_eq!(picked(&hives(30_000), "-n 2"), "13");
    // NVLink connects GPUs 0 and 1, and GPU 2 has the most free memory.
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_NVLINK=pairs"), "-n 2"), "21");
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_NVLINK=pairs MOCK_BUSY=80"), "-n 2"), "32");
    assert_eq!(picked(&Machine::new("mi210,hive=0 mi210,hive=0,numa=1 mi210,hive=0"), "-n 2"), "13");
}

#[test]
fn a_discrete_and_an_integrated_gpu_are_never_picked_together() {
    let machine = Machine::new("rx7900xtx apu");
    machine
        .run("pick -n 2")
        .exits(1)
        .prints("")
        .says(&["only 1 suitable GPU of one vendor was found, and 2 were requested"]);
    assert_eq!(picked(&machine, ""), "1");
}

#[test]
fn the_error_quotes_the_conditions_if_they_leave_too_few_gpus() {
    let machine = Machine::nvidia(4).under("MOCK_BUSY=0,0,90,90");
    for (options, message) in [
        ("-n 3 -w utilization<50", "only 2 of 4 GPUs match `utilization<50`, and 3 were requested"),
        (
            "-n 2 -w utilization<50 -w index>0",
            "only 1 of 4 GPUs matches `utilization<50` and `index>0`, and 2 were requested",
        ),
        // The machine has fewer than 5 GPUs, so the condition is not the cause.
        ("-n 5 -w utilization<50", "only 2 suitable GPUs of one vendor were found, and 5 were requested"),
    ] {
        machine.run(&format!("pick {options}")).exits(1).prints("").says(&[message]);
    }
    assert_eq!(picked(&machine, "-n 2 -w utilization<50"), "21");

    // Only 3 GPUs are healthy, so the request would also fail without the condition.
    let unhealthy = machine.under("MOCK_UNCORRECTED=0,0,0,3");
    unhealthy.run("pick -n 4 -w utilization<50").exits(1).prints("").says(&["only 2 suitable GPUs"]);
}

#[test]
fn an_amd_gpu_is_picked_even_if_hip_is_not_installed() {
    let machine = Machine::new("mi210 mi210,used_mib=9000");
    machine.run("pick").exits(0).prints("ROCR_VISIBLE_DEVICES=GPU-abcdef0123456701 HIP_VISIBLE_DEVICES=0\n");
    assert_eq!(picked(&machine.env("ROCR_VISIBLE_DEVICES", "1"), ""), "2");
    examine(&machine, &["library-missing"], 1).shows(&["PyTorch's ROCm wheels include HIP"]);
    Machine::new("mi300x,partitions=2").run("pick").prints("ROCR_VISIBLE_DEVICES=0,1 HIP_VISIBLE_DEVICES=0,1\n");
    // If HIP is installed but cannot open the GPU, the GPU is not picked.
    machine.mock("hip").faults("hipInit=100,hipGetDeviceCount=100").run("pick").exits(3).prints("");
    machine.remove("dev/kfd");
    machine.run("pick").exits(1);
}

#[test]
fn a_command_runs_with_the_variables_set_and_its_exit_code_is_returned() {
    let machine = Machine::nvidia(2);
    machine
        .shell("echo in | gpuq pick -n 2 -- sh -c 'cat; env | grep ^CUDA_VIS; echo \"$1\"; exit 42' sh '-n 1'")
        .exits(42)
        .prints("in\nCUDA_VISIBLE_DEVICES=1,0\n-n 1\n");
    machine.shell("gpuq pick -- sh -c 'kill -TERM $$'; echo $?").prints("143\n");
    machine.run("pick -n 3 -- touch ran").exits(1).prints("");
    assert!(!machine.path("ran").exists());
    machine.run("pick -- no-such-program").exits(127).says(&["cannot run no-such-program"]);
    machine.run("pick -- ./dev/nvidia0").exits(126);
    machine.run("pick --json -- true").exits(2);
}
