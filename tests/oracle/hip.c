/* Prints the values that HIP reports, using its own headers, as lines of "hip:DEVICE<tab>KEY<tab>VALUE". */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <unistd.h>

#define SHOW(key, format, ...) printf("hip:%d\t%s\t" format "\n", device, key, __VA_ARGS__)
#define NUMBER(field) SHOW("hip." #field, "%lld", (long long)p.field)
#define TWO(field) SHOW("hip." #field, "%d,%d", p.field[0], p.field[1])
#define THREE(field) SHOW("hip." #field, "%d,%d,%d", p.field[0], p.field[1], p.field[2])

static void show_peers(int device, int count, const char *key, int wanted) {
    printf("hip:%d\t%s\t", device, key);
    for (int other = 0, shown = 0, can; other < count; other++)
        if (other != device && !hipDeviceCanAccessPeer(&can, device, other) && can == wanted)
            printf(shown++ ? ",%d" : "%d", other);
    puts("");
}

int main(int argc, char **argv) {
    int count, version, has_images;
    if (hipGetDeviceCount(&count) || hipRuntimeGetVersion(&version)) return 1;
    for (int device = 0; device < count; device++) {
        hipDeviceProp_t p;
        hipUUID uuid;
        char bus_id[64];
        size_t free, total;
        if (hipGetDeviceProperties(&p, device) || hipDeviceGetUuid(&uuid, device)) return 1;
        if (hipDeviceGetPCIBusId(bus_id, sizeof bus_id, device) || hipSetDevice(device) || hipMemGetInfo(&free, &total)) return 1;
        SHOW("hip.runtimeVersion", "%d", version);
        SHOW("hip.name", "%s", p.name);
        SHOW("hip.gcnArchName", "%s", p.gcnArchName);
        SHOW("hip.uuid", "%.16s", uuid.bytes);
        SHOW("hip.busId", "%s", bus_id);
        SHOW("hip.memInfo.free", "%zu", free);
        SHOW("hip.memInfo.total", "%zu", total);
        NUMBER(pciBusID), NUMBER(pciDeviceID), NUMBER(pciDomainID), NUMBER(multiProcessorCount);
        NUMBER(maxThreadsPerMultiProcessor), NUMBER(isMultiGpuBoard), NUMBER(clockRate), NUMBER(memoryClockRate);
        NUMBER(memoryBusWidth), NUMBER(clockInstructionRate), NUMBER(totalGlobalMem), NUMBER(totalConstMem);
        NUMBER(maxSharedMemoryPerMultiProcessor), NUMBER(sharedMemPerBlock), NUMBER(canMapHostMemory);
        NUMBER(regsPerBlock), NUMBER(warpSize), NUMBER(l2CacheSize), NUMBER(computeMode), NUMBER(maxThreadsPerBlock);
        NUMBER(major), NUMBER(minor), NUMBER(concurrentKernels), NUMBER(cooperativeLaunch), NUMBER(integrated);
        NUMBER(cooperativeMultiDeviceLaunch), NUMBER(isLargeBar), NUMBER(asicRevision);
        THREE(maxThreadsDim), THREE(maxGridSize);
        /* Without image support, HIP leaves these uninitialised. */
        if (hipDeviceGetAttribute(&has_images, hipDeviceAttributeImageSupport, device)) return 1;
        if (has_images) NUMBER(maxTexture1D), TWO(maxTexture2D), THREE(maxTexture3D);
        NUMBER(arch.hasGlobalInt32Atomics), NUMBER(arch.hasGlobalFloatAtomicExch), NUMBER(arch.hasSharedInt32Atomics);
        NUMBER(arch.hasSharedFloatAtomicExch), NUMBER(arch.hasFloatAtomicAdd), NUMBER(arch.hasGlobalInt64Atomics);
        NUMBER(arch.hasSharedInt64Atomics), NUMBER(arch.hasDoubles), NUMBER(arch.hasWarpVote), NUMBER(arch.hasWarpBallot);
        NUMBER(arch.hasWarpShuffle), NUMBER(arch.hasFunnelShift), NUMBER(arch.hasThreadFenceSystem);
        NUMBER(arch.hasSyncThreadsExt), NUMBER(arch.hasSurfaceFuncs), NUMBER(arch.has3dGrid), NUMBER(arch.hasDynamicParallelism);
        show_peers(device, count, "hip.peers", 1);
        show_peers(device, count, "hip.nonPeers", 0);
        /* With any argument, this also prints "link:OTHER" and the link's type: 2 is PCIe, and 4 is xGMI. */
        for (uint32_t other = 0, type, hops; argc > 1 && other < (uint32_t)count; other++)
            if (!hipExtGetLinkTypeAndHopCount(device, other, &type, &hops)) printf("hip:%d\tlink:%u\t%u\n", device, other, type);
    }
    fflush(stdout);
    _exit(0); /* Skips the libraries' shutdown, because this program is the benchmark's baseline. */
}
