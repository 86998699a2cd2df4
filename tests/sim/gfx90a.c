/* An interpreter for the gfx90a instructions to which comgr compiles the kernels of gpuq test. It runs one work-item at a
 * time, so it supports only branches that all work-items take together. Any other instruction aborts.
 * GFXSIM_FLIP  the work-item whose stores have one wrong bit */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint32_t u32;
typedef uint64_t u64;
enum { VCC = 106, LITERAL = 255, VECTOR = 256, NO_BASE = 127 };

/* The registers are indexed by operand number: the scalar ones from 0, and the vector ones from VECTOR. */
static _Thread_local u32 registers[512], condition;
static _Thread_local const u32 *next;

static float as_float(u32 bits) { float value; return memcpy(&value, &bits, 4), value; }
static u32 as_bits(float value) { u32 bits; return memcpy(&bits, &value, 4), bits; }
static int is_register(u32 operand) { return operand < 128 || operand >= VECTOR; }

static u32 get(u32 operand) {
    if (is_register(operand)) return registers[operand];
    if (operand == LITERAL) return *next++;
    return operand == 240 ? as_bits(0.5f) : operand <= 192 ? operand - 128 : 192 - operand;
}

static u64 get64(u32 operand) { return is_register(operand) ? registers[operand] | (u64)registers[operand + 1] << 32 : (u64)(int32_t)get(operand); }
static void put64(u32 operand, u64 value) { registers[operand] = value, registers[operand + 1] = value >> 32; }

/* Each of these functions executes one format of instruction, and returns whether it knows the opcode. */

static int scalar(u32 word) {
    u32 format = word >> 23, opcode = word >> 16 & 127, *out = &registers[word >> 16 & 127];
    if (format == 0x17f) { /* SOPP: nop, waitcnt, and branches on no condition, on false and on true */
        if (opcode == 2 || (opcode == 4 && !condition) || (opcode == 5 && condition)) next += (int16_t)word;
        return opcode == 0 || opcode == 12 || opcode == 2 || opcode == 4 || opcode == 5;
    }
    if (format == 0x17d && (word >> 8 & 255) == 1) return put64(opcode, get64(word & 255)), 1; /* s_mov_b64 */
    u32 a = get(word & 255);
    if (format == 0x17d) return *out = a, (word >> 8 & 255) == 0; /* s_mov_b32 */
    u32 b = get(word >> 8 & 255);
    if (format == 0x17e) return condition = (int[]){a == b, a != b, a > b, a >= b, a < b, a <= b}[opcode % 6], opcode >= 6 && opcode < 12;
    switch (format & 127) { /* SOP2 */
    case 0x00: case 0x02: return *out = a + b, 1;
    case 0x1c: return *out = a << (b & 31), 1;
    case 0x24: return *out = a * b, 1;
    }
    return 0;
}

static int scalar_load(u32 word) {
    u32 opcode = word >> 18 & 255;
    if (opcode < 4) memcpy(&registers[word >> 6 & 127], (char *)get64((word & 63) * 2) + *next++, 4 << opcode);
    return opcode < 4;
}

static int vector(u32 word) {
    u32 a = get(word & 511), b = registers[VECTOR + (word >> 9 & 255)], *out = &registers[VECTOR + (word >> 17 & 255)];
    u64 sum = (u64)a + b;
    switch (word >> 25 == 0x3f ? 0x100 | (word >> 9 & 255) : word >> 25) {
    case 0x101: return *out = a, 1;
    case 0x106: return *out = as_bits(a), 1;
    case 0x01: return *out = as_bits(as_float(a) + as_float(b)), 1;
    case 0x05: return *out = as_bits(as_float(a) * as_float(b)), 1;
    case 0x10: return *out = b >> (a & 31), 1;
    case 0x12: return *out = b << (a & 31), 1;
    case 0x13: return *out = a & b, 1;
    case 0x14: return *out = a | b, 1;
    case 0x15: return *out = a ^ b, 1;
    case 0x1c: sum += registers[VCC]; /* fall through */
    case 0x19: registers[VCC] = sum >> 32; /* fall through */
    case 0x34: return *out = sum, 1;
    }
    return 0;
}

