// This file alone is compiled for the machine that builds it, so that its loops use the widest
// vectors and fused multiply-add.
#include "machine.h"

#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef unsigned words_vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

// Enough independent chains to hide the latency of a multiply-add, and few enough for 16 registers.
enum { CHAINS = 12, STEPS = 1 << 20, TRIES = 10 };

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void multiply_and_add(void) {
    volatile float opaque = 0.5F;
    floats factor = opaque - (floats){0};
    floats chains[CHAINS];
    for (int k = 0; k < CHAINS; k++)
        chains[k] = factor + (float)k;
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
        for (int k = 0; k < CHAINS; k++)
            chains[k] = chains[k] * factor + factor;
    }
    for (int k = 0; k < CHAINS * LANES; k++)
        opaque = opaque + chains[k / LANES][k % LANES];
}

double peak_flops(int threads) {
    double best = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        double start = seconds_now();
#pragma omp parallel num_threads(threads)
        multiply_and_add();
        double rate = 2.0 * LANES * CHAINS * STEPS * threads / (seconds_now() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

// The addition keeps the compiler from calling memcpy, which writes in a way that kernels do not.
void stream_copy(unsigned *words, size_t count, int threads) {
    const words_vector *from = (const words_vector *)words;
    words_vector *to = (words_vector *)words + count / LANES;
#pragma omp parallel for num_threads(threads)
    for (size_t i = 0; i < count / LANES; i++)
        to[i] = from[i] + 1;
}
