/* Kernels with one ailment each. `NAME_cured` does the same job as `NAME` after following the advice.
 * `in` holds random words and `n` of them, a power of two, may be used. */
#define KERNEL(name) kernel void name(global const uint *in, global float *out, uint n, uint rounds)
#define ID ((uint)get_global_id(0))
#define ITEM ((uint)get_local_id(0))
#define ITEMS ((uint)get_global_size(0))
#define TIMES(count) _Pragma("unroll") for (int step = 0; step < count; step++)
#define ROUNDS _Pragma("unroll 1") for (uint round = 0; round < rounds; round++)
#define KEEP(value) if ((value) == 3.3f) out[0] = 1.0f

#define SWEEP(size) \
    float4 sum = 0; \
    ROUNDS TIMES(4) sum += ((global const float4 *)in)[(ID + (4 * round + step) * (ITEMS + 4096)) & ((size) / 4 - 1)]; \
    KEEP(sum.x + sum.y + sum.z + sum.w)
KERNEL(sweep) { SWEEP(n); }
KERNEL(sweep_cured) { SWEEP(1 << 12); }
KERNEL(sweep_cache) { SWEEP(1 << 21); }

KERNEL(stride) { out[ID] = in[(ID * 33) & (n - 1)]; }
KERNEL(stride_cured) { out[ID] = in[ID]; }

KERNEL(transpose) { out[ID % 2048 * (ITEMS / 2048) + ID / 2048] = in[ID]; }
KERNEL(rows) {
    float sum = 0;
    ROUNDS sum += in[ID * rounds + round];
    out[ID] = sum;
}
KERNEL(rows_cured) {
    float sum = 0;
    ROUNDS sum += in[round * ITEMS + ID];
    out[ID] = sum;
}

#define HORNER(type, count) \
    type x = ID, y = 1; \
    ROUNDS TIMES(count) y = y * x + (type)0.25f; \
    out[ID] = y
KERNEL(horner) { HORNER(float, 64); }
KERNEL(horner_cured) { out[ID] = in[ID] * 0.5f; }
KERNEL(doubles) { HORNER(double, 64); }
KERNEL(doubles_cured) { HORNER(float, 64); }

KERNEL(sines) {
    float x = ID;
    ROUNDS TIMES(16) x = native_sin(x);
    out[ID] = x;
}
KERNEL(sines_cured) {
    float x = ID;
    ROUNDS TIMES(16) x = x - x * x * x / 8;
    out[ID] = x;
}

#define COLUMNS(width) \
    local volatile float tile[32][width]; \
    float sum = 0; \
    ROUNDS TIMES(8) sum += tile[ITEM % 32][(round + step) % 32]; \
    KEEP(sum)
KERNEL(columns) { COLUMNS(32); }
KERNEL(columns_cured) { COLUMNS(33); }
KERNEL(columns_by_four) { COLUMNS(36); }

#define BRANCHES(chooser) \
    float x = ID; \
    TIMES(8) if ((chooser) % 8 == step) ROUNDS { \
        _Pragma("unroll") for (int term = 0; term < 16; term++) x = x * x + step; \
    } \
    out[ID] = x
KERNEL(branches) { BRANCHES(ID); }
KERNEL(branches_cured) { BRANCHES(ID / 32); }
KERNEL(long_tails) {
    float x = ID;
    for (uint round = in[ID] % 16 ? rounds - 1 : 0; round < rounds; round++)
        TIMES(16) x = x * x + 0.5f;
    out[ID] = x;
}

KERNEL(few) { HORNER(float, 64); }
KERNEL(few_cured) { HORNER(float, 64); }
KERNEL(narrow) { HORNER(float, 64); }
KERNEL(narrow_cured) { HORNER(float, 64); }

KERNEL(histogram) { ROUNDS atomic_inc((global uint *)out + in[ID + round * ITEMS] % 8); }
KERNEL(histogram_cured) {
    uint counts[8] = {0};
    ROUNDS {
        const uint bin = in[ID + round * ITEMS] % 8;
        TIMES(8) counts[step] += bin == step;
    }
    TIMES(8) out[ID + step * ITEMS] = counts[step];
}
KERNEL(tickets) { out[1 + ID] = atomic_xchg((global uint *)out, in[ID]); }

