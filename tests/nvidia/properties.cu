// Prints the values that the CUDA runtime reports, as lines of "DEVICE<tab>KEY<tab>VALUE". Needs CUDA 12 or later.
#include <cuda_runtime.h>
#include <iostream>

static int device;

static void show(const char *key, long long value) { std::cout << device << "\tcuda." << key << "\t" << value << "\n"; }

template <size_t N> static void show(const char *key, const int (&values)[N]) {
    std::cout << device << "\tcuda." << key;
    for (size_t i = 0; i < N; i++) std::cout << (i ? "," : "\t") << values[i];
    std::cout << "\n";
}

#define FIELD(name) show(#name, properties.name)
#define ATTRIBUTE(name, attribute) if (int value; !cudaDeviceGetAttribute(&value, attribute, device)) show(#name, value)
// A limit that the GPU does not support is printed as an empty value.
#define LIMIT(name, limit)                                                      \
    if (size_t value; !cudaDeviceGetLimit(&value, limit)) show("limit." #name, value); \
    else std::cout << device << "\tcuda.limit." #name "\t\n"

int main() {
    int count, version;
    if (cudaGetDeviceCount(&count) || cudaDriverGetVersion(&version)) return 1;
    for (device = 0; device < count; device++) {
        cudaDeviceProp properties;
        size_t free, total;
        if (cudaGetDeviceProperties(&properties, device) || cudaSetDevice(device) || cudaMemGetInfo(&free, &total)) return 1;
        std::cout << device << "\tcuda.name\t" << properties.name << "\n";
        show("driverVersion", version);
        show("memInfo.total", total);
        FIELD(totalGlobalMem); FIELD(pciDomainID); FIELD(pciBusID); FIELD(pciDeviceID); FIELD(major); FIELD(minor);
        FIELD(integrated); FIELD(isMultiGpuBoard); FIELD(tccDriver); FIELD(multiProcessorCount); FIELD(warpSize);
        FIELD(maxThreadsPerMultiProcessor); FIELD(maxBlocksPerMultiProcessor); FIELD(maxThreadsPerBlock);
        FIELD(maxThreadsDim); FIELD(maxGridSize); FIELD(regsPerBlock); FIELD(regsPerMultiprocessor);
        FIELD(concurrentKernels); FIELD(cooperativeLaunch); FIELD(clusterLaunch); FIELD(asyncEngineCount);
        FIELD(streamPrioritiesSupported); FIELD(computePreemptionSupported); FIELD(totalConstMem);
        FIELD(sharedMemPerBlock); FIELD(sharedMemPerBlockOptin); FIELD(reservedSharedMemPerBlock);
        FIELD(sharedMemPerMultiprocessor); FIELD(l2CacheSize); FIELD(persistingL2CacheMaxSize);
        FIELD(globalL1CacheSupported); FIELD(localL1CacheSupported); FIELD(memoryBusWidth); FIELD(memPitch);
        FIELD(ECCEnabled); FIELD(canMapHostMemory); FIELD(unifiedAddressing); FIELD(managedMemory);
        FIELD(concurrentManagedAccess); FIELD(directManagedMemAccessFromHost); FIELD(pageableMemoryAccess);
        FIELD(pageableMemoryAccessUsesHostPageTables); FIELD(hostNativeAtomicSupported); FIELD(hostRegisterSupported);
        FIELD(memoryPoolsSupported); FIELD(gpuDirectRDMASupported); FIELD(ipcEventSupported); FIELD(maxTexture1D);
        FIELD(maxTexture2D); FIELD(maxTexture3D); FIELD(maxTexture1DLayered); FIELD(maxTexture2DLayered);
        FIELD(maxTextureCubemap); FIELD(maxSurface1D); FIELD(maxSurface2D); FIELD(maxSurface3D);
        FIELD(textureAlignment); FIELD(texturePitchAlignment); FIELD(surfaceAlignment);
        // CUDA 13 dropped most of these from the struct.
        ATTRIBUTE(computeMode, cudaDevAttrComputeMode);
        ATTRIBUTE(kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout);
        ATTRIBUTE(clockRate, cudaDevAttrClockRate);
        ATTRIBUTE(memoryClockRate, cudaDevAttrMemoryClockRate);
        ATTRIBUTE(singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio);
        ATTRIBUTE(maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth);
        ATTRIBUTE(maxSharedMemoryPerMultiProcessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
        ATTRIBUTE(cooperativeMultiDeviceLaunch, static_cast<cudaDeviceAttr>(96));
        LIMIT(stackSize, cudaLimitStackSize);
        LIMIT(printfFifoSize, cudaLimitPrintfFifoSize);
        LIMIT(mallocHeapSize, cudaLimitMallocHeapSize);
        LIMIT(devRuntimeSyncDepth, cudaLimitDevRuntimeSyncDepth);
        LIMIT(devRuntimePendingLaunchCount, cudaLimitDevRuntimePendingLaunchCount);
    }
}
