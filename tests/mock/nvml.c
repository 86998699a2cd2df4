/* A mock of libnvidia-ml with H200s. Each GPU has 1 GiB less free memory than the next. cuda.c lists the settings that
 * both mocks use.
 * MOCK_NVLINK          "switch": each GPU has 18 links to NVSwitches; "pairs": 4 links join GPUs 0 and 1, 2 and 3, ...
 * MOCK_LOST            the error code of every call that must reach the last GPU, which keeps its handle and address
 * MOCK_VIRTUAL         the virtualization mode
 * MOCK_CONFIDENTIAL    confidential computing is on. A real H200 reports "not ready" even when it is off.
 * MOCK_PROTECTED_PCIE  the multi-GPU mode of confidential computing is on
 * MOCK_FULL_SLICES     the first N MIG slices have no free memory
 * MOCK_DRIVER          the driver's version
 * MOCK_RUNNING         "GPU:LIST:PID:MIB+...". GPU is an index, or 1000 plus a slice's index. LIST is c, g or m for
 *                      compute, graphics or MPS. A MIB of -1 means "not available".
 * Each SIGNAL below is a list with a number for each GPU, such as MOCK_BUSY=95,0. MOCK_CELSIUS, MOCK_LINKS_UP,
 * MOCK_TOTAL_MIB, MOCK_FREE_MIB and MOCK_MEMORY_ERROR (the error code of the memory query) are also such lists. */
#define LIBRARY "nvml"
#include "mock.h"

enum { INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, VERSION_MISMATCH = 25 };
#define GIB (1ull << 30)

/* A handle is the GPU's index plus one, or SLICE plus the slice's index. */
typedef uintptr_t handle;
enum { SLICE = 1000 };

struct pci {
    char legacy_id[16];
    unsigned domain, bus, slot, device_id, subsystem_id;
    char id[32];
};

static int put_pci(struct pci *pci, unsigned card) {
    *pci = (struct pci){.bus = bus_of(card), .device_id = 0x233510de, .subsystem_id = 0x18bf10de};
    snprintf(pci->id, sizeof pci->id, "00000000:%02X:00.0", pci->bus);
    return 0;
}

static unsigned either(unsigned usual, unsigned when_distinct) { return is_distinct() ? when_distinct : usual; }

/* A mode is 0 or 1, so under MOCK_DISTINCT each mode uses a different bit of the pattern. */
static int mode(int usual, unsigned bit) { return either(usual, setting("MOCK_DISTINCT", 0) >> bit & 1); }

#define REACH ENTER; if (device == cards() && setting("MOCK_LOST", 0)) return setting("MOCK_LOST", 0)
#define NUMBER(call, value) int call(handle device, unsigned *out) { REACH; *out = value; return 0; }
#define TEXT(call, ...) int call(handle device, char *out, unsigned size) { ENTER; snprintf(out, size, __VA_ARGS__); return 0; }
#define PAIR(call, first, second) int call(handle device, int *a, int *b) { ENTER; *a = first, *b = second; return 0; }

