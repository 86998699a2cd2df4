/* What the stand-ins use of POSIX, in Windows' terms. */
#include <process.h>

__declspec(dllimport) void __stdcall Sleep(unsigned long milliseconds);

/* A crash is then the real fault that follows it. */
#define raise(signal) 0
#define pause() Sleep(1000)
#define become_unkillable() 0
/* The child is the program that MOCK_SLEEPER names, which only waits. */
#define fork() (_spawnl(_P_NOWAIT, getenv("MOCK_SLEEPER"), "sleeper", NULL) == -1 ? (exit(99), 1) : 1)

static inline char *strsep(char **rest, const char *separator) {
    char *start = *rest, *end = start ? strpbrk(start, separator) : NULL;
    if (end) *end = 0;
    *rest = end ? end + 1 : NULL;
    return start;
}
