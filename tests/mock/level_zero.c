/* A mock of libze_loader, with two-tile GPUs that are connected by Xe Link. It is for fault injection, and for the PCI
 * and Sysman calls that fail in the real driver's simulation mode. It needs no header, because it writes each field at
 * its offset in Level Zero's headers. With OLD, it is version 1.8 of the loader.
 * MOCK_NPU           adds a second driver, listed first, with an NPU at 0000:00:0b.0
 * MOCK_FAMILIES      each GPU has its own driver, as GPUs of different families do
 * MOCK_SUBGROUPS     the number of sub-group sizes to report
 * MOCK_MODEL         a770, b580 or integrated, each with one tile; the Max 1550 by default
 * MOCK_MAX_ALLOCATION_MIB  the largest allocation that a device reports
 * MOCK_FREE          each memory module's free bytes, to simulate a wrong value from the kernel
 * MOCK_UNPRIVILEGED  the kernel reports all memory as free, and the ECC state cannot be read from the firmware
 * MOCK_ECC           the ECC state: 0 for unavailable, 1 for enabled, 2 for disabled
 * MOCK_STATE         each GPU's flags in the extension struct of zesDeviceGetState
 * MOCK_RESET         each GPU's reset reasons, as a list such as 0,2
 * MOCK_UNCORRECTED, MOCK_CORRECTED  each GPU's error count per tile, as a list such as 0,2 */
#define LIBRARY "level_zero"
#include "mock.h"

#define MIB (1ull << 20)
#define GIB (1ull << 30)
enum { UNINITIALIZED = 0x78000001, UNSUPPORTED_FEATURE = 0x78000003, NO_PERMISSION = 0x70010000 };
enum { EU_COUNT_TAG = 0x10005, MEMORY_TAG = 0x1000e, IP_VERSION_TAG = 0x1000f, PROPERTIES_1_2_TAG = 0x20006, LINE_TAG = 0x20028 };
enum { TYPE_GPU = 1, TYPE_NPU = 5 };

/* The values are as Intel's driver reports them. Only the B580's bus width was measured. The B580 reports its core
 * clock as its memory clock. */
static const struct model {
    const char *name;
    uint32_t device_id, ip_version, tiles, memory_clock, bus_width, is_integrated;
    uint64_t memory, cache;
} MODELS[] = {
    {"max1550", 0xbd5, 0x30f0007, 2, 1600, 128, 0, 64 * GIB, 192 * MIB},
    {"a770", 0x56a0, 0x30dc008, 1, 0, 128, 0, 16288 * MIB, 16 * MIB},
    {"b580", 0xe20b, 0x5004000, 1, 2850, 192, 0, 12216 * MIB, 18 * MIB},
    {"integrated", 0x46a6, 0x300c000, 1, 0, -1, 1, 20 * GIB, 1024},
};

static const struct model *model(void) {
    for (size_t at = 0; at < sizeof MODELS / sizeof *MODELS; at++)
        if (is_set_to("MOCK_MODEL", MODELS[at].name)) return &MODELS[at];
    return MODELS;
}

/* A device handle is BASE, plus 16 times the GPU's index, plus 0 for the whole GPU or 1 or 2 for a tile. */
typedef uintptr_t handle;
enum { BASE = 0x1000, GPU_DRIVER = 1, NPU_DRIVER = 2, FAMILY_DRIVER = 16, NPU = 0xfff0 };
#define HANDLE(card, tile) (BASE + (card) * 16 + (tile))
#define CARD(handle) (((handle) - BASE) / 16)
#define TILE(handle) ((handle) % 16)

#define LIST(total, item)                                             \
    for (unsigned i = 0; out && i < *count && i < (total); i++) item; \
    *count = (total);                                                 \
    return 0

/* A struct starts with its type tag and a pointer to its extension. */
#define TAG(out) U32(out, 0)
#define EXTENSION(out) ((char *)U64(out, 8))

