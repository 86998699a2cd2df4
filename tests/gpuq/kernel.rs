//! The kernel backend, which needs no vendor library.

use std::fs;

use proptest::prelude::*;

use crate::support::{Machine, seeded};

const GPU_DIR: &str = "sys/bus/pci/devices/0000:13:00.0";
const KFD_NODE: &str = "sys/class/kfd/kfd/topology/nodes/1";

#[test]
fn an_amd_gpu_needs_no_rocm() {
    let machine = Machine::new("mi210,numa=1");
    machine.write("sys/module/amdgpu/version", "6.12.12");
    machine.run("-q vendor,device_id,arch,compute.units,memory.total,memory.free:MiB,pci.gen,pci.width,numa.node,numa.cpus,driver.name,driver.version,uuid")
        .exits(0)
        .prints("amd|0x740f|gfx90a|104|68702699520|65264|4|16|1|2-3|amdgpu|6.12.12|GPU-abcdef0123456701\n");
    machine.run("").exits(0).shows(&["104 CUs", "is not usable: HIP is not installed", "gpuq doctor"]);
    machine.write(&format!("{GPU_DIR}/product_name"), "Instinct MI210");
    machine.run("-q name").prints("Instinct MI210\n");
}

#[test]
fn gpus_are_numbered_in_pci_order_and_a_management_vga_is_not_a_gpu() {
    let machine = Machine::new("mi210,pci=0000:c3:00.0 vga h200 nvme mi300x b580,driver=none");
    machine
        .run("-a -q index,pci.address,reachable")
        .prints("0|0000:33:00.0|true\n1|0000:53:00.0|true\n2|0000:c3:00.0|true\n3|0000:63:00.0|false\n");
}

#[test]
fn a_value_that_means_unknown_is_missing() {
    let machine = Machine::new("h200,numa=-1,width=255");
    machine.write(&format!("{GPU_DIR}/current_link_speed"), "Unknown");
    machine.write(
        "proc/driver/nvidia/gpus/0000:13:00.0/information",
        "Model: \t Unknown\nGPU UUID: \t GPU-????????-????\nDevice Minor: \t 0",
    );
    machine
        .run("-b kernel -q numa.node,kernel.numa_node,pci.width,pci.gen,uuid,pci.max_gen")
        .exits(0)
        .prints("|-1||||4\n");
}

#[test]
fn the_pcie_link_is_the_one_to_the_slot_and_not_the_cards_internal_link() {
    let machine = Machine::new("rx7900xtx,via=0000:00:01.1+0000:11:00.0+0000:12:00.0");
    let upper = "sys/devices/pci0000:00/0000:00:01.1/0000:11:00.0";
    for bridge in [upper, &format!("{upper}/0000:12:00.0")] {
        machine.write(&format!("{bridge}/vendor"), "0x1002");
        machine.write(&format!("{bridge}/class"), "0x060400");
    }
    machine.write(&format!("{upper}/current_link_width"), "4");
    machine.run("-q pci.width").prints("4\n");
}

#[test]
fn a_bad_file_affects_only_one_value() {
    let machine = Machine::new("mi210");
    let keys = "-q arch,numa.node,pci.width,memory.shared:GiB,vendor";
    machine.write(&format!("{GPU_DIR}/numa_node"), [0xff, 0, b'x']);
    machine.run(keys).exits(0).prints("gfx90a||16|32|amd\n");
    machine.remove(&format!("{GPU_DIR}/current_link_width"));
    assert!(machine.shell(&format!("mkfifo {GPU_DIR}/current_link_width")).err.is_empty());
    machine.write(&format!("{GPU_DIR}/vendor"), "");
    machine.write(&format!("{GPU_DIR}/class"), "junk");
    machine.run(keys).exits(0).prints("gfx90a|||32|amd\n");
    assert!(
        machine.run("--json").json()["gpus"][0]["missing"]["numa.node"]
            .as_str()
            .unwrap()
            .contains("numa_node is not a number")
    );
}

#[test]
fn no_file_content_crashes_the_probe_or_loses_a_gpu() {
    let machine = Machine::new("mi210 h200");
    let gpu_files = [
        "class",
        "vendor",
        "device",
        "resource",
        "numa_node",
        "local_cpulist",
        "current_link_speed",
        "max_link_width",
        "mem_info_vram_total",
        "mem_info_vram_used",
    ];
    let mut files: Vec<String> = gpu_files.iter().map(|name| format!("{GPU_DIR}/{name}")).collect();
    files.extend(["properties", "mem_banks/0/properties"].map(|name| format!("{KFD_NODE}/{name}")));
    files.extend(["proc/driver/nvidia/gpus/0000:23:00.0/information", "sys/module/nvidia/version"].map(String::from));
    let word =
        prop_oneof!["-?[0-9]{1,40}", "0x[0-9a-f]{0,20}", "\\PC{0,6}", Just("0".to_owned()), Just(u64::MAX.to_string())];
    let damage = (
        prop::sample::select(files),
        prop::collection::vec((any::<prop::sample::Index>(), word), 1..8),
        any::<Vec<u8>>(),
    );
    let outcome = seeded(150).run(&damage, |(file, words, tail)| {
        let original = fs::read_to_string(machine.path(&file)).unwrap();
        let mut lines: Vec<String> = original.lines().map(Into::into).collect();
        for (at, word) in words {
            let line = at.get_mut(&mut lines);
            *line = line.rsplit_once(' ').map_or(word.clone(), |(name, _)| format!("{name} {word}"));
        }
        machine.write(&file, [lines.join("\n").as_bytes(), b"\n", &tail[..tail.len() % 2 * tail.len()]].concat());
        let (run, text) = (machine.run("-a -b kernel --json"), machine.run("-a -b kernel"));
        machine.write(&file, original);
        prop_assert_eq!(&run.backend("kernel")["status"], "ok");
        prop_assert!(text.out.contains("0000:13:00.0") && text.out.contains("0000:23:00.0"));
        Ok(())
    });
    outcome.unwrap();
}
