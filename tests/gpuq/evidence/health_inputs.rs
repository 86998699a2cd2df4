//! Each health input is removed, zeroed or given an impossible value in turn. A GPU is never `ok` without a reading.

use super::{FIRST, SECOND};
use crate::health::judge;
use crate::support::{Machine, examine, mock};

/// Returns the GPU's health and the checks that ran.
fn verdict(machine: &Machine) -> (String, String) {
    let run = machine.run("-q health,health_checked");
    let (health, checked) = run.out.trim_end_matches('\n').split_once('\t').unwrap();
    (health.into(), checked.into())
}

/// Asserts that each health check runs only when one of its inputs is present.
///
/// `inputs` pairs each input with the check that it enables, or with an empty string if it enables none. `with_only`
/// builds a machine that has only the given inputs.
#[track_caller]
fn assert_each_input_counts(inputs: &[(&str, &str)], with_only: impl Fn(&[&str]) -> Machine) {
    let expected = |present: &[&str]| {
        let checks = inputs.iter().filter(|(name, check)| present.contains(name) && !check.is_empty());
        let mut checks: Vec<&str> = checks.map(|(_, check)| *check).collect();
        checks.dedup();
        (if checks.is_empty() { "" } else { "ok" }.into(), checks.join(","))
    };
    let all: Vec<&str> = inputs.iter().map(|(name, _)| *name).collect();
    let mut subsets = vec![all.clone(), Vec::new()];
    for name in &all {
        subsets.extend([vec![*name], all.iter().copied().filter(|other| other != name).collect()]);
    }
    for present in subsets {
        assert_eq!(verdict(&with_only(&present)), expected(&present), "{present:?}");
    }
}

/// Writes the first GPU's `files` that are listed in `present`, and removes the others.
fn with_files(machine: &Machine, files: &[(&str, &str)], present: &[&str]) -> Machine {
    for (file, content) in files {
        machine.write(&format!("{FIRST}/{file}"), content);
        if !present.contains(file) {
            machine.remove(&format!("{FIRST}/{file}"));
        }
    }
    machine.clone()
}

const NVML_CALLS: [(&str, &str); 10] = [
    ("nvmlDeviceGetTotalEccErrors", "ecc"),
    ("nvmlDeviceGetRemappedRows", "bad_pages"),
    ("nvmlDeviceGetRepairStatus", "bad_pages"),
    ("nvmlDeviceGetUnrepairableMemoryFlag_v1", "bad_pages"),
    ("nvmlDeviceGetSramEccErrorStatus", "sram"),
    ("nvmlDeviceGetFieldValues", "recovery"),
    ("nvmlDeviceGetGpuFabricInfo", ""),
    ("nvmlDeviceGetCurrentClocksEventReasons", "throttling"),
    ("nvmlDeviceGetTemperature", "temperature"),
    ("nvmlDeviceGetTemperatureThreshold", ""),
];

/// Returns a machine on which each of the `calls` that is not listed in `present` fails with `code`.
fn with_calls(machine: &Machine, calls: &[(&str, &str)], present: &[&str], code: &str) -> Machine {
    let absent = calls.iter().filter(|(call, _)| !present.contains(call));
    machine.faults(&absent.map(|(call, _)| format!("{call}={code}")).collect::<Vec<_>>().join(","))
}

#[test]
fn each_of_nvidias_inputs_counts_only_when_it_is_read() {
    let machine = Machine::nvidia(1);
    // NVML returns 3 for a call that is not supported, and 4 for a call that needs root.
    for code in ["3", "4"] {
        assert_each_input_counts(&NVML_CALLS, |present| with_calls(&machine, &NVML_CALLS, present, code));
    }
}

const HWMON: [(&str, &str); 6] = [
    ("hwmon/hwmon0/temp1_input", "50000"),
    ("hwmon/hwmon0/temp1_crit", "100000"),
    ("hwmon/hwmon0/temp2_input", "55000"),
    ("hwmon/hwmon0/temp2_crit", "110000"),
    ("hwmon/hwmon0/temp3_input", "45000"),
    ("hwmon/hwmon0/temp3_crit", "95000"),
];