/* The source IDs for distinct(). Each further item of a list uses the next ID. */
enum { PROPERTIES = 1, PROPERTIES_1_2, EU_COUNT, PCI, IP_VERSION, COMPUTE, MODULE, IMAGE, ACCESS };
enum { MEMORY = 16, MEMORY_EXTENSION = 20, CACHE = 24, CACHE_LINE = 28, QUEUES = 32 };

static void fill(char *out, size_t size, handle device, unsigned source) {
    fill_distinct(out, 16, size, CARD(device) * 4 + TILE(device), source);
}

static void fill_extension(char *out, unsigned tag, size_t size, handle device, unsigned source) {
    if (EXTENSION(out) && TAG(EXTENSION(out)) == tag) fill(EXTENSION(out), size, device, source);
}

/* Under MOCK_DISTINCT, each GPU's lists have one more item than the previous GPU's. */
static unsigned items(handle device) { return is_distinct() ? CARD(device) + 1 : 1; }

#define LIST_DRIVERS                                                                   \
    if (setting("MOCK_FAMILIES", 0)) { LIST(cards(), out[i] = FAMILY_DRIVER + i); } \
    LIST(1 + setting("MOCK_NPU", 0), out[i] = 1 + setting("MOCK_NPU", 0) - i)
int zeInit(int flags) { ENTER; return 0; }
int zeDriverGet(uint32_t *count, handle *out) { ENTER; LIST_DRIVERS; }
#ifndef OLD
int zeInitDrivers(uint32_t *count, handle *out, void *description) { ENTER; LIST_DRIVERS; }
#endif
int zeDriverGetApiVersion(handle driver, uint32_t *out) { ENTER; *out = 0x1000f; return 0; }
int zeDriverGetProperties(handle driver, char *out) { ENTER; U32(out, 32) = 0x10398d2; /* driverVersion */ return 0; }

int zeDriverGetExtensionProperties(handle driver, uint32_t *count, char (*out)[260]) {
    ENTER;
    const char *names[] = {"ZE_extension_pci_properties", "ZE_extension_eu_count", "ZE_extension_device_ip_version",
                           "ZE_intel_get_driver_version_string", "ZE_extension_device_memory_properties",
                           "ZE_extension_device_cache_line_size"};
    /* The NPU's driver advertises none of these. */
    LIST(driver == NPU_DRIVER ? 0 : is_distinct() ? 6 : 5, strcpy(out[i], names[i]));
}

static int zeIntelGetDriverVersionString(handle driver, char *out, size_t *size) {
    ENTER;
    if (out) memcpy(out, "1.15.39122", 10);
    *size = 10;
    return 0;
}

int zeDriverGetExtensionFunctionAddress(handle driver, const char *name, void **out) {
    ENTER;
    *out = zeIntelGetDriverVersionString;
    return 0;
}

int zeDeviceGet(handle driver, uint32_t *count, handle *out) {
    ENTER;
    if (driver == NPU_DRIVER) { LIST(1, out[i] = NPU); }
    if (driver >= FAMILY_DRIVER) { LIST(1, out[i] = HANDLE(driver - FAMILY_DRIVER, 0)); }
    LIST(claimed(cards()), out[i] = HANDLE(i, 0));
}

int zeDeviceGetSubDevices(handle device, uint32_t *count, handle *out) {
    ENTER;
    LIST(device == NPU || model()->tiles == 1 ? 0 : 2, out[i] = HANDLE(CARD(device), i + 1));
}

static unsigned slices(handle device) { return TILE(device) ? 4 : 8; }

static void describe(handle device, char *out) {
    int is_npu = device == NPU;
    U32(out, 24) = is_npu ? 0x7d1d : model()->device_id;         /* deviceId */
    U32(out, 28) = 1 << 9 | (is_npu || model()->is_integrated); /* flags, which never include ECC */
    U32(out, 36) = is_npu ? 1400000000 : 1600;                  /* coreClockRate, in Hz on an NPU */
    U64(out, 40) = setting("MOCK_MAX_ALLOCATION_MIB", 0) << 20;
    U32(out, 64) = 8;              /* numEUsPerSubslice */
    U32(out, 68) = 16;             /* numSubslicesPerSlice */
    U32(out, 72) = slices(device); /* numSlices */
    fill(out, 368, device, TAG(out) == PROPERTIES_1_2_TAG ? PROPERTIES_1_2 : PROPERTIES);
    U32(out, 16) = is_npu ? TYPE_NPU : TYPE_GPU;
    U32(out, 20) = 0x8086;                                                           /* vendorId */
    memcpy(out + 96, (char[16]){0x86, 0x80, CARD(device), [15] = TILE(device)}, 16); /* uuid */
    put_name(out + 112, 256, is_npu ? "Intel(R) AI Boost" : "Intel(R) Data Center GPU Max 1550");
}

