/* A preloaded library that simulates GPU activity while gpuq waits between two samples. At each sleep, it runs the
 * shell command in MOCK_MEANWHILE. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

static void meanwhile(void) {
    unsetenv("LD_PRELOAD");
    if (system(getenv("MOCK_MEANWHILE"))) abort();
}

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

int nanosleep(const struct timespec *wait, struct timespec *left) {
    meanwhile();
    return REAL(nanosleep)(wait, left);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *wait, struct timespec *left) {
    meanwhile();
    return REAL(clock_nanosleep)(clock, flags, wait, left);
}
