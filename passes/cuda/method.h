// Each kind of GPU schedule has a method, in a file of its own, and a method has three steps.
#pragma once

#include "ir/loop/gpu.h"
#include "ir/target/gpu_tuning.h"
#include "passes/cuda/schedule.h"
#include "passes/fuse/fuse.h"
#include "passes/stage/partial.h"

// The kernels that a group has so far, and what making more of them needs.
typedef struct kernel_list {
    pool *pool;
    const target *target;
    bool keep_tails;
    kernel_vec kernels;
} kernel_list;

typedef struct cuda_method {
    // The group's form: the method's own view of it, such as which variables are rows. NULL if the
    // method cannot do such a group.
    const void *(*match)(pool *p, const group *g);
    // Fills in its part of the schedule. False if another method would do better.
    bool (*choose)(pool *p, const target *t, const void *form, cuda_schedule *s);
    // Adds the kernels. False, having added nothing, if they turn out not to work.
    bool (*emit)(kernel_list *list, const void *form, const cuda_schedule *s);
} cuda_method;

extern const cuda_method attention_method, chain_method, library_method, product_method,
    cumulative_method, sort_method, overwrite_method, transposing_method, teams_method;

// The steps of that kind's method. Kernels refer to the schedule that they came from.
const void *cuda_match(pool *p, const group *g, cuda_kind kind);
cuda_schedule *cuda_choose(pool *p, const target *t, const void *form, cuda_kind kind); // or NULL
bool cuda_emit(kernel_list *list, const void *form, const cuda_schedule *s);

static inline int64_t busy_threads(const target *t) {
    return (int64_t)t->gpu.multiprocessors * BUSY_THREADS;
}

// Whether `s` is a contraction that is large enough for tiles.
static inline bool is_tiled(const stage *s) {
    return s->kind == STAGE_CONTRACT && s->points > TILED_POINTS;
}
