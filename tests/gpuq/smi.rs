//! `gpuq smi`. The formats are those of nvidia-smi 580, with which `tests/nvidia/compare-smi` compares a real GPU.

use std::fs;

use crate::status::BUSY_MI210;
use crate::support::{GPUQ, Machine, fetched, project};

/// Each field with its value on the NVML mock and on a synthetic MI210.
const FIELDS: &str = "\
index|0|0
count|1|1
name|NVIDIA H200|MI210
uuid|GPU-11111111-2222-3333-4444-000000000001|GPU-abcdef0123456701
serial|1001|S1
driver_version|580.178.04|6.12.12
vbios_version|96.00.A5.00.1A|113-D67
compute_cap|9.0|[N/A]
compute_mode|Default|[N/A]
persistence_mode|Enabled|[N/A]
mig.mode.current|Disabled|[N/A]
pstate|P2|[N/A]
display_active|Disabled|[N/A]
display_mode|[Requested functionality has been deprecated]|[N/A]
display_attached|Yes|[N/A]
pci.bus_id|00000000:13:00.0|00000000:13:00.0
pci.domain|0x0000|0x0000
pci.bus|0x13|0x13
pci.device|0x00|0x00
pci.device_id|0x233510DE|[N/A]
pci.sub_device_id|0x18BF10DE|[N/A]
pcie.link.gen.current|4|4
pcie.link.gen.gpucurrent|4|4
pcie.link.gen.max|4|4
pcie.link.gen.gpumax|6|4
pcie.link.gen.hostmax|[N/A]|3
pcie.link.width.current|16|16
pcie.link.width.max|16|16
memory.total|143771 MiB|65520 MiB
memory.reserved|616 MiB|[N/A]
memory.used|1024 MiB|31000 MiB
memory.free|142132 MiB|34520 MiB
utilization.gpu|0 %|95 %
utilization.memory|77 %|41 %
utilization.encoder|11 %|[N/A]
utilization.decoder|12 %|[N/A]
encoder.stats.sessionCount|3|[N/A]
encoder.stats.averageFps|60|[N/A]
encoder.stats.averageLatency|900|[N/A]
temperature.gpu|31|61
temperature.memory|82|58
fan.speed|37 %|20 %
power.draw|76.54 W|287.50 W
power.draw.average|185.00 W|287.50 W
power.draw.instant|186.00 W|[N/A]
power.limit|700.00 W|300.00 W
enforced.power.limit|650.00 W|300.00 W
power.default_limit|690.00 W|[N/A]
power.min_limit|200.00 W|[N/A]
power.max_limit|710.00 W|[N/A]
clocks.current.graphics|344 MHz|1650 MHz
clocks.current.sm|345 MHz|1650 MHz
clocks.current.memory|346 MHz|1200 MHz
clocks.current.video|347 MHz|[N/A]
clocks.max.graphics|1980 MHz|1700 MHz
clocks.max.sm|1980 MHz|1700 MHz
clocks.max.memory|3201 MHz|1600 MHz
clocks_event_reasons.active|0x0000000000000044|[N/A]
clocks_event_reasons.gpu_idle|Not Active|[N/A]
clocks_event_reasons.applications_clocks_setting|Not Active|[N/A]
clocks_event_reasons.sw_power_cap|Active|[N/A]
clocks_event_reasons.hw_slowdown|Not Active|[N/A]
clocks_event_reasons.hw_thermal_slowdown|Active|[N/A]
clocks_event_reasons.hw_power_brake_slowdown|Not Active|[N/A]
clocks_event_reasons.sw_thermal_slowdown|Not Active|[N/A]
clocks_event_reasons.sync_boost|Not Active|[N/A]
ecc.mode.current|Enabled|Enabled
ecc.errors.corrected.volatile.total|0|9
ecc.errors.uncorrected.volatile.total|0|0
ecc.errors.corrected.aggregate.total|999|[N/A]
ecc.errors.uncorrected.aggregate.total|1000|[N/A]
retired_pages.single_bit_ecc.count|4|[N/A]
retired_pages.double_bit.count|1|[N/A]
retired_pages.pending|No|[N/A]
mig.mode.pending|Disabled|[N/A]
clocks.applications.graphics|1500 MHz|[N/A]
clocks.applications.memory|1502 MHz|[N/A]
remapped_rows.correctable|1|[N/A]
remapped_rows.uncorrectable|0|[N/A]
remapped_rows.pending|No|[N/A]
remapped_rows.failure|No|[N/A]";

