// The CPU back end. A run takes one block for its workspace and every thread's scratch, from the
// stack if it is small and otherwise from the allocator, so a program holds no state and any number
// of threads can be inside it.
#include "base/integer.h"
#include "codegen/c/c.h"
#include "ir/reference/evaluate.h"
#include "runtime/cpu/allocator.h"
#include "runtime/cpu/compiler.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/tiers.h"
#include "runtime/host/counters.h"
#include "runtime/host/openmp.h"
#include "runtime/host/process.h"
#include "runtime/host/processor.h"
#include "runtime/host/settings.h"
#include "runtime/interpret/interpret.h"

#include <string.h>

enum {
    WATCHED_WORK =
        1 << 14, // bytes and flops, reasoned: microseconds of them between two interrupt checks
    STEP_WORK = 1 << 10, // the same, by hand: the least that a step counts for
    STACK_BYTES = 8192,
    PIECE_BYTES = 1 << 16,      // a task of a copy or a fill
    SHARED_PIECES = 8,          // fewer are not worth waking threads for
    SCRATCH_GAP_BYTES = 2 * 64, // keeps one thread's prefetches off the next one's lines
};

static frit_status ready(int index) {
    (void)index;
    return FRIT_OK;
}

static frit_status allocate(int index, int64_t bytes, void **data) {
    (void)index;
    return cpu_allocate(bytes, data);
}

static void release(int index, void *data, int64_t bytes) {
    (void)index;
    cpu_release(data, bytes);
}

static frit_status describe(int index, target *t) {
    (void)index;
    const host_target *h = NULL;
    TRY(host_target_named(frit_get_cpu_target(), &h));
    *t = host_describe(h);
    t->has_byte_dot = host_has_byte_dot(t->isa);
    t->has_byte_tiles = host_has_byte_tiles(t->isa);
    openmp_search();
    t->threads = frit_get_num_threads();
    return FRIT_OK;
}

typedef struct transfer {
    char *to;
    const char *from;
    int64_t bytes;
    int element_size; // of a fill
} transfer;

static void copy_pieces(void *context, int64_t first, int64_t end, int thread) {
    (void)thread;
    const transfer *t = context;
    int64_t start = first * PIECE_BYTES;
    memcpy(t->to + start, t->from + start, min64(end * PIECE_BYTES, t->bytes) - start);
}

static void fill_pieces(void *context, int64_t first, int64_t end, int thread) {
    (void)thread;
    const transfer *t = context;
    char line[64];
    for (int i = 0; i < (int)sizeof line; i++)
        line[i] = t->from[i & (t->element_size - 1)];
    char *at = t->to + first * PIECE_BYTES, *stop = t->to + min64(end * PIECE_BYTES, t->bytes);
    for (; stop - at >= (int)sizeof line; at += sizeof line)
        memcpy(at, line, sizeof line);
    memcpy(at, line, stop - at);
}

static void share_transfer(task_function *work, transfer *t) {
    int64_t pieces = ceil_div(t->bytes, PIECE_BYTES);
    parallel_for(pieces < SHARED_PIECES ? 1 : parallel_threads(), pieces, true, work, t);
}

static void move_bytes(void *to, const void *from, int64_t bytes) {
    if (bytes <= PIECE_BYTES || abs64((intptr_t)to - (intptr_t)from) < bytes)
        memmove(to, from, bytes);
    else
        share_transfer(copy_pieces, &(transfer){.to = to, .from = from, .bytes = bytes});
}

static frit_status copy(device to, void *target, device from, const void *source, int64_t bytes) {
    (void)to;
    (void)from;
    move_bytes(target, source, bytes);
    return FRIT_OK;
}

static frit_status fill(int index, void *target, const void *element, int size, int64_t count) {
    (void)index;
    share_transfer(fill_pieces, &(transfer){target, element, count * size, size});
    return FRIT_OK;
}

typedef struct run {
    program *program;
    void *const *params, *const *outputs;
    char *workspace, *scratch; // a thread's scratch starts with the interpreter's registers
    int64_t scratch_stride, register_bytes;
    int threads;
    const launch *launch;
    kernel_function *entry; // the launch's, when it began
    bool needs_review;      // of the program's tiers
    void **arguments, **cursors;
    bool timed;
    bool committed;                  // it has overwritten a parameter, so it cannot be interrupted
    int64_t kernels, unwatched_work; // since it last looked around
    kernel_fault fault;
    int64_t fault_task;
} run;

// The fault of the earliest task is the one reported, whichever thread met one first.
static void note_fault(run *r, const kernel_fault *fault, int64_t task) {
    lock_take(LOCK_FAULT);
    if (!r->fault.check || task < r->fault_task) {
        r->fault = *fault;
        r->fault_task = task;
    }
    lock_drop(LOCK_FAULT);
}

static void run_tasks(void *context, int64_t first, int64_t end, int thread) {
    run *r = context;
    char *registers = r->scratch + thread * r->scratch_stride;
    char *scratch = registers + r->register_bytes;
    kernel_fault fault = {0};
    if (r->entry)
        r->entry(r->arguments, r->launch->sizes, first, end, scratch, &fault);
    else
        interpreter_run(r->launch->code, r->arguments, first, end, scratch, &fault, registers);
    if (fault.check)
        note_fault(r, &fault, first);
}

