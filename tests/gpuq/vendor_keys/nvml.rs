//! The `nvml.` keys, for a GPU and for a MIG slice.

use serde_json::{Value as Json, json};

use crate::support::distinct::PATTERNS;
use crate::support::{Checklist, Machine};

const TOTAL: u64 = 150754820096;
const RESERVED: u64 = 644939776;
const USED: u64 = 1 << 30;

fn expect_gpu(checklist: &mut Checklist, gpu: &Json, pattern: u32) {
    checklist.expect(
        gpu,
        json!({
            "index": 1,
            "name": "NVIDIA H200",
            "uuid": "GPU-11111111-2222-3333-4444-000000000002",
            "busId": "00000000:23:00.0",
            "pciDeviceId": 0x233510de,
            "driverVersion": "580.178.04",
            "serial": "1002",
            "boardPartNumber": "692-2G520-0282-001",
            "vbiosVersion": "96.00.A5.00.1A",
            "cudaComputeCapability": "9.0",
            "numGpuCores": 16896,
            "migMode": 0,
            "eccMode": pattern & 1,
            "persistenceMode": pattern >> 2 & 1,
            "computeMode": 41,
            "virtualizationMode": 42,
            "computeRunningProcesses": 143,
            "hasMpsServer": false,
            "confCompute.multiGpuMode": 43,
            "confCompute.ccFeature": pattern >> 4 & 1,
            "confCompute.gpusReadyState": pattern >> 5 & 1,
            "memory.total": TOTAL,
            "memory.reserved": RESERVED,
            "memory.used": USED,
            "memory.free": TOTAL - RESERVED - USED,
            "memoryBusWidth": 6016,
            "maxClock.sm": 1901,
            "maxClock.mem": 3201,
            "powerManagementLimit": 700000,
            "temperature": 31,
            "currPcieLinkGeneration": 3,
            "maxPcieLinkGeneration": 5,
            "currPcieLinkWidth": 8,
            "maxPcieLinkWidth": 16,
            "nvlink.active": 4,
            "nvlink.inactive": 14,
            "nvlink.toSwitch": 0,
            "nvlink.toGpus": vec!["00000000:13:00.0"; 4],
        }),
    );
}

fn expect_signals(checklist: &mut Checklist, machine: &Machine) {
    let numbers = "MOCK_BUSY=61 MOCK_EVENTS=0xa6 MOCK_CORRECTED=51 MOCK_UNCORRECTED=52 MOCK_RETIRED=53 \
        MOCK_RECOVERY=54 MOCK_FABRIC=55 MOCK_FABRIC_STATUS=56 MOCK_REPLAYS=57";
    let machine = machine.under(numbers);
    checklist.expect(
        &machine.distinct(0).gpus("-b nvml")[0],
        json!({
            "cudaDriverVersion": "13.0",
            "utilization.gpu": 61,
            "powerUsage": 76540,
            "clock.sm": 345,
            "clocksEventReasons": ["applications_clocks_setting", "sw_power_cap", "sw_thermal_slowdown", "hw_power_brake_slowdown"],
            "temperatureThreshold.slowdown": 89,
            "totalEccErrors.corrected": 51,
            "totalEccErrors.uncorrected": 52,
            "remappedRows.corrRows": 44,
            "remappedRows.uncRows": 45,
            "retiredPages.count": 53,
            "recoveryAction": 54,
            "fabric.state": 55,
            "fabric.status": 56,
            "pcieReplayCounter": 57,
        }),
    );
    for (setting, key) in [
        ("REMAP_PENDING", "remappedRows.isPending"),
        ("REMAP_FAILED", "remappedRows.failureOccurred"),
        ("RETIRING", "retiredPages.isPending"),
        ("REPAIR", "repairPending"),
        ("UNREPAIRABLE", "unrepairableMemory"),
        ("SRAM", "sramThresholdExceeded"),
    ] {
        checklist.expect(&machine.env(&format!("MOCK_{setting}"), "1").gpus("-b nvml")[0], json!({key: 1}));
    }
    let errors = |[replay, recovery, flit, data]: [u32; 4]| {
        json!({
            "nvlink.replayErrors": replay, "nvlink.recoveryErrors": recovery,
            "nvlink.crcFlitErrors": flit, "nvlink.crcDataErrors": data,
        })
    };
    checklist.expect(&machine.env("MOCK_LINK_TOTALS", "1").gpus("-b nvml")[0], errors([52, 59, 38, 45]));
    let of_18_links = errors([18 * 70, 18 * 71, 18 * 72, 18 * 73]);
    checklist.expect(&machine.env("MOCK_LINK_ERRORS", "70").gpus("-b nvml")[0], of_18_links);
    let joined = machine.under("MOCK_FABRIC=3 MOCK_FABRIC_STATUS=0 MOCK_FABRIC_HEALTH=58");
    checklist.expect(&joined.gpus("-b nvml")[0], json!({"fabric.healthSummary": 58}));
    let running = json!({"runningProcesses": [{"pid": 7, "user": null, "name": null, "memory": 3 << 20, "job": null, "container": null, "started": null}]});
    checklist.expect(&machine.env("MOCK_RUNNING", "0:c:7:3").gpus("-b nvml")[0], running);
}

#[test]
fn each_key_has_its_own_call() {
    let machine = Machine::new("").mock("nvml").under("MOCK_CARDS=2 MOCK_NVLINK=pairs");
    // Validating the InfoROM is slow, so no snapshot has that key.
    machine.env("MOCK_INFOROM", "14").run("-d 0 -q nvml.inforomCorrupt").prints("1\n");
    let mut checklist = Checklist::of_vendor_keys("nvml.");
    for pattern in PATTERNS {
        expect_gpu(&mut checklist, &machine.distinct(pattern).gpus("-b nvml")[1], pattern);
    }

    let sliced = &machine.under("MOCK_MIG=3 MOCK_NVLINK=switch").gpus("-b nvml")[0];
    checklist.expect(sliced, json!({"migMode": 1, "nvlink.active": 18, "nvlink.toSwitch": 18, "nvlink.toGpus": []}));
    checklist.expect(
        &sliced["subdevices"][2],
        json!({
            "index": 0,
            "subindex": 2,
            "name": "NVIDIA H200 MIG 1g.35gb",
            "uuid": "MIG-55555555-2222-3333-4444-000000000002",
            "multiprocessorCount": 26,
            "memory.total": 32u64 << 30,
        }),
    );

    expect_signals(&mut checklist, &machine);

    // An old driver counts reserved memory as used.
    checklist.expect(
        &machine.mock("nvml:OLD").gpus("-b nvml")[1],
        json!({"memory.total": TOTAL, "memory.used": USED + RESERVED, "memory.free": TOTAL - RESERVED - USED}),
    );
    checklist.is_complete().tells_apart_all_but(&[]);
}
