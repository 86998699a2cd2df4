//! Values that a driver reports incorrectly, or that must be read from an alternative file.

use serde_json::Value as Json;

use super::FIRST;
use crate::support::Machine;

fn amd_client(vram_mib: u32, gtt_mib: u32) -> String {
    let (vram, gtt) = (vram_mib << 10, gtt_mib << 10);
    format!("drm-client-id:\t5\ndrm-pdev:\t0000:13:00.0\ndrm-memory-vram:\t{vram} KiB\ndrm-memory-gtt:\t{gtt} KiB\n")
}

fn memory_of_first_process(machine: &Machine) -> Json {
    machine.run("-q processes --json").json()[0]["processes"][0]["memory"].clone()
}

#[test]
fn an_intel_gpu_that_never_idled_is_not_at_zero_percent() {
    let machine = Machine::new("b580,driver=i915");
    machine.write(&format!("{FIRST}/drm/card0/power/rc6_residency_ms"), "81000");
    machine.run("-q utilization").prints("0\n");
    let fdinfo = "drm-client-id:\t5\ndrm-total-local0:\t900 MiB\ndrm-engine-compute:\t700000000 ns\n";
    machine.add_process(40, "train", 0, &[("/dev/dri/renderD128", fdinfo)]);
    machine.run("-q utilization").exits(1).says(&["no idle time was measured"]);
}

#[test]
fn raven_and_picasso_have_no_utilization() {
    for device in ["0x15d8", "0x15dd"] {
        Machine::new(&format!("apu,device={device},gpu_busy_percent=100")).run("-q utilization").exits(1);
    }
    Machine::new("apu,gpu_busy_percent=100").run("-q utilization").prints("100\n");
}

#[test]
fn a_process_on_an_apu_holds_both_vram_and_gtt() {
    for model in ["apu", "halo"] {
        let machine = Machine::new(model);
        machine.add_process(40, "ollama", 0, &[("/dev/kfd", ""), ("/dev/dri/renderD128", &amd_client(500, 20))]);
        assert_eq!(memory_of_first_process(&machine), 520 << 20);
        machine.write("sys/class/kfd/kfd/proc/40/vram_1001", (u64::MAX - (300 << 20)).to_string());
        assert_eq!(memory_of_first_process(&machine), 520 << 20);
    }
}

#[test]
fn an_impossible_value_is_unknown() {
    for (field, key) in [
        ("used_mib=70000", "memory.used"),
        ("temp1_input=511000", "temperature"),
        ("power1_average=65535000000", "power.draw"),
        ("freq1_input=65535000000", "compute.clock_now"),
        ("ras=umc:18446744073709551615:0", "ecc.uncorrected"),
    ] {
        let machine = Machine::new(&format!("mi210,{field}"));
        machine.run(&format!("-q {key}")).exits(1).says(&["impossible"]);
        machine.run("-q health").exits(1);
    }
    assert_eq!(memory_of_first_process(&Machine::nvidia(1).env("MOCK_RUNNING", "0:c:7:99999999")), Json::Null);
}

#[test]
fn a_process_count_of_zero_needs_evidence() {
    let chroot = Machine::new("b580");
    chroot.remove("proc/sys");
    chroot.run("-q process_count,utilization").exits(1).says(&["/proc is not mounted"]);

    let container = Machine::nvidia(1);
    container.write(".dockerenv", "");
    container.run("-q process_count").exits(1).says(&["outside this container"]);
    container.under("MOCK_TOTAL_MIB=1000 MOCK_FREE_MIB=999").run("-q process_count").prints("0\n");
}

#[test]
fn a_gpu_belongs_to_the_only_numa_node() {
    let machine = Machine::new("h200,numa=-1");
    for (online, node) in [("0", "0\n"), ("0-1", "\n")] {
        machine.write("sys/devices/system/node/online", online);
        machine.run("-q numa.node").prints(node);
    }
}

#[test]
fn a_gb10_has_the_systems_memory_without_cuda() {
    let machine = Machine::new("h200,device=0x2e12").mock("cuda").mock("nvml").env("MOCK_UNIFIED", "1");
    machine.write("proc/meminfo", format!("MemTotal: {} kB\nMemAvailable: {} kB\n", 120 << 20, 100 << 20));
    machine.run("status").exits(0).shows(&["20.0 / 120.0 GiB"]).lacks(&["Held by"]);
    assert!(!machine.calls("status").contains(&"cuInit".into()));
}

#[test]
fn the_power_limit_is_in_whichever_file_the_driver_has() {
    let machine = Machine::new("b580");
    for (file, watts) in [("power2_cap", 240), ("power1_cap", 230), ("power1_max", 190)] {
        machine.write(&format!("{FIRST}/hwmon/hwmon0/{file}"), format!("{watts}000000"));
        machine.run("-q power.limit").prints(&format!("{watts}\n"));
    }
}

#[test]
fn crescent_island_is_discrete_and_has_its_own_throttle_reasons() {
    let machine = Machine::new("b580,device=0x674c,pci=0000:00:02.0");
    for (reason, flag) in [("pl1", "0"), ("soc_thermal", "1"), ("pwrbrk", "1"), ("p0_freq", "1")] {
        machine.write(&format!("sys/bus/pci/devices/0000:00:02.0/tile0/gt0/freq0/throttle/reason_{reason}"), flag);
    }
    machine.run("-q integrated,throttled_by").prints("|power_brake,thermal\n");
}

#[test]
fn a_radeons_peak_depends_on_its_revision() {
    let peak = |fields: &str| Machine::new(&format!("rx7900xtx,{fields}")).run("-q compute.peak_fp32");
    peak("device=0x7480,revision=0xcf,gfx=110002,cus=32,mhz=2250").prints("21749760000000\n");
    // An RX 6600S, which has the device ID and the compute units of an RX 6600.
    peak("device=0x73ff,revision=0xcb,gfx=100302,cus=28").exits(1).says(&["revision 0xcb"]);
}

#[test]
fn status_shows_the_name_that_hip_would_report() {
    let machine = Machine::new("rx7900xtx,product_name=Board");
    machine
        .write("usr/share/libdrm/amdgpu.ids", "# list\n1.0.0\n744C,\tCC,\tOther\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n");
    machine.run("status").shows(&["AMD Radeon RX 7900 XTX"]);
}

#[test]
fn the_processes_of_any_drm_driver_are_listed() {
    let machine = Machine::new("");
    machine.add_chip_gpu("fec00000.v3d", "v3d");
    let fdinfo = "drm-driver:\tv3d\ndrm-client-id:\t5\ndrm-total-memory:\t64 MiB\n";
    machine.add_process(40, "llama", 0, &[("/dev/dri/renderD190", fdinfo)]);
    assert_eq!(memory_of_first_process(&machine), 64 << 20);
}

#[test]
fn nvlinks_errors_are_counters() {
    let machine = Machine::nvidia(1).under("MOCK_NVLINK=switch MOCK_LINK_ERRORS=1");
    let sample =
        |count| format!("gpuq_gpu_nvlink_recovery_errors_total{{gpu=\"0\",pci_address=\"0000:13:00.0\"}} {count}\n");
    machine.run("-f prometheus").shows(&[&sample(36)]);
    machine.env("MOCK_LINK_TOTALS", "1").run("-f prometheus").shows(&[&sample(59)]);
    machine.run("check health=ok").exits(0);
}