fn query(fields: &str) -> String {
    format!("smi --query-gpu={fields} --format=csv,noheader")
}

#[test]
fn each_field_has_its_value_and_is_in_the_manual() {
    let extra = "product_name=MI210,serial_number=S1,vbios_version=113-D67,temp3_input=58000,via=0000:00:01.0";
    let amd = Machine::new(&format!("{BUSY_MI210},{extra}"));
    amd.write("sys/module/amdgpu/version", "6.12.12");
    let files = "echo 41 >mem_busy_percent; echo '8.0 GT/s PCIe' >../max_link_speed; cd hwmon/*; echo 51 >pwm1";
    amd.shell(&format!("cd -P sys/bus/pci/devices/0000:13:00.0; {files}; echo 1200000000 >freq2_input")).exits(0);
    let rows: Vec<Vec<&str>> = FIELDS.lines().map(|line| line.split('|').collect()).collect();
    let names = rows.iter().map(|row| row[0]).collect::<Vec<_>>().join(",");
    for (column, machine) in [(1, Machine::nvidia(1).under("MOCK_EVENTS=0x44 MOCK_RETIRED=5")), (2, amd)] {
        let output = machine.run(&query(&names)).exits(0).out;
        let wrong: Vec<_> =
            rows.iter().zip(output.trim_end().split(", ")).filter(|(row, value)| row[column] != *value).collect();
        assert!(wrong.is_empty() && output.split(", ").count() == rows.len(), "{wrong:?}");
    }
    let (source, manual) = (
        fs::read_to_string(project("src/cli/smi/fields.rs")).unwrap(),
        fs::read_to_string(project("docs/smi.md")).unwrap(),
    );
    for names in source.lines().filter_map(|line| line.strip_prefix("    \"")?.split('"').next()) {
        assert!(names == "timestamp" || rows.iter().any(|row| names.split(' ').next() == Some(row[0])), "{names}");
        assert!(
            names
                .split(' ')
                .all(|name| manual.contains(&format!("`{}`", name.trim_start_matches("clocks_event_reasons")))),
            "{names}"
        );
    }
}

#[test]
fn a_slot_limits_the_maximum_of_a_link() {
    let machine = Machine::new("mi210,width=8,speed=8.0,via=0000:00:01.0");
    let port = "cd -P sys/bus/pci/devices/0000:13:00.0/..; echo 8.0 GT/s >max_link_speed; echo 8 >max_link_width";
    machine.shell(port).exits(0);
    machine.run(&query("pcie.link.gen.max,pcie.link.gen.gpumax,pcie.link.width.max")).prints("3, 4, 8\n");
}

