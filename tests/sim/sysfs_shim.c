/* A preloaded library that makes rocm-smi read the machine in SYSFSSIM_ROOT (see make-machine) instead of the host. It
 * needs no mount and no root, and intercepts only the calls that rocm-smi, its library and its `cat` make. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define MOVED(path) redirect(path, (char[PATH_MAX]){0})

static const char *redirect(const char *path, char *buffer) {
    if (strncmp(path, "/sys/", 5) && strncmp(path, "/dev/dri", 8) && strcmp(path, "/dev/kfd")) return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("SYSFSSIM_ROOT"), path);
    return buffer;
}

FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(MOVED(path), mode); }
FILE *fopen64(const char *path, const char *mode) { return fopen(path, mode); }
DIR *opendir(const char *path) { return REAL(opendir)(MOVED(path)); }
int stat(const char *path, struct stat *status) { return REAL(stat)(MOVED(path), status); }
ssize_t readlink(const char *path, char *target, size_t size) { return REAL(readlink)(MOVED(path), target, size); }

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
    return REAL(glob)(MOVED(pattern), flags, on_error, found);
}

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    return REAL(open)(MOVED(path), flags, mode);
}
int open64(const char *, int, ...) __attribute__((alias("open")));

/* rocm-smi's library saves each GPU's partition settings in /tmp, and a real rocm-smi would later reset the host's
 * partitions from those files. They are therefore kept in memory. */
int mkstemp(char *pattern) {
    (void)pattern;
    return memfd_create("note", 0);
}

/* The library's locks stay in the machine's directory, so that a real rocm-smi on this host never waits for them. */
int shm_open(const char *name, int flags, mode_t mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dev/%s", getenv("SYSFSSIM_ROOT"), name);
    return open(path, flags, mode);
}
