//! The `kernel.` keys.

use serde_json::{Value as Json, json};

use crate::intel_use::run_changing;
use crate::support::distinct::DISTINCT_RADEON;
use crate::support::{Checklist, Machine, mock};

fn expect_pci(checklist: &mut Checklist, gpu: &Json) {
    checklist.expect(
        gpu,
        json!({
            "address": "0000:23:00.0",
            "vendor": 0x1002,
            "device": 0x744c,
            "subsystem_vendor": 0x1da2,
            "subsystem_device": 1,
            "revision": 0xc8,
            "class": 0x030000,
            "driver": "amdgpu",
            "driver_version": "6.12.12",
            "runtime_status": "active",
            "numa_node": 5,
            "local_cpulist": "0-1",
            "current_link_speed": "8.0 GT/s PCIe",
            "max_link_speed": "16.0 GT/s PCIe",
            "current_link_width": 4,
            "max_link_width": 8,
            "bridges": ["pci0000:20", "0000:20:01.0"],
            "largest_bar": 512 << 20,
            "nodes": ["/dev/dri/renderD130"],
            "shared_nodes": ["/dev/kfd"],
        }),
    );
}

fn expect_amdgpu(checklist: &mut Checklist, gpu: &Json) {
    checklist.expect(
        gpu,
        json!({
            "mem_info_vram_total": 24560u64 << 20,
            "mem_info_vram_used": 256 << 20,
            "mem_info_gtt_total": 32u64 << 30,
            "mem_info_gtt_used": 64 << 20,
            "meminfo.MemAvailable": 777 << 10,
            "product_name": "Nitro",
            "serial_number": "S123",
            "vbios_version": "113-D70201",
            "power1_cap": 339000000,
            "current_memory_partition": "NPS1",
            "kfd.node": 3,
            "kfd.gpu_index": 2,
            "kfd.unique_id": "abcdef0123456702",
            "kfd.hive_id": "00000000000000ab",
            "kfd.gfx_target_version": 110000,
            "kfd.simd_count": 192,
            "kfd.simd_per_cu": 2,
            "kfd.max_waves_per_simd": 16,
            "kfd.wave_front_size": 32,
            "kfd.num_xcc": 6,
            "kfd.lds_size_in_kb": 160,
            "kfd.max_engine_clk_fcompute": 2526,
            "kfd.fw_version": 118,
            "kfd.capability": 671588992,
            "kfd.size_in_bytes": 24560u64 << 20,
            "kfd.width": 384,
            "kfd.mem_clk_max": 1249,
        }),
    );
}

fn expect_unusual_gpus(checklist: &mut Checklist) {
    let machine = Machine::new("b580 b580,function_of=0000:13:00.0 mi210,driver=none");
    machine.add_chip_gpu("fb000000.gpu", "panthor");
    machine.write("sys/module/amdgpu/version", "6.1.1");
    machine.write("sys/module/module/parameters/sig_enforce", "N");
    machine.write("sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", [6, 0, 0, 0, 1]);
    machine.write("sys/bus/pci/devices/0000:33:00.0/resource", "0x0 0x0 0x0\n".repeat(6));
    let snapshot = machine.run("-b kernel --json").json();
    checklist.expect(&snapshot["gpus"][0], json!({"virtual_functions": ["0000:23:00.0"]}));
    checklist.expect(
        &snapshot["gpus"][1],
        json!({"platform.device": "fb000000.gpu", "platform.compatible": "acme,panthor"}),
    );
    checklist.expect(
        &snapshot["unreachable"][0],
        json!({
            "unassigned_bars": [0, 2],
            "module.loaded": "amdgpu",
            "module.version": "6.1.1",
            "module.must_be_signed": false,
            "secure_boot": true,
        }),
    );
    machine.remove("sys/module/amdgpu");
    machine.write("lib/modules/6.8.0/modules.dep", "amdgpu.ko:");
    machine.write("lib/modules/6.8.0/amdgpu.ko", "");
    machine.write("var/lib/dkms/amdgpu/source", "");
    checklist.expect(
        &machine.run("-b kernel --json").json()["unreachable"][0],
        json!({"module.kernels": [{"release": "6.8.0", "has_module": true}], "module.builder": "dkms"}),
    );
}

