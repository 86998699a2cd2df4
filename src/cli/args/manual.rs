//! A table with each command's help text, and the formats and options that the command accepts.

use super::format::Format::{self, Csv, Json, Table, Text};

pub struct Manual {
    pub name: &'static str,
    pub description: &'static str,
    /// One example on each line: the command, at least two spaces, and what it does.
    pub examples: &'static str,
    /// One exit code on each line: the number, two spaces, and its meaning.
    pub exit_codes: &'static str,
    pub formats: &'static [Format],
    /// The IDs of the shared options that the command uses, or `None` if it uses all of them.
    pub options: Option<&'static [&'static str]>,
}

/// The entry for `gpuq` without a command.
pub const MAIN: Manual = Manual {
    name: "gpuq",
    description: "",
    examples: "\
gpuq                       Show the full report
gpuq status                Show each GPU's load, health and processes
gpuq -q name,memory.free   Print bare values, for scripts",
    exit_codes: "\
0  The question was answered.
1  The answer is no: no GPU was found or matched, or no requested value is known.
2  The usage is wrong, an input cannot be read, or a resource limit stops gpuq.
3  The answer is partial: a backend failed, or a needed value is unknown.",
    formats: &[Text, Format::Flat, Table, Csv, Json, Format::Prometheus],
    options: None,
};

const USUAL: Manual = Manual { formats: &[Text, Json], ..MAIN };

