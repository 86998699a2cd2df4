/* The input from which tools/regenerate-bindings generates bindings.rs. The "keep:" lines list the items to bind. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hip_deprecated.h>
/* The header defines hipGetDeviceProperties as a macro for the HIP 6 function. The libraries still export the original
   symbol, which uses the HIP 5 struct, so it is declared again here. */
#undef hipGetDeviceProperties
hipError_t hipGetDeviceProperties(hipDeviceProp_tR0000*, int);

// keep: hipRuntimeGetVersion hipGetDeviceCount hipGetDeviceProperties hipGetDevicePropertiesR0600
// keep: hipDeviceGetAttribute hipDeviceGetPCIBusId hipDeviceGetUuid hipSetDevice hipMemGetInfo
// keep: hipDeviceCanAccessPeer