#[test]
fn headers_units_and_missing_values_follow_nvidia_smi() {
    let machine = Machine::nvidia(1).faults("nvmlDeviceGetFanSpeed=3,nvmlDeviceGetSerial=4");
    let (fields, header) = (
        "--query-gpu=gpu_name,memory.used,clocks.sm,fan.speed,gpu_serial,clocks_throttle_reasons.gpu_idle",
        "name, memory.used [MiB], clocks.current.sm [MHz], fan.speed [%], serial, clocks_event_reasons.gpu_idle\n",
    );
    let rest = "[N/A], [Insufficient Permissions], Active\n";
    machine.run(&format!("smi {fields}")).exits(0).prints(&format!("{header}NVIDIA H200, 1024 MiB, 345 MHz, {rest}"));
    machine
        .run(&format!("smi {fields} --format=csv,nounits"))
        .prints(&format!("{header}NVIDIA H200, 1024, 345, {rest}"));
    machine.env("MOCK_DRIVER", "550.54.15").run(&query("display_mode")).prints("Enabled\n");
    machine.env("MOCK_NAME", "a,\x1b[2J").run(&query("name")).shows(&["a?"]).omits(&["\x1b"]);
    let hour = |zone: &str| machine.env("TZ", zone).run(&query("timestamp")).out[11..13].parse::<u32>().unwrap();
    assert_ne!(hour("UTC0"), hour("EST5"));
    assert!(
        !machine.calls(&query("name,memory.free")).iter().any(|call| call.starts_with("cu") || call.contains("Clock"))
    );
}

#[test]
fn gpus_are_selected_and_listed_whatever_the_visibility_variable_says() {
    let machine = Machine::nvidia(3).env("CUDA_VISIBLE_DEVICES", "2");
    machine.run(&query("index,count")).prints("0, 3\n1, 3\n2, 3\n");
    for id in ["1", "1,1,7", "00000000:23:00.0", "23:00.0", "1002", "GPU-11111111-2222-3333-4444-000000000002"] {
        machine.run(&format!("{} -i {id}", query("index,count"))).exits(0).prints("1, 3\n");
    }
    for arguments in [format!("{} --id=3", query("index")), "smi -i 3".into()] {
        machine.run(&arguments).exits(6).prints("No devices were found\n");
    }
    Machine::nvidia(1).env("MOCK_MIG", "1").run("smi -L").prints(
        "GPU 0: NVIDIA H200 (UUID: GPU-11111111-2222-3333-4444-000000000001)\n  \
         MIG 1g.35gb     Device  0: (UUID: MIG-55555555-2222-3333-4444-000000000000)\n",
    );
    machine.run("smi").exits(0).prints(&machine.run("status").out);
    machine.run("smi -i 1").exits(0).prints(&machine.run("status -d 1").out);
}

#[test]
fn compute_processes_have_their_first_argument_only() {
    let nvidia = Machine::nvidia(1).env("MOCK_RUNNING", "0:c:10:700+0:g:11:30+0:c:9:-1");
    nvidia.add_process(10, "python3", 1000, &[]);
    let amd = Machine::new("mi210,processes=10:python3:1000:700");
    let arguments = "smi --query-compute-apps=pid,name,used_memory,gpu_bus_id --format=csv";
    let lines =
        "pid, process_name, used_gpu_memory [MiB], gpu_bus_id\n10, VLLM::EngineCore, 700 MiB, 00000000:13:00.0\n";
    for (machine, more) in [(nvidia, "9, [Not Found], [N/A], 00000000:13:00.0\n"), (amd, "")] {
        machine.write("proc/10/cmdline", "VLLM::EngineCore\0--token=SECRET\0");
        machine.run(arguments).exits(0).prints(&format!("{lines}{more}"));
        machine.run("-q * --json").omits(&["VLLM", "SECRET"]);
    }
}

