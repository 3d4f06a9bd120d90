// This file alone is compiled for the machine that builds it, so that its loops use the widest
// vectors and fused multiply-add.
#include "machine.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
enum { LANES = 16 };
#define BYPASS(to, value) _mm512_stream_si512((__m512i *)(to), (__m512i)(value))
#elif defined(__AVX__)
enum { LANES = 8 };
#define BYPASS(to, value) _mm256_stream_si256((__m256i *)(to), (__m256i)(value))
#else
enum { LANES = 4 };
#define BYPASS(to, value) (*(to) = (value))
#endif

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef unsigned words __attribute__((vector_size(4 * LANES)));

enum { HUGE_PAGE = 2 << 20 };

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

struct stream {
    words *vectors; // `count` that are read, and then as many that are written
    size_t count;
    int threads;
    bool bypass; // whether writes go past the caches
};

// The addition keeps the compiler from calling memcpy.
void stream_run(const stream *s) {
    const stream at = *s;
#pragma omp parallel for num_threads(at.threads)
    for (size_t i = 0; i < at.count; i++) {
        if (at.bypass)
            BYPASS(&at.vectors[at.count + i], at.vectors[i] + 1);
        else
            at.vectors[at.count + i] = at.vectors[i] + 1;
    }
}

static double best_time(const stream *s) {
    double best = INFINITY;
    for (int attempt = 0; attempt < TRIES / 2; attempt++) {
        double start = seconds_now();
        stream_run(s);
        best = fmin(best, seconds_now() - start);
    }
    return best;
}

// It gets huge pages, and whichever way of writing is faster.
stream *stream_new(size_t bytes, int threads) {
    size_t room = (bytes / HUGE_PAGE + 1) * HUGE_PAGE;
    stream *s = malloc(sizeof *s);
    words *vectors = s ? aligned_alloc(HUGE_PAGE, room) : NULL;
    if (!vectors) {
        free(s);
        return NULL;
    }
    madvise(vectors, room, MADV_HUGEPAGE);
    memset(vectors, 1, room);
    *s = (stream){vectors, bytes / 2 / sizeof(words), threads, false};
    double through_caches = best_time(s);
    s->bypass = true;
    s->bypass = best_time(s) < through_caches;
    return s;
}

void stream_free(stream *s) {
    if (s)
        free(s->vectors);
    free(s);
}
