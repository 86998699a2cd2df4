/* The input from which tools/regenerate-bindings generates bindings.rs. The "keep:" lines list the items to bind. */
#include <cuda.h>

// keep: cuInit cuDriverGetVersion cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetUuid cuDeviceGetUuid_v2
// keep: cuDeviceGetPCIBusId cuDeviceTotalMem_v2 cuDeviceGetAttribute cuDeviceCanAccessPeer cuDevicePrimaryCtxRetain
// keep: cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent cuCtxGetLimit cuMemGetInfo_v2
