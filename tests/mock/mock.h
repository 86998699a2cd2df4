/* Code that the mock libraries share. The mocks provide what the real libraries cannot without hardware: NVIDIA GPUs,
 * PCI and Sysman calls, and failures on demand. Each mock defines LIBRARY before it includes this file.
 *
 * MOCK_FAULTS   "call=what,...", or "call#N=what" for the Nth call only. Loading the mock is the call "load-LIBRARY".
 *               `what` is an error code to return, or one of the words in misbehave().
 * MOCK_TRACE    a file to which each call's name is appended
 * MOCK_CARDS    the number of GPUs of each vendor; 1 by default
 * MOCK_CLAIMED  a false device count, which the library named by MOCK_LIAR reports
 * MOCK_NAME     every GPU's name; "unterminated" fills the buffer and leaves no NUL
 * MOCK_ONE_WAY  a GPU can access only the memory of GPUs with a higher index
 * MOCK_DISTINCT gives each field a unique value. Its value is a 20-bit pattern to XOR with each: see distinct().
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef _WIN32
#include "windows_port.h"
#else
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#endif

static inline long long setting(const char *name, long long otherwise) {
    return getenv(name) ? strtoll(getenv(name), NULL, 0) : otherwise;
}

/* Returns one GPU's value from a variable that holds a list, such as "95,0". */
static inline long long setting_of(const char *name, unsigned card, long long otherwise) {
    const char *item = getenv(name);
    while (item && card--) item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL;
    return item && *item && *item != ',' ? strtoll(item, NULL, 0) : otherwise;
}

static inline int is_set_to(const char *name, const char *value) { return getenv(name) && !strcmp(getenv(name), value); }

static inline unsigned cards(void) { return setting("MOCK_CARDS", 1); }

static inline unsigned claimed(unsigned count) {
    return is_set_to("MOCK_LIAR", LIBRARY) ? setting("MOCK_CLAIMED", count) : count;
}

/* These match make-machine's numbering. MOCK_FIRST_library is the position of this vendor's first GPU in its list. */
static inline unsigned position_of(unsigned card) { return setting("MOCK_FIRST_" LIBRARY, 0) + card; }
static inline unsigned bus_of(unsigned card) { return position_of(card) * 0x10 + 0x13; }

static inline void put_name(char *buffer, size_t size, const char *usual) {
    if (is_set_to("MOCK_NAME", "unterminated"))
        memset(buffer, 'x', size);
    else
        snprintf(buffer, size, "%s", getenv("MOCK_NAME") ?: usual);
}

/* These access the field at a byte offset of a vendor's struct. */
#define U32(base, offset) (*(uint32_t *)((char *)(base) + (offset)))
#define U64(base, offset) (*(uint64_t *)((char *)(base) + (offset)))

static inline int can_access(unsigned card, unsigned peer) { return !(setting("MOCK_ONE_WAY", 0) && card > peer); }

static inline int is_distinct(void) { return getenv("MOCK_DISTINCT") != NULL; }

/* Returns a value that encodes the device, the source (an ID for the call or struct) and the position in that source.
 * tests/gpuq/support/distinct.rs computes the same value. */
static inline uint32_t distinct(unsigned device, unsigned source, unsigned position) {
    return (device << 26 | source << 20 | position) ^ setting("MOCK_DISTINCT", 0);
}

static inline uint64_t distinct_u64(unsigned device, unsigned source, unsigned position) {
    return distinct(device, source, position) | (uint64_t)distinct(device, source, position + 1) << 32;
}

/* Under MOCK_DISTINCT, this overwrites each 32-bit word of a struct from `start` up to `size`. */
static inline void fill_distinct(void *out, size_t start, size_t size, unsigned device, unsigned source) {
    for (size_t at = start; is_distinct() && at < size; at += 4) U32(out, at) = distinct(device, source, at / 4);
}

/* Level Zero and OpenCL both return a PCI address in this layout. */
struct address {
    uint32_t domain, bus, slot, function;
};

static inline struct address address_of(unsigned card) {
    return is_distinct() ? (struct address){1, bus_of(card), 2, 3} : (struct address){.bus = bus_of(card)};
}

static _Noreturn void hang(void) {
    for (;;) pause();
}

#ifndef _WIN32
/* A traced process stops before it exits, even after SIGKILL, like a process that is stuck in a hung driver. */
static void become_unkillable(void) {
    int attached[2];
    pid_t victim = getpid();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (pipe(attached)) abort();
    if (fork() == 0) {
        setsid();
        for (int descriptor = 0; descriptor < attached[0]; descriptor++) close(descriptor);
        if (ptrace(PTRACE_SEIZE, victim, 0, PTRACE_O_TRACEEXIT)) kill(victim, SIGABRT);
        close(attached[1]);
        sleep(8);
        _exit(0);
    }
    close(attached[1]);
    if (read(attached[0], &victim, 1)) abort();
}
#endif

static long misbehave(const char *what) {
    static const char noise[4096] = "NOISE\n";
#define IS(word) !strncmp(what, word, strlen(word))
    if (IS("crash")) raise(SIGSEGV), *(volatile int *)8 = 0;
    if (IS("abort")) abort();
    if (IS("exit")) exit(0);
    if (IS("hang")) hang();
    if (IS("slow")) usleep(300000);
    #ifndef _WIN32
    if (IS("suspend")) kill(getppid(), SIGSTOP), sleep(6);
#endif
    if (IS("wedge")) become_unkillable(), hang();
    if (IS("chatter")) puts("NOISE"), fflush(stdout), fputs("NOISE\033[2J\n", stderr);
    if (IS("fork") && fork() == 0) hang();
    if (IS("forkcrash")) abort();
    if (IS("forkhang")) hang();
    while (IS("flood") && write(1, noise, sizeof noise) + write(2, noise, sizeof noise)) {}
    while (IS("scribble"))
        for (int descriptor = 3; descriptor < 16; descriptor++) (void)!write(descriptor, noise, sizeof noise);
    return strtol(what, NULL, 0);
}

/* Traces the call and injects its fault. Returns the error code for the call, or 0. Some faults never return. */
static long enter(const char *call, int ordinal) {
    FILE *trace = getenv("MOCK_TRACE") ? fopen(getenv("MOCK_TRACE"), "ab") : NULL;
    if (trace) fprintf(trace, "%s\n", call), fclose(trace);
    char faults[1024], always[128], once[128];
    snprintf(faults, sizeof faults, ",%s", getenv("MOCK_FAULTS") ?: "");
    snprintf(always, sizeof always, ",%s=", call);
    snprintf(once, sizeof once, ",%s#%d=", call, ordinal);
    const char *fault = strstr(faults, always) ?: strstr(faults, once);
    return fault ? misbehave(strchr(fault, '=') + 1) : 0;
}

#define ENTER_AS(call)                     \
    static int calls;                      \
    long injected = enter(call, ++calls);  \
    if (injected) return injected
#define ENTER ENTER_AS(__func__)

__attribute__((constructor)) static void load(void) { enter("load-" LIBRARY, 1); }
