//! `gpuq status`, and the keys for GPU usage in every output format.

use crate::support::Machine;

pub const BUSY_MI210: &str = "mi210,used_mib=31000,gpu_busy_percent=95,freq1_input=1650000000,temp1_input=61400,\
    temp1_crit=100000,temp2_input=74000,power1_average=287500000,power1_cap=300000000,ras=umc:0:7+gfx:0:2";

/// Returns busy GPUs with one process each. On GPU 0, the process holds all used memory. On the others, it holds
/// 512 MiB less than is used.
fn busy_h200s(count: usize) -> Machine {
    let machine = Machine::nvidia(count);
    let running: Vec<String> = (0..count)
        .map(|gpu| {
            machine.add_process(2034 + gpu as u32, "python3", 1000, &[("/dev/nvidiactl", "")]);
            format!("{gpu}:c:{}:{}", 2034 + gpu, (count - gpu) * 1024 - gpu.min(1) * 512)
        })
        .collect();
    let each = |value: &str| vec![value; count].join(",");
    let load = format!("MOCK_BUSY={} MOCK_MILLIWATTS={} MOCK_EVENTS={}", each("100"), each("687400"), each("4"));
    machine.under(&load).env("MOCK_RUNNING", running.join("+"))
}

#[test]
fn status_prints_the_driver_versions_and_two_tables() {
    busy_h200s(2).run("status").exits(0).prints(
        "nvidia 580.178.04, CUDA 13.0\n\
         GPU  NAME         ARCH   MEMORY           BUSY  TEMP   POWER        HEALTH\n\
         0    NVIDIA H200  sm_90  2.0 / 140.4 GiB  100%  31 °C  687 / 700 W  ok\n\
         1    NVIDIA H200  sm_90  1.0 / 140.4 GiB  100%  31 °C  687 / 700 W  ok\n\
         \n\
         GPU  PID   USER     MEMORY     PROGRAM\n\
         0    2034  trainer  2.0 GiB    python3\n\
         1    2035  trainer  512.0 MiB  python3\n\
         \n\
         Held by no listed process: 0.5 GiB on GPU 1\n",
    );
}

#[test]
fn eight_busy_gpus_fit_one_screen_whatever_their_name() {
    let machine = busy_h200s(8).env("CUDA_VISIBLE_DEVICES", "0,1");
    for gpu in 0..8 {
        let file = format!("proc/driver/nvidia/gpus/0000:{}3:00.0/information", gpu + 1);
        let name = "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition";
        machine.write(&file, std::fs::read_to_string(machine.path(&file)).unwrap().replace("NVIDIA H200", name));
    }
    let run = machine.on_terminal(80, "status").exits(0).shows(&["7 RTX PRO 6000 … sm_90", "GPU 2-7: hidden by"]);
    machine.run("status").shows(&["7 NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition sm_90"]);
    assert!(run.out.lines().count() <= 24 && run.out.lines().all(|line| line.chars().count() <= 80), "{run}");
}

#[test]
fn color_does_not_change_the_alignment() {
    let machine = busy_h200s(2).under("MOCK_UNCORRECTED=0,1");
    let colored = machine.env("CLICOLOR_FORCE", "1").run("status").shows(&["\x1b[32mok", "\x1b[31mfault"]);
    let without_codes: String = colored
        .out
        .split('\x1b')
        .map(|part| part.split_once('m').filter(|_| part.starts_with('[')).map_or(part, |(_, text)| text))
        .collect();
    machine.run("status").exits(0).prints(&without_codes);
}

