/* What tools/regenerate-bindings makes bindings.rs from. */
#include <cuda.h>

// keep: cuInit cuDriverGetVersion cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetUuid cuDeviceGetUuid_v2
// keep: cuDeviceGetPCIBusId cuDeviceTotalMem_v2 cuDeviceGetAttribute cuDeviceCanAccessPeer cuDevicePrimaryCtxRetain
// keep: cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent cuCtxGetLimit cuMemGetInfo_v2
