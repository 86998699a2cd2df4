/* A preloaded library that makes read() on a synthetic machine's regular files behave as it does on the kernel's files.
 *
 * gpu_vram_bad_pages  returns only whole records, at most a page, and nothing if the buffer is too small for a record
 * kmsg                returns one record in each read, and fails if the buffer is too small for the record
 * other files in proc return at most 1024 bytes in each read, like a file that the kernel generates in pieces
 * other files in sys  return at most a page in each read
 */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, BAD_PAGE_RECORD = 28, PROC_PIECE = 1024, MAX_LOG_RECORD = 8192 };

static size_t at_most(size_t size, size_t limit) { return size < limit ? size : limit; }

ssize_t read(int descriptor, void *buffer, size_t size) {
    const char *root = getenv("GPUQ_SYSROOT");
    char link[32], path[PAGE] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (root && readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, root, strlen(root))) {
        if (strstr(path, "/gpu_vram_bad_pages")) {
            size = at_most(size, PAGE) / BAD_PAGE_RECORD * BAD_PAGE_RECORD;
        } else if (strstr(path, "/dev/kmsg")) {
            char record[MAX_LOG_RECORD];
            ssize_t length = pread(descriptor, record, sizeof record, lseek(descriptor, 0, SEEK_CUR));
            char *end = length > 0 ? memchr(record, '\n', length) : NULL;
            if (length <= 0) return errno = EAGAIN, -1;
            if (end) length = end + 1 - record;
            if (size < (size_t)length) return errno = EINVAL, -1;
            size = length;
        } else if (strstr(path, "/proc/")) {
            size = at_most(size, PROC_PIECE);
        } else if (strstr(path, "/sys/")) {
            size = at_most(size, PAGE);
        }
    }
    return syscall(SYS_read, descriptor, buffer, size);
}
