/* A preloaded library that replaces the amdkfd kernel driver, so that AMD's real runtime lists the GPUs of the machine
 * in KFDSIM_ROOT (see make-machine). The runtime cannot run work on them. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kfd_ioctl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define FAIL(error) (errno = (error), -1)
#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology"
#define MAX_GPUS 128
/* A device node is a sparse file in memory, so that the runtime's own mmap works. Its size encodes its minor. */
#define NODE_SIZE (1ull << 40)

struct gpu {
    uint64_t node, id, minor, gfx, free_bytes;
};
static struct gpu gpus[MAX_GPUS];
static int gpu_count;
static ino_t kfd_inode;
static uint64_t next_offset = 1 << 20, next_event = 1;

static const char *after(const char *prefix, const char *path) {
    return strncmp(path, prefix, strlen(prefix)) ? NULL : path + strlen(prefix);
}

static const char *redirect(const char *path, char *buffer) {
    const char *rest = after(TOPOLOGY, path) ?: after("/sys/class/kfd/kfd/topology", path);
    int numa_node, length = 0;
    if (rest)
        snprintf(buffer, PATH_MAX, "%s" TOPOLOGY "%s", getenv("KFDSIM_ROOT"), rest);
    else if (sscanf(path, "/sys/devices/system/node/node%d%n", &numa_node, &length) == 1)
        /* The host may have only one NUMA node. */
        snprintf(buffer, PATH_MAX, "/sys/devices/system/node/node0%s", path + length);
    else
        return path;
    return buffer;
}

FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(redirect(path, (char[PATH_MAX]){0}), mode); }
FILE *fopen64(const char *path, const char *mode) { return fopen(path, mode); }
DIR *opendir(const char *path) { return REAL(opendir)(redirect(path, (char[PATH_MAX]){0})); }

static FILE *node_file(uint64_t node, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, TOPOLOGY "/nodes/%lu/%s", node, name);
    return fopen(path, "r");
}

/* Returns the number in a file, or the one on the line of `property` if that is given. Returns 0 if there is none. */
static uint64_t node_number(uint64_t node, const char *name, const char *property) {
    FILE *file = node_file(node, name);
    char word[128];
    uint64_t value, found = 0;
    if (!file) return 0;
    if (!property && fscanf(file, "%lu", &value) == 1) found = value;
    while (property && fscanf(file, "%127s %lu", word, &value) == 2)
        if (!strcmp(word, property)) found = value;
    fclose(file);
    return found;
}

static void read_topology(void) {
    FILE *file;
    gpu_count = 0;
    for (uint64_t node = 0; gpu_count < MAX_GPUS && (file = node_file(node, "properties")); node++) {
        fclose(file);
        struct gpu gpu = {
            .node = node,
            .id = node_number(node, "gpu_id", NULL),
            .minor = node_number(node, "properties", "drm_render_minor"),
            .gfx = node_number(node, "properties", "gfx_target_version"),
            .free_bytes = node_number(node, "mem_banks/0/properties", "size_in_bytes") - node_number(node, "sim_used", NULL),
        };
        if (gpu.id) gpus[gpu_count++] = gpu;
    }
}

/* Opens a simulated device node. This fails if the machine's file for the node is missing or inaccessible. */
static int open_node(int render_minor) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, render_minor ? "%s/dev/dri/renderD%d" : "%s/dev/kfd", getenv("KFDSIM_ROOT"), render_minor);
    if (access(path, R_OK | W_OK)) return -1;
    int descriptor = memfd_create("node", MFD_CLOEXEC);
    return descriptor < 0 || ftruncate(descriptor, NODE_SIZE + render_minor) ? -1 : descriptor;
}

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int), minor;
    va_end(arguments);
    if (sscanf(path, "/dev/dri/renderD%d", &minor) == 1) return open_node(minor);
    if (strcmp(path, "/dev/kfd")) return REAL(open)(redirect(path, (char[PATH_MAX]){0}), flags, mode);
    struct stat status;
    int descriptor = open_node(0);
    if (descriptor >= 0 && !fstat(descriptor, &status)) {
        kfd_inode = status.st_ino;
        read_topology();
    }
    return descriptor;
}
int open64(const char *, int, ...) __attribute__((alias("open")));

static int list_apertures(struct kfd_ioctl_get_process_apertures_new_args *request) {
    struct kfd_process_device_apertures *apertures = (void *)request->kfd_process_device_apertures_ptr;
    for (int i = 0; apertures && i < gpu_count && i < (int)request->num_of_nodes; i++)
        apertures[i] = (struct kfd_process_device_apertures){
            .gpu_id = gpus[i].id,
            .lds_base = 1ull << 48, .lds_limit = (1ull << 48) + UINT32_MAX,
            .scratch_base = 2ull << 48, .scratch_limit = (2ull << 48) + UINT32_MAX,
            .gpuvm_base = 1 << 24, .gpuvm_limit = (1ull << 47) - 1,
        };
    request->num_of_nodes = gpu_count;
    return 0;
}

