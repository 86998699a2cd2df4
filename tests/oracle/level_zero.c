/* Prints the values that Level Zero reports, using its own headers, as lines of
 * "level-zero:DEVICE<tab>KEY<tab>VALUE". */
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRY(call) if (call) fprintf(stderr, "%s failed\n", #call), exit(1)
#define SHOW(key, format, ...) printf("level-zero:%s\t%s\t" format "\n", name, key, __VA_ARGS__)
#define NUMBER(prefix, from, field) SHOW(prefix #field, "%llu", (unsigned long long)from.field)
#define VERSION(key, version) SHOW(key, "%u.%u", ZE_MAJOR_VERSION(version), ZE_MINOR_VERSION(version))
#define LIST(key, count, format, item)                                       \
    printf("level-zero:%s\t%s\t", name, key);                                \
    for (uint32_t i = 0; i < (count); i++) printf(i ? "," format : format, item); \
    puts("")
/* Declares `items` and `items_count`, and fills them with two calls: one for the count, and one for the items. */
#define GET_ALL(type, items, tag, call)                          \
    uint32_t items##_count = 0;                                  \
    type items[16] = {[0 ... 15] = {.stype = tag}};              \
    TRY(call(device, &items##_count, NULL) || call(device, &items##_count, items))

struct flag { uint32_t bit; const char *name; };
#define FP(flag, name) {ZE_DEVICE_FP_FLAG_##flag, name}
static const struct flag FP_FLAGS[] = {
    FP(DENORM, "denorm"), FP(INF_NAN, "inf_nan"), FP(ROUND_TO_NEAREST, "round_to_nearest"), FP(ROUND_TO_ZERO, "round_to_zero"),
    FP(ROUND_TO_INF, "round_to_inf"), FP(FMA, "fma"), FP(ROUNDED_DIVIDE_SQRT, "rounded_divide_sqrt"), FP(SOFT_FLOAT, "soft_float"), {0}};
static const struct flag MODULE_FLAGS[] = {
    {ZE_DEVICE_MODULE_FLAG_FP16, "fp16"}, {ZE_DEVICE_MODULE_FLAG_FP64, "fp64"},
    {ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS, "int64_atomics"}, {ZE_DEVICE_MODULE_FLAG_DP4A, "dp4a"}, {0}};
static const struct flag DEVICE_FLAGS[] = {
    {ZE_DEVICE_PROPERTY_FLAG_INTEGRATED, "integrated"}, {ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE, "subdevice"},
    {ZE_DEVICE_PROPERTY_FLAG_ECC, "ecc"}, {ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING, "ondemandpaging"}, {0}};

static void show_flags(const char *name, const char *key, uint32_t flags, const struct flag *known) {
    const char *set[32];
    uint32_t count = 0;
    for (; known->bit; known++)
        if (flags & known->bit) set[count++] = known->name;
    LIST(key, count, "%s", set[i]);
}

static void show_driver(const char *name, ze_driver_handle_t driver, uint32_t drivers, uint32_t devices) {
    ze_api_version_t api;
    ze_driver_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    TRY(zeDriverGetApiVersion(driver, &api) || zeDriverGetProperties(driver, &properties));
    VERSION("ze.driver.apiVersion", api);
    NUMBER("ze.driver.", properties, driverVersion);
    SHOW("ze.driver.count", "%u", drivers);
    SHOW("ze.driver.deviceCount", "%u", devices);
}

/* ZE_CACHELINE_SIZE_EXT_NAME is defined only by the headers of drivers that are new enough to have these extensions. */
static void show_extensions(const char *name, ze_device_handle_t device) {
#ifdef ZE_CACHELINE_SIZE_EXT_NAME
    ze_device_ip_version_ext_t ip = {.stype = ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT};
    ze_eu_count_ext_t eus = {.stype = ZE_STRUCTURE_TYPE_EU_COUNT_EXT};
    TRY(zeDeviceGetProperties(device, &(ze_device_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .pNext = &ip}));
    TRY(zeDeviceGetProperties(device, &(ze_device_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .pNext = &eus}));
    NUMBER("ze.", ip, ipVersion), NUMBER("ze.", eus, numTotalEUs);
#endif
}

static void show_device(const char *name, ze_device_handle_t device) {
    ze_device_properties_t p = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    ze_device_compute_properties_t c = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    ze_device_module_properties_t m = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    ze_device_image_properties_t image = {.stype = ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES};
    TRY(zeDeviceGetProperties(device, &p) || zeDeviceGetComputeProperties(device, &c));
    TRY(zeDeviceGetModuleProperties(device, &m) || zeDeviceGetImageProperties(device, &image));
    GET_ALL(ze_device_memory_properties_t, memories, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, zeDeviceGetMemoryProperties);
    GET_ALL(ze_device_cache_properties_t, caches, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES, zeDeviceGetCacheProperties);
    GET_ALL(ze_command_queue_group_properties_t, groups, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES, zeDeviceGetCommandQueueGroupProperties);

    SHOW("ze.name", "%s", p.name);
    SHOW("ze.type", "%s", p.type == ZE_DEVICE_TYPE_GPU ? "gpu" : "other");
    show_flags(name, "ze.flags", p.flags, DEVICE_FLAGS);
    NUMBER("ze.", p, vendorId), NUMBER("ze.", p, deviceId), NUMBER("ze.", p, subdeviceId), NUMBER("ze.", p, coreClockRate);
    NUMBER("ze.", p, maxMemAllocSize), NUMBER("ze.", p, maxHardwareContexts), NUMBER("ze.", p, maxCommandQueuePriority);
    NUMBER("ze.", p, numThreadsPerEU), NUMBER("ze.", p, physicalEUSimdWidth), NUMBER("ze.", p, numEUsPerSubslice);
    NUMBER("ze.", p, numSubslicesPerSlice), NUMBER("ze.", p, numSlices), NUMBER("ze.", p, timerResolution);
    NUMBER("ze.compute.", c, maxTotalGroupSize), NUMBER("ze.compute.", c, maxSharedLocalMemory);
    NUMBER("ze.compute.", c, maxGroupSizeX), NUMBER("ze.compute.", c, maxGroupSizeY), NUMBER("ze.compute.", c, maxGroupSizeZ);
    NUMBER("ze.compute.", c, maxGroupCountX), NUMBER("ze.compute.", c, maxGroupCountY), NUMBER("ze.compute.", c, maxGroupCountZ);
    LIST("ze.compute.subGroupSizes", c.numSubGroupSizes, "%u", c.subGroupSizes[i]);
    VERSION("ze.module.spirvVersionSupported", m.spirvVersionSupported);
    show_flags(name, "ze.module.flags", m.flags, MODULE_FLAGS);
    show_flags(name, "ze.module.fp16flags", m.fp16flags, FP_FLAGS);
    show_flags(name, "ze.module.fp32flags", m.fp32flags, FP_FLAGS);
    show_flags(name, "ze.module.fp64flags", m.fp64flags, FP_FLAGS);
    NUMBER("ze.module.", m, maxArgumentsSize), NUMBER("ze.module.", m, printfBufferSize);
    NUMBER("ze.image.", image, maxImageDims1D), NUMBER("ze.image.", image, maxImageDims2D), NUMBER("ze.image.", image, maxImageDims3D);
    NUMBER("ze.image.", image, maxImageBufferSize), NUMBER("ze.image.", image, maxImageArraySlices), NUMBER("ze.image.", image, maxSamplers);
    LIST("ze.memory.name", memories_count, "%s", memories[i].name);
    LIST("ze.memory.totalSize", memories_count, "%lu", memories[i].totalSize);
    LIST("ze.memory.maxBusWidth", memories_count, "%u", memories[i].maxBusWidth);
    LIST("ze.cache.cacheSize", caches_count, "%zu", caches[i].cacheSize);
    LIST("ze.queue.numQueues", groups_count, "%u", groups[i].numQueues);
    show_extensions(name, device);
}

int main(void) {
    uint32_t drivers = 0, devices = 0;
    ze_driver_handle_t driver[8];
    ze_device_handle_t device[64], subdevice[8];
    TRY(zeInit(0) || zeDriverGet(&drivers, NULL) || drivers != 1 || zeDriverGet(&drivers, driver));
    TRY(zeDeviceGet(driver[0], &devices, NULL) || zeDeviceGet(driver[0], &devices, device));
    for (uint32_t index = 0; index < devices; index++) {
        char name[32];
        uint32_t subdevices = 0;
        sprintf(name, "%u", index);
        show_driver(name, driver[0], drivers, devices);
        show_device(name, device[index]);
        TRY(zeDeviceGetSubDevices(device[index], &subdevices, NULL) || zeDeviceGetSubDevices(device[index], &subdevices, subdevice));
        for (uint32_t subindex = 0; subindex < subdevices; subindex++) {
            sprintf(name, "%u.%u", index, subindex);
            show_device(name, subdevice[subindex]);
        }
    }
    fflush(stdout);
    _exit(0); /* Skips the libraries' shutdown, because this program is the benchmark's baseline. */
}
