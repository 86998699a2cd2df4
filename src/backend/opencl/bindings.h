/* The input from which tools/regenerate-bindings generates bindings.rs. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>

// keep: clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clGetExtensionFunctionAddress CL_DEVICE_.*
// keep: CL_DRIVER_VERSION CL_PLATFORM_.*
