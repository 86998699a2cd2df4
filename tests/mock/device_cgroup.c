/* A preloaded library that simulates a device cgroup. It denies access to a device node with EPERM, whatever its mode.
 * MOCK_BLOCKED is the start of the node's path, and is /dev/kfd by default.
 * With SECURITY_MODULE the error is EACCES, as from SELinux or AppArmor. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef SECURITY_MODULE
#define REFUSAL EACCES
#else
#define REFUSAL EPERM
#endif

int access(const char *path, int mode) {
    return strstr(path, getenv("MOCK_BLOCKED") ?: "/dev/kfd") ? (errno = REFUSAL, -1) : faccessat(AT_FDCWD, path, mode, 0);
}
