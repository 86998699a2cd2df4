//! Tests the findings about containers, both on the host and inside a container.

use std::os::unix::fs::symlink;

use crate::support::{Machine, examine, mock};

const CDI_FILE: &str = "etc/cdi/nvidia.yaml";
const LIBCUDA: &str = "usr/lib/libcuda.so.580.178.04";
const SPEC: &str = r#"---
cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:
    - name: "0"
      containerEdits:
        deviceNodes:
            - path: /dev/nvidia0
              major: 195
containerEdits:
    deviceNodes:
        - path: /dev/nvidia-modeset
        - path: /dev/nvidia-uvm
          major: 234
    hooks:
        - hookName: createContainer
          path: /usr/bin/nvidia-cdi-hook
          args:
            - --link
            - libcuda.so.1::/only/in/the/container/libcuda.so
    mounts:
        - hostPath: /usr/lib/libcuda.so.580.178.04
          containerPath: /only/in/the/container/libcuda.so.580.178.04
          options: [ro, bind]
"#;

/// Returns a host on which `SPEC` is up to date, and writes `spec` to its CDI file.
fn with_cdi(spec: &str) -> Machine {
    let machine = Machine::nvidia(1);
    ["usr/bin/podman", "usr/bin/nvidia-cdi-hook", LIBCUDA].iter().for_each(|file| _ = machine.write(file, ""));
    machine.write("proc/devices", "Character devices:\n195 nvidia\n234 nvidia-uvm\n\nBlock devices:\n");
    machine.write(CDI_FILE, spec);
    machine
}

#[test]
fn a_host_with_an_engine_and_no_toolkit_gets_a_note() {
    let machine = Machine::nvidia(2);
    machine.write("etc/os-release", "PRETTY_NAME=\"Arch Linux\"");
    machine.write("usr/bin/docker", "");
    examine(&machine, &[], 0);
    machine.write("usr/bin/podman", "");
    examine(&machine, &["container-toolkit-missing"], 0)
        .shows(&["Podman containers need it", "sudo pacman -S nvidia-container-toolkit"])
        .lacks(&["restart Docker"]);
    machine.write("usr/sbin/dockerd", "");
    examine(&machine, &["container-toolkit-missing"], 0).shows(&["Docker and Podman", "--runtime=docker"]);
    for file in [".dockerenv", "usr/bin/nvidia-ctk", "usr/local/nvidia/toolkit/nvidia-ctk"] {
        machine.write(file, "");
        examine(&machine, &[], 0);
        machine.remove(file);
    }
    let amd = Machine::new("mi210");
    amd.write("usr/bin/podman", "");
    examine(&amd, &["library-missing"], 1);
}

#[test]
fn a_stale_cdi_file_is_a_warning() {
    examine(&with_cdi(SPEC), &[], 0);
    for (current, saved, evidence) in [
        ("580.178.04", "550.54.14", "is for driver 550.54.14, but the loaded driver is 580.178.04"),
        ("major: 234", "major: 511", "gives /dev/nvidia-uvm the major number 511, but the driver now has 234"),
        ("/dev/nvidia0", "/dev/nvidia1", "lists /dev/nvidia1, which does not exist"),
        ("/dev/nvidia-modeset", "/dev/dri/card1", "lists /dev/dri/card1, which does not exist"),
        ("/usr/bin/nvidia-cdi-hook", "/opt/hook", "lists /opt/hook, which does not exist"),
    ] {
        examine(&with_cdi(&SPEC.replace(current, saved)), &["cdi-stale"], 0)
            .shows(&[evidence, "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"]);
    }
}

#[test]
fn a_cdi_file_that_no_engine_would_use_is_ignored() {
    let stale = SPEC.replace("580.178.04", "550.54.14");
    let machine = with_cdi(&stale);
    machine.write("var/run/cdi/nvidia.yaml", SPEC);
    machine.write("var/run/cdi/nvidia.yaml.old", &stale);
    machine.write("var/run/cdi/other.yaml", stale.replace("nvidia.com/gpu", "example.com/gpu"));
    machine.write("var/run/cdi/broken.json", "{\"kind\": [\u{0}");
    examine(&machine, &[], 0);
    // The newer file does not override a device that has another name.
    machine.write(CDI_FILE, stale.replace("\"0\"", "gpu0"));
    examine(&machine, &["cdi-stale"], 0);
}

#[test]
fn a_cdi_file_is_bounded_and_stays_text() {
    let machine = with_cdi(SPEC);
    machine.write("etc/cdi/large.yaml", SPEC.replace("234", "511") + &"#\n".repeat(1 << 20));
    examine(&machine, &[], 0);
    machine.write("etc/cdi/a; b.yaml", SPEC.replace("/dev/nvidia0", "/dev/\u{1b}[2J"));
    examine(&machine, &["cdi-stale"], 0).shows(&["--output='/etc/cdi/a; b.yaml'"]).omits(&["\u{1b}"]);
}

#[test]
fn a_container_whose_control_node_is_blocked_may_have_lost_its_access() {
    let machine = Machine::new("h200").env("LD_PRELOAD", mock("device_cgroup")).env("MOCK_BLOCKED", "/dev/nvidia");
    examine(&machine, &["node-blocked"], 1).lacks(&["daemon-reload"]);
    machine.write(".dockerenv", "");
    examine(&machine, &["node-blocked"], 1)
        .shows(&["if the GPU worked in this container before", "systemctl daemon-reload", "nvidia.com/gpu=all"])
        .lacks(&["Slurm"]);
    let in_a_job = machine.env("MOCK_BLOCKED", "/dev/nvidia0");
    examine(&in_a_job, &["node-blocked"], 1).shows(&["Slurm"]).lacks(&["daemon-reload"]);
}

/// Makes `node` a character device with the major number 1, which does not need root.
fn link_to_null(machine: &Machine, node: &str) {
    machine.remove(node);
    symlink("/dev/null", machine.path(node)).unwrap();
}

#[test]
fn a_node_with_an_old_major_number() {
    let working = Machine::nvidia(1);
    let failing = working.faults("cuInit=999");
    working.write(".dockerenv", "");
    link_to_null(&working, "dev/nvidia-uvm");
    for devices in ["", "  1 nvidia-uvm\n"] {
        working.write("proc/devices", devices);
        examine(&failing, &["uvm-failed"], 1);
    }
    working.write("proc/devices", "234 nvidia-uvm\n");
    examine(&failing, &["node-stale"], 1).shows(&["major number 1, but", "driver 234", "recreate the container"]);
    examine(&working, &[], 0);

    let amd = Machine::new("mi210");
    link_to_null(&amd, "dev/kfd");
    amd.write("proc/devices", "238 kfd\n");
    examine(&amd, &["node-stale"], 1).shows(&["/dev/kfd is out of date", "with the major number 238"]);
}

#[test]
fn quick_commands_do_not_read_the_evidence() {
    let machine = with_cdi(&SPEC.replace("major: 234", "major: 511"));
    link_to_null(&machine, "dev/nvidia-uvm");
    let keys = ["stale_nodes", "stale_cdi", "engines"];
    machine.run("--json").exits(0).shows(&keys);
    machine.run("status --json").exits(0).omits(&keys);
}
