/* libze_loader with two-tile cards joined by Xe Link, for faults and for the PCI and Sysman calls that fail in
 * simulation. It is built against Level Zero 1.8's headers, so what is newer is declared here. With OLD it is a loader
 * of that age. STANDIN_NPU adds a second driver, listed first, with an NPU. */
#define LIBRARY "level_zero"
#include "standin.h"
#include <level_zero/zes_api.h>

#define GIB (1ull << 30)
/* Every handle is a number: the card's times 16, plus 0 for the card or 1 or 2 for a tile, plus BASE. */
enum { BASE = 0x1000, GPU_DRIVER = 1, NPU_DRIVER = 2, NPU = 0xfff0 };
#define HANDLE(card, tile) ((void *)(uintptr_t)(BASE + (card) * 16 + (tile)))
#define CARD(handle) (((uintptr_t)(handle) - BASE) / 16)
#define TILE(handle) ((uintptr_t)(handle) % 16)
#define LIST(total, out, item)                                        \
    for (unsigned i = 0; (out) && i < *count && i < (total); i++) item; \
    *count = (total);                                                 \
    return 0

struct extension {
    int stype;
    void *next;
    uint32_t value;
};

#define LIST_DRIVERS LIST(1 + setting("STANDIN_NPU", 0), out, out[i] = (void *)(1 + setting("STANDIN_NPU", 0) - i))
ze_result_t zeInit(ze_init_flags_t flags) { ENTER; return 0; }
ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *out) { ENTER; LIST_DRIVERS; }
#ifndef OLD
int zeInitDrivers(uint32_t *count, void **out, void *description) { ENTER; LIST_DRIVERS; }
#endif
ze_result_t zeDriverGetApiVersion(ze_driver_handle_t driver, ze_api_version_t *out) { ENTER; *out = 0x1000f; return 0; }
ze_result_t zeDriverGetProperties(ze_driver_handle_t driver, ze_driver_properties_t *out) { ENTER; out->driverVersion = 0x10398d2; return 0; }

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t driver, uint32_t *count, ze_driver_extension_properties_t *out) {
    ENTER;
    const char *names[] = {"ZE_extension_pci_properties", "ZE_extension_eu_count", "ZE_extension_device_ip_version",
                           "ZE_intel_get_driver_version_string"};
    LIST(4, out, strcpy(out[i].name, names[i]));
}

static int zeIntelGetDriverVersionString(void *driver, char *out, size_t *size) {
    ENTER;
    if (out) memcpy(out, "1.15.39122", 10);
    *size = 10;
    return 0;
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t driver, const char *name, void **out) {
    ENTER;
    *out = zeIntelGetDriverVersionString;
    return 0;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *out) {
    ENTER;
    if (driver == (void *)NPU_DRIVER) { LIST(1, out, out[i] = (void *)NPU); }
    LIST(claimed(cards()), out, out[i] = HANDLE(i, 0));
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t device, uint32_t *count, ze_device_handle_t *out) {
    ENTER;
    LIST(device == (void *)NPU ? 0 : 2, out, out[i] = HANDLE(CARD(device), i + 1));
}

