/* Preloaded to do what a device cgroup does to a partition outside the job: refuse the files of KFD's node 2. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    return strstr(path, "/topology/nodes/2/") ? (errno = EPERM, -1) : openat(AT_FDCWD, path, flags, 0666);
}
