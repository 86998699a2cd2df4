//! Runs the Windows build under Wine.
//!
//! `tests/platforms` starts Wine and runs these tests one at a time, because they share Wine's registry.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::code::*;
use crate::support::{Machine, Run, cross_compile, fetched, mock_for, package, project};

const TARGET: &str = "x86_64-windows-gnu";
const LIBRARIES: [&str; 6] = ["cuda", "nvml", "hip", "level_zero", "opencl", "vulkan"];

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let (zip, directory) = (package("windows.zip"), project("target/tmp"));
    Machine::new("").shell(&format!("python3 -m zipfile --extract {} {}", zip.display(), directory.display())).exits(0);
    directory.join(zip.file_stem().unwrap()).join("gpuq.exe")
});

fn variable(library: &str) -> String {
    format!("GPUQ_{}_LIBRARY", library.to_uppercase())
}

fn with_dlls(libraries: &[&str]) -> Machine {
    let machine = Machine::new("").env("WINEPREFIX", project("target/wine"));
    libraries.iter().fold(machine, |machine, library| machine.env(&variable(library), mock_for(Some(TARGET), library)))
}

fn wine(machine: &Machine, words: &str) -> Run {
    Run::of(machine.command(project("tests/sim/wine")).args(words.split_whitespace()))
}

