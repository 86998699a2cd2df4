//! Tests of each health verdict, and of the states that must not be reported as a problem.

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::status::BUSY_MI210;
use crate::support::{Machine, examine};

const FIRST: &str = "sys/bus/pci/devices/0000:13:00.0";

/// Asserts that GPU 0 is healthy and that GPU 1 has the state `health`, according to `doctor`, `-q`, `check` and
/// `status`. `ids` are the findings that `doctor` must report, and `evidence` is a substring of its output.
#[track_caller]
pub fn judge(machine: &Machine, ids: &[&str], health: &str, evidence: &str) {
    let is_fault = i32::from(health == "fault");
    examine(machine, ids, is_fault).shows(&[evidence]).shows(if ids.is_empty() { &[] } else { &["remedy:"] });
    machine.run("-q health").prints(&format!("ok\n{health}\n"));
    machine.run("check health!=fault").exits(i32::from(is_fault == 1 || health.is_empty()));
    machine.run("check health=ok").exits(i32::from(health != "ok"));
    let status = machine.run("status --json").json();
    assert_eq!(status["gpus"][1]["health"].as_str().unwrap_or_default(), health);
}

#[test]
fn each_of_nvmls_signals_has_its_verdict() {
    for (settings, id, health, evidence) in [
        ("UNCORRECTED=0,2", "uncorrected-errors", "fault", "2 uncorrected errors since the driver loaded"),
        ("REMAP_FAILED=0,1", "memory-worn-out", "fault", "nvml.remappedRows.failureOccurred is 1"),
        ("UNREPAIRABLE=0,1", "memory-worn-out", "fault", "beyond repair"),
        ("RETIRED=62,63", "memory-worn-out", "fault", "retired 63 pages"),
        ("RECOVERY=0,1", "reset-needed", "fault", "requests a reset"),
        ("RECOVERY=0,2", "reset-needed", "fault", "requests a reboot"),
        ("RECOVERY=0,4", "reset-needed", "fault", "a drain and a reset"),
        ("LOST=15", "device-lost", "fault", "lost the GPU"),
        ("LOST=16", "device-lost", "fault", "needs a reset"),
        ("FABRIC=3,1", "fabric-not-ready", "fault", "has not started"),
        ("FABRIC=3,3 MOCK_FABRIC_STATUS=0,999", "fabric-not-ready", "fault", "nvml.fabric.status is 999"),
        ("FABRIC=3,3 MOCK_FABRIC_HEALTH=1,2", "fabric-not-ready", "fault", "is unhealthy"),
        ("SRAM=0,1", "memory-worn-out", "fault", "nvml.sramThresholdExceeded is 1"),
        ("FABRIC=3,3 MOCK_FABRIC_HEALTH=1,3", "fabric-degraded", "warning", "limited capacity"),
        ("FABRIC=3,3 MOCK_FABRIC_STATUS=0,3", "fabric-degraded", "warning", "without its NVSwitch fabric"),
        ("FABRIC=0,3 MOCK_NVLINK=pairs MOCK_LINKS_UP=0,0", "nvlinks-down", "fault", "nvml.fabric.state is 3"),
        ("CELSIUS=104,120 MOCK_SLOWDOWN=0,0", "too-hot", "warning", "gpuq's default limit is 105 °C"),
        ("RECOVERY=0,3", "recovery-advised", "warning", "be drained"),
        ("REMAP_PENDING=0,1", "repair-pending", "warning", "waiting to be remapped"),
        ("RETIRED=0,1 MOCK_RETIRING=0,1", "repair-pending", "warning", "waiting to be retired"),
        ("REPAIR=0,2", "repair-pending", "warning", "waiting to be repaired"),
        ("NVLINK=switch MOCK_LINKS_UP=18,16", "nvlinks-down", "warning", "only 16 of its NVLinks"),
        ("NVLINK=switch MOCK_LINKS_UP=18,0", "nvlinks-down", "fault", "GPU 0 is of the same model"),
        ("EVENTS=1,0x20", "slowed-down", "warning", "throttled because of heat"),
        ("EVENTS=2,0x48", "slowed-down", "warning", "throttled because of heat"),
        ("EVENTS=0x110,0x88", "slowed-down", "warning", "power brake"),
        ("CELSIUS=88,89", "too-hot", "warning", "it is at 89 °C"),
    ] {
        judge(&Machine::nvidia(2).under(&format!("MOCK_{settings}")), &[id], health, evidence);
    }
}

#[test]
fn a_healthy_nvidia_gpu_raises_no_alarm() {
    let machine = Machine::nvidia(2);
    machine.write(&format!("{FIRST}/aer_dev_correctable"), "RxErr 9\nTOTAL_ERR_COR 9\n");
    for settings in [
        "MOCK_EVENTS=1,4 MOCK_CORRECTED=0,5000 MOCK_REPLAYS=0,800",
        "MOCK_NVLINK=pairs MOCK_LINKS_UP=4,0",
        "MOCK_NVLINK=pairs MOCK_LINKS_UP=0,0",
        "MOCK_EVENTS=4,8",
        "MOCK_SLOWDOWN=89,0",
        "MOCK_RECOVERY_CODE=2,3",
        "MOCK_FAULTS=nvmlDeviceGetTotalEccErrors=3,nvmlDeviceGetRemappedRows=4,nvmlDeviceGetRepairStatus=25",
    ] {
        judge(&machine.under(settings), &[], "ok", "No fault found");
    }
    judge(&machine.mock("nvml:OLD"), &[], "ok", "No fault found");
    machine.under("MOCK_MIG=2 MOCK_NVLINK=switch MOCK_LINKS_UP=0,18").run("-s -q health").prints("ok\nok\nok\n");
}

