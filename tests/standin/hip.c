/* libamdhip64, for faults alone: the real one gives the values. Both layouts start with the name. */
#define LIBRARY "hip"
#include "standin.h"

int hipGetDeviceCount(int *count) { ENTER; *count = claimed(cards()); return 0; }
int hipRuntimeGetVersion(int *version) { ENTER; *version = 70253211; return 0; }
int hipDeviceGetPCIBusId(char *id, int size, int device) { ENTER; snprintf(id, size, "0000:%02x:00.0", bus_of(device)); return 0; }
int hipDeviceGetAttribute(int *value, int attribute, int device) { ENTER; *value = 1; return 0; }
int hipSetDevice(int device) { ENTER; return 0; }
int hipMemGetInfo(size_t *free, size_t *total) { ENTER; *free = 1 << 30, *total = 2u << 30; return 0; }
int hipDeviceCanAccessPeer(int *can, int device, int peer) { ENTER; *can = 1; return 0; }
int hipGetDeviceProperties(char *properties, int device) { ENTER; put_name(properties, 256, "AMD Instinct MI210"); return 0; }
#ifndef OLD
int hipGetDevicePropertiesR0600(char *properties, int device) { ENTER; put_name(properties, 256, "AMD Instinct MI210"); return 0; }
#endif

int hipDeviceGetUuid(char *uuid, int device) {
    ENTER;
    char digits[17];
    snprintf(digits, sizeof digits, "%016lx", 0xabcdef0123456701 + position_of(device));
    memcpy(uuid, digits, 16);
    return 0;
}