fn hwmon_inputs() -> [(&'static str, &'static str); 6] {
    HWMON.map(|(file, _)| (file, if file.ends_with("input") { "temperature" } else { "" }))
}

#[test]
fn each_of_amds_inputs_counts_only_when_it_is_read() {
    let (machine, ras) =
        (Machine::new("mi210"), [("ras/umc_err_count", "ue: 0\nce: 0"), ("ras/gpu_vram_bad_pages", "")]);
    let inputs = [&[(ras[0].0, "ecc"), (ras[1].0, "bad_pages")][..], &hwmon_inputs()].concat();
    assert_each_input_counts(&inputs, |present| with_files(&machine, &[&ras[..], &HWMON].concat(), present));
}

#[test]
fn each_of_intels_inputs_counts_only_when_it_is_read() {
    let machine = Machine::new("b580").mock("level_zero").env("MOCK_MODEL", "b580");
    let calls = [
        ("zesDeviceEnumRasErrorSets", "ecc"),
        ("zesDeviceGetState", "recovery"),
        ("zesDeviceEnumTemperatureSensors", "temperature"),
    ];
    assert_each_input_counts(&[&calls[..], &hwmon_inputs()].concat(), |present| {
        with_calls(&with_files(&machine, &HWMON, present), &calls, present, "0x78000003")
    });
}

#[test]
fn a_temperature_or_a_limit_of_zero_is_not_a_reading() {
    let nvidia = with_calls(&Machine::nvidia(1), &NVML_CALLS, &[NVML_CALLS[8].0, NVML_CALLS[9].0], "3");
    let (amd, intel) = (Machine::new("mi210"), Machine::new("b580"));
    for (now, limit, health) in
        [(0, 0, ""), (0, 90, ""), (511, 90, ""), (50, 0, "ok"), (120, 0, "warning"), (120, 255, "warning")]
    {
        let expected = (health.to_owned(), if health.is_empty() { "" } else { "temperature" }.to_owned());
        assert_eq!(verdict(&nvidia.under(&format!("MOCK_CELSIUS={now} MOCK_SLOWDOWN={limit}"))), expected);
        for (machine, sensor) in
            [&amd, &intel].into_iter().flat_map(|machine| HWMON.chunks(2).map(move |pair| (machine, pair)))
        {
            let (now, limit) = ((now * 1000).to_string(), (limit * 1000).to_string());
            with_files(machine, &HWMON, &[]);
            let files = [(sensor[0].0, now.as_str()), (sensor[1].0, &limit)];
            assert_eq!(verdict(&with_files(machine, &files, &[sensor[0].0, sensor[1].0])), expected, "{files:?}");
        }
    }
}

#[test]
fn an_empty_kernel_log_alone_is_not_evidence() {
    let machine = with_calls(&Machine::nvidia(1), &NVML_CALLS, &[], "3");
    machine.write("dev/kmsg", "");
    assert_eq!(verdict(&machine), (String::new(), "xid".into()));
}

#[test]
fn an_apu_with_no_critical_temperature_passes() {
    for model in ["apu", "halo"] {
        Machine::new(&format!("{model},temp1_input=99000")).run("check health=ok").exits(0);
    }
}

#[test]
fn doctor_says_what_it_checked_and_what_it_could_not() {
    let machine = Machine::nvidia(2).faults("nvmlDeviceGetTotalEccErrors#4=3,nvmlDeviceGetSramEccErrorStatus=4");
    let run = machine.run("doctor").exits(0).shows(&[
        "\nHealth checks: ecc on GPU 0; bad_pages, recovery, throttling, temperature.\n",
        "\nNot checked: sram (the driver needs root); xid (there is no kernel log at /dev/kmsg); ecc on GPU 1 (the",
    ]);
    assert!(run.out.ends_with("\nNo fault found.\n"), "{run}");
    assert_eq!(machine.run("doctor --json").json()["gpus"][0]["not_checked"]["sram"], "the driver needs root");
}

