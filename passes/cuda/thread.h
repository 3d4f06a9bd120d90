// Writes the statements of one GPU thread. Schedules spell out every element that the thread
// handles; the builder finds the neighbours among their loads and stores, and joins those into
// accesses of up to 16 bytes.
//
// A value is computed where it is first needed and is remembered until that block closes. So a
// schedule must not read a local, or an element, both before and after changing it in one block.
#pragma once

#include "ir/loop/gpu.h"
#include "ir/loop/index.h"
#include "ir/target/target.h"

typedef struct thread_scope {
    stmt *stmt;
    int serial;
} thread_scope;

// Names an open block, or one that was open.
typedef struct scope_mark {
    int depth, serial;
} scope_mark;

typedef struct waiting_store {
    const array *array;
    const expr *index, *value, *guard;
    op atomic; // or OP_COUNT
    bool done;
} waiting_store;

typedef struct thread {
    pool *pool;
    kernel *kernel;
    gpu_launch *launch;
    const expr *block, *index; // which block this is, and which thread of it
    VEC(thread_scope) scopes;
    map placed; // a scope_mark for each expression, by id
    VEC(waiting_store) stores;
    // Other threads may still have to read what a waiting store replaces, if it turns out to be an
    // update in place. The flush then has a barrier, so all threads must reach it.
    bool contended;
    int serials, locals;
} thread;

// With `keep_tails`, no guard is dropped for the reason that the last block happens to be full.
thread *thread_new(pool *p, int threads, int64_t blocks, bool keep_tails);
kernel *thread_finish(thread *t);

array *thread_shared(thread *t, frit_dtype dtype, int64_t count);
// Starts as zeros, and must be indexed by constants once loops are unrolled.
array *thread_registers(thread *t, frit_dtype dtype, int64_t count);

// Computes `roots` now, with all their loads first, so that those are in flight together.
void thread_let(thread *t, const expr *const *roots, int count);
// Stores wait for a flush, a barrier, or the opening or closing of a block.
void thread_store(thread *t, const array *to, const expr *index, const expr *value,
                  const expr *guard);
void thread_atomic(thread *t, op o, const array *to, const expr *index, const expr *value,
                   const expr *guard);
void thread_flush(thread *t);
void thread_barrier(thread *t);

// Each of these opens a block, which thread_close ends. The loops return their variable.
const expr *thread_for(thread *t, const expr *begin, const expr *end, int64_t step);
const expr *thread_count(thread *t, int64_t count);
const expr *thread_unroll(thread *t, int64_t count);
void thread_block(thread *t, const char *comment);
void thread_if(thread *t, const expr *condition);
void thread_close(thread *t);

scope_mark thread_mark(const thread *t);
bool thread_within(const thread *t, scope_mark mark);

const expr *thread_variable(thread *t, const expr *value);
// A name for `value`, which the caller knows to be from 0 up to, and not including, `extent`.
const expr *thread_bind(thread *t, const expr *value, int64_t extent);
// Whether a loop's variable is odd, as 0 or 1.
const expr *thread_parity(thread *t, const expr *var);
// All values are computed before any local changes.
void thread_assign(thread *t, const expr *const *locals, const expr *const *values, int count);
// A new local that holds `value` after GPU_FOLD or GPU_PREFIX_SUM.
const expr *thread_fold(thread *t, op o, const expr *value, int count, int stride);
const expr *thread_prefix_sum(thread *t, const expr *value);
void thread_mma(thread *t, const array *sums, place left, place right, int bands, int runs);

// Shorthands for what every schedule says often.
static inline const expr *x_true(pool *p) { return x_bool(p, true); }
static inline const expr *x_and(pool *p, const expr *a, const expr *b) {
    return x_binary(p, OP_AND, a, b);
}
static inline const expr *x_at(pool *p, const array *a, const expr *index) {
    return x_load(p, a, index, x_true(p));
}
static inline const expr *i_under(pool *p, const expr *a, int64_t limit) {
    return x_binary(p, OP_LT, a, i_const(p, limit));
}
// Threads past the end repeat the last element, so that only their stores need a guard.
static inline const expr *i_clamp(pool *p, const expr *a, int64_t extent) {
    return x_binary(p, OP_MIN, a, i_const(p, extent - 1));
}
static inline int64_t power_of_two_over(int64_t n) {
    return n <= 1 ? 1 : (int64_t)1 << (64 - __builtin_clzll((uint64_t)n - 1));
}
