/* What tools/regenerate-bindings makes bindings.rs from. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hip_deprecated.h>
/* The header renames the plain symbol to the new layout's. The libraries keep it, with the old layout. */
#undef hipGetDeviceProperties
hipError_t hipGetDeviceProperties(hipDeviceProp_tR0000*, int);

// keep: hipRuntimeGetVersion hipGetDeviceCount hipGetDeviceProperties hipGetDevicePropertiesR0600
// keep: hipDeviceGetAttribute hipDeviceGetPCIBusId hipDeviceGetUuid hipSetDevice hipMemGetInfo
// keep: hipDeviceCanAccessPeer