#[test]
fn only_an_active_doctor_takes_the_time_to_validate_the_inforom() {
    let machine = Machine::nvidia(1).env("MOCK_INFOROM", "14");
    machine.run("doctor --active").exits(0).shows(&["warning [inforom-corrupt]"]);
    assert!(!machine.calls("doctor").contains(&"nvmlDeviceValidateInforom".into()));
    for command in ["", "--json", "status", "pick", "check health=ok"] {
        assert!(!machine.calls(command).contains(&"nvmlDeviceValidateInforom".into()), "{command}");
    }
}

fn two_instincts() -> Machine {
    let gpu = "mi210,temp1_input=50000,ras=umc:0:0";
    let machine = Machine::new(&format!("{gpu} {gpu}")).mock("hip").env("MOCK_CARDS", "2");
    machine.env("LD_PRELOAD", mock("kernel_reads"))
}

fn write_bad_pages(machine: &Machine, flags: &str) {
    let lines = flags.chars().enumerate().map(|(page, flag)| format!("{page:#010x} : 0x00001000 : {flag}\n"));
    machine.write(&format!("{SECOND}/ras/gpu_vram_bad_pages"), lines.collect::<String>());
}

#[test]
fn every_bad_page_is_read() {
    let machine = two_instincts();
    for retired in [32, 400] {
        write_bad_pages(&machine, &("R".repeat(retired) + "PPPPFFFF"));
        let keys = "kernel.ras.retired_pages,kernel.ras.pending_pages,kernel.ras.failed_pages,health";
        machine.run(&format!("-d 1 -q {keys}")).prints(&format!("{retired}|4|4|fault\n"));
    }
    machine.write(&format!("{SECOND}/ras/gpu_vram_bad_pages"), "0x00000001 : 0x00001000 : ?\n");
    judge(&machine, &["health-unknown"], "", "cannot be read");
}

#[test]
fn a_proc_file_is_read_to_its_end() {
    let machine = Machine::new("b580").env("LD_PRELOAD", mock("kernel_reads"));
    let fdinfo = "drm-other:\t0\n".repeat(400) + "drm-client-id:\t5\ndrm-total-vram0:\t600 MiB\n";
    machine.add_process(40, "train", 0, &[("/dev/dri/renderD128", &fdinfo)]);
    assert_eq!(machine.run("-q processes --json").json()[0]["processes"][0]["memory"], 600 << 20);
}

#[test]
fn too_many_bad_pages_are_a_fault() {
    let machine = two_instincts();
    write_bad_pages(&machine, &"R".repeat(656));
    judge(&machine, &["memory-worn-out"], "fault", "the threshold is at most 655");
    write_bad_pages(&machine, &"R".repeat(130));
    judge(&machine, &[], "ok", "No fault found");
    machine.write("dev/kmsg", "4,1,5,-;amdgpu 0000:23:00.0: amdgpu: RAS records:130 exceeds 90% of threshold:140\n");
    judge(&machine, &[], "ok", "No fault found");
    machine.write("dev/kmsg", "3,1,5,-;amdgpu 0000:23:00.0: amdgpu: RAS records:130 exceed threshold:128\n");
    judge(&machine, &["memory-worn-out"], "fault", "the kernel log reports that the threshold was exceeded");
    machine.remove("dev/kmsg");
    machine.write("sys/module/amdgpu/parameters/bad_page_threshold", "100\n");
    judge(&machine, &["memory-worn-out"], "fault", "the threshold is at most 100");
}

#[test]
fn an_mi200_has_a_threshold_of_128_pages_on_a_new_kernel() {
    let machine = two_instincts();
    machine.write("proc/sys/kernel/osrelease", "6.16.0");
    machine.write("sys/module/amdgpu/parameters/bad_page_threshold", "-1\n");
    write_bad_pages(&machine, &"R".repeat(129));
    judge(&machine, &["memory-worn-out"], "fault", "the threshold is at most 128");
}

