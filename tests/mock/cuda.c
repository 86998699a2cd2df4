/* A mock of libcuda with H200s. It honors CUDA_VISIBLE_DEVICES.
 * MOCK_REVERSED  CUDA lists the GPUs in reverse PCI order, unless CUDA_DEVICE_ORDER is PCI_BUS_ID
 * MOCK_MIG       the number of MIG slices on GPU 0. If GPU 0 is visible, CUDA opens one slice and no whole GPU.
 * MOCK_UNIFIED   the GPUs are integrated
 * MOCK_MODE      the last GPU's compute mode
 * MOCK_PROCESSES the number of other processes that have a context on the last GPU
 * MOCK_MPS       contexts go through an MPS server */
#define LIBRARY "cuda"
#include "mock.h"

enum { INVALID_VALUE = 1, UNAVAILABLE = 46, NO_DEVICE = 100, INVALID_DEVICE = 101, UNSUPPORTED_LIMIT = 215 };
enum { SM_COUNT = 16, INTEGRATED = 18, COMPUTE_MODE = 20, PCI_BUS = 33, PCI_SLOT = 34, MPS = 133 };
enum { PROHIBITED = 2, EXCLUSIVE = 3 };
/* The source IDs for distinct(). */
enum { ATTRIBUTE = 1, LIMIT, FREE_MEMORY, TOTAL_MEMORY };

/* The values that an H200 with driver 580.178.04 returns, by attribute number. */
static const int ATTRIBUTES[] = {
    0, 1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152, 65536, 32, 2147483647, 65536, 1980000, 512, 1, 132, 0,
    0, 1, 0, 131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048, 512, 1, 1, 0, 6, 0, 3201000, 6016,
    62914560, 2048, 3, 1, 32768, 2048, 1, 32768, 32768, 8192, 8192, 32768, 0, 32, 32768, 32768, 2046, 32768, 131072,
    65536, 16384, 16384, 16384, 32768, 2048, 32768, 32768, 2048, 32768, 32768, 2046, 268435456, 131072, 65000,
    2097120, 32768, 32768, 9, 0, 32768, 1, 1, 1, 233472, 65536, 1, 0, 0, 0, 2, 0, 1, 1, 1, 0, 0, 0, 1, 1, 232448, 0,
    1, 0, 0, 1, 1, 0, 0, 32, 1, 39321600, 134217728, 1, 1024, 1, 1, 1, 1, 1, 1, 100, 9, 1, 1, 1, 1, 1, 1, 4, 1, 1,
    1, 0, -1, 0, 0, 0, 0, 0, 0, 0, 590680286, 415174878, 1, 1, 0, 1, 1, 0, 0,
};

static unsigned visible[64], visible_count, slice, current;

static int is_sliced(int card) { return card == 0 && setting("MOCK_MIG", 0); }

static int compute_mode(unsigned card) { return card == cards() - 1 ? setting("MOCK_MODE", 0) : 0; }

static void read_visible_devices(void) {
    const char *variable = getenv("CUDA_VISIBLE_DEVICES");
    char every[] = "0,1,2,3,4,5,6,7,8,9", *entries = variable ? strdup(variable) : every;
    for (char *entry; (entry = strsep(&entries, ",")); visible_count++) {
        unsigned number, *card = &visible[visible_count];
        if (sscanf(entry, "GPU-11111111-2222-3333-4444-%x", &number) == 1)
            *card = number - 1 - position_of(0);
        else if (sscanf(entry, "MIG-55555555-2222-3333-4444-%x", &slice) == 1)
            *card = 0;
        else if (sscanf(entry, "%u", &number) == 1)
            *card = setting("MOCK_REVERSED", 0) && !is_set_to("CUDA_DEVICE_ORDER", "PCI_BUS_ID") ? cards() - 1 - number : number;
        else
            return;
        if (*card >= cards()) return;
    }
}

int cuInit(unsigned flags) {
#ifdef STUB
    return 34;
#endif
    ENTER;
    read_visible_devices();
    for (unsigned i = 0; i < visible_count; i++) {
        for (unsigned j = 0; j < i; j++)
            if (visible[i] == visible[j]) return INVALID_DEVICE;
        if (is_sliced(visible[i])) visible[0] = visible[i], visible_count = 1;
    }
    return visible_count ? 0 : NO_DEVICE;
}