static int vector_with_three_operands(u32 word) {
    u32 more = *next++, out = VECTOR + (word & 255), second = more >> 9 & 511, third = more >> 18 & 511;
    u32 a = get(more & 511), b = get(second), c = get(third);
    switch (word >> 16 & 1023) {
    case 0x1cb: return registers[out] = as_bits(as_float(a) * as_float(b) + as_float(c)), 1;
    case 0x1e8: return put64(out, (u64)a * b + get64(third)), 1;
    case 0x1f3: return registers[out] = (a ^ b) + c, 1;
    case 0x1fd: return registers[out] = (a << (b & 31)) + c, 1;
    case 0x1fe: return registers[out] = (a + b) << (c & 31), 1;
    case 0x1ff: return registers[out] = a + b + c, 1;
    case 0x200: return registers[out] = a << (b & 31) | c, 1;
    case 0x202: return registers[out] = a | b | c, 1;
    case 0x285: return registers[out] = a * b, 1;
    case 0x28f: return put64(out, get64(second) << (a & 63)), 1;
    case 0x3b3: return put64(out, (u32)(get64(more & 511) >> (word >> 6 & 32)) | get64(second) >> (word >> 7 & 32) << 32), 1;
    }
    return 0;
}

static int global_memory(u32 word, u32 flip) {
    u32 more = *next++, opcode = word >> 18 & 127, bytes = 4 * (opcode % 4 + 1), *address = (u32 *)get64(VECTOR + (more & 255));
    if ((word & 0xffff) != 0x8000 || (more >> 16 & 127) != NO_BASE) return 0;
    if (opcode / 4 == 5) memcpy(&registers[VECTOR + (more >> 24)], address, bytes);
    if (opcode / 4 == 7) memcpy(address, &registers[VECTOR + (more >> 8 & 255)], bytes), *address ^= flip;
    return opcode / 4 == 5 || opcode / 4 == 7;
}

static void run_work_item(u32 flip) {
    for (u32 word; (word = *next++) != 0xbf810000;) { /* s_endpgm */
        int is_known = word >> 31 == 0    ? vector(word)
                     : word >> 30 == 2    ? scalar(word)
                     : word >> 26 == 0x30 ? scalar_load(word)
                     : word >> 26 == 0x34 ? vector_with_three_operands(word)
                                          : word >> 26 == 0x37 && global_memory(word, flip);
        if (!is_known) fprintf(stderr, "gfx90a: unknown instruction %#x\n", word), abort();
    }
}

void execute_kernel(const u64 *packet) {
    const u64 *arguments = (u64 *)packet[5];
    const u32 *descriptor = (u32 *)packet[4];
    u32 group = ((uint16_t *)packet)[2], grid = ((u32 *)packet)[3], user_registers = descriptor[13] >> 1 & 31, flags = descriptor[14];
    u32 flipped = getenv("GFXSIM_FLIP") ? atoi(getenv("GFXSIM_FLIP")) : -1;
    int64_t code_offset = *(int64_t *)(descriptor + 4);
    /* ROCr's own copy kernel, with which HIP up to 6.3 uploads code, is performed and not interpreted. */
    if (code_offset == 256 && !descriptor[2]) {
        memcpy((void *)arguments[1], (void *)arguments[0], arguments[8] - arguments[0]);
        return;
    }
    if (getenv("QUEUESIM_IDLE")) return;
    for (u32 item = 0; item < grid; item++) {
        put64(4 * (flags & 1) + 2 * (flags >> 1 & 1) + 2 * (flags >> 2 & 1), (u64)arguments);
        registers[user_registers] = item / group, registers[VECTOR] = item % group;
        next = (const u32 *)((char *)descriptor + code_offset);
        run_work_item(item == flipped);
    }
}
