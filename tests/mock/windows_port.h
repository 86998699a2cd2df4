/* Windows replacements for the POSIX functions that the mocks use. */
#include <process.h>

__declspec(dllimport) void __stdcall Sleep(unsigned long milliseconds);

/* raise() does nothing, so "crash" relies on the invalid write that follows it in misbehave(). */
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
