// stored, as frit exported it for the target "baseline". It needs gcc or clang, and uses
// OpenMP if it is built with it.
#include "stored.h"

#ifdef _OPENMP
#include <omp.h>
#endif

#if __FLT_EVAL_METHOD__ == 2
#error "The x87 rounds too late: build this with -msse2 -mfpmath=sse."
#endif
// A product is rounded before it is added, except where the source says fma, whatever the flags.
#if defined(__clang__) && defined(__FAST_MATH__)
#error "This file relies on exact IEEE arithmetic: build it with -fno-fast-math."
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("no-fast-math", "fp-contract=off")
#endif
#if !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#define KERNEL_LINKAGE static
#define OPTIONAL __attribute__((unused))
typedef __INT64_TYPE__ plain_i64;
typedef plain_i64 __attribute__((may_alias)) i64;

typedef struct kernel_fault {
    i64 check, value;
} kernel_fault;

// Does the tasks from first_task up to end_task. Few kernels need every parameter.
#define KERNEL(name)                                                                               \
    KERNEL_LINKAGE void name(void *const *arguments OPTIONAL, const i64 *sizes OPTIONAL,           \
                             i64 first_task OPTIONAL, i64 end_task OPTIONAL,                       \
                             void *scratch OPTIONAL, kernel_fault *fault OPTIONAL)

typedef float plain_f32;
typedef plain_f32 __attribute__((may_alias)) f32;
typedef plain_f32 f32x4 __attribute__((vector_size(4 * sizeof(plain_f32))));
static inline f32x4 splat_f32x4(f32 a) { return a - (f32x4){0}; }
typedef f32x4 unaligned_f32x4 __attribute__((aligned(1), may_alias));
static inline f32x4 load_f32x4(const f32 *p) { return *(const unaligned_f32x4 *)p; }
typedef __INT32_TYPE__ plain_i32;
typedef plain_i32 __attribute__((may_alias)) i32;
typedef plain_i32 i32x4 __attribute__((vector_size(4 * sizeof(plain_i32))));
static inline i32x4 splat_i32x4(i32 a) { return a - (i32x4){0}; }
static const i32x4 lane_i32x4 = {0, 1, 2, 3};
typedef __UINT64_TYPE__ plain_u64;
typedef plain_u64 __attribute__((may_alias)) u64;

static inline int any_i32x4(i32x4 m) {
    u64 words[(sizeof m + 7) / 8] = {0}, all = 0;
    __builtin_memcpy(words, &m, sizeof m);
    for (unsigned i = 0; i < sizeof words / 8; i++)
        all |= words[i];
    return all != 0;
}

// Masked accesses one lane at a time. `at` holds an offset for each lane, or is null.
static __attribute__((noinline)) f32x4 load_lanes_f32x4(const f32 *p, i64 stride, const i64 *at, i32x4 m) {
    f32x4 a = {0};
    for (int i = 0; i < 4; i++)
        if (m[i])
            a[i] = p[i * stride + (at ? at[i] : 0)];
    return a;
}

// Picks lanes by number, from those of `a` followed by those of `b`.
#if defined(__clang__)
#define shuffle_f32x4(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define shuffle_f32x4(a, b, ...) __builtin_shuffle(a, b, (i32x4){__VA_ARGS__})
#endif

static inline f32x4 load_strided_f32x4(const f32 *p, i64 stride) {
    if (stride != 2)
        return (f32x4){p[0 * stride], p[1 * stride], p[2 * stride], p[3 * stride]};
    f32x4 low = load_f32x4(p), high = load_f32x4(p + 4 - 1);
    return shuffle_f32x4(low, high, 2 * 0 + 2 * 0 / 4, 2 * 1 + 2 * 1 / 4, 2 * 2 + 2 * 2 / 4, 2 * 3 + 2 * 3 / 4);
}

static inline f32x4 load_where_f32x4(const f32 *p, i64 stride, i32x4 m) {
    if (any_i32x4(~m))
        return load_lanes_f32x4(p, stride, 0, m);
    return stride == 1 ? load_f32x4(p) : load_strided_f32x4(p, stride);
}

static inline f32x4 select_f32x4(i32x4 m, f32x4 a, f32x4 b) { return (f32x4)((m & (i32x4)a) | (~m & (i32x4)b)); }

static inline uint64_t file_word(const void *file, size_t i) {
    uint64_t word;
    __builtin_memcpy(&word, (const char *)file + 8 * i, 8);
    return word;
}

// Looks only at the header, so that every call can afford it.
static inline int file_fits(const void *file, uint64_t layout) {
    return file && (uintptr_t)file % 8 == 0 && __builtin_memcmp(file, "fritdata", 8) == 0 &&
           file_word(file, 1) == 1 && file_word(file, 3) == layout;
}

