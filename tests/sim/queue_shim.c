/* A preloaded library that lets AMD's real runtime run work on the GPUs of kfd_shim.c, before which it must be loaded. It
 * accepts the runtime's queues and drains each in a thread. It performs barriers, signals and SDMA copies, and passes
 * kernel dispatches to the interpreter in gfx90a.c.
 * QUEUESIM_HANG  no queue is ever drained
 * QUEUESIM_IDLE  the kernels of gpuq test complete without being executed */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void execute_kernel(const uint64_t *packet);

enum { VENDOR_PACKET, INVALID_PACKET, DISPATCH, BARRIER_AND };
enum { SDMA_NOP, SDMA_COPY, SDMA_FENCE = 5, SDMA_TRAP, SDMA_POLL = 8, SDMA_ATOMIC = 10, SDMA_TIME = 13, SDMA_CACHE = 17 };

struct signal {
    int64_t kind;
    volatile int64_t value;
    uint64_t mailbox, event, start, end;
};

static struct queue {
    struct kfd_ioctl_create_queue_args args;
    pthread_t thread;
    volatile int stops;
} queues[256];
static struct block {
    uint64_t handle, address, size;
} blocks[65536];
static int queue_count, block_count;

#define WAIT_WHILE(condition) while ((condition) && !queue->stops) usleep(100)
#define READ_INDEX (*(volatile uint64_t *)queue->args.read_pointer_address)
#define WRITE_INDEX (*(volatile uint64_t *)queue->args.write_pointer_address)

/* The GPU's clock runs at 100 MHz. */
static uint64_t ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (now.tv_sec * 1000000000ull + now.tv_nsec) / 10;
}

/* AMD's own barrier packet waits for a signal to be equal to, different from, below, or at least a value. */
static int barrier_is_open(const uint64_t *packet) {
    int64_t value = ((struct signal *)packet[1])->value & packet[3], wanted = packet[2];
    return (int[]){value == wanted, value != wanted, value < wanted, value >= wanted}[packet[4] & 3];
}

static void *drain_aql(void *argument) {
    for (struct queue *queue = argument; !queue->stops;) {
        uint64_t *packet = (uint64_t *)queue->args.ring_base_address + READ_INDEX % (queue->args.ring_size / 64) * 8;
        uint32_t header = __atomic_load_n((uint32_t *)packet, __ATOMIC_ACQUIRE), type = header & 255;
        if (READ_INDEX >= WRITE_INDEX || type == INVALID_PACKET) {
            usleep(100);
            continue;
        }
        uint64_t start = ticks();
        if (type == DISPATCH) execute_kernel(packet);
        for (int i = 1; type == BARRIER_AND && i <= 5; i++) WAIT_WHILE(packet[i] && ((struct signal *)packet[i])->value);
        if (type == VENDOR_PACKET && (header >> 16 & 255) == 2 && packet[1]) WAIT_WHILE(!barrier_is_open(packet));
        struct signal *done = (void *)packet[7];
        *(volatile uint16_t *)packet = INVALID_PACKET, ++READ_INDEX;
        if (done) done->start = start, done->end = ticks(), __atomic_fetch_sub(&done->value, 1, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

static void *drain_sdma(void *argument) {
    for (struct queue *queue = argument; !queue->stops;) {
        if (READ_INDEX >= WRITE_INDEX) {
            usleep(100);
            continue;
        }
        uint32_t *word = (uint32_t *)(queue->args.ring_base_address + READ_INDEX % queue->args.ring_size), length;
#define POINTER(at) ((void *)(word[at] | (uint64_t)word[at + 1] << 32))
        switch (word[0] & 255) {
        case SDMA_NOP: length = 1 + (word[0] >> 16 & 0x3fff); break;
        case SDMA_COPY: length = 7, memcpy(POINTER(5), POINTER(3), (word[1] & 0x3fffffff) + 1); break;
        case SDMA_FENCE: length = 4, *(volatile uint32_t *)POINTER(1) = word[3]; break;
        case SDMA_TRAP: length = 2; break;
        case SDMA_POLL: length = 6; WAIT_WHILE(word[0] >> 31 && (*(volatile uint32_t *)POINTER(1) & word[4]) != word[3]); break;
        case SDMA_ATOMIC: length = 8, __atomic_fetch_add((uint64_t *)POINTER(1), (uint64_t)POINTER(3), __ATOMIC_SEQ_CST); break;
        case SDMA_TIME: length = 3, *(uint64_t *)POINTER(1) = ticks(); break;
        case SDMA_CACHE: length = 5; break;
        default: fprintf(stderr, "queue_shim: unknown SDMA packet %#x\n", word[0]), abort();
        }
        READ_INDEX += 4 * length;
    }
    return NULL;
}

#define IS(name) (_IOC_TYPE(command) == AMDKFD_IOCTL_BASE && _IOC_NR(command) == _IOC_NR(AMDKFD_IOC_##name))

int ioctl(int descriptor, unsigned long command, ...) {
    va_list list;
    va_start(list, command);
    void *request = va_arg(list, void *);
    va_end(list);
    if (IS(CREATE_QUEUE)) {
        struct kfd_ioctl_create_queue_args *args = request;
        args->queue_id = __sync_fetch_and_add(&queue_count, 1), args->doorbell_offset = 1 << 16 | args->queue_id * 8;
        struct queue *queue = &queues[args->queue_id];
        queue->args = *args, queue->stops = getenv("QUEUESIM_HANG") != NULL;
        return pthread_create(&queue->thread, NULL, args->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL ? drain_aql : drain_sdma, queue);
    }
    if (IS(DESTROY_QUEUE)) {
        struct queue *queue = &queues[*(uint32_t *)request];
        return queue->stops = 1, pthread_join(queue->thread, NULL);
    }
    if (IS(UPDATE_QUEUE) || IS(SET_CU_MASK) || IS(RESET_EVENT)) return 0;

    int result = ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(descriptor, command, request);
    struct kfd_ioctl_alloc_memory_of_gpu_args *allocation = request;
    if (IS(ALLOC_MEMORY_OF_GPU) && allocation->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM)
        blocks[__sync_fetch_and_add(&block_count, 1)] = (struct block){allocation->handle, allocation->va_addr, allocation->size};
    /* The runtime maps VRAM without access for the CPU, which here is also the GPU. */
    for (int i = 0; IS(MAP_MEMORY_TO_GPU) && i < block_count; i++)
        if (blocks[i].handle == *(uint64_t *)request) mprotect((void *)blocks[i].address, blocks[i].size, PROT_READ | PROT_WRITE);
    return result;
}
