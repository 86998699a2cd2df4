/* The input from which tools/regenerate-bindings generates bindings.rs. The "keep:" lines list the items to bind. */
#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>

// keep: zeInit zeInitDrivers zeDriverGet zeDriverGetApiVersion zeDriverGetProperties zeDriverGetExtensionProperties
// keep: zeDriverGetExtensionFunctionAddress zeDeviceGet zeDeviceGetSubDevices zeDeviceGetProperties
// keep: zeDeviceGetComputeProperties zeDeviceGetModuleProperties zeDeviceGetMemoryProperties
// keep: zeDeviceGetMemoryAccessProperties zeDeviceGetCacheProperties zeDeviceGetImageProperties
// keep: zeDeviceGetCommandQueueGroupProperties zeDevicePciGetPropertiesExt zeDeviceCanAccessPeer zesInit
// keep: zesDriverGet zesDeviceGet zesDeviceGetProperties zesDeviceEnumMemoryModules zesMemoryGetProperties
// keep: zesMemoryGetState zesDeviceEnumFabricPorts zesFabricPortGetProperties zesFabricPortGetState
// keep: zesDeviceGetEccState
// keep: zesDeviceGetState zesDeviceEnumRasErrorSets zesRasGetProperties zesRasGetState zes_ras_error_cat_t
// keep: zesDeviceEnumTemperatureSensors zesTemperatureGetProperties zesTemperatureGetState
// keep: ze_device_ip_version_ext_t ze_eu_count_ext_t ze_device_memory_ext_properties_t
// keep: ze_device_cache_line_size_ext_t zes_device_ext_properties_t zes_device_ext_state_t _zes_device_state_ext_flag_t
