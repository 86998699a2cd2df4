/* Makes the fewest calls with which a program can query CUDA. Its run time is the benchmark's "CUDA floor". With an
 * argument, it also creates a context, as deviceQuery and hipInfo do. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(function, ...) \
    if (((int (*)())dlsym(cuda, #function))(__VA_ARGS__)) return fputs(#function " failed\n", stderr), 1

int main(int argc, char **argv) {
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY), *context;
    int device;
    char name[256];
    size_t total, free;
    if (!cuda) return fprintf(stderr, "%s\n", dlerror()), 1;
    CALL(cuInit, 0);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDeviceGetName, name, (int)sizeof name, device);
    CALL(cuDeviceTotalMem_v2, &total, device);
    if (argc > 1) {
        CALL(cuDevicePrimaryCtxRetain, &context, device);
        CALL(cuCtxSetCurrent, context);
        CALL(cuMemGetInfo_v2, &free, &total);
    }
    dprintf(STDOUT_FILENO, "%s %zu\n", name, total);
    _exit(0); /* Skips the libraries' shutdown, which is not part of the floor. */
}