static inline char *aligned_memory(void *workspace) {
    return (char *)workspace + (0 - (uintptr_t)workspace) % 64;
}

// Of all that follows the checksum's own word.
static uint64_t file_checksum(const void *file, size_t bytes) {
    uint64_t sum = 0;
    for (size_t i = 5; i < bytes / 8; i++) {
        sum = (sum ^ file_word(file, i)) * 0x9e3779b97f4a7c15u + 1;
        sum ^= sum >> 32;
    }
    return sum;
}

static int file_is_whole(const void *file, size_t bytes, uint64_t layout) {
    return bytes >= 64 && file_fits(file, layout) && file_word(file, 2) == bytes &&
           file_word(file, 4) == file_checksum(file, bytes);
}

static void file_seal(void *file, size_t bytes) {
    uint64_t sum = file_checksum(file, bytes);
    __builtin_memcpy((char *)file + 8 * 4, &sum, 8);
}

// The bits of a captured f32[1].
__attribute__((unused)) static const uint32_t constant0[] = {
    0x3f000000,
};

// mul, sum, add
KERNEL(kernel0_sum) {
    const f32 *in0 = arguments[0];
    const f32 *in1 = arguments[1];
    const f32 *in2 = arguments[2];
    const f32 *in3 = arguments[3];
    f32 *out4 = arguments[4];
    f32 *tmp0 = (f32 *)((char *)scratch + 0);
    f32 v0 = in0[0];
    // sum
    {
        f32x4 acc1 = splat_f32x4(0.0f);
        f32x4 acc2 = splat_f32x4(0.0f);
        f32x4 acc3 = splat_f32x4(0.0f);
        f32x4 acc4 = splat_f32x4(0.0f);
        for (i64 i0 = 0; i0 < 1024; i0 += 16) {
            f32x4 v5 = load_f32x4(&in1[i0]);
            f32x4 v6 = v0 * v5;
            f32x4 v7 = load_f32x4(&in1[i0 + 4]);
            f32x4 v8 = v0 * v7;
            f32x4 v9 = load_f32x4(&in1[i0 + 8]);
            f32x4 v10 = v0 * v9;
            f32x4 v11 = load_f32x4(&in1[i0 + 12]);
            f32x4 v12 = v0 * v11;
            f32x4 v13 = acc1 + v6;
            acc1 = v13;
            f32x4 v14 = acc2 + v8;
            acc2 = v14;
            f32x4 v15 = acc3 + v10;
            acc3 = v15;
            f32x4 v16 = acc4 + v12;
            acc4 = v16;
        }
        for (i64 i0 = 1024; i0 < 1025; i0 += 4) {
            i32 v17 = (i32)i0;
            i32x4 v18 = splat_i32x4(v17) + lane_i32x4;
            i32x4 v19 = v18 < splat_i32x4(1025);
            f32x4 v20 = load_where_f32x4(&in1[i0], 1, v19);
            f32x4 v21 = v0 * v20;
            f32x4 v22 = acc1 + v21;
            f32x4 v23 = select_f32x4(v19, v22, acc1);
            acc1 = v23;
        }
        f32x4 v24 = acc1 + acc3;
        f32x4 v25 = acc2 + acc4;
        f32x4 v26 = v24 + v25;
        f32x4 v27 = v26 + shuffle_f32x4(v26, v26, 2, 3, 0, 1);
        f32 v28 = (v27 + shuffle_f32x4(v27, v27, 1, 0, 3, 2))[0];
        tmp0[0] = v28;
    }
    f32 v29 = in2[0];
    f32 v30 = in3[0];
    // map
    {
        f32 v31 = tmp0[0];
        f32 v32 = v31 + v30;
        f32 v33 = v29 + v32;
        out4[0] = v33;
    }
}

int stored(const float *x, const void *weights, void *state, float *y, void *workspace) {
    if (!file_fits(weights, 0xd9f123f13b4b8285u))
        return STORED_BAD_FILE;
    if (!file_fits(state, 0xafc37b7009688fa4u))
        return STORED_BAD_FILE;
    char *memory = aligned_memory(workspace);
    {
        void *arguments[] = {(void *)x, (char *)weights + 64, (char *)state + 64,
                             (void *)constant0, y};
        kernel0_sum(arguments, 0, 0, 1, memory + 0, 0);
    }
    __builtin_memmove((char *)state + 64, y, 4);
    return 0;
}

int stored_check_weights(const void *file, size_t bytes) {
    return file_is_whole(file, bytes, 0xd9f123f13b4b8285u) ? 0 : STORED_BAD_FILE;
}

int stored_check_state(const void *file, size_t bytes) {
    return file_is_whole(file, bytes, 0xafc37b7009688fa4u) ? 0 : STORED_BAD_FILE;
}

void stored_seal_state(void *file) { file_seal(file, STORED_STATE_BYTES); }