int zeDeviceGetProperties(handle device, char *out) {
    ENTER;
    char *extension = EXTENSION(out);
    describe(device, out);
    if (extension && TAG(extension) == IP_VERSION_TAG) U32(extension, 16) = model()->ip_version;
    /* Only 56 of each tile's 64 cores are enabled. */
    if (extension && TAG(extension) == EU_COUNT_TAG) U32(extension, 16) = slices(device) * 112;
    fill_extension(out, IP_VERSION_TAG, 24, device, IP_VERSION);
    fill_extension(out, EU_COUNT_TAG, 24, device, EU_COUNT);
    return 0;
}

int zeDevicePciGetPropertiesExt(handle device, char *out) {
    ENTER;
    U32(out, 32) = 5, U32(out, 36) = 16; /* genVersion and width */
    fill(out, 48, device, PCI);
    struct address address = device == NPU ? (struct address){.slot = 0xb} : address_of(CARD(device));
    memcpy(out + 16, &address, sizeof address);
    return 0;
}

int zeDeviceGetComputeProperties(handle device, char *out) {
    ENTER;
    if (device == NPU) return 0;
    U32(out, 16) = 1024, U32(out, 52) = 16; /* maxTotalGroupSize and subGroupSizes */
    fill(out, 88, device, COMPUTE);
    U32(out, 48) = setting("MOCK_SUBGROUPS", items(device));
    return 0;
}

static void describe_memory(handle device, unsigned item, char *out) {
    if (device == NPU) return;
    U32(out, 20) = model()->memory_clock;                                           /* maxClockRate */
    U32(out, 24) = 64;                                                              /* maxBusWidth: address bits */
    U64(out, 32) = model()->memory * (TILE(device) ? 1 : model()->tiles) / 20 * 19; /* totalSize: 95% */
    fill(out, 296, device, MEMORY + item);
    fill_extension(out, MEMORY_TAG, 48, device, MEMORY_EXTENSION + item);
    if (is_distinct()) sprintf(out + 40, "HBM%u", item); /* name */
}

static void describe_cache(handle device, unsigned item, char *out) {
    U64(out, 24) = model()->cache; /* cacheSize */
    fill(out, 32, device, CACHE + item);
    fill_extension(out, LINE_TAG, 24, device, CACHE_LINE + item);
}

static void describe_queues(handle device, unsigned item, char *out) {
    U32(out, 16) = 3; /* flags: compute and copy */
    U32(out, 32) = 4; /* numQueues */
    fill(out, 40, device, QUEUES + item);
}

int zeDeviceGetMemoryProperties(handle device, uint32_t *count, char (*out)[296]) { ENTER; LIST(items(device), describe_memory(device, i, out[i])); }
int zeDeviceGetCacheProperties(handle device, uint32_t *count, char (*out)[32]) { ENTER; LIST(items(device), describe_cache(device, i, out[i])); }
int zeDeviceGetCommandQueueGroupProperties(handle device, uint32_t *count, char (*out)[40]) { ENTER; LIST(items(device), describe_queues(device, i, out[i])); }
int zeDeviceGetModuleProperties(handle device, char *out) { ENTER; U32(out, 20) = 3; /* flags */ fill(out, 64, device, MODULE); return 0; }
int zeDeviceGetImageProperties(handle device, char *out) { ENTER; fill(out, 56, device, IMAGE); return 0; }
int zeDeviceGetMemoryAccessProperties(handle device, char *out) { ENTER; fill(out, 40, device, ACCESS); return 0; }
int zeDeviceCanAccessPeer(handle device, handle peer, uint8_t *can) { ENTER; *can = can_access(CARD(device), CARD(peer)); return 0; }

