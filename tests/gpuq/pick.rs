//! Which cards `pick` prefers, and the command that it runs.

use crate::support::{Machine, examine};

/// Returns a digit for each chosen GPU, which is its index plus one. An AMD GPU's UUID ends with that digit.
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
fn a_card_with_a_fault_is_passed_over_and_a_warning_only_breaks_a_tie() {
    let machine = Machine::nvidia(2);
    assert_eq!(picked(&machine.under("MOCK_REMAP_PENDING=0,1"), ""), "1");
    assert_eq!(picked(&machine.under("MOCK_REMAP_PENDING=0,1 MOCK_BUSY=50,0"), ""), "2");
    let ill = machine.under("MOCK_UNCORRECTED=0,3");
    assert_eq!(picked(&ill, ""), "1");
    ill.run("pick -n 2").exits(1).prints("").says(&["GPU 1 was skipped: 3 uncorrected errors", "2 wanted, 1 found"]);
}

#[test]
fn an_idle_card_beats_a_busy_one_with_more_free_memory() {
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_BUSY=3,0,95"), ""), "2");
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_BUSY=0,0,3"), ""), "3");
    let amd = |used: u32| Machine::new(&format!("mi210,gpu_busy_percent=95 mi210,gpu_busy_percent=0,used_mib={used}"));
    assert_eq!(picked(&amd(30_000), ""), "2");
    // An idle card that is full is of no use.
    assert_eq!(picked(&amd(64_000), ""), "1");
    assert_eq!(picked(&Machine::new("rx7900xtx,used_mib=20000 rx7900xtx,power=suspended"), ""), "2");
}

#[test]
fn of_nearly_equal_cards_the_best_connected_go_together() {
    let hives = |used: u32| Machine::new(&format!("mi210,hive=1 mi210,hive=1,used_mib={used} mi210,hive=0"));
    assert_eq!(picked(&hives(310), "-n 2"), "12");
    assert_eq!(picked(&hives(30_000), "-n 2"), "13");
    // Cards 0 and 1 are linked, and card 2 has the most memory free.
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_NVLINK=pairs"), "-n 2"), "21");
    assert_eq!(picked(&Machine::nvidia(3).under("MOCK_NVLINK=pairs MOCK_BUSY=80"), "-n 2"), "32");
    assert_eq!(picked(&Machine::new("mi210,hive=0 mi210,hive=0,numa=1 mi210,hive=0"), "-n 2"), "13");
}

#[test]
fn a_discrete_card_never_goes_with_an_integrated_one() {
    let machine = Machine::new("rx7900xtx apu");
    machine.run("pick -n 2").exits(1).prints("").says(&["2 wanted, 1 found"]);
    assert_eq!(picked(&machine, ""), "1");
}

#[test]
fn an_amd_card_is_taken_with_no_hip_installed() {
    let machine = Machine::new("mi210 mi210,used_mib=9000");
    machine.run("pick").exits(0).prints("ROCR_VISIBLE_DEVICES=GPU-abcdef0123456701 HIP_VISIBLE_DEVICES=0\n");
    assert_eq!(picked(&machine.env("ROCR_VISIBLE_DEVICES", "1"), ""), "2");
    examine(&machine, &["library-missing"], 1).shows(&["PyTorch's ROCm wheels bring their own"]);
    Machine::new("mi300x,partitions=2").run("pick").prints("ROCR_VISIBLE_DEVICES=0,1 HIP_VISIBLE_DEVICES=0,1\n");
    // A HIP that is there, and does not open the card, is another matter.
    machine.mock("hip").faults("hipInit=100,hipGetDeviceCount=100").run("pick").exits(3).prints("");
    machine.remove("dev/kfd");
    machine.run("pick").exits(1);
}

#[test]
fn a_command_runs_under_the_variables_and_gives_its_exit_code() {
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