static int read_clocks(struct kfd_ioctl_get_clock_counters_args *request) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    request->system_clock_freq = 1000000000;
    request->cpu_clock_counter = request->system_clock_counter = now.tv_sec * request->system_clock_freq + now.tv_nsec;
    request->gpu_clock_counter = request->cpu_clock_counter / 10;
    return 0;
}

static int available_memory(struct kfd_ioctl_get_available_memory_args *request) {
    for (int i = 0; i < gpu_count; i++)
        if (gpus[i].id == request->gpu_id) return request->available = gpus[i].free_bytes, 0;
    return FAIL(EINVAL);
}

/* Requests are matched by number only, because their structs grow between releases. */
#define ON(name) case _IOC_NR(AMDKFD_IOC_##name)
#define AS(type) ((struct kfd_ioctl_##type##_args *)request)
static int answer_kfd(unsigned number, void *request) {
    switch (number) {
    ON(GET_PROCESS_APERTURES_NEW): return list_apertures(request);
    ON(GET_CLOCK_COUNTERS): return read_clocks(request);
    ON(AVAILABLE_MEMORY): return available_memory(request);
    ON(GET_VERSION):
        *AS(get_version) = (struct kfd_ioctl_get_version_args){.major_version = 1, .minor_version = 11};
        return 0;
    ON(ALLOC_MEMORY_OF_GPU):
        AS(alloc_memory_of_gpu)->handle = AS(alloc_memory_of_gpu)->mmap_offset =
            __sync_fetch_and_add(&next_offset, (AS(alloc_memory_of_gpu)->size + 4095) & ~4095ull);
        return 0;
    ON(MAP_MEMORY_TO_GPU):
    ON(UNMAP_MEMORY_FROM_GPU): /* the two structs have the same layout */
        AS(map_memory_to_gpu)->n_success = AS(map_memory_to_gpu)->n_devices;
        return 0;
    ON(CREATE_EVENT):
        AS(create_event)->event_id = AS(create_event)->event_slot_index = AS(create_event)->event_trigger_data =
            __sync_fetch_and_add(&next_event, 1);
        AS(create_event)->event_page_offset = 4096;
        return 0;
    ON(WAIT_EVENTS):
        usleep(1000);
        AS(wait_events)->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
        return 0;
    ON(SET_XNACK_MODE):
        if (AS(set_xnack_mode)->xnack_enabled < 0) AS(set_xnack_mode)->xnack_enabled = 0;
        return 0;
    ON(ACQUIRE_VM): ON(SET_MEMORY_POLICY): ON(FREE_MEMORY_OF_GPU): ON(DESTROY_EVENT): ON(SET_EVENT):
    ON(SET_SCRATCH_BACKING_VA): ON(SET_TRAP_HANDLER): ON(GET_TILE_CONFIG): ON(SVM):
        return 0;
    ON(CREATE_QUEUE): return FAIL(ENOMEM); /* the shim cannot execute a queue's work */
    default: return FAIL(EINVAL);
    }
}

int ioctl(int descriptor, unsigned long command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *request = va_arg(arguments, void *);
    va_end(arguments);
    struct stat status;
    if (_IOC_TYPE(command) == AMDKFD_IOCTL_BASE && !fstat(descriptor, &status) && status.st_ino == kfd_inode)
        return answer_kfd(_IOC_NR(command), request);
    return REAL(ioctl)(descriptor, command, request);
}

/* The runtime asks libdrm for the product's name and whether it is integrated. */
int drmOpenRender(int minor) { return open_node(minor); }
int amdgpu_device_get_fd(struct gpu *gpu) { return open_node(gpu->minor); }
int amdgpu_device_deinitialize(struct gpu *gpu) { return 0; }

int amdgpu_device_initialize(int descriptor, uint32_t *major, uint32_t *minor, struct gpu **device) {
    struct stat status;
    *major = 3, *minor = 57;
    for (int i = 0; !fstat(descriptor, &status) && i < gpu_count; i++)
        if (gpus[i].minor == status.st_size - NODE_SIZE) return *device = &gpus[i], 0;
    return -ENODEV;
}

const char *amdgpu_get_marketing_name(struct gpu *gpu) {
    static char name[128];
    FILE *file = node_file(gpu->node, "sim_name");
    if (!file) return NULL;
    int found = fscanf(file, "%127[^\n]", name) == 1;
    fclose(file);
    return found ? name : NULL;
}

/* Fills struct amdgpu_gpu_info as an array of 32-bit words, so that no libdrm header is needed. */
int amdgpu_query_gpu_info(struct gpu *gpu, uint32_t *info) {
    enum { WORDS = 104, FAMILY_ID = 3, IDS_FLAGS = 4, COUNTER_KHZ = 18 };
    memset(info, 0, WORDS * sizeof *info);
    info[FAMILY_ID] = gpu->gfx >= 110000 ? 145 : gpu->gfx >= 100000 ? 143 : 141;
    info[IDS_FLAGS] = node_number(gpu->node, "sim_integrated", NULL);
    info[COUNTER_KHZ] = 100000;
    return 0;
}
