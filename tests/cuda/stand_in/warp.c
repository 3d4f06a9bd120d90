// The twins of instructions that a CPU lacks: 16-bit floats, shuffles and tensor cores. The order
// of the fragments is that of the PTX manual's mma.m16n8k16 and mma.m16n8k8.
#include "internal.h"

#include <math.h>
#include <string.h>

static float from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

float machine_widen(unsigned short f16) {
    int exponent = f16 >> 10 & 31, fraction = f16 & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(1024 + fraction), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return f16 >> 15 ? -size : size;
}

unsigned short machine_narrow(float x, int to_bf16) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    if (isnan(x))
        return 0x7fff;
    if (to_bf16)
        return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    unsigned sign = bits >> 16 & 0x8000;
    if (fabsf(x) >= 65520)
        return sign | 0x7c00;
    int exponent = fabsf(x) < 0x1p-14F ? -14 : ilogbf(x);
    return sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(fabsf(x), 10 - exponent)));
}

unsigned long long machine_shuffle(unsigned mask, unsigned long long value, unsigned source) {
    if (mask != ~0U)
        trap(CUDA_ERROR_NOT_SUPPORTED, "a shuffle of part of a warp");
    memcpy(&value, exchange(&value, sizeof value) + source * EXCHANGE_BYTES, sizeof value);
    return value;
}

// Element `k` of a row or column whose lanes start at `lane`. Its second half is `far` words on.
static float element(int kind, const uint32_t *words, int lane, int word, int far, int k) {
    int per_word = kind == MMA_TF32 ? 1 : 2, position = k / per_word;
    uint32_t bits = words[(lane + position % 4) * (EXCHANGE_BYTES / 4) + word + position / 4 * far];
    if (kind == MMA_TF32)
        return isfinite(from_bits(bits)) ? from_bits((bits + 0x1000) & ~0x1fffU) : from_bits(bits);
    bits = bits >> k % 2 * 16 & 0xffff;
    return kind == MMA_F16 ? machine_widen(bits) : from_bits(bits << 16);
}

void machine_mma(int kind, float *sums, const unsigned *a, const unsigned *b) {
    if (stand_in.architecture < (kind == MMA_F16 ? 75 : 80))
        trap(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a tensor-core instruction that this GPU lacks");
    const uint32_t own[] = {a[0], a[1], a[2], a[3], b[0], b[1]};
    const uint32_t *words = (const uint32_t *)exchange(own, sizeof own);
    int lane = (int)machine_thread() % 32;
    for (int i = 0; i < 4; i++)
        for (int k = 0, column = lane % 4 * 2 + i % 2; k < (kind == MMA_TF32 ? 8 : 16); k++)
            sums[i] += element(kind, words, lane / 4 * 4, i / 2, 2, k) *
                       element(kind, words, column * 4, 4, 1, k);
}