KERNEL(table) {
    float table[256], x = 0;
    for (uint step = 0; step < 256; step++)
        table[(step + rounds) % 256] = step * ID;
    ROUNDS TIMES(8) x += table[(round * 37 + step * 11) % 256];
    out[ID] = x;
}
KERNEL(table_cured) {
    float x = 0;
    ROUNDS TIMES(8) x += ((round * 37 + step * 11 - rounds) % 256) * ID;
    out[ID] = x;
}

KERNEL(bytes) {
    uint sum = 0;
    ROUNDS sum += ((global const uchar *)in)[ID + round * ITEMS + (sum >> 30)];
    KEEP(sum * 0.1f);
}
KERNEL(bytes_cured) {
    uint4 sum = 0;
    ROUNDS TIMES(4) sum += ((global const uint4 *)in)[ID + (4 * round + step) * ITEMS];
    KEEP((sum.x + sum.y + sum.z + sum.w) * 0.1f);
}

#define PHASES(is_working, count) \
    float x = ID; \
    ROUNDS { \
        if (is_working) TIMES(count) x = x * x + 0.25f; \
        barrier(CLK_LOCAL_MEM_FENCE); \
    } \
    out[ID] = x
KERNEL(phases) { PHASES(ITEM < 32, 256); }
KERNEL(phases_cured) { PHASES(true, 64); }

KERNEL(registers) {
    float kept[200], sum = 0;
    TIMES(200) kept[step] = ((global volatile const uint *)in)[step];
    ROUNDS sum += in[(ID + round * ITEMS + (sum == 3.3f)) & (n - 1)];
    TIMES(200) sum = sum * sum + kept[step];
    out[ID] = sum;
}
KERNEL(registers_cured) {
    float sum = 0;
    ROUNDS sum += in[(ID + round * ITEMS + (sum == 3.3f)) & (n - 1)];
    out[ID] = sum;
}

#define STAGE(size) \
    local volatile float stage[size]; \
    float sum = stage[ITEM * rounds % size] * 0; \
    ROUNDS sum += in[(ID + round * ITEMS + (sum == 3.3f)) & (n - 1)]; \
    out[ID] = sum
KERNEL(stage) { STAGE(11000); }
KERNEL(stage_cured) { STAGE(256); }

KERNEL(tiny) { out[ID] += 1; }
KERNEL(tiny_cured) { out[ID] += 1; }

#define LENGTHS(length) \
    float x = ID; \
    for (uint round = 0; round < (length); round++) \
        TIMES(16) x = x * x + 0.5f; \
    out[ID] = x
KERNEL(straggler) { LENGTHS(get_group_id(0) % 1000 ? rounds / 100 : rounds); }
KERNEL(straggler_cured) { LENGTHS(rounds / 90); }

/* The same ailments in other shapes, with no twins. */
KERNEL(particles) {
    global const float *particle = (global const float *)in + 24 * ID;
    out[24 * ID] = particle[0] + particle[9] * particle[18];
}

KERNEL(gravity) {
    float pull = 0;
    ROUNDS TIMES(8) pull = pull * 0.99 + (ID - 0.1 * step) * (round + 0.3);
    out[ID] = pull;
}

KERNEL(butterfly) {
    local volatile float line[2048];
    ROUNDS TIMES(4) line[(ITEM * 8 + step) % 2048] += line[(ITEM * 8 + step + round) % 2048];
    KEEP(line[ITEM]);
}

KERNEL(escapes) {
    float x = 0;
    const float c = 0.25f + (in[ID] % 4096) * (in[ID] % 4096) * 1e-8f;
    for (uint round = 0; round < rounds && x < 2; round++)
        x = x * x + c;
    out[ID] = x;
}

KERNEL(chase) {
    uint place = ID;
    ROUNDS place = (place + ITEMS + (in[place] >> 30)) & (n - 1);
    out[ID] = place;
}

KERNEL(sorts) {
    uint list[48];
    for (uint filled = 0; filled < rounds; filled++) {
        const uint next = in[filled];
        uint place = filled;
        for (; place > 0 && list[place - 1] > next; place--)
            list[place] = list[place - 1];
        list[place] = next;
    }
    out[ID] = list[rounds / 2];
}

KERNEL(maximum) { atomic_max((global uint *)out + ID / 32 % 4 + in[ID] % 2 * 4, in[ID]); }

KERNEL(triad) { ((global float4 *)out)[ID] = 3 * ((global const float4 *)in)[ID] + ((global const float4 *)in)[ITEMS + ID]; }

KERNEL(hashes) {
    uint x = ID;
    ROUNDS TIMES(16) x = (x ^ x >> 7) + (x << 3 | step);
    out[ID] = x;
}