#ifndef OLD
/* Sysman lists the GPUs in reverse order, so they can be matched only by UUID. Each tile has one memory module and one
 * fabric port. */
int zesInit(int flags) { ENTER; return getenv("ZES_ENABLE_SYSMAN") ? UNINITIALIZED : 0; }
int zesDriverGet(uint32_t *count, handle *out) { ENTER; LIST_DRIVERS; }
int zesDeviceEnumMemoryModules(handle card, uint32_t *count, handle *out) { ENTER; LIST(card == NPU ? 0 : model()->tiles, out[i] = HANDLE(CARD(card), i + 1)); }
int zesDeviceEnumFabricPorts(handle card, uint32_t *count, handle *out) { ENTER; LIST(card == NPU || model()->tiles == 1 ? 0 : 2, out[i] = HANDLE(CARD(card), i + 1)); }

int zesDeviceGet(handle driver, uint32_t *count, handle *out) {
    ENTER;
    if (driver == NPU_DRIVER) { LIST(1, out[i] = NPU); }
    LIST(cards(), out[i] = HANDLE(cards() - 1 - i, 0));
}

int zesDeviceGetEccState(handle card, char *out) {
    ENTER;
    if (card == NPU || getenv("MOCK_UNPRIVILEGED")) return UNSUPPORTED_FEATURE;
    U32(out, 16) = setting("MOCK_ECC", 1); /* currentState */
    U32(out, 20) = 3 - U32(out, 16);          /* pendingState: the other one */
    return 0;
}

int zesDeviceGetProperties(handle card, char *out) {
    ENTER;
    describe(card, out + 16);
    sprintf(out + 388, "SN%lu", CARD(card)); /* serialNumber */
    return 0;
}

int zesDeviceGetState(handle card, char *out) {
    ENTER;
    if (card == NPU) return UNSUPPORTED_FEATURE;
    U32(out, 16) = setting_of("MOCK_RESET", CARD(card), 0); /* reset */
    if (EXTENSION(out) && TAG(EXTENSION(out)) == 0x20018) U32(EXTENSION(out), 16) = setting_of("MOCK_STATE", CARD(card), 1);
    return 0;
}

/* 8 is added to the handle of an error set that counts uncorrectable errors, and to that of a memory sensor. */
static unsigned sets(handle card) { return card == NPU || model()->is_integrated ? 0 : 2 * model()->tiles; }
int zesDeviceEnumRasErrorSets(handle card, uint32_t *count, handle *out) { ENTER; LIST(sets(card), out[i] = HANDLE(CARD(card), i / 2 + 1 + i % 2 * 8)); }
int zesDeviceEnumTemperatureSensors(handle card, uint32_t *count, handle *out) { ENTER; LIST(sets(card), out[i] = HANDLE(CARD(card), i / 2 + 1 + i % 2 * 8)); }
int zesRasGetProperties(handle set, char *out) { ENTER; U32(out, 16) = TILE(set) > 8; /* type */ return 0; }
int zesTemperatureGetProperties(handle sensor, char *out) { ENTER; U32(out, 16) = TILE(sensor) > 8 ? 2 : 1; /* type */ return 0; }
int zesTemperatureGetState(handle sensor, double *out) { ENTER; *out = getenv("MOCK_UNPRIVILEGED") ? 0 : 40.5 + TILE(sensor); return 0; }

int zesRasGetState(handle set, uint8_t clear, char *out) {
    ENTER;
    if (clear) abort();
    if (getenv("MOCK_UNPRIVILEGED")) return NO_PERMISSION;
    U64(out, 16) = U64(out, 24) = U64(out, 32) = 7; /* resets, programming errors and driver errors */
    U64(out, 56) = setting_of(TILE(set) > 8 ? "MOCK_UNCORRECTED" : "MOCK_CORRECTED", CARD(set), 0); /* cache errors */
    return 0;
}

