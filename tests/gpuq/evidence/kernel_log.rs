//! Xid errors in the kernel log, classified according to NVIDIA's Xid catalog.

use crate::health::judge;
use crate::support::{Machine, mock};

/// Returns two GPUs whose driver is too old to report a recovery action. The second GPU has logged these Xids.
fn with_xids(messages: &[&str]) -> Machine {
    let machine = Machine::nvidia(2).env("LD_PRELOAD", mock("kernel_reads")).env("MOCK_RECOVERY_CODE", "2,2");
    let line = |message: &&str| match message.starts_with("NVRM") {
        true => format!("6,1,200000000,-;{message}\n"),
        false => format!("4,1,200000000,-;NVRM: Xid (PCI:0000:23:00): {message}\n"),
    };
    machine.write("proc/uptime", "11000.00 5.00\n");
    machine.write("dev/kmsg", messages.iter().map(line).collect::<String>());
    machine
}

const FATAL_LINK_EVENT: &str = "149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 01 (0x021425c6 0x00000000)";

#[test]
fn an_xid_that_needs_a_reset_is_a_fault() {
    for xid in [46, 48, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158] {
        with_xids(&[&format!("{xid}, pid=7, name=SECRET")]).run("-q health").prints("ok\nfault\n");
    }
    for xid in 144..=150 {
        with_xids(&[&format!("{xid}, UNIT Fatal XC0 i0 Link 00")]).run("-q health").prints("ok\nfault\n");
    }
    let machine = with_xids(&[FATAL_LINK_EVENT, "149, pid=7, name=SECRET, NETIR_BER_EVENT Nonfatal XC0 i0 Link 03"]);
    judge(&machine, &["xid"], "fault", "Xid 149 was logged 3 hours ago: a fatal NVLink error");
    machine.run("doctor").shows(&["reload the nvidia module"]);
    machine.run("--json").exits(0).shows(&["149"]).omits(&["SECRET"]);
}

#[test]
fn an_xid_is_a_warning_once_nvml_reports_that_no_recovery_is_needed() {
    judge(&with_xids(&[FATAL_LINK_EVENT]).unset("MOCK_RECOVERY_CODE"), &["xid"], "warning", "no recovery is needed");
}

#[test]
fn loading_the_driver_clears_earlier_xids() {
    let loading = "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.178.04";
    judge(&with_xids(&[FATAL_LINK_EVENT, loading]), &[], "ok", "xid");
    judge(&with_xids(&[loading, FATAL_LINK_EVENT]), &["xid"], "fault", "Xid 149");
}

#[test]
fn a_programs_own_xid_and_a_harmless_link_error_raise_no_alarm() {
    let harmless = [
        "13, x",
        "31, x",
        "43, x",
        "45, x",
        "63, x",
        "94, x",
        "145, pid=7, name=Fatal, RLW_SRC_TRACK Nonfatal XC1 i0 Link 03",
        "74, NVLink: fatal error detected on link 14(0x800000, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)",
    ];
    judge(&with_xids(&harmless), &[], "ok", "No fault found");
}

#[test]
fn xid_154_names_the_action() {
    let reboot = "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)";
    judge(&with_xids(&[reboot]), &["xid"], "fault", "the driver requested a reboot");
    let drain = "154, GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)";
    judge(&with_xids(&[drain]), &["xid"], "warning", "to be drained");
    let none = "154, GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)";
    judge(&with_xids(&[drain, none]), &[], "ok", "No fault found");
}