#[test]
fn mistakes_and_failures_have_nvidia_smis_exit_codes() {
    let machine = Machine::nvidia(1);
    machine.run(&query("name,Nonsense")).exits(2).prints("Field \"Nonsense\" is not a valid field to query.\n\n");
    machine.run("smi --query-gpu=name --format=json").exits(2).prints("Format modifier is not recognized.\n");
    for option in ["-pm", "-lgc", "-q", "-r", "--gpu-reset", "topo", "-fdm", "--json"] {
        machine.run(&format!("smi {option} 1")).exits(2).prints("").says(&[option]);
    }
    machine.run("--query-gpu=name --format=csv").exits(2).says(&["gpuq smi --query-gpu"]);
    machine.run("smi -b opencl -L").exits(2);
    machine.run("smi -L -f missing/file").exits(255);
    for (faults, code) in [("nvmlInit_v2=9", 9), ("nvmlInit_v2=18", 18), ("nvmlInit_v2=crash", 255)] {
        machine.faults(faults).run(&query("name")).exits(code).prints("").says(&["nvml"]);
    }
    ["smi", "smi -i 0"].iter().for_each(|arguments| _ = machine.faults("nvmlInit_v2=18").run(arguments).exits(18));
    let unlisted = machine.faults("nvmlDeviceGetComputeRunningProcesses_v3=999");
    unlisted.run("smi --query-compute-apps=pid").exits(255).says(&["processes of GPU 0 are unknown"]);
    Machine::new("h200").run("smi -L").exits(12).prints("");
    Machine::new("").run("smi -L").exits(6).prints("No devices were found\n");
    let lost = Machine::nvidia(2).faults("nvmlDeviceGetHandleByIndex_v2#2=15");
    lost.run(&query("index")).exits(15).prints("0\n");
    lost.run(&format!("{} -i 0", query("index"))).exits(0).prints("0\n");
}

#[test]
fn a_link_named_nvidia_smi_logs_to_a_file_until_it_is_terminated() {
    let start =
        format!("ln -s {GPUQ} nvidia-smi; : >log; ./nvidia-smi --query-gpu=index --format=csv -lms 10 -f log &");
    let script = format!("{start} until (($(wc -l <log) > 2)); do sleep 0.02; done; kill $!; wait $! && head -3 log");
    Machine::nvidia(1).shell(&script).exits(0).prints("index\n0\n0\n");
}

#[test]
fn one_vendor_is_listed_in_the_order_of_its_variable() {
    let mixed = Machine::new("h200 mi210 mi300x,partitions=2").mock("nvml");
    mixed.run(&query("index,name")).prints("0, NVIDIA H200\n");
    let amd = format!("-b hip {}", query("index,pci.bus,memory.total"));
    mixed.env("ROCR_VISIBLE_DEVICES", "2").run(&amd).shows(&["0, 0x23, 65520 MiB\n1, 0x33, 98", "\n2, 0x33, 98"]);
    Machine::new("uhd770,pci=0000:00:02.0 mi210").run(&query("index,name")).prints("0, AMD device 0x740f\n");
    Machine::new("uhd770,pci=0000:00:02.0 b580").run(&query("index,pci.bus")).prints("0, 0x23\n1, 0x00\n");
}

#[test]
#[ignore = "needs Intel's driver"]
fn intels_tiles_are_numbered_as_in_the_affinity_mask_with_sid() {
    let machine = Machine::new("").intel(26, "pvc:4x16x8:2:2").env("ZE_AFFINITY_MASK", "1");
    machine.env("ZE_FLAT_DEVICE_HIERARCHY", "FLAT").run(&query("index")).prints("0\n1\n2\n3\n");
    machine.env("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE").run(&query("index")).prints("0\n1\n");
}

#[test]
#[ignore = "needs GPUtil"]
fn gputil_works_unchanged_with_gputil() {
    let program =
        "import GPUtil; print([(g.id, g.load, g.memoryFree) for g in GPUtil.getGPUs()], GPUtil.getAvailable())";
    let script = format!("mkdir bin; ln -s {GPUQ} bin/nvidia-smi; PATH=$PWD/bin:$PATH python3 -c '{program}'");
    let amd = Machine::new(&format!("{BUSY_MI210} mi210,gpu_busy_percent=0,used_mib=20"));
    amd.env("PYTHONPATH", fetched("gputil")).shell(&script).prints("[(0, 0.95, 34520.0), (1, 0.0, 65500.0)] [1]\n");
    Machine::nvidia(1).env("PYTHONPATH", fetched("gputil")).shell(&script).prints("[(0, 0.0, 142132.0)] [0]\n");
}
