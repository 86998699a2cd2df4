/* A preloaded library that simulates a hung amdgpu driver. Opening mem_info_vram_used never returns. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int open64(const char *path, int flags, ...) {
    while (strstr(path, "mem_info_vram_used")) pause();
    return openat(AT_FDCWD, path, flags, 0666);
}
