// What the GPU's schedules share: where kernels go, and the ways of making one. Each way returns
// false, having added nothing, for a group that it does not suit.
#pragma once

#include "passes/cuda/schedule.h"
#include "passes/stage/partial.h"

enum {
    BLOCK_THREADS = 256,
    SHARED_BYTES = 48 << 10, // what a block may use and still leave room for others
    FEW_POINTS = 16384,      // iterations below which a launch costs more than any schedule
    LONGEST_CHAIN = 256,     // terms that one thread may add up in a row, for accuracy
};

typedef struct job {
    pool *pool;
    const target *target;
    bool keep_tails;
    kernel_vec kernels;
} job;

// Threads that keep the GPU busy.
static inline int64_t job_capacity(const job *j) { return j->target->gpu.multiprocessors * 1024; }

// Adds the kernels of each loop nest of a group by itself, or of a single stage.
void job_add_passes(job *j, const group *g);
void job_add_stage(job *j, stage *s);
// The stages of `g` from `first` up to `end`, on the same grid.
group *part_of(pool *p, const group *g, int first, int end);

// Takes two contractions with stages between them, and maps after the second as below.
bool schedule_attention(job *j, const group *g, int second_at);
// These two take a contraction, followed by maps that read each of its results where it is made.
// The library may leave the maps to kernels of their own.
bool schedule_library(job *j, const group *g);
void schedule_product(job *j, const group *g);
bool schedule_transposing(job *j, const group *g);
bool schedule_teams(job *j, const group *g);
// These take a group of one stage.
bool schedule_scan(job *j, const group *g);
bool schedule_sort(job *j, const group *g);
bool schedule_overwrite(job *j, const group *g);