static void describe(void *device, ze_device_properties_t *out) {
    *out = (ze_device_properties_t){
        .stype = out->stype, .pNext = out->pNext, .type = device == (void *)NPU ? ZE_DEVICE_TYPE_VPU : ZE_DEVICE_TYPE_GPU,
        .vendorId = 0x8086, .deviceId = 0xe20b, .coreClockRate = 1600, .numEUsPerSubslice = 8, .numSubslicesPerSlice = 16,
        .numSlices = TILE(device) ? 4 : 8, .flags = 1 << 9, .uuid.id = {0x86, 0x80, CARD(device), [15] = TILE(device)},
    };
    put_name(out->name, sizeof out->name, device == (void *)NPU ? "Intel(R) AI Boost" : "Intel(R) Data Center GPU Max 1550");
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *out) {
    ENTER;
    struct extension *extension = out->pNext;
    describe(device, out);
    /* A cut-down chip: 56 of each tile's 64 cores. */
    if (extension) extension->value = extension->stype == ZE_STRUCTURE_TYPE_EU_COUNT_EXT ? out->numSlices * 112 : 0x30f0007;
    return 0;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t *out) {
    ENTER;
    out->address = (ze_pci_address_ext_t){.bus = bus_of(CARD(device))};
    out->maxSpeed = (ze_pci_speed_ext_t){5, 16, -1};
    return device == (void *)NPU ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : 0;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t device, ze_device_compute_properties_t *out) {
    ENTER;
    out->maxTotalGroupSize = 1024, out->subGroupSizes[0] = 16;
    out->numSubGroupSizes = setting("STANDIN_SUBGROUPS", 1);
    return 0;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t *count, ze_device_memory_properties_t *out) {
    ENTER;
    LIST(1, out, out[i].totalSize = (TILE(device) ? 64 : 128) * GIB);
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t device, uint32_t *count, ze_device_cache_properties_t *out) { ENTER; LIST(1, out, out[i].cacheSize = 192 << 20); }
ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t device, uint32_t *count, ze_command_queue_group_properties_t *out) { ENTER; LIST(1, out, out[i].numQueues = 4); }
ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t device, ze_device_module_properties_t *out) { ENTER; out->flags = 3; return 0; }
ze_result_t zeDeviceGetImageProperties(ze_device_handle_t device, ze_device_image_properties_t *out) { ENTER; return 0; }
ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t device, ze_device_memory_access_properties_t *out) { ENTER; return 0; }
ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t device, ze_device_handle_t peer, ze_bool_t *can) { ENTER; *can = 1; return 0; }

#ifndef OLD
/* Sysman lists the cards in reverse, so that only their UUIDs can join them. Each tile has one memory and one port. */
int zesInit(int flags) { ENTER; return getenv("ZES_ENABLE_SYSMAN") ? ZE_RESULT_ERROR_UNINITIALIZED : 0; }
int zesDriverGet(uint32_t *count, void **out) { ENTER; LIST(1, out, out[i] = (void *)GPU_DRIVER); }
int zesDeviceGet(void *driver, uint32_t *count, void **out) { ENTER; LIST(cards(), out, out[i] = HANDLE(cards() - 1 - i, 0)); }
ze_result_t zesDeviceEnumMemoryModules(zes_device_handle_t card, uint32_t *count, zes_mem_handle_t *out) { ENTER; LIST(2, out, out[i] = HANDLE(CARD(card), i + 1)); }
ze_result_t zesDeviceEnumFabricPorts(zes_device_handle_t card, uint32_t *count, zes_fabric_port_handle_t *out) { ENTER; LIST(2, out, out[i] = HANDLE(CARD(card), i + 1)); }

ze_result_t zesDeviceGetProperties(zes_device_handle_t card, zes_device_properties_t *out) {
    ENTER;
    describe(card, &out->core);
    snprintf(out->serialNumber, sizeof out->serialNumber, "SN%lu", CARD(card));
    return 0;
}

ze_result_t zesMemoryGetProperties(zes_mem_handle_t memory, zes_mem_properties_t *out) {
    ENTER;
    out->location = ZES_MEM_LOC_DEVICE, out->onSubdevice = 1, out->subdeviceId = TILE(memory) - 1;
    return 0;
}

ze_result_t zesMemoryGetState(zes_mem_handle_t memory, zes_mem_state_t *out) {
    ENTER;
    out->size = 64 * GIB, out->free = (10 * (CARD(memory) + 1) + TILE(memory)) * GIB;
    return 0;
}

ze_result_t zesFabricPortGetProperties(zes_fabric_port_handle_t port, zes_fabric_port_properties_t *out) {
    ENTER;
    out->onSubdevice = 1, out->subdeviceId = TILE(port) - 1, out->portId.fabricId = 100 + CARD(port);
    return 0;
}

/* Cards 0 and 1 are linked, 2 and 3, and so on. */
ze_result_t zesFabricPortGetState(zes_fabric_port_handle_t port, zes_fabric_port_state_t *out) {
    ENTER;
    out->status = ZES_FABRIC_PORT_STATUS_HEALTHY, out->remotePortId.fabricId = 100 + (CARD(port) ^ 1);
    return 0;
}
#endif