int cuDriverGetVersion(int *version) { ENTER; *version = is_distinct() ? 12080 : 13000; return 0; }
int cuDeviceGetCount(int *count) { ENTER; *count = claimed(visible_count); return 0; }
int cuDeviceGet(int *device, int index) { ENTER; *device = visible[index]; return 0; }
int cuDeviceGetName(char *name, int size, int device) { ENTER; put_name(name, size, "NVIDIA H200"); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { ENTER; snprintf(id, size, "0000:%02X:00.0", bus_of(device)); return 0; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { ENTER; *can = can_access(device, peer); return 0; }

static int put_uuid(unsigned char *uuid, int device) {
    memcpy(uuid, "\x11\x11\x11\x11\x22\x22\x33\x33\x44\x44\0\0\0\0\0", 16);
    uuid[15] = is_sliced(device) ? slice : position_of(device) + 1;
    if (is_sliced(device)) memset(uuid, 0x55, 4);
    return 0;
}

#ifdef OLD
int cuDeviceGetUuid(unsigned char *uuid, int device) { ENTER; return put_uuid(uuid, device); }
#else
int cuDeviceGetUuid_v2(unsigned char *uuid, int device) { ENTER; return put_uuid(uuid, device); }
#endif

#ifndef LACKING
int cuDeviceTotalMem_v2(size_t *total, int device) { ENTER; *total = is_sliced(device) ? 32ull << 30 : 150109880320; return 0; }
#endif

int cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
    ENTER;
    if (attribute >= sizeof ATTRIBUTES / sizeof *ATTRIBUTES) return INVALID_VALUE;
#ifdef OLD
    if (attribute == MPS) return INVALID_VALUE;
#endif
    *value = ATTRIBUTES[attribute];
    if (attribute == PCI_BUS) *value = bus_of(device);
    if (attribute == PCI_SLOT) *value = 0;
    if (attribute == INTEGRATED) *value = setting("MOCK_UNIFIED", 0);
    if (attribute == COMPUTE_MODE) *value = compute_mode(device);
    if (attribute == MPS) *value = setting("MOCK_MPS", 0);
    if (attribute == SM_COUNT && is_sliced(device)) *value = 26;
    if (is_distinct()) *value = distinct(device, ATTRIBUTE, attribute);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    ENTER;
    int is_held = setting("MOCK_PROCESSES", 0) && !setting("MOCK_MPS", 0);
    *context = (void *)(uintptr_t)(device + 1);
    return compute_mode(device) == PROHIBITED || (compute_mode(device) == EXCLUSIVE && is_held) ? UNAVAILABLE : 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) { ENTER; return 0; }
int cuCtxSetCurrent(void *context) { ENTER; current = (uintptr_t)context - 1; return 0; }

int cuMemGetInfo_v2(size_t *free, size_t *total) {
    ENTER;
    *total = 150109880320, *free = *total - (527 << 20);
    if (is_distinct()) *free = distinct_u64(current, FREE_MEMORY, 0), *total = distinct_u64(current, TOTAL_MEMORY, 0);
    return 0;
}

int cuCtxGetLimit(size_t *value, unsigned limit) {
    ENTER;
    *value = is_distinct() ? distinct_u64(current, LIMIT, limit) : (size_t[]){1024, 8650752, 8388608, 0, 2048}[limit];
    return *value ? 0 : UNSUPPORTED_LIMIT;
}

#ifdef UNRESOLVED
int absent_function(void);
int calls_it(void) { return absent_function(); }
#endif

#include "compute.h"

enum { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700, PEER_ALREADY_ENABLED = 704 };
static char is_peer_enabled[64][64];

int cuCtxSynchronize(void) { ENTER; return 0; }
int cuCtxEnablePeerAccess(uintptr_t peer, unsigned flags) { ENTER; return is_peer_enabled[current][peer - 1]++ ? PEER_ALREADY_ENABLED : 0; }
int cuCtxDisablePeerAccess(uintptr_t peer) { ENTER; is_peer_enabled[current][peer - 1] = 0; return 0; }
int cuModuleLoadData(uintptr_t *module, const char *ptx) { ENTER; *module = 1; return strstr(ptx, ".entry gpuq_verify") ? 0 : INVALID_VALUE; }
int cuModuleGetFunction(uintptr_t *function, uintptr_t module, const char *name) { ENTER; *function = kernel_named(name); return 0; }
int cuMemAlloc_v2(void **address, size_t bytes) { ENTER; return (*address = allocate(current, bytes)) ? 0 : OUT_OF_MEMORY; }
int cuMemAllocHost_v2(void **address, size_t bytes) { ENTER; *address = malloc(bytes); return 0; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) { ENTER; copy(current, to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) { ENTER; copy(current, to, from, bytes); return 0; }
int cuMemcpyPeer(void *to, void *to_context, const void *from, void *from_context, size_t bytes) { ENTER; copy(current, to, from, bytes); return 0; }

int cuLaunchKernel(uintptr_t function, unsigned grid, unsigned grid_y, unsigned grid_z, unsigned block, unsigned block_y,
                   unsigned block_z, unsigned shared, void *stream, void **arguments, void **extra) {
    ENTER;
    uint32_t *data = *(void **)arguments[0], numbers[4], owner = allocation_at(data).gpu;
    if (owner != current && !is_peer_enabled[current][owner]) return ILLEGAL_ADDRESS;
    for (int at = 0; at < 4; at++) numbers[at] = *(uint32_t *)arguments[2 + at];
    run_kernel(current, function, data, *(void **)arguments[1], numbers, grid * block);
    return 0;
}
