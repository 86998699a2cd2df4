/* A preloaded library that simulates a device cgroup that hides a partition from a job. It denies access to the files
 * of KFD node 2. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    return strstr(path, "/topology/nodes/2/") ? (errno = EPERM, -1) : openat(AT_FDCWD, path, flags, 0666);
}
