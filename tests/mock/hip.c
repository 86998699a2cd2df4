/* A mock of libamdhip64 with MI210s. With OLD, it has only the old layout of hipDeviceProp_t, like HIP 5.
 * MOCK_GFX          the GPUs' architecture
 * MOCK_PROCESSORS   the GPUs' multiProcessorCount
 * MOCK_IMAGES       0 if the GPUs have no image support
 * MOCK_HIP_VERSION  the version that hipRuntimeGetVersion returns */
#define LIBRARY "hip"
#include "mock.h"

enum { INVALID_VALUE = 1, IMAGE_SUPPORT = 10014 };
/* The source IDs for distinct(). */
enum { OLD_LAYOUT = 1, NEW_LAYOUT, FREE_MEMORY, TOTAL_MEMORY };

static int current;

#ifdef EMPTY
int hipGetDeviceCount(int *count) { ENTER; *count = 0; return 100; }
#else
int hipGetDeviceCount(int *count) { ENTER; *count = claimed(cards()); return 0; }
#endif
int hipRuntimeGetVersion(int *version) { ENTER; *version = setting("MOCK_HIP_VERSION", 70253211); return 0; }
int hipDeviceGetPCIBusId(char *id, int size, int device) { ENTER; snprintf(id, size, "0000:%02x:00.0", bus_of(device)); return 0; }
int hipSetDevice(int device) { ENTER; current = device; return 0; }
int hipDeviceCanAccessPeer(int *can, int device, int peer) { ENTER; *can = can_access(device, peer); return 0; }

int hipDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER;
    *value = setting("MOCK_IMAGES", 1);
    return attribute == IMAGE_SUPPORT ? 0 : INVALID_VALUE;
}

int hipMemGetInfo(size_t *free, size_t *total) {
    ENTER;
    *free = 1 << 30, *total = 2u << 30;
    if (is_distinct()) *free = distinct_u64(current, FREE_MEMORY, 0), *total = distinct_u64(current, TOTAL_MEMORY, 0);
    return 0;
}

/* The size and the offsets come from HIP's headers. Both layouts start with the name. */
struct layout {
    unsigned source, size, gcnArchName, multiProcessorCount;
};

static int describe(char *out, int device, struct layout layout) {
    U32(out, layout.multiProcessorCount) = setting("MOCK_PROCESSORS", 104);
    fill_distinct(out, 0, layout.size, device, layout.source);
    put_name(out, 256, "AMD Instinct MI210");
    snprintf(out + layout.gcnArchName, 256, "%s", getenv("MOCK_GFX") ?: "gfx90a:sramecc+:xnack-");
    return 0;
}

int hipGetDeviceProperties(char *out, int device) { ENTER; return describe(out, device, (struct layout){OLD_LAYOUT, 792, 396, 336}); }
#ifndef OLD
int hipGetDevicePropertiesR0600(char *out, int device) { ENTER; return describe(out, device, (struct layout){NEW_LAYOUT, 1472, 1160, 388}); }
#endif

int hipDeviceGetUuid(char *uuid, int device) {
    ENTER;
    char digits[17];
    snprintf(digits, sizeof digits, "%016llx", 0xabcdef0123456701ull + position_of(device));
    memcpy(uuid, digits, 16);
    return 0;
}
