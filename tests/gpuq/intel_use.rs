//! Utilization and power on i915 and xe, from synthetic fdinfo and hwmon files that change between two samples.

use crate::support::{Machine, Run, mock};

const GPU_DIR: &str = "sys/bus/pci/devices/0000:13:00.0";

fn xe(client: u32, cycles: u64, total: u64) -> String {
    format!(
        "drm-driver:\txe\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:13:00.0\ndrm-total-system:\t4 MiB\n\
         drm-total-vram0:\t600 MiB\ndrm-cycles-rcs:\t0\ndrm-total-cycles-rcs:\t{total}\n\
         drm-cycles-ccs:\t{cycles}\ndrm-total-cycles-ccs:\t{total}\ndrm-engine-capacity-ccs:\t2\n"
    )
}

fn i915(nanoseconds: u64) -> String {
    format!(
        "drm-driver:\ti915\ndrm-client-id:\t5\ndrm-pdev:\t0000:13:00.0\ndrm-total-system0:\t8 MiB\n\
         drm-total-local0:\t307200 KiB\ndrm-engine-render:\t{nanoseconds} ns\ndrm-engine-video:\t0 ns\n\
         drm-engine-capacity-video:\t2\n"
    )
}

/// Runs gpuq, and writes the new content of each file in `changes` while gpuq sleeps between two samples. Each sleep
/// adds a line to the file `waits`.
pub fn run_changing(machine: &Machine, arguments: &str, changes: &[(&str, String)]) -> Run {
    let mut line = format!("echo >> {}", machine.path("waits").display());
    for (number, (file, content)) in changes.iter().enumerate() {
        let next = machine.write(&format!("next{number}"), content);
        line += &format!(" && cp {} {}", next.display(), machine.path(file).display());
    }
    machine.env("LD_PRELOAD", mock("between_samples")).env("MOCK_MEANWHILE", line).run(arguments)
}

fn with_two_xe_clients() -> (Machine, [(&'static str, String); 2]) {
    let machine = Machine::new("b580");
    machine.add_process(10, "llama-server", 1000, &[("/dev/dri/renderD128", &xe(1, 1000, 50_000))]);
    machine.add_process(11, "ffmpeg", 1000, &[("/dev/dri/renderD128", &xe(2, 0, 50_000))]);
    (machine, [("proc/10/fdinfo/3", xe(1, 2000, 51_000)), ("proc/11/fdinfo/3", xe(2, 240, 51_000))])
}

#[test]
fn xe_counts_cycles_over_all_its_clients_and_engines() {
    let (machine, changes) = with_two_xe_clients();
    machine.set_pid_namespace(true);
    machine.write(&format!("{GPU_DIR}/hwmon/hwmon3/temp2_input"), "58000\n");
    machine.write(&format!("{GPU_DIR}/tile0/gt0/freq0/cur_freq"), "2850\n");
    machine.write(&format!("{GPU_DIR}/tile0/gt0/freq0/throttle/reason_pl1"), "1\n");
    run_changing(&machine, "status", &changes).exits(0).shows(&["62% 58 °C", "0 10 trainer 600.0 MiB llama-server"]);
    machine.run("-q compute.clock_now,throttled_by,process_count").prints("2850|power_cap|2\n");
}

#[test]
fn utilization_is_a_lower_bound_if_other_clients_may_be_invisible() {
    let (machine, changes) = with_two_xe_clients();
    machine.set_pid_namespace(false);
    run_changing(&machine, "status", &changes).exits(0).shows(&["≥62%"]);
    machine.run("-q process_count").exits(1).says(&["at least 2"]);
}

#[test]
fn i915_counts_nanoseconds_and_hwmon_microjoules() {
    let machine = Machine::new("b580,driver=i915,device=0x56a0");
    machine.add_process(10, "blender", 1000, &[("/dev/dri/renderD128", &i915(0))]);
    machine.write(&format!("{GPU_DIR}/drm/card1/gt_cur_freq_mhz"), "2400\n");
    machine.write(&format!("{GPU_DIR}/hwmon/hwmon2/temp1_input"), "47000\n");
    machine.write(&format!("{GPU_DIR}/hwmon/hwmon2/power1_max"), "190000000\n");
    let energy = format!("{GPU_DIR}/hwmon/hwmon2/energy1_input");
    machine.write(&energy, "5000000\n");
    let changes = [("proc/10/fdinfo/3", i915(50_000_000)), (&energy, "20000000\n".into())];
    let run = run_changing(&machine, "status --json", &changes).exits(0);
    let gpu = &run.json()["gpus"][0];
    // During one interval of at least 100 ms, the engine's busy time rose by 50 ms and the energy by 15 J.
    let (busy, watts) = (gpu["utilization"].as_f64().unwrap(), gpu["power"]["draw"].as_f64().unwrap());
    assert!((1.0..=50.0).contains(&busy) && (0.5..2.0).contains(&(watts / busy / 3.0)), "{run}");
    machine.run("-q temperature,compute.clock_now,power.limit").prints("47|2400|190\n");
    assert_eq!(gpu["processes"][0]["memory"], 300 << 20);
}

#[test]
fn two_samples_are_taken_only_for_a_key_that_is_requested_by_name() {
    let (machine, changes) = with_two_xe_clients();
    assert!(machine.gpus("")[0]["missing"]["utilization"].as_str().unwrap().starts_with("needs two samples"));
    for arguments in ["", "--json", "doctor", "pick", "-f prometheus", "-q processes,temperature"] {
        run_changing(&machine, arguments, &[]);
    }
    assert!(!machine.path("waits").exists());
    run_changing(&machine, "-q utilization", &changes).prints("62\n");
}

#[test]
fn all_gpus_share_one_wait_between_samples() {
    let machine = Machine::new("b580 b580 b580");
    for gpu in 1..=3 {
        machine.write(&format!("sys/bus/pci/devices/0000:{gpu}3:00.0/hwmon/hwmon{gpu}/energy1_input"), "5");
    }
    run_changing(&machine, "status", &[]).exits(0);
    assert_eq!(std::fs::read_to_string(machine.path("waits")).unwrap(), "\n");
}

#[test]
fn a_gpu_is_idle_only_if_its_media_engines_are_too() {
    for (media_idle_ms, utilization) in [("9000", "0\n"), ("5", "\n")] {
        let machine = Machine::new("b580");
        machine.set_pid_namespace(false);
        let files = [0, 1].map(|gt| format!("{GPU_DIR}/tile0/gt{gt}/gtidle/idle_residency_ms"));
        files.iter().for_each(|file| _ = machine.write(file, "5"));
        let changes = [(files[0].as_str(), "9000".into()), (&files[1], media_idle_ms.into())];
        run_changing(&machine, "-q utilization", &changes).prints(utilization);
    }
}