fn gpuq(machine: &Machine, arguments: &str) -> Run {
    wine(machine, &format!("{} {arguments}", PROGRAM.display()))
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_report_and_the_output_for_scripts_match_linux_with_platforms() {
    let settings = "MOCK_CARDS=2 MOCK_NVLINK=pairs MOCK_FIRST_hip=2 MOCK_FIRST_level_zero=4 MOCK_FIRST_opencl=6";
    let (windows, linux) =
        (with_dlls(&["cuda", "nvml"]).under(settings), Machine::new("").mock("cuda").mock("nvml").under(settings));
    let host = gpuq(&windows, "-d 0 -q host.name").exits(0).out;
    linux.write("proc/sys/kernel/hostname", &host);
    let without_reservations = |text: &str| -> String {
        text.split_inclusive('\n').filter(|line| !line.contains("\treserv") && !line.contains("  Reserv")).collect()
    };
    gpuq(&windows, "pick --exclusive -- cmd").exits(2).says(&["only on Linux"]);
    gpuq(&windows, "test --memory 8MiB").exits(0).shows(&["ok, 8.0 MiB", "pass\n"]);
    for arguments in [
        "smi --query-gpu=index,name,memory.free",
        "-l",
        "-c",
        "-f flat --active",
        "-f table",
        "-f csv",
        "-q name,memory.free:MiB -d cuda:1",
        "-q compute.* --json",
        "-w arch=sm_80",
        "arch --for nvcc",
        "pick -n 2",
        "topo",
        "check count=2 usable=true",
        "check count=8",
        "status",
        "doctor",
        "-q nonsense",
    ] {
        let (ours, theirs) = (gpuq(&windows, arguments), linux.run(arguments));
        // On Windows, piped output omits the degree sign, which also narrows a column.
        let words = |run: &Run| {
            without_reservations(&run.out)
                .replace('°', "")
                .split(' ')
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!((ours.code, words(&ours)), (theirs.code, words(&theirs)), "{ours}");
        assert!(!ours.out.contains('°'), "{ours}");
    }
    // The "Other facts" line is skipped, because on Windows it mentions the operating system.
    let gpu_lines = |run: Run| -> String {
        let (out, is_a_fact) = (without_reservations(&run.exits(0).out), |line: &&str| !line.contains("Other facts"));
        out.split("Host: ").next().unwrap().split_inclusive('\n').filter(is_a_fact).collect()
    };
    assert_eq!(gpu_lines(gpuq(&windows, "")).replace(' ', ""), gpu_lines(linux.run("")).replace(['°', ' '], ""));

    // `distinct` makes the mocks return a different value for each vendor-specific key.
    let windows = with_dlls(&LIBRARIES).under(settings).distinct(0);
    let linux =
        LIBRARIES.iter().fold(Machine::new(""), |machine, library| machine.mock(library)).under(settings).distinct(0);
    let all = "--active -b all -s -f flat -q cuda.*,nvml.*,hip.*,ze.*,opencl.*,vulkan.*";
    gpuq(&windows, all).prints(&linux.run(all).out.replace('\t', "|")).shows(&[
        "hip.warpSize",
        "ze.name",
        "opencl.CL_DEVICE_NAME",
    ]);
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn a_crash_or_a_hang_loses_nothing_and_leaves_no_process_with_platforms() {
    let sleeper = cross_compile(TARGET, "sleeper.exe", "tests/mock/sleeper.c", &[]);
    let machine = with_dlls(&["cuda", "nvml"]).env("MOCK_SLEEPER", format!("Z:{}", sleeper.display()));
    for (fault, message) in [
        ("cuInit=crash", "died of an access violation (0xc0000005) in cuInit"),
        ("cuInit=abort", "in cuInit"),
        ("cuInit=exit", "exited with code 0 in cuInit"),
        ("cuDeviceGetName=hang", "gave no answer within 4 s in cuDeviceGetName"),
        ("cuInit=flood", "gave no answer"),
        ("cuInit=forkhang", "gave no answer"),
        ("cuInit=forkcrash", "in cuInit"),
        ("load-cuda=hang", "gave no answer"),
    ] {
        let run = gpuq(&machine.faults(fault), "-q nvml.name,seen_by --timeout 4 -v");
        run.exits(3).shows(&["NVIDIA H200"]).omits(&["NOISE"]).says(&[message]).says(&["cuda: "]);
        wine(&machine, "tasklist").shows(&["tasklist.exe"]).omits(&["gpuq.exe", "-sleep", "winedbg"]);
    }
    gpuq(&machine.faults("cuInit=chatter"), "-q seen_by -v")
        .exits(0)
        .prints("cuda:0,nvml:0\n")
        .says(&["printed: NOISE"]);

    // Killing gpuq also leaves no process behind.
    let line =
        format!("{} {} -l & sleep 3; kill -9 $!; sleep 2", project("tests/sim/wine").display(), PROGRAM.display());
    machine.faults("cuInit=forkhang").shell(&line);
    wine(&machine, "tasklist").omits(&["gpuq.exe", "-sleep"]);
    // Killing gpuq ends the command that `pick` started. tasklist truncates the last letter of the sleeper's name.
    let (wine_path, program) = (project("tests/sim/wine"), PROGRAM.display());
    let (launcher, sleeper) = (wine_path.display(), sleeper.display());
    let line = format!(
        "{launcher} {program} pick -- Z:{sleeper} >/dev/null 2>&1 & \
         timeout 60 sh -c 'until {launcher} tasklist | grep -e -sleep; do sleep 1; done' && \
         {launcher} taskkill /f /im gpuq.exe && sleep 2"
    );
    machine.shell(&line).exits(0);
    wine(&machine, "tasklist").omits(&["gpuq.exe", "-sleep"]);
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn a_dll_comes_from_the_vendors_directories_and_never_from_the_working_directory_with_platforms() {
    let machine = with_dlls(&[]).unset("GPUQ_HIP_LIBRARY").unset("GPUQ_CUDA_LIBRARY").unset("GPUQ_NVML_LIBRARY");
    let dll = |library| fs::read(mock_for(Some(TARGET), library)).unwrap();
    machine.write("nvcuda.dll", dll("cuda"));
    machine.write("amdhip64_7.dll", dll("hip"));
    gpuq(&machine.env("WINEPATH", "."), "-l")
        .exits(1)
        .says(&["no nvcuda.dll", "no amdhip64_7.dll, amdhip64_6.dll, amdhip64.dll"]);
    machine.write("sdk/bin/amdhip64_6.dll", dll("hip"));
    gpuq(&machine.env("HIP_PATH", "sdk"), "-q seen_by").prints("hip:0\n");
    // If a newer HIP no longer supports the GPU, gpuq uses the older HIP.
    machine.write("sdk/bin/amdhip64_7.dll", dll("hip:EMPTY"));
    let run = gpuq(&machine.env("HIP_PATH", "sdk"), "--json").exits(0);
    assert!(run.backend("hip")["library"].as_str().unwrap().ends_with("amdhip64_6.dll"), "{run}");
    for (library, path) in [
        ("cuda", "windows/system32/nvcuda.dll"),
        ("nvml", "Program Files/NVIDIA Corporation/NVSMI/nvml.dll"),
        ("hip", "Program Files/AMD/ROCm/6.2/bin/amdhip64.dll"),
    ] {
        let file = machine.write(project("target/wine/drive_c").join(path).to_str().unwrap(), dll(library));
        let run = gpuq(&machine, "-q seen_by");
        fs::remove_file(file).unwrap();
        run.prints(&format!("{library}:0\n"));
    }
}

/// Returns the `.reg` file lines that add a PCI device to Windows. Each property is a GUID, a number and a value.
fn device(ids: &str, service: &str, properties: &[(&str, u32, u32)]) -> String {
    let key = format!(r"HKEY_LOCAL_MACHINE\System\CurrentControlSet\Enum\PCI\{ids}\1");
    let mut lines = format!(
        "[{key}]\n\"ClassGUID\"=\"{{4D36E968-E325-11CE-BFC1-08002BE10318}}\"\n\
         \"Class\"=\"Display\"\n\"Service\"=\"{service}\"\n"
    );
    for (guid, number, value) in properties {
        let bytes = value.to_le_bytes().map(|byte| format!("{byte:02x}")).join(",");
        lines += &format!("[{key}\\Properties\\{{{guid}}}\\{number:04X}]\n@=hex(ffff0007):{bytes}\n");
    }
    lines
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_inventory_comes_from_the_windows_device_list_with_platforms() {
    const DEVICE: &str = "A45C254E-DF1C-4EFD-8020-67D146A850E0";
    const STATE: &str = "4340A6C5-93FA-4706-972C-7B648008A5A7";
    const PCI: &str = "3AB22E31-8264-4B4E-9AF5-A8D2D8E33E62";
    let at = |bus| vec![(DEVICE, 23, bus), (DEVICE, 30, 0)];
    let devices = [
        device(
            "VEN_10DE&DEV_2335",
            "nvlddmkm",
            &[at(0x13), vec![(PCI, 9, 3), (PCI, 10, 8), (PCI, 11, 5), (PCI, 12, 16)]].concat(),
        ),
        device("VEN_10DE&DEV_2684", "nvlddmkm", &[at(0x223), vec![(STATE, 3, 43)]].concat()),
        device("VEN_1002&DEV_744C", "BasicDisplay", &at(0x33)),
        device("VEN_8086&DEV_E20B", "igfxnd", &[(STATE, 3, 22)]),
        device("VEN_1414&DEV_5353", "HyperVideo", &at(0x43)),
    ];
    let machine = with_dlls(&["cuda", "nvml"]);
    machine.write("seed.reg", format!("REGEDIT4\n\n{}", devices.concat()));
    wine(&machine, "reg import seed.reg").exits(0);
    let inventory = gpuq(&machine, "-b kernel -a -q device_id,pci.address,pci.gen,pci.width,pci.max_gen,pci.max_width");
    let (joined, doctor) = (gpuq(&machine, "-q seen_by,driver.name"), gpuq(&machine, "doctor"));
    // PowerShell 5 saves redirected output as UTF-16, with a byte order mark and CRLF line endings.
    let saved: Vec<u8> = format!("\u{feff}{}", gpuq(&machine, "--json").out.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    wine(&machine, r"reg delete HKLM\System\CurrentControlSet\Enum\PCI /f").exits(0);

    inventory.prints("0x2335|0000:13:00.0|3|8|5|16\n0x744c|0000:33:00.0||||\n0x2684|0002:23:00.0||||\n0xe20b|||||\n");
    joined.prints("cuda:0,nvml:0|nvlddmkm\n");
    let doctor = doctor.exits(1).shows(&["Basic Display Adapter", "(code 43)", "(code 22)"]);
    machine.write("saved", saved);
    assert_eq!(machine.run("doctor --from saved").exits(1).timeless(), doctor.out);
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn the_other_commands_work_with_platforms() {
    let machine = with_dlls(&["cuda", "nvml"]);
    gpuq(&machine, "pick -- cmd /c echo %CUDA_VISIBLE_DEVICES%& exit 7").exits(7).shows(&["0\r\n"]);
    machine.write("bin/tool.cmd", "@exit 5");
    gpuq(&machine.env("WINEPATH", format!("Z:{}", machine.path("bin").display())), "pick -- tool").exits(5);
    let amd = with_dlls(&["hip"]).under("MOCK_CARDS=2");
    gpuq(&amd, "pick -d 1").prints("HIP_VISIBLE_DEVICES=1\n");
    gpuq(&amd.under("HIP_VISIBLE_DEVICES=3,,01 ROCR_VISIBLE_DEVICES=0"), "pick -d 1").prints("HIP_VISIBLE_DEVICES=3\n");
    gpuq(&amd.faults("hipMemGetInfo=crash"), "").exits(0);
    gpuq(&amd, "-d 0 -q hip.memInfo.total").exits(0);
    gpuq(&machine, "pick -- no-such-program").exits(127);
    gpuq(&machine, "generate powershell").exits(0).shows(&["Register-ArgumentCompleter", " memory.free "]);
    let snapshot = gpuq(&machine.env("MOCK_NAME", "é"), "--json");
    assert!(snapshot.out.is_ascii() && snapshot.json()["host"]["os"] == "windows", "{snapshot}");

    machine.write("kernels", fatbin("sm_80"));
    let source = machine.write(
        "k.c",
        "__asm__(\".section .nv_fatb,\\\"dr\\\"\\n.incbin \\\"KERNELS\\\"\");"
            .replace("KERNELS", machine.path("kernels").to_str().unwrap()),
    );
    let dll = cross_compile(
        TARGET,
        "kernels.dll",
        source.to_str().unwrap(),
        &["-shared".into(), "-Wl,--no-gc-sections".into()],
    );
    machine.write("env/Lib/site-packages/k/k.dll", fs::read(dll).unwrap());
    machine.write("env/k.whl", wheel("k/k.pyd", &cuda_library("sm_90")));
    gpuq(&machine, "can-run env")
        .exits(1)
        .shows(&[r"Environment: env\Lib\site-packages", "no k k.dll has sm_80, and no PTX"]);
}

#[test]
#[ignore = "needs tests/run --platforms"]
fn real_opencl_and_vulkan_drivers_are_read_with_platforms() {
    let lavapipe = "/usr/share/vulkan/icd.d/lvp_icd.json";
    assert!(fetched(&format!("wine{lavapipe}")).exists());
    let machine =
        with_dlls(&[]).unset("GPUQ_OPENCL_LIBRARY").unset("GPUQ_VULKAN_LIBRARY").env("VK_DRIVER_FILES", lavapipe);
    gpuq(&machine, "-b opencl -q type,opencl.CL_PLATFORM_NAME").exits(0).prints("cpu|Portable Computing Language\n");
    gpuq(&machine, "-b vulkan -q type,vulkan.driverName,vulkan.maxComputeWorkGroupInvocations")
        .exits(0)
        .prints("cpu|llvmpipe|1024\n");

    // gpuq loads a driver that is listed in the registry directly, without the OpenCL loader.
    let (key, driver) = (r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors", mock_for(Some(TARGET), "opencl"));
    wine(&machine, &format!("reg add {key} /v Z:{} /t REG_DWORD /d 0 /f", driver.display())).exits(0);
    let run = gpuq(&machine, "-b opencl --json");
    wine(&machine, &format!("reg delete {key} /f")).exits(0);
    assert_eq!(run.exits(0).backend("opencl")["icd_file"], key);
}