pub const COMMANDS: [Manual; 12] = [
    Manual {
        name: "status",
        description: "\
Shows each GPU's memory use, utilization, temperature, power and health, and the
processes that use it. It does not start CUDA or HIP, or wake a sleeping GPU,
unless an option such as -b cuda, -d cuda:0 or -w usable=true needs a runtime.",
        examples: "\
gpuq status                      Show all GPUs and their processes
gpuq status -w process_count=0   Show only the idle GPUs
gpuq status --loop 2             Refresh every two seconds",
        exit_codes: "\
0  The status was printed, even if a GPU is unhealthy.
1  No GPU was found or matched.
2  The usage is wrong, or an input cannot be read.
3  The status is partial: a backend failed, or a saved snapshot lacks data.",
        ..USUAL
    },
    Manual {
        name: "doctor",
        description: "\
Checks each GPU's PCI device, kernel driver, device nodes, runtime library,
visibility variables and health, and the active Python environment's frameworks.
For each problem it prints the cause, evidence and a remedy. It changes nothing.",
        examples: "\
gpuq doctor            Find out why a program cannot use a GPU
gpuq doctor --active   Also check that a context can be created
gpuq doctor --redact   Hide names and serial numbers, for a bug report",
        exit_codes: "\
0  No fault was found. There may be warnings and notes.
1  A fault was found.
2  The usage is wrong, or an input cannot be read.
3  No fault was found, but the diagnosis is incomplete.",
        ..USUAL
    },
    Manual {
        name: "test",
        description: "\
Runs kernels on each idle GPU, and verifies its calculations, its memory, and
its links to the host and to other GPUs. It also measures their speeds. This is
a quick check, and not a burn-in test.",
        examples: "\
gpuq test                     Test every idle GPU
gpuq test -d 0 --memory all   Test all of GPU 0's free memory
gpuq test --json > node.json  Save the results, for check and diff",
        exit_codes: "\
0  Every visible GPU passed.
1  A GPU failed, or no GPU is visible.
2  The usage is wrong, or an input cannot be read.
3  No GPU failed, but one was skipped or its result is unknown.",
        formats: &[Text, Json, Format::Prometheus],
        options: None,
    },
    Manual {
        name: "can-run",
        description: "\
Reports whether PyTorch, JAX, llama.cpp or another program can use each GPU, and
why not: a CPU-only build, a missing library, an old driver, or no code for the
chip. It only reads files, unless --run is given.",
        examples: "\
gpuq can-run                          Check the active Python environment
gpuq can-run torch --run              Check one package, and try it on the GPU
gpuq can-run ./app --from node.json   Check a program against a saved machine",
        exit_codes: "\
0  Every visible GPU can run the code, directly or after JIT compilation.
1  A GPU cannot run the code, gpuq cannot confirm it, or no GPU is visible.
2  The usage is wrong, or a path cannot be read.
3  No GPU fails, but a saved snapshot lacks data or a -w value is unknown.",
        ..USUAL
    },
    Manual {
        name: "keys",
        description: "\
Lists the keys that -q, -w and check accept. On a terminal and without WORD, -b
or -a, it lists only the common keys, which mean the same for every vendor.",
        examples: "\
gpuq keys           List the common keys
gpuq keys memory    Search all keys for \"memory\"
gpuq keys -b cuda   List the keys of CUDA and NVML",
        exit_codes: "\
0  At least one key was listed.
1  No key matches.
2  The usage is wrong.",
        formats: &[Text, Table, Csv, Json],
        options: Some(&["backend", "all", "format", "json"]),
    },
    Manual {
        name: "arch",
        description: "\
Prints the architecture of each GPU model, such as sm_90 or gfx942. With --for,
it prints them in the syntax of a compiler or a build system.",
        examples: "\
gpuq arch                                  List the architectures
gpuq arch --for torch                      Print them for a PyTorch build
gpuq arch --for cmake-cuda --fallback 80   Print 80 if no GPU suits CUDA",
        exit_codes: "\
0  The architectures or the fallback were printed.
1  No GPU suits the tool, and there is no fallback.
2  The usage is wrong, or an input cannot be read.
3  An architecture is unknown, a backend failed, or the input is incomplete.",
        ..USUAL
    },
    Manual {
        name: "pick",
        description: "\
Selects the least used GPUs of one vendor that are usable and have no fault.
It prints the visibility variables for them, such as CUDA_VISIBLE_DEVICES, or
runs COMMAND with those variables set. The GPUs stay reserved until COMMAND
ends, and other picks prefer GPUs that are not reserved.",
        examples: "\
gpuq pick -- python train.py             Run on the least used GPU
gpuq pick --exclusive --wait -- ./job    Wait for a GPU, and do not share it
gpuq pick -n 2 -w 'memory.free>=40GiB'   Print the variables for two GPUs",
        exit_codes: "\
0  The variables were printed. With COMMAND, its own exit code is returned.
1  Too few GPUs are suitable, or no variable can select them.
2  The usage or an input is wrong, -b is needed, or reserving a GPU failed.
3  A backend failed, or a saved snapshot lacks data.
126  COMMAND cannot be executed.
127  COMMAND was not found.",
        ..USUAL
    },
    Manual {
        name: "smi",
        description: "\
Answers nvidia-smi's queries in nvidia-smi's format, for the GPUs of one vendor.
Without a query, it prints the status. It never changes a setting. A link to
gpuq that is named nvidia-smi runs this command.",
        examples: "\
gpuq smi --query-gpu=index,memory.free --format=csv   Query each GPU
gpuq smi --query-compute-apps=pid,used_memory         Query each process
gpuq smi -L                                           List the GPUs",
        exit_codes: "\
0  The query was answered.
2  An option, a field or the format is not supported.
6  No GPU was found or matched.
9  NVIDIA's driver is not loaded. Other NVML errors use nvidia-smi's codes.
255  Another error occurred.",
        formats: &[Text],
        options: Some(&["backend"]),
    },
    Manual {
        name: "topo",
        description: "\
Prints a matrix of the links between the GPUs (NVLink, xGMI, Xe Link or PCIe),
with each GPU's NUMA node, CPU affinity and distance to the network adapters.",
        examples: "\
gpuq topo                 Show all GPUs
gpuq topo -d 0-3 --json   Describe four GPUs as JSON",
        exit_codes: "\
0  The topology was printed.
1  No GPU was found or matched.
2  The usage is wrong, or an input cannot be read.
3  The topology is partial: a backend failed, or a saved snapshot lacks data.",
        ..USUAL
    },
    Manual {
        name: "check",
        description: "\
Tests conditions on every GPU, and prints each one that fails. It prints nothing
if all of them hold. A condition on an unknown value fails.",
        examples: "\
gpuq check count=8 usable=true         Require eight usable GPUs
gpuq check 'memory.total>=80GB'        Require enough memory on each GPU
gpuq check --from fleet pci.width=16   Check a directory of snapshots",
        exit_codes: "\
0  Every condition holds.
1  A condition fails.
2  A condition or option is invalid, or an input cannot be read.
3  No condition fails, but a backend failed or the input is incomplete.",
        ..USUAL
    },
    Manual {
        name: "diff",
        description: "\
Compares two snapshots, or two GPUs. With three or more snapshots, it lists the
hosts that differ from the majority. It ignores values that change by
themselves, such as temperatures, unless -q names them.",
        examples: "\
gpuq diff before.json after.json     Compare two snapshots
gpuq diff -d 0,1                     Compare two GPUs of this machine
clush -a gpuq --json | gpuq diff -   Find the hosts that differ",
        exit_codes: "\
0  There is no difference.
1  There is a difference, or no GPU matches the selection.
2  The usage is wrong, or an input cannot be read.
3  The comparison is incomplete, because a backend failed or data is missing.",
        ..USUAL
    },
    Manual {
        name: "generate",
        description: "Prints the man page, the JSON Schema of a snapshot, or a completion script.",
        examples: "\
gpuq generate man | man -l -   Read the man page
source <(gpuq generate bash)   Enable completion in this bash session",
        exit_codes: "\
0  The text was printed.
2  The usage is wrong.",
        formats: &[Text],
        options: Some(&[]),
    },
];

impl Manual {
    pub fn of(name: &str) -> &'static Manual {
        COMMANDS.iter().find(|manual| manual.name == name).unwrap_or(&MAIN)
    }

    pub fn uses(&self, option: &str) -> bool {
        self.options.is_none_or(|options| options.contains(&option))
    }
}
