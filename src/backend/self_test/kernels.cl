// The kernels of `gpuq test`. HIP and OpenCL compile this source at run time. tools/regenerate-kernels translates it into
// kernels.ptx for CUDA and kernels.spv for Level Zero. pattern.rs has the same calculations for the CPU.
//
// All kernels have the same parameters. `items` is the number of work-items, a multiple of the workgroup size, 256.

#if defined(__NVPTX__)
#define ITEM (__nvvm_read_ptx_sreg_ctaid_x() * 256u + __nvvm_read_ptx_sreg_tid_x())
#elif defined(GPUQ_HIP)
#define ITEM (__builtin_amdgcn_workgroup_id_x() * 256u + __builtin_amdgcn_workitem_id_x())
#else
#define ITEM ((unsigned)get_global_id(0))
#endif

#pragma OPENCL FP_CONTRACT OFF

typedef unsigned quad __attribute__((ext_vector_type(4)));
#define PARAMETERS global quad *data, global unsigned *out, unsigned seed, unsigned step, unsigned rounds, unsigned items

// The pattern's word at position N is seed + N * step. This gives the four words of the quad at position AT.
#define PATTERN(AT) ((quad)(0, 1, 2, 3) * step + (seed + (AT) * 4 * step))

// Mixes one input word with integer and floating-point operations. Each floating-point result is exact, so it is the same
// on every device.
kernel void gpuq_compute(PARAMETERS) {
    unsigned item = ITEM, x = ((global unsigned *)data)[item] ^ seed;
    for (unsigned round = 0; round < rounds; round++) {
        x = (x ^ x >> 15) * 2654435761u + item;
        x += __builtin_astype(((float)(x >> 21) + 0.5f) * (float)(x & 2047), unsigned);
    }
    out[item] = x;
}

// Writes the pattern to the first rounds * items quads.
kernel void gpuq_fill(PARAMETERS) {
    unsigned at = ITEM;
    for (unsigned round = 0; round < rounds; round++, at += items) data[at] = PATTERN(at);
}

// Compares the same quads with the pattern. Each work-item reports the wrong bits that it found, combined with a value that
// only a kernel that really ran can produce. An untouched or zeroed output therefore does not pass.
kernel void gpuq_verify(PARAMETERS) {
    unsigned item = ITEM, at = item;
    quad wrong = 0;
    for (unsigned round = 0; round < rounds; round++, at += items) wrong |= data[at] ^ PATTERN(at);
    out[item] = (wrong.x | wrong.y | wrong.z | wrong.w) ^ (seed + at * step);
}
