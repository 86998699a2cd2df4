/* Device memory and the kernels of gpuq test, for the mocks of CUDA and Level Zero. Device memory is host memory.
 * MOCK_MEMORY_MIB  the memory that each process can allocate
 * MOCK_BAD_GPU     the GPU that has the following defects; 0 by default
 * MOCK_STUCK_BIT   one bit of each 8 MiB block always reads as this value
 * MOCK_ALIASED     "blocks": all 8 MiB blocks share their storage; "halves": the two halves of such a block do
 * MOCK_BAD_PEER    "copy", "read" or "write": that kind of access to the memory of this GPU corrupts the data
 * MOCK_BAD_LINK    "upload" or "download": that kind of copy of at least 8 MiB corrupts the data */
enum { COMPUTE_KERNEL = 1, FILL_KERNEL, VERIFY_KERNEL, SUSPECT_SIZE = 8 << 20, STUCK_WORD = 123457, STUCK_BIT = 1 << 9 };

static struct allocation {
    uint32_t *words;
    size_t bytes;
    unsigned gpu;
} allocations[1024];
static size_t allocation_count, allocated;

static int is_bad(unsigned gpu) { return gpu == setting("MOCK_BAD_GPU", 0); }

static struct allocation allocation_at(const void *address) {
    for (size_t at = 0; at < allocation_count; at++)
        if (allocations[at].words == address) return allocations[at];
    return (struct allocation){.gpu = -1};
}

static void *allocate(unsigned gpu, size_t bytes) {
    static void *first;
    if ((allocated + bytes) >> 20 > setting("MOCK_MEMORY_MIB", 4096)) return NULL;
    uint32_t *words = calloc(1, bytes);
    if (is_bad(gpu) && bytes == SUSPECT_SIZE && is_set_to("MOCK_ALIASED", "blocks")) words = first = first ?: words;
    allocations[allocation_count++] = (struct allocation){words, bytes, gpu}, allocated += bytes;
    return words;
}

static void copy(unsigned gpu, uint32_t *to, const uint32_t *from, size_t bytes) {
    unsigned source = allocation_at(from).gpu, target = allocation_at(to).gpu;
    memcpy(to, from, bytes);
    if (source != -1 && target != -1) to[5] ^= is_bad(target) && is_set_to("MOCK_BAD_PEER", "copy");
    else to[5] ^= is_bad(gpu) && bytes >= SUSPECT_SIZE && is_set_to("MOCK_BAD_LINK", target == -1 ? "download" : "upload");
}

static int kernel_named(const char *name) {
    return !strcmp(name, "gpuq_compute") ? COMPUTE_KERNEL : !strcmp(name, "gpuq_fill") ? FILL_KERNEL : VERIFY_KERNEL;
}

/* `numbers` holds the seed, the step, the number of rounds and the number of work-items. */
static void run_kernel(unsigned gpu, int kernel, uint32_t *data, uint32_t *out, const uint32_t *numbers, uint32_t launched) {
    uint32_t seed = numbers[0], step = numbers[1], rounds = numbers[2], items = numbers[3];
    struct allocation block = allocation_at(data);
    int is_suspect = is_bad(block.gpu) && block.bytes == SUSPECT_SIZE;
    int is_corrupt = is_bad(block.gpu) && block.gpu != gpu && is_set_to("MOCK_BAD_PEER", kernel == FILL_KERNEL ? "write" : "read");
    uint32_t mask = is_suspect && is_set_to("MOCK_ALIASED", "halves") ? SUSPECT_SIZE / 8 - 1 : -1;
    if (is_suspect && getenv("MOCK_STUCK_BIT")) data[STUCK_WORD] = (data[STUCK_WORD] & ~STUCK_BIT) | setting("MOCK_STUCK_BIT", 0) * STUCK_BIT;
    for (uint32_t item = 0; item < launched; item++) {
        uint32_t x = kernel == COMPUTE_KERNEL ? data[item] ^ seed : 0;
        for (uint32_t round = 0; round < rounds && kernel == COMPUTE_KERNEL; round++) {
            x = (x ^ x >> 15) * 2654435761u + item;
            union { float value; uint32_t bits; } product = {((float)(x >> 21) + 0.5f) * (float)(x & 2047)};
            x += product.bits;
        }
        for (uint32_t n = 0; n < 4 * rounds && kernel != COMPUTE_KERNEL; n++) {
            uint32_t at = 4 * (item + n / 4 * items) + n % 4, word = (seed + at * step) ^ is_corrupt;
            if (kernel == FILL_KERNEL) data[at & mask] = word;
            else x |= data[at & mask] ^ word;
        }
        if (kernel != FILL_KERNEL) out[item] = kernel == COMPUTE_KERNEL ? x : x ^ (seed + (item + rounds * items) * step);
    }
}