#[test]
fn status_starts_no_compute_runtime_on_nvidia_or_amd() {
    let machine = Machine::new(&format!("h200 {BUSY_MI210}")).mock("nvml").mock("cuda").mock("hip");
    let machine = machine.mock("level_zero").mock("opencl");
    for options in ["", "--json", "-s", "-d 1", "-w utilization>50", "-w name~mi", "-w pci.width=16", "-w health=ok"] {
        let loads: Vec<_> =
            machine.calls(&format!("status {options}")).into_iter().filter(|call| call.starts_with("load-")).collect();
        assert_eq!(loads, ["load-nvml"], "{options}");
    }
    machine
        .run("status -w utilization>50")
        .exits(0)
        .shows(&["gfx90a 30.3 / 64.0 GiB 95% 61 °C 288 / 300 W ok"])
        .lacks(&["H200"]);
    // Only a runtime can report whether a GPU is usable.
    machine.run("status -w usable=true -d 0").shows(&["H200"]);
}

#[test]
fn a_sleeping_gpu_is_not_woken() {
    let machine = Machine::new(&format!("h200,power=suspended b580,power=suspended {BUSY_MI210},power=suspended"));
    let machine = machine.mock("nvml").mock("cuda").mock("level_zero");
    assert_eq!(machine.calls("status"), [""; 0]);
    machine.run("status").exits(0).shows(&["GPU 0-2: asleep, and was not woken"]).omits(&["95%", "°C", " ok"]);

    let one_awake = Machine::new("h200 h200,power=suspended").mock("nvml");
    one_awake.run("status").exits(0).shows(&["GPU 0: the vendor's library was not queried", "GPU 1: asleep"]);
}

#[test]
fn a_line_says_why_a_gpu_is_hidden_inaccessible_or_unhealthy() {
    let machine = Machine::new(&format!("{BUSY_MI210} {BUSY_MI210} {BUSY_MI210},ras=umc:2:0 mi210,driver=none"));
    machine.env("ROCR_VISIBLE_DEVICES", "0,2").run("status").exits(0).shows(&[
        "GPU 1: hidden by ROCR_VISIBLE_DEVICES=0,2\n",
        "GPU 2: fault: 2 uncorrected errors since the driver loaded\n",
        "GPU 3: inaccessible: no kernel driver is bound",
        "Held by no listed process: 30.3 GiB on each of GPU 0-2\n",
    ]);
    Machine::new("h200").run("status").exits(0).shows(&["GPU 0: health is unknown: NVML is not installed"]);
    Machine::new("h200,driver=nouveau").run("status").exits(1).shows(&["GPU 0: inaccessible: bound to nouveau"]);
    Machine::new("").run("status").exits(1).prints("").says(&["no GPU found"]);
}

