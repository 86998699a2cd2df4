/* A mock OpenCL driver with one GPU, from a vendor that has no runtime of its own. With OLD, it is a standalone
 * library, as on a phone. Otherwise it is an installable client driver (ICD).
 * MOCK_VENDOR      the GPU's vendor ID; Arm's by default
 * MOCK_EXTENSIONS  the GPU's extensions; cl_khr_fp16 by default
 * MOCK_PLATFORM    the platform's name
 * MOCK_PCI         the GPU's bus, slot and function, such as 13:00.0
 * MOCK_0x101f      the number to return for parameter 0x101f. Other parameters can be set in the same way. */
#define LIBRARY "opencl"
#include "mock.h"

enum { DEVICE_TYPE = 0x1000, VENDOR_ID = 0x1001, COMPUTE_UNITS = 0x1002, NAME = 0x102b, EXTENSIONS = 0x1030 };
enum { UUID = 0x106a, PCI_KHR = 0x410f, TOPOLOGY_AMD = 0x4037, BUS_NV = 0x4008, SLOT_NV = 0x4009, DOMAIN_NV = 0x400a };
enum { PLATFORM_NAME = 0x0902, EUS_PER_CORE_INTEL = 0x4254 };
enum { INVALID_VALUE = -30 };
/* The source ID for distinct(), whose position is the parameter. A lower ID would not give a valid IP version. */
enum { DEVICE_INFO = 4 };

static int answer(const void *value, size_t size, size_t room, void *out, size_t *size_out) {
    if (out) memcpy(out, value, size < room ? size : room);
    if (size_out) *size_out = size;
    return 0;
}

static int list_one(void *handle, unsigned count, void **handles, unsigned *count_out) {
    if (handles) handles[0] = handle;
    if (count_out) *count_out = count;
    return 0;
}

static int answer_text(const char *text, size_t room, void *out, size_t *size) {
    return answer(text, strlen(text) + 1, room, out, size);
}

/* A text value contains its parameter's number. Any parameter that is not listed here has 32 bits. */
static int answer_distinct(unsigned parameter, size_t room, void *out, size_t *size) {
    char text[32];
    uint64_t numbers[3];
    snprintf(text, sizeof text, "text %#06x", parameter);
    for (int item = 0; item < 3; item++) numbers[item] = distinct_u64(0, DEVICE_INFO + item, parameter);
    switch (parameter) {
    case 0x0901 ... 0x0903: case 0x102b ... 0x102f: case 0x103d: case 0x105b: case 0x4038:
        return answer_text(text, room, out, size);
    case 0x1005: case 0x4108:
        return answer(numbers, sizeof numbers, room, out, size);
    case 0x1004: case 0x1010 ... 0x1012: case 0x1017: case 0x101b: case 0x101e ... 0x1020: case 0x1023:
    case 0x1032: case 0x1033: case 0x1049: case 0x4031:
        return answer(numbers, 8, room, out, size);
    default:
        return answer(&(uint32_t){distinct(0, DEVICE_INFO, parameter)}, 4, room, out, size);
    }
}

static int platform_info(void *platform, unsigned parameter, size_t room, void *out, size_t *size) {
    ENTER_AS("clGetPlatformInfo");
    const char *text = (parameter == PLATFORM_NAME ? getenv("MOCK_PLATFORM") : NULL) ?: "OpenCL 3.0 mock";
    return is_distinct() ? answer_distinct(parameter, room, out, size) : answer_text(text, room, out, size);
}

static int device_info(void *device, unsigned parameter, size_t room, void *out, size_t *size) {
    ENTER_AS("clGetDeviceInfo");
    char name[64] = "", variable[32];
    snprintf(variable, sizeof variable, "MOCK_%#06x", parameter);
    if (getenv(variable)) return answer(&(uint64_t){setting(variable, 0)}, 8, room, out, size);
    put_name(name, sizeof name, "Mali-G710");
    struct address at = address_of(0);
    sscanf(getenv("MOCK_PCI") ?: "", "%x:%x.%x", &at.bus, &at.slot, &at.function);
    switch (parameter) {
    case DEVICE_TYPE: return answer(&(uint64_t){4}, 8, room, out, size);
    case VENDOR_ID: return answer(&(unsigned){setting("MOCK_VENDOR", 0x13b5)}, 4, room, out, size);
    case EXTENSIONS: return answer_text(getenv("MOCK_EXTENSIONS") ?: "cl_khr_fp16", room, out, size);
    case UUID: return answer("0123456789abcdef", 16, room, out, size);
    case PCI_KHR: return answer(&at, sizeof at, room, out, size);
    case TOPOLOGY_AMD: return answer((char[24]){1, [21] = at.bus, at.slot, at.function}, 24, room, out, size);
    case BUS_NV: return answer(&at.bus, 4, room, out, size);
    case SLOT_NV: return answer(&(unsigned){at.slot << 3 | at.function}, 4, room, out, size);
    case DOMAIN_NV: return answer(&at.domain, 4, room, out, size);
    }
    if (is_distinct()) return answer_distinct(parameter, room, out, size);
    switch (parameter) {
    case COMPUTE_UNITS: return answer(&(unsigned){10}, 4, room, out, size);
    case EUS_PER_CORE_INTEL: return answer(&(unsigned){2}, 4, room, out, size);
    case NAME: return answer(name, sizeof name, room, out, size);
    default: return INVALID_VALUE;
    }
}

static int devices(void *platform, uint64_t type, unsigned room, void **handles, unsigned *count) {
    ENTER_AS("clGetDeviceIDs");
    return list_one(platform, claimed(1), handles, count);
}

static void *dispatch[] = {NULL, platform_info, devices, device_info};
static void *object = dispatch;

#ifdef OLD
int clGetPlatformIDs(unsigned room, void **handles, unsigned *count) { ENTER; return list_one(&object, 1, handles, count); }
__typeof__(platform_info) clGetPlatformInfo __attribute__((alias("platform_info")));
__typeof__(devices) clGetDeviceIDs __attribute__((alias("devices")));
__typeof__(device_info) clGetDeviceInfo __attribute__((alias("device_info")));
#else
static int clIcdGetPlatformIDsKHR(unsigned room, void **handles, unsigned *count) { ENTER; return list_one(&object, 1, handles, count); }
void *clGetExtensionFunctionAddress(const char *name) { return enter(__func__, 1) ? NULL : clIcdGetPlatformIDsKHR; }
#endif