int nvmlInit_v2(void) { ENTER; return 0; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { ENTER; snprintf(out, size, "%s", getenv("MOCK_DRIVER") ?: "580.178.04"); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { ENTER; *count = claimed(cards()); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *device) { ENTER; *device = index + 1; return 0; }
int nvmlDeviceGetPciInfo_v3(handle device, struct pci *pci) { ENTER; return put_pci(pci, device - 1); }
int nvmlDeviceGetMaxClockInfo(handle device, int clock, unsigned *mhz) { ENTER; *mhz = clock == 2 ? 3201 : either(1980, 1900 + clock); return 0; }
int nvmlDeviceGetTemperature(handle device, int sensor, unsigned *celsius) { REACH; *celsius = setting_of("MOCK_CELSIUS", device - 1, 31) + sensor; return 0; }
int nvmlDeviceGetAttributes_v2(handle device, unsigned *attributes) { ENTER; attributes[0] = 26; return 0; }

int nvmlDeviceGetName(handle device, char *name, unsigned size) {
    ENTER;
    put_name(name, size, device >= SLICE ? "NVIDIA H200 MIG 1g.35gb" : "NVIDIA H200");
    return 0;
}

TEXT(nvmlDeviceGetUUID, "%s-2222-3333-4444-%012lx", device >= SLICE ? "MIG-55555555" : "GPU-11111111",
     device >= SLICE ? device - SLICE : position_of(device))
TEXT(nvmlDeviceGetSerial, "100%lu", device)
TEXT(nvmlDeviceGetBoardPartNumber, "692-2G520-0282-001")
TEXT(nvmlDeviceGetVbiosVersion, "96.00.A5.00.1A")
PAIR(nvmlDeviceGetMigMode, device == 1 && getenv("MOCK_MIG"), mode(0, 3))
PAIR(nvmlDeviceGetEccMode, mode(1, 0), mode(1, 1))
PAIR(nvmlDeviceGetCudaComputeCapability, 9, 0)
NUMBER(nvmlDeviceGetMaxMigDeviceCount, 7)
NUMBER(nvmlDeviceGetNumGpuCores, 16896)
NUMBER(nvmlDeviceGetPersistenceMode, mode(1, 2))
NUMBER(nvmlDeviceGetComputeMode, either(device == cards() ? setting("MOCK_MODE", 0) : 0, 41))
NUMBER(nvmlDeviceGetVirtualizationMode, either(setting("MOCK_VIRTUAL", 0), 42))
NUMBER(nvmlDeviceGetMemoryBusWidth, 6016)
NUMBER(nvmlDeviceGetPowerManagementLimit, 700000)
NUMBER(nvmlDeviceGetCurrPcieLinkGeneration, either(4, 3))
NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, either(4, 5))
NUMBER(nvmlDeviceGetCurrPcieLinkWidth, either(16, 8))
NUMBER(nvmlDeviceGetMaxPcieLinkWidth, 16)

int nvmlSystemGetConfComputeState(unsigned *state) { ENTER; state[1] = mode(setting("MOCK_CONFIDENTIAL", 0), 4); return 0; }
int nvmlSystemGetConfComputeGpusReadyState(unsigned *is_ready) { ENTER; *is_ready = mode(0, 5); return 0; }

int nvmlSystemGetConfComputeSettings(unsigned *settings) {
    ENTER;
    settings[4] = either(setting("MOCK_PROTECTED_PCIE", 0), 43);
    return settings[0] == (20 | 1 << 24) ? 0 : INVALID_ARGUMENT;
}

struct process {
    unsigned id;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

static int list_processes(handle device, char list, unsigned *count, char *out) {
    /* The first drivers of series 535 have one more word in the struct. */
    size_t size = sizeof(struct process) + (is_set_to("MOCK_DRIVER", "535.54.03") ? 8 : 0);
    unsigned room = *count, unnamed = either(device == cards() ? setting("MOCK_PROCESSES", 0) : 0, 143), owner, id;
    for (*count = 0; list == 'c' && *count < unnamed; ++*count)
        if (*count < room) *(struct process *)(out + *count * size) = (struct process){5000000 + *count, 1 << 20};
    char entry_list;
    long mib;
    int length;
    for (const char *rest = getenv("MOCK_RUNNING") ?: "";
         sscanf(rest, "%u:%c:%u:%ld%n", &owner, &entry_list, &id, &mib, &length) == 4;
         rest += length + (rest[length] == '+')) {
        if (entry_list != list || device != (owner < SLICE ? owner + 1 : owner)) continue;
        if (*count < room) *(struct process *)(out + *count * size) = (struct process){id, mib < 0 ? -1 : mib << 20};
        ++*count;
    }
    return *count > room ? INSUFFICIENT_SIZE : 0;
}

#define LISTER(call, list) int call(handle device, unsigned *count, char *out) { REACH; return list_processes(device, list, count, out); }
#define SIGNAL(name, usual) setting_of("MOCK_" name, device - 1, usual)
#define EVENTS(call) int call(handle device, uint64_t *bits) { REACH; *bits = SIGNAL("EVENTS", 1); return 0; }

/* This call is supported only if a test sets MOCK_INFOROM, because doctor then treats a saved snapshot differently. */
int nvmlDeviceValidateInforom(handle device) { REACH; return getenv("MOCK_INFOROM") ? SIGNAL("INFOROM", 0) : NOT_SUPPORTED; }

int nvmlDeviceGetSramEccErrorStatus(handle device, char *status) {
    REACH;
    U32(status, 96) = SIGNAL("SRAM", 0);
    return U32(status, 0) == (104 | 1 << 24) ? 0 : VERSION_MISMATCH;
}

/* On each link, a counter's value is MOCK_LINK_ERRORS plus the counter's number. */
int nvmlDeviceGetNvLinkErrorCounter(handle device, unsigned link, int counter, uint64_t *count) {
    REACH;
    *count = getenv("MOCK_LINK_ERRORS") ? SIGNAL("LINK_ERRORS", 0) + counter : 0;
    return 0;
}

#ifdef OLD
LISTER(nvmlDeviceGetComputeRunningProcesses_v2, 'c')
LISTER(nvmlDeviceGetGraphicsRunningProcesses_v2, 'g')
LISTER(nvmlDeviceGetMPSComputeRunningProcesses_v2, 'm')
EVENTS(nvmlDeviceGetCurrentClocksThrottleReasons)
int nvmlSystemGetCudaDriverVersion(int *version) { ENTER; *version = 11040; return 0; }
#else
LISTER(nvmlDeviceGetComputeRunningProcesses_v3, 'c')
LISTER(nvmlDeviceGetGraphicsRunningProcesses_v3, 'g')
LISTER(nvmlDeviceGetMPSComputeRunningProcesses_v3, 'm')
EVENTS(nvmlDeviceGetCurrentClocksEventReasons)
int nvmlSystemGetCudaDriverVersion_v2(int *version) { ENTER; *version = 13000; return 0; }
NUMBER(nvmlDeviceGetUnrepairableMemoryFlag_v1, SIGNAL("UNREPAIRABLE", 0))

int nvmlDeviceGetRepairStatus(handle device, unsigned *status) {
    REACH;
    status[1] = SIGNAL("REPAIR", 0) & 1, status[2] = SIGNAL("REPAIR", 0) >> 1;
    return status[0] == (12 | 1 << 24) ? 0 : VERSION_MISMATCH;
}

int nvmlDeviceGetGpuFabricInfo(handle device, char *fabric) {
    REACH;
    U32(fabric, 16) = SIGNAL("FABRIC_STATUS", 0), fabric[24] = SIGNAL("FABRIC", 0);
    return 0;
}

int nvmlDeviceGetGpuFabricInfoV(handle device, char *fabric) {
    REACH;
    fabric[36] = SIGNAL("FABRIC_HEALTH", 1);
    return U32(fabric, 0) == (40 | 3 << 24) ? 0 : VERSION_MISMATCH;
}
#endif

NUMBER(nvmlDeviceGetPowerUsage, SIGNAL("MILLIWATTS", 76540))
NUMBER(nvmlDeviceGetPcieReplayCounter, SIGNAL("REPLAYS", 0))
int nvmlDeviceGetClockInfo(handle device, int clock, unsigned *mhz) { REACH; *mhz = 344 + clock; return 0; }
int nvmlDeviceGetTemperatureThreshold(handle device, int kind, unsigned *celsius) { REACH; *celsius = kind == 1 ? SIGNAL("SLOWDOWN", 89) : 95; return 0; }

int nvmlDeviceGetUtilizationRates(handle device, unsigned *rates) {
    REACH;
    rates[0] = SIGNAL("BUSY", 0), rates[1] = 77;
    return device == 1 && getenv("MOCK_MIG") ? NOT_SUPPORTED : 0;
}

/* The aggregate (lifetime) count is never 0 here, and does not indicate a fault. */
int nvmlDeviceGetTotalEccErrors(handle device, int is_uncorrected, int is_aggregate, uint64_t *count) {
    REACH;
    *count = is_aggregate ? 999 + is_uncorrected : is_uncorrected ? SIGNAL("UNCORRECTED", 0) : SIGNAL("CORRECTED", 0);
    return 0;
}

/* A healthy H100 was seen with a remapped row. */
int nvmlDeviceGetRemappedRows(handle device, unsigned *corrected, unsigned *uncorrected, unsigned *is_pending, unsigned *has_failed) {
    REACH;
    *corrected = either(1, 44), *uncorrected = either(0, 45), *is_pending = SIGNAL("REMAP_PENDING", 0), *has_failed = SIGNAL("REMAP_FAILED", 0);
    return 0;
}

/* Only GPUs before Ampere retire pages. One of the pages was retired for a double-bit error. */
int nvmlDeviceGetRetiredPages(handle device, int cause, unsigned *count, uint64_t *addresses) {
    REACH;
    if (!getenv("MOCK_RETIRED")) return NOT_SUPPORTED;
    unsigned room = *count, all = SIGNAL("RETIRED", 0);
    *count = cause == 1 ? all > 0 : all - (all > 0);
    return *count > room ? INSUFFICIENT_SIZE : 0;
}

int nvmlDeviceGetRetiredPagesPendingStatus(handle device, unsigned *is_pending) {
    REACH;
    *is_pending = SIGNAL("RETIRING", 0);
    return getenv("MOCK_RETIRED") ? 0 : NOT_SUPPORTED;
}

/* Each field has its own return code, in addition to the call's. */
int nvmlDeviceGetFieldValues(handle device, int count, char *field) {
    REACH;
    /* The memory's temperature and the two power readings equal their field IDs, in degrees and in watts. */
    unsigned id = U32(field, 0);
    if (id == 82 || id == 185 || id == 186) return U32(field, 24) = 1, U32(field, 32) = id == 82 ? id : id * 1000, 0;
    /* Under MOCK_LINK_TOTALS, each NVLink total equals its field ID. */
    if (U32(field, 0) != 230 && getenv("MOCK_LINK_TOTALS")) return U32(field, 24) = 3, U64(field, 32) = U32(field, 0), 0;
    U32(field, 24) = 1;
    U32(field, 28) = U32(field, 0) == 230 ? SIGNAL("RECOVERY_CODE", 0) : INVALID_ARGUMENT;
    U32(field, 32) = SIGNAL("RECOVERY", 0);
    return 0;
}

int nvmlSystemGetProcessName(unsigned id, char *name, unsigned size) {
    ENTER;
    snprintf(name, size, "/usr/bin/%s", setting("MOCK_MPS", 0) ? "nvidia-cuda-mps-server" : "python3");
    return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(handle card, unsigned index, handle *slice) {
    ENTER;
    *slice = SLICE + index;
    return index < setting("MOCK_MIG", 0) ? 0 : NOT_FOUND;
}

static uint64_t total(handle device) { return device >= SLICE ? 32 * GIB : SIGNAL("TOTAL_MIB", 143771) << 20; }
static uint64_t reserved(handle device) { return device >= SLICE || getenv("MOCK_TOTAL_MIB") ? 0 : 644939776; }

/* MOCK_TRANSIENT more bytes are in use at each GPU's first reading only, like the few MiB that cuInit allocates. */
static uint64_t used(handle device) {
    static unsigned readings;
    if (device >= SLICE) return device - SLICE < setting("MOCK_FULL_SLICES", 0) ? total(device) : 0;
    if (SIGNAL("FREE_MIB", -1) >= 0) return total(device) - reserved(device) - (SIGNAL("FREE_MIB", 0) << 20);
    return (cards() + 1 - device) * GIB + (readings++ < cards() ? setting("MOCK_TRANSIENT", 0) : 0);
}

#ifdef OLD
int nvmlDeviceGetMemoryInfo(handle device, uint64_t *memory) {
    ENTER;
    memory[0] = total(device), memory[2] = used(device) + reserved(device), memory[1] = memory[0] - memory[2];
    return 0;
}
#else
int nvmlDeviceGetMemoryInfo_v2(handle device, uint64_t *memory) {
    REACH;
    if ((uint32_t)memory[0] != (40 | 2 << 24)) return INVALID_ARGUMENT;
    if (setting("MOCK_UNIFIED", 0)) return NOT_SUPPORTED;
    if (SIGNAL("MEMORY_ERROR", 0)) return SIGNAL("MEMORY_ERROR", 0);
    memory[1] = total(device), memory[2] = reserved(device), memory[4] = used(device);
    memory[3] = memory[1] - memory[2] - memory[4];
    return 0;
}
#endif

int nvmlDeviceGetNvLinkState(handle device, unsigned link, int *is_active) {
    ENTER;
    *is_active = link < SIGNAL("LINKS_UP", is_set_to("MOCK_NVLINK", "switch") ? 18 : 4);
    return link >= 18 ? INVALID_ARGUMENT : getenv("MOCK_NVLINK") ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(handle device, unsigned link, int *type) {
    ENTER;
    *type = is_set_to("MOCK_NVLINK", "switch") ? 2 : 0;
    return 0;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(handle device, unsigned link, struct pci *pci) { ENTER; return put_pci(pci, (device - 1) ^ 1); }

#define UNSIGNED_PAIR(call, first, second) int call(handle device, unsigned *a, unsigned *b) { REACH; *a = first, *b = second; return 0; }
NUMBER(nvmlDeviceGetGpuMaxPcieLinkGeneration, 6)
NUMBER(nvmlDeviceGetDisplayActive, 0)
NUMBER(nvmlDeviceGetDisplayMode, 1)
NUMBER(nvmlDeviceGetPerformanceState, 2)
NUMBER(nvmlDeviceGetFanSpeed, 37)
NUMBER(nvmlDeviceGetEnforcedPowerLimit, 650000)
NUMBER(nvmlDeviceGetPowerManagementDefaultLimit, 690000)
UNSIGNED_PAIR(nvmlDeviceGetPowerManagementLimitConstraints, 200000, 710000)
UNSIGNED_PAIR(nvmlDeviceGetEncoderUtilization, 11, 200000)
UNSIGNED_PAIR(nvmlDeviceGetDecoderUtilization, 12, 200000)
int nvmlDeviceGetEncoderStats(handle device, unsigned *count, unsigned *fps, unsigned *latency) { REACH; *count = 3, *fps = 60, *latency = 900; return 0; }
int nvmlDeviceGetApplicationsClock(handle device, int clock, unsigned *mhz) { REACH; *mhz = 1500 + clock; return 0; }