#[test]
fn an_index_hides_a_gpu_only_when_cudas_order_is_known() {
    let mixed_models =
        Machine::new("h200 h200,device=0x2330").mock("nvml").under("MOCK_CARDS=2 CUDA_VISIBLE_DEVICES=1");
    mixed_models.run("status").exits(0).shows(&["CUDA_VISIBLE_DEVICES=1 hides some NVIDIA GPUs"]).lacks(&["hidden by"]);
    mixed_models
        .env("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        .run("status")
        .shows(&["GPU 0: hidden by CUDA_VISIBLE_DEVICES=1\n"]);
}

#[test]
fn a_library_failure_loses_only_that_librarys_values() {
    let machine = Machine::new(&format!("h200 {BUSY_MI210}")).mock("nvml").faults("nvmlDeviceGetPowerUsage=crash");
    let run = machine.run("status").exits(3).says(&["nvmlDeviceGetPowerUsage"]);
    run.shows(&["1.0 / 140.4 GiB 0% 31 °C - / 700 W unknown", "288 / 300 W ok"]);
}

#[test]
fn snapshots_give_the_same_output_and_a_fleet_names_its_hosts() {
    let machine = busy_h200s(2).under("MOCK_REMAP_PENDING=0,1");
    let live = machine.run("status").out;
    for (file, arguments) in [("a.json", "--json"), ("b.json", "status --json")] {
        machine.write(file, machine.run(arguments).exits(0).out);
        assert_eq!(machine.run(&format!("status --from {file}")).exits(0).timeless(), live);
    }
    machine.write("b.json", machine.run("status --json").out.replace("node1", "node2"));
    machine.run("status --from a.json --from b.json -d 1").exits(0).shows(&[
        "nvidia 580.178.04, CUDA 13.0 (2 hosts)\nHOST GPU NAME",
        "\nnode2 1 NVIDIA H200",
        "\nnode2 1 2035 trainer",
        "\nnode2: GPU 1: warning: a row of its memory is waiting to be remapped\n",
    ]);
}

#[test]
fn a_snapshot_that_predates_the_usage_keys_is_reported() {
    let from = format!("--from {}", crate::support::project("tests/snapshots/0.1.0-nvidia.json").display());
    let machine = Machine::new("");
    machine
        .run(&format!("status {from}"))
        .exits(0)
        .shows(&["/ 140.4 GiB - 34 °C - / 700 W unknown", "did not have this key"]);
    machine.run(&format!("check health!=fault {from}")).exits(1).shows(&["did not have this key"]);
}

#[test]
fn the_keys_work_in_every_format_and_by_nvidia_smis_names() {
    let machine = busy_h200s(1).under("MOCK_CORRECTED=12 MOCK_REPLAYS=5");
    machine
        .run("-q utilization.gpu,temperature.gpu,power.draw,compute.clock_now,throttled_by,process_count")
        .prints("100|31|687.4|345|power_cap|1\n");
    let process = r#"{"pid":2034,"user":"trainer","name":"python3","memory":1073741824,"job":null,"container":null,"started":null}"#;
    machine.run("-q processes").prints(&format!("{process}\n"));
    machine.run("-q processes --json").prints(&format!("[{{\"processes\":[{process}]}}]\n"));
    machine
        .run("-q utilization,power.draw,processes -f table")
        .shows(&["100% 687.4 W pid 2034, user trainer, name python3, memory 1 GiB"]);
    machine.run("").shows(&["0 Utilization 100%", "0 Process pid 2034", "0 Health ok"]).omits(&["SECRET"]);
    machine.run("check utilization>=90% temperature<80C power.draw<0.7kW throttled_by~power_cap").exits(0);
    machine.run("-f prometheus").shows(&[
        "gpuq_gpu_utilization_ratio{gpu=\"0\",pci_address=\"0000:13:00.0\"} 1\n",
        "gpuq_gpu_temperature_celsius{gpu=\"0\",pci_address=\"0000:13:00.0\"} 31\n",
        "gpuq_gpu_power_draw_watts{gpu=\"0\",pci_address=\"0000:13:00.0\"} 687.4\n",
        "gpuq_gpu_clock_hertz{gpu=\"0\",pci_address=\"0000:13:00.0\"} 345000000\n",
        "gpuq_gpu_processes{gpu=\"0\",pci_address=\"0000:13:00.0\"} 1\n",
        "gpuq_gpu_health{gpu=\"0\",pci_address=\"0000:13:00.0\",state=\"ok\"} 1\n\
         gpuq_gpu_health{gpu=\"0\",pci_address=\"0000:13:00.0\",state=\"warning\"} 0\n",
        "gpuq_gpu_throttled{gpu=\"0\",pci_address=\"0000:13:00.0\",reason=\"power_cap\"} 1\n",
        "_total counter\ngpuq_gpu_ecc_corrected_errors_total{gpu=\"0\",pci_address=\"0000:13:00.0\"} 12\n",
        "_total counter\ngpuq_gpu_pcie_replays_total{gpu=\"0\",pci_address=\"0000:13:00.0\"} 5\n",
    ]);
}

#[test]
fn diff_ignores_fluctuating_values_and_reports_a_fault() {
    let machine = Machine::nvidia(1);
    machine.write("idle.json", machine.run("--json").out);
    machine
        .write("busy.json", busy_h200s(1).under("MOCK_EVENTS=0x20 MOCK_CORRECTED=3 MOCK_CELSIUS=88").run("--json").out);
    machine.write("faulty.json", machine.under("MOCK_UNCORRECTED=1").run("--json").out);
    machine.run("diff idle.json busy.json").exits(0);
    machine.run("diff idle.json faulty.json").exits(1).shows(&["GPU 0 health ok fault"]);
}