#[test]
fn a_failed_reading_is_never_treated_as_healthy() {
    let machine = Machine::nvidia(2).faults("nvmlDeviceGetRemappedRows#2=999");
    judge(&machine, &["health-unknown"], "", "nvmlDeviceGetRemappedRows returned 999");
    judge(&machine.under("MOCK_EVENTS=0,0x48"), &["slowed-down", "health-unknown"], "", "hw_slowdown");
    judge(&machine.under("MOCK_UNCORRECTED=0,1"), &["uncorrected-errors"], "fault", "1 uncorrected error since");
    Machine::nvidia(1).faults("nvmlDeviceGetFieldValues=crash").run("check health!=fault").exits(1).shows(&["SIGSEGV"]);
    Machine::new("mi210").run("check health!=fault").exits(1).shows(&["no health data"]);

    let amd = Machine::new(BUSY_MI210);
    amd.write(&format!("{FIRST}/ras/gfx_err_count"), "Query currently inaccessible\n");
    amd.run("-q health").exits(1).says(&["gfx_err_count has no error count"]);
}

#[test]
fn each_of_amdgpus_signals_has_its_verdict() {
    for (file, content, id, health, evidence) in [
        ("ras/gfx_err_count", "ue: 3\nce: 0\n", "uncorrected-errors", "fault", "kernel.ras.ue_blocks is gfx"),
        ("ras/gpu_vram_bad_pages", "0x00000002 : 0x00001000 : F\n", "memory-worn-out", "fault", "1 bad page of"),
        (
            "ras/gpu_vram_bad_pages",
            "0x00000002 : 0x00001000 : P\n",
            "repair-pending",
            "warning",
            "waiting to be retired",
        ),
        ("ras/aca_mmhub", "ue: 4\nce: 10\nde: 2\n", "uncorrected-errors", "fault", "4 uncorrected errors"),
        ("hwmon/hwmon0/temp1_input", "100000\n", "too-hot", "warning", "kernel.temp1_crit is 100000"),
    ] {
        let machine = Machine::new(&format!("{BUSY_MI210} {BUSY_MI210}")).mock("hip").under("MOCK_CARDS=2");
        machine.write(&format!("{FIRST}/ras/gpu_vram_bad_pages"), "0x00000001 : 0x00001000 : R\n".repeat(70));
        machine.write(&format!("sys/bus/pci/devices/0000:23:00.0/{file}"), content);
        judge(&machine, &[id], health, evidence);
    }
}

#[test]
fn an_old_amdgpu_that_reports_every_bad_page_as_failed_causes_only_a_warning() {
    let machine = Machine::new(&format!("{BUSY_MI210} {BUSY_MI210}")).mock("hip").under("MOCK_CARDS=2");
    machine.write("sys/bus/pci/devices/0000:23:00.0/ras/gpu_vram_bad_pages", "0x00123456 : 0x00001000 : F\n");
    machine.write("sys/module/amdgpu/version", "6.7.0");
    judge(&machine, &["repair-pending"], "warning", "cannot report whether");
    machine.write("sys/module/amdgpu/version", "6.10.5");
    judge(&machine, &["memory-worn-out"], "fault", "cannot be retired");
}

#[test]
fn each_of_sysmans_signals_has_its_verdict() {
    let machine = Machine::new("b580 b580").mock("level_zero").under("MOCK_CARDS=2 MOCK_MODEL=b580");
    judge(&machine.under("MOCK_CORRECTED=0,9"), &[], "ok", "No fault found");
    judge(&machine.under("MOCK_UNPRIVILEGED=1 MOCK_UNCORRECTED=0,1"), &[], "ok", "No fault found");
    judge(&machine.under("MOCK_UNCORRECTED=0,1"), &["uncorrected-errors"], "fault", "ze.sysman.ras.uncorrectable is 1");
    judge(&machine.under("MOCK_RESET=0,1"), &["reset-needed"], "fault", "wedged");
    judge(&machine.under("MOCK_STATE=1,6"), &["reset-needed"], "fault", "wedged");
    judge(&machine.faults("zesDeviceGetState#2=0x70000001"), &["reset-needed"], "fault", "lost the GPU");
    judge(&machine.faults("zesDeviceGetState#2=0x7ffffffe"), &["health-unknown"], "", "zesDeviceGetState");
    // Without privileges the sensor reads 0.
    machine.under("MOCK_UNPRIVILEGED=1").run("-q temperature").exits(1);
    machine.run("-q temperature").prints("42\n42\n");
}

#[test]
fn check_gives_the_reason_and_rejects_a_value_that_would_always_pass() {
    let machine = Machine::nvidia(1).under("MOCK_UNCORRECTED=2");
    machine.run("check health!=fault").exits(1).shows(&["found fault (2 uncorrected errors since the driver loaded)"]);
    machine.run("check health!=failed").exits(2).says(&["one of ok, warning, fault"]);
}

/// Reading `xgmi_error` clears the GPU's error record.
#[test]
fn xgmi_error_is_never_opened() {
    let machine = Machine::new(BUSY_MI210).mock("hip");
    let was_opened = |file: &str| {
        let watcher = inotify::init(CreateFlags::NONBLOCK).unwrap();
        let path = machine.write(&format!("{FIRST}/{file}"), "0\n");
        inotify::add_watch(&watcher, path, WatchFlags::OPEN).unwrap();
        for arguments in ["", "--json --active", "status", "doctor", "topo", "pick", "-f prometheus"] {
            machine.run(arguments);
        }
        rustix::io::read(&watcher, &mut [0; 4096]).is_ok()
    };
    assert!(was_opened("gpu_busy_percent"));
    assert!(!was_opened("xgmi_error") && !was_opened("pcie_bw"));
}
