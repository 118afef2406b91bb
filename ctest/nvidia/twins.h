/* Kernels that are the same in OpenCL and in CUDA. Whoever includes this defines TWIN(NAME, BODY...), and the
 * words in capitals. Each kernel is (const float4 *in, float4 *out, unsigned rounds), where
 * `rounds` is TWIN_ROUNDS, and spends its time in a loop, so that the two compilers' prologues matter little.
 */
/* Sixteen waves on an H100, so that the launch itself, the last wave and what stays in L2 matter little. */
#define TWIN_GROUPS 16896
#define TWIN_GROUP_SIZE 256
#define TWIN_ROUNDS 32
#define TWIN_LAUNCHES 3
#define TWIN_BYTES (16ul * TWIN_GROUPS * TWIN_GROUP_SIZE * TWIN_ROUNDS)

// clang-format off
TWIN(streams,
    const unsigned step = 16896 * 256, end = step * rounds;
    _Pragma("unroll 1") for (unsigned at = ID; at < end; at += step)
        out[at] = in[at];)

TWIN(multiplies,
    float x = ID;
    _Pragma("unroll 1") for (unsigned round = 0; round < rounds; round++) {
        _Pragma("unroll") for (int step = 0; step < 256; step++)
            x = x * x + 0.25f;
    }
    if (x == 3.3f)
        out[0].x = x;)

TWIN(doubles,
    double x = ID;
    _Pragma("unroll 1") for (unsigned round = 0; round < rounds; round++) {
        _Pragma("unroll") for (int step = 0; step < 128; step++)
            x = x * x + 0.25;
    }
    if (x == 3.3)
        out[0].x = 1.0f;)

TWIN(conflicts,
    LOCAL volatile float tile[2048];
    const unsigned column = ITEM % 32 * 32;
    float x = 0.0f;
    _Pragma("unroll 1") for (unsigned round = 0; round < rounds; round++) {
        _Pragma("unroll") for (int step = 0; step < 4; step++)
            x += tile[column + step];
    }
    if (x == 3.3f)
        out[0].x = x;)
// clang-format on