static int64_t tasks_with_work(run *r) {
    int64_t count = r->launch->tasks;
    if (r->launch->counts_tasks) {
        run_tasks(r, 0, 0, 0);
        memcpy(&count, r->scratch + r->register_bytes, sizeof count);
    }
    return count;
}

static char *address_of(const run *r, home h) {
    switch (h.kind) {
    case HOME_PARAM: return r->params[h.at];
    case HOME_OUTPUT: return r->outputs[h.at];
    case HOME_CURSOR: return r->cursors[h.at];
    default: return r->workspace + h.at;
    }
}

static void note_time(run *r, bool interpreted, int64_t start) {
    activity what = r->launch->activity;
    what.interpreted = interpreted;
    if (interpreted)
        r->needs_review |= tiers_charge(r->program, r->launch, start);
    if (r->timed)
        profiler_record(&what, start);
}

// What may fail between steps, and so is left out once a parameter has been overwritten.
static frit_status look_around(run *r) {
    if (r->kernels)
        counter_add(FRIT_COUNTER_KERNELS, r->kernels);
    r->kernels = r->unwatched_work = 0;
    if (r->needs_review)
        TRY(tiers_review(r->program));
    r->needs_review = false;
    return interrupt_check();
}

static frit_status run_step(void *context, const step *s) {
    run *r = context;
    launch *l = &r->program->launches[s->number];
    if (!r->committed &&
        (!r->unwatched_work || r->unwatched_work >= WATCHED_WORK || r->needs_review))
        TRY(look_around(r));
    r->unwatched_work += STEP_WORK + min64(s->bytes, WATCHED_WORK) + min64(s->flops, WATCHED_WORK);
    r->launch = l;
    r->entry = (kernel_function *)tiers_entry(l);
    bool interpreted = l->code && !r->entry;
    r->committed |= s->destructive;
    r->kernels += s->kind == STEP_KERNEL;
    for (int i = 0; i < s->home_count; i++)
        r->arguments[i] = address_of(r, s->homes[i]);
    int64_t start = r->timed || interpreted ? clock_now() : 0;
    if (s->kind == STEP_COPY)
        move_bytes(r->arguments[0], r->arguments[1], s->bytes);
    else if (l->tasks == 1)
        run_tasks(r, 0, 1, 0);
    else
        parallel_for(r->threads, tasks_with_work(r), l->even_split, run_tasks, r);
    if (r->timed || interpreted)
        note_time(r, interpreted, start);
    return r->fault.check ? fail_check(&l->checks[r->fault.check - 1], r->fault.value) : FRIT_OK;
}

static frit_status run_pass(void *context, const step *loop, int64_t done, bool *again) {
    run *r = context;
    void **moved = r->cursors + loop->first_cursor;
    vec_each (c, &loop->cursors)
        *moved++ = address_of(r, cursor_home(c, done)) + cursor_offset(c, done);
    *again = done < loop->passes && (!loop->home_count || *address_of(r, loop->homes[0]));
    // Such a step may be a kernel with a loop of its own, which runs for longer than it seems to.
    bool may_be_long = *again && done > 0 && loop->home_count;
    return may_be_long || !loop->body.count ? look_around(r) : FRIT_OK;
}

static frit_status run_program(program *p, void *const *params, void *const *outputs) {
    if (p->interprets)
        TRY(tiers_review(p));
    int64_t register_bytes = p->interprets ? p->register_bytes : 0;
    run r = {.program = p,
             .timed = profiler_active(),
             .params = params,
             .outputs = outputs,
             .threads = p->parallel ? parallel_threads() : 1,
             .register_bytes = register_bytes,
             .scratch_stride = register_bytes + round_up(p->scratch_bytes, 64) + SCRATCH_GAP_BYTES};
    int64_t scratch_at = round_up(p->workspace_bytes, 64);
    int64_t arguments_at = scratch_at + r.threads * r.scratch_stride;
    int64_t bytes = arguments_at + (p->most_arguments + p->cursor_count) * (int64_t)sizeof(void *);
    _Alignas(64) void *small[STACK_BYTES / sizeof(void *)];
    void *memory = small;
    if (bytes > STACK_BYTES) {
        TRY(cpu_allocate(bytes, &memory));
        counter_add_bytes(p->workspace_bytes);
    }
    r.workspace = memory;
    r.scratch = r.workspace + scratch_at;
    r.arguments = (void **)(r.workspace + arguments_at);
    r.cursors = r.arguments + p->most_arguments;
    static const step_visitor running = {run_step, run_pass};
    frit_status status = steps_walk(p->steps.at, p->steps.count, &running, &r);
    counter_add(FRIT_COUNTER_KERNELS, r.kernels);
    if (bytes > STACK_BYTES) {
        counter_add_bytes(-p->workspace_bytes);
        cpu_release(memory, bytes);
    }
    return status;
}

const backend cpu_backend = {
    .open = ready,
    .wait = ready,
    .allocate = allocate,
    .release = release,
    .trim = cpu_trim,
    .copy = copy,
    .fill = fill,
    .describe = describe,
    .toolchain = {c_kernel_source, c_unit, compiler_identify, compiler_compile, compiler_load,
                  compiler_find, compiler_unload, c_source_copy, compiler_maker, compiler_start,
                  compiler_finish},
    .run = run_program,
};