fn expect_containers(checklist: &mut Checklist) {
    let machine = Machine::new("h200");
    machine.write("usr/bin/podman", "");
    let device = json!({"name": "0", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia-uvm", "major": 511}]}});
    machine.write("etc/cdi/gpus.json", json!({"kind": "nvidia.com/gpu", "devices": [device]}).to_string());
    machine.write("proc/devices", "234 nvidia-uvm\n");
    machine.remove("dev/nvidia-uvm");
    std::os::unix::fs::symlink("/dev/null", machine.path("dev/nvidia-uvm")).unwrap();
    let stale = json!({"file": "/etc/cdi/gpus.json", "path": "/dev/nvidia-uvm", "saved": "511", "current": "234"});
    checklist.expect(
        &machine.gpus("-b kernel")[0],
        json!({
            "stale_nodes": [{"path": "/dev/nvidia-uvm", "major": 1, "current": 234}],
            "containers.engines": ["Podman"],
            "containers.nvidia_toolkit": true,
            "containers.stale_cdi": [stale],
        }),
    );
}

fn expect_signals(checklist: &mut Checklist) {
    let sensors = "temp1_input=1001,temp1_crit=1002,temp2_input=1003,temp2_crit=1004,temp3_input=1005,temp3_crit=1006,\
        power1_average=1007,power1_input=1008,freq1_input=1009";
    let machine = Machine::new(&format!(
        "mi210,{sensors},gpu_busy_percent=61,ras=umc:0:20+gfx:17:30,processes=7:a:0:3 b580 h200"
    ));
    let directory = |gpu: u32| format!("sys/bus/pci/devices/0000:{gpu}3:00.0");
    for (gpu, file, content) in [
        (1, "pcie_replay_count", "21"),
        (1, "ras/aca_sdma", "ue: 0\nce: 0\nde: 28"),
        (1, "aer_dev_correctable", "RxErr 1\nTOTAL_ERR_COR 22"),
        (1, "aer_dev_nonfatal", "DLP 1\nTOTAL_ERR_NONFATAL 23"),
        (1, "aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 24"),
        (
            1,
            "ras/gpu_vram_bad_pages",
            &["1 : 1 : R\n".repeat(25), "1 : 1 : P\n".repeat(26), "1 : 1 : F\n".repeat(27)].concat(),
        ),
        (2, "tile0/gt0/freq0/act_freq", "31"),
        (2, "tile0/gt0/freq0/cur_freq", "32"),
        (2, "tile0/gt0/freq0/throttle/reason_pl2", "1"),
        (2, "tile0/gt0/gtidle/idle_residency_ms", "5"),
        (2, "hwmon/hwmon1/power1_max", "33"),
        (2, "hwmon/hwmon1/power2_max", "34"),
        (2, "hwmon/hwmon1/power2_cap", "35"),
    ] {
        machine.write(&format!("{}/{file}", directory(gpu)), content);
    }
    machine.write("etc/passwd", "root:x:0:0::/:/bin/sh\n");
    machine.write("proc/uptime", "12.0 1.0");
    machine.write("sys/module/amdgpu/parameters/bad_page_threshold", "36\n");
    let links = [0xffff, 1, 1, 0, 1, 1, 1, 1].map(u16::to_le_bytes).concat();
    machine.write(&format!("{}/gpu_metrics", directory(1)), [&[0, 0, 1, 7][..], &[0; 260], &links].concat());
    machine.write("dev/kmsg", "4,1,2000000,-;NVRM: Xid (PCI:0000:33:00): 13, Graphics Exception\n");
    let gpus = machine.gpus("-b kernel");
    checklist.expect(
        &gpus[0],
        json!({
            "temp1_input": 1001, "temp1_crit": 1002, "temp2_input": 1003, "temp2_crit": 1004, "temp3_input": 1005,
            "temp3_crit": 1006, "power1_average": 1007, "power1_input": 1008, "freq1_input": 1009,
            "gpu_busy_percent": 61, "pcie_replay_count": 21,
            "aer_dev_correctable": 22, "aer_dev_nonfatal": 23, "aer_dev_fatal": 24,
            "ras.de": 28, "ras.ce": 50, "ras.ue": 17, "ras.ue_blocks": ["gfx"],
            "ras.retired_pages": 25, "ras.pending_pages": 26, "ras.failed_pages": 27,
            "processes": [{"pid": 7, "user": "root", "name": "a", "vram": 3 << 20, "gtt": 2 << 20, "kfd": 3 << 20, "job": null, "container": null, "started": null}],
            "sees_all_processes": true,
            "ras.bad_page_threshold": 36, "ras.threshold_logged": false,
            "xgmi_link_status": [0xffff, 1, 1, 0, 1, 1, 1, 1],
        }),
    );
    let of_intel = json!({"act_freq": 31, "cur_freq": 32, "throttle_reasons": ["pl2"], "power1_max": 33, "power2_max": 34, "power2_cap": 35});
    checklist.expect(&gpus[1], of_intel);
    checklist.expect(&gpus[2], json!({"nvidia.xids": [{"xid": 13, "count": 1, "age": 10}]}));

    // The idle counter rises by more than the time between the samples, so the idle share is clamped to 100%.
    let (idle, energy) = (
        format!("{}/tile0/gt0/gtidle/idle_residency_ms", directory(2)),
        format!("{}/hwmon/hwmon1/energy1_input", directory(2)),
    );
    machine.write(&energy, "5");
    let changes = [(idle.as_str(), "9999999".into()), (&energy, "9999999".into())];
    let sampled = &run_changing(&machine, "status --json", &changes).json()["gpus"][1];
    let power = sampled["kernel"]["sampled"]["power"].as_u64().filter(|&power| power < 100_000_000);
    checklist.expect(sampled, json!({"sampled.busy": 0, "sampled.idle": 100, "sampled.power": power}));
}

#[test]
fn each_key_has_its_own_file_or_line() {
    let machine = Machine::new(&format!("mi300x,partitions=2 {DISTINCT_RADEON} h200,firmware=570.1"));
    machine.write("sys/module/amdgpu/version", "6.12.12");
    machine.write("proc/meminfo", "MemTotal: 999 kB\nMemFree: 555 kB\nMemAvailable:     777 kB\n");
    machine.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04");
    machine.write("sys/devices/system/node/online", "0-2\n");
    let gpus = machine.gpus("-b kernel");
    // `kernel.wedged` needs a kernel driver, so it is tested with Intel's real Sysman instead.
    let mut checklist = Checklist::of_vendor_keys("kernel.").without("kernel.windows.").without("kernel.wedged");
    checklist.expect(&gpus[2], json!({"meminfo.MemTotal": 999 << 10, "online_numa_nodes": "0-2"}));
    expect_pci(&mut checklist, &gpus[1]);
    expect_amdgpu(&mut checklist, &gpus[1]);
    checklist.expect(&gpus[0], json!({"current_compute_partition": "CPX", "kfd.hidden_nodes": 0}));
    checklist.expect(
        &gpus[0]["subdevices"][1],
        json!({"kfd.node": 2, "kfd.gpu_index": 1, "kfd.size_in_bytes": 96u64 << 30, "nodes": ["/dev/dri/renderD129"]}),
    );
    checklist.expect(
        &gpus[2],
        json!({
            "driver_version": "580.178.04",
            "nodes": ["/dev/nvidia0"],
            "shared_nodes": ["/dev/nvidiactl"],
            "nvidia.model": "NVIDIA H200",
            "nvidia.uuid": "GPU-11111111-2222-3333-4444-000000000003",
            "nvidia.video_bios": "96.00.a5.00.1a",
            "nvidia.firmware": "570.1",
            "nvidia.excluded": "No",
            "nvidia.module": "open",
        }),
    );

    expect_unusual_gpus(&mut checklist);
    expect_containers(&mut checklist);
    expect_signals(&mut checklist);
    let lost = Machine::new("mi210 mi210");
    lost.write("sys/bus/pci/devices/0000:13:00.0/config", [0x02; 64]);
    lost.write("sys/bus/pci/devices/0000:23:00.0/config", [0xff; 64]);
    for (gpu, responds) in lost.gpus("-b kernel -a").iter().zip([true, false]) {
        checklist.expect(gpu, json!({"responds": responds}));
    }

    let in_a_job = machine.env("LD_PRELOAD", mock("hidden_partition"));
    checklist.expect(&in_a_job.gpus("-b kernel")[0], json!({"kfd.hidden_nodes": 1}));

    // These keys are read from KFD only if sysfs has no PCI devices.
    machine.remove("sys/bus/pci/devices");
    machine.write("sys/class/kfd/kfd/topology/nodes/3/io_links/0/properties", "type 2\nnode_from 3\nnode_to 7\n");
    checklist.expect(&machine.gpus("-b kernel")[1], json!({"kfd.cpu_node": 7, "vendor": 0x1002, "device": 0x744c}));
    checklist.is_complete().tells_apart_all_but(&[]);
}