int zesMemoryGetProperties(handle memory, char *out) {
    ENTER;
    out[20] = model()->tiles > 1, U32(out, 24) = TILE(memory) - 1;          /* onSubdevice and subdeviceId */
    U32(out, 28) = !model()->is_integrated;                                 /* location: 1 is on the device */
    if (is_distinct()) U64(out, 32) = 2000 + TILE(memory);                  /* physicalSize */
    U32(out, 40) = is_distinct() ? 1000 + TILE(memory) : model()->bus_width; /* busWidth */
    return 0;
}

int zesMemoryGetState(handle memory, char *out) {
    ENTER;
    uint64_t free_bytes = setting("MOCK_FREE", (10 * (CARD(memory) + 1) + TILE(memory)) * GIB);
    U64(out, 24) = getenv("MOCK_UNPRIVILEGED") ? model()->memory : free_bytes; /* free */
    U64(out, 32) = model()->memory;                                               /* size */
    return 0;
}

int zesFabricPortGetProperties(handle port, char *out) {
    ENTER;
    out[272] = 1, U32(out, 276) = TILE(port) - 1; /* onSubdevice and subdeviceId */
    U32(out, 280) = 100 + CARD(port);             /* portId.fabricId */
    return 0;
}

/* The GPUs are linked in pairs: 0 and 1, 2 and 3, and so on. */
int zesFabricPortGetState(handle port, char *out) {
    ENTER;
    U32(out, 16) = 1;                      /* status: healthy */
    U32(out, 28) = 100 + (CARD(port) ^ 1); /* remotePortId.fabricId */
    return 0;
}
#endif

#include "compute.h"

/* A command list's handle is its device's handle, and each command runs when it is appended. */
static struct { void *buffers[2]; uint32_t numbers[4]; } arguments;
static uint32_t group_size;

#define SUCCEEDS(call) int call(void) { ENTER; return 0; }
SUCCEEDS(zeCommandListAppendBarrier)
SUCCEEDS(zeCommandListClose)
SUCCEEDS(zeCommandListReset)
SUCCEEDS(zeCommandQueueExecuteCommandLists)
SUCCEEDS(zeCommandQueueSynchronize)
int zeContextCreate(handle driver, void *descriptor, handle *context) { ENTER; *context = driver; return 0; }
int zeCommandQueueCreate(handle context, handle device, void *descriptor, handle *queue) { ENTER; *queue = device; return 0; }
int zeCommandListCreate(handle context, handle device, void *descriptor, handle *list) { ENTER; *list = device; return 0; }
int zeModuleCreate(handle context, handle device, void *descriptor, handle *module, void *log) { ENTER; *module = 1; return 0; }
int zeKernelCreate(handle module, void *descriptor, handle *kernel) { ENTER; *kernel = kernel_named((char *)U64(descriptor, 24)); return 0; }
int zeKernelSetGroupSize(handle kernel, uint32_t x, uint32_t y, uint32_t z) { ENTER; group_size = x; return 0; }
int zeMemAllocHost(handle context, void *descriptor, size_t bytes, size_t alignment, void **address) { ENTER; *address = malloc(bytes); return 0; }
int zeCommandListAppendMemoryCopy(handle list, void *to, const void *from, size_t bytes) { ENTER; copy(CARD(list), to, from, bytes); return 0; }

int zeMemAllocDevice(handle context, void *descriptor, size_t bytes, size_t alignment, handle device, void **address) {
    ENTER;
    return (*address = allocate(CARD(device), bytes)) ? 0 : 0x70000003;
}

int zeKernelSetArgumentValue(handle kernel, uint32_t index, size_t size, const void *value) {
    ENTER;
    memcpy(index < 2 ? (void *)&arguments.buffers[index] : &arguments.numbers[index - 2], value, size);
    return 0;
}

int zeCommandListAppendLaunchKernel(handle list, handle kernel, const uint32_t *groups) {
    ENTER;
    run_kernel(CARD(list), kernel, arguments.buffers[0], arguments.buffers[1], arguments.numbers, groups[0] * group_size);
    return 0;
}