#[test]
fn an_empty_list_of_bad_pages_is_not_evidence_if_retirement_is_off() {
    let machine = Machine::new("mi210");
    machine.write(&format!("{FIRST}/ras/gpu_vram_bad_pages"), "");
    assert_eq!(verdict(&machine), ("ok".into(), "bad_pages".into()));
    machine.write("sys/module/amdgpu/parameters/bad_page_threshold", "0\n");
    assert_eq!(verdict(&machine), (String::new(), String::new()));
}

#[test]
fn a_wrapped_counter_does_not_hide_another_blocks_errors() {
    let machine = Machine::new("mi210,ras=umc:5:0");
    machine.write(&format!("{FIRST}/ras/gfx_err_count"), format!("ue: {}\nce: 0\n", u64::MAX));
    machine.run("-q health,ecc.uncorrected").prints("fault|5\n");
}

#[test]
fn heat_that_throttles_an_intel_gpu_is_a_warning() {
    let machine = Machine::new("b580");
    machine.write(&format!("{FIRST}/tile0/gt0/freq0/throttle/reason_pl2"), "1");
    assert_eq!(verdict(&machine), (String::new(), "throttling".into()));
    machine.write(&format!("{FIRST}/tile0/gt0/freq0/throttle/reason_prochot"), "1");
    machine.run("-q health,health_reason").prints("warning|it is throttled because of heat\n");
}

#[test]
fn an_older_snapshot_loses_an_ok_that_its_readings_do_not_support() {
    for (kernel, health) in [
        (r#"{"temp1_input": 120000, "temp1_crit": 0}"#, "warning\n"),
        (r#"{"temp1_crit": 100000}"#, "\n"),
        (r#"{"temp1_input": 50000, "temp1_crit": 0}"#, "ok\n"),
    ] {
        let machine = Machine::new("");
        let gpu = format!(r#"{{"index": 0, "vendor": "amd", "health": "ok", "kernel": {kernel}}}"#);
        machine.write("old.json", format!(r#"{{"schema": 1, "gpus": [{gpu}]}}"#));
        machine.run("--from old.json -q health").prints(health);
    }
}

#[test]
fn rhels_backported_amdgpu_may_report_every_page_as_failed() {
    let machine = two_instincts();
    machine.write("sys/module/amdgpu/initstate", "live");
    machine.write("proc/sys/kernel/osrelease", "5.14.0-427.13.1.el9_4.x86_64");
    write_bad_pages(&machine, "F");
    judge(&machine, &["repair-pending"], "warning", "cannot report whether");
}

#[test]
fn an_xgmi_link_that_is_down_is_a_warning() {
    let machine = two_instincts();
    let write = |states: [u16; 8]| {
        let file = [&[0, 0, 1, 7][..], &[0; 260], &states.map(u16::to_le_bytes).concat()].concat();
        machine.write(&format!("{SECOND}/gpu_metrics"), file);
    };
    write([0xffff, 1, 1, 0, 1, 1, 1, 1]);
    judge(&machine, &["xgmi-links-down"], "warning", "only 6 of its 7 xGMI links");
    for healthy in [[0xffff, 1, 1, 1, 1, 1, 1, 1], [0xffff; 8], [2; 8], [0; 8]] {
        write(healthy);
        examine(&machine, &[], 0);
    }
    let all_up = [&[0, 0, 1, 7][..], &[0; 260], &[1, 0].repeat(8)].concat();
    machine.write(&format!("{FIRST}/gpu_metrics"), all_up);
    judge(&machine, &["xgmi-links-down"], "warning", "only 0 of its 8 xGMI links");
}

#[test]
fn the_remedy_for_amd_clears_the_error_count() {
    Machine::new("mi210,ras=umc:2:0").run("doctor").shows(&["reboot, or reload amdgpu"]).lacks(&["reset"]);
}
