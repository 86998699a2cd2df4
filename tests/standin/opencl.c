/* An OpenCL driver with one GPU of a vendor that has no runtime of its own. With OLD it is a library that stands alone,
 * as on a phone; otherwise it is an installable driver. */
#define LIBRARY "opencl"
#include "standin.h"

enum { DEVICE_TYPE = 0x1000, VENDOR_ID = 0x1001, COMPUTE_UNITS = 0x1002, NAME = 0x102b, EXTENSIONS = 0x1030 };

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

static int platform_info(void *platform, unsigned parameter, size_t room, void *out, size_t *size) {
    ENTER_AS("clGetPlatformInfo");
    return answer("OpenCL 3.0 stand-in", 20, room, out, size);
}

static int device_info(void *device, unsigned parameter, size_t room, void *out, size_t *size) {
    ENTER_AS("clGetDeviceInfo");
    char name[64] = "";
    put_name(name, sizeof name, "Mali-G710");
    switch (parameter) {
    case DEVICE_TYPE: return answer(&(uint64_t){4}, 8, room, out, size);
    case VENDOR_ID: return answer(&(unsigned){0x13b5}, 4, room, out, size);
    case COMPUTE_UNITS: return answer(&(unsigned){10}, 4, room, out, size);
    case NAME: return answer(name, sizeof name, room, out, size);
    case EXTENSIONS: return answer("cl_khr_fp16", 12, room, out, size);
    default: return -30;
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
