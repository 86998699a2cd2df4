/* Preloaded to do what a device cgroup does: refuse /dev/kfd with EPERM, whatever its mode. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int access(const char *path, int mode) {
    return strstr(path, "/dev/kfd") ? (errno = EPERM, -1) : faccessat(AT_FDCWD, path, mode, 0);
}
