// While a job runs the lock is released, so it takes what it needs beforehand: the memory it reads
// is marked as being read, and the values it stores as being computed, for other threads to wait
// on.
#include "tensor/realize/run.h"

#include "runtime/cache/size_history.h"
#include "runtime/host/process.h"
#include "tensor/realize/plan_cache.h"

#include <frit/realize.h>

// Fills and copies this small are not worth a compiler run.
enum { FEW_ELEMENTS = 4096 };

typedef struct run {
    claim claim; // first, so that a claim is a run
    const job *job;
    plan_key key;
    program *program;
    const graph *graph; // if the program is yet to be made
    size_policy sizes;
    const thread *planner;
    struct run *next_planning;

    void **arguments;
    scalar *scalars;
    memory **read; // for each parameter, or NULL
    void **results;
    int64_t *bytes;
    memory **written;  // for each output
    value_vec claimed; // the outputs, and then the aliases of them
} run;

static run *planning; // those whose program is being made

void value_store(value *v, memory *m, int64_t offset) {
    value_place(v, m, offset);
    v->extent = type_count(&v->type);
    value_prune(v);
}

static void make_program(arena *a, void *context) {
    run *r = context;
    const job *j = r->job;
    const device reference = {DEVICE_REFERENCE, 0};
    bool needs_no_compiler = j->only_moves && device_is_host(j->device);
    bool small = needs_no_compiler && j->largest <= FEW_ELEMENTS;
    frit_status status =
        program_new(r->graph, small ? reference : j->device, j->replaces, r->sizes, &r->program);
    if (status == FRIT_ERROR_COMPILER && needs_no_compiler)
        status = program_new(r->graph, reference, j->replaces, r->sizes, &r->program);
    arena_require(a, status);
}

static bool another_thread_plans(const run *r) {
    for (const run *other = planning; other; other = other->next_planning)
        if (keys_equal(other->key, r->key) && other->planner != lock_holder)
            return true;
    return false;
}

static void stop_planning(const run *r) {
    run **place = &planning;
    while (*place && *place != r)
        place = &(*place)->next_planning;
    if (*place)
        *place = r->next_planning;
}

// Threads that run the same code miss the cache together. One plans and compiles for them all.
static frit_status find_program(run *r) {
    while (another_thread_plans(r)) {
        wait_for_a_run();
        r->program = plan_cache_find(r->key);
        if (r->program)
            return FRIT_OK;
    }
    r->planner = lock_holder;
    r->next_planning = planning;
    planning = r;
    TRY(try_unlocked(make_program, r));
    stop_planning(r);
    plan_cache_insert(r->key, r->program, r->graph->nodes.count);
    announce_run();
    return FRIT_OK;
}

// Runs without the lock, and touches only memory that no other thread knows of yet.
static void run_program(arena *a, void *context) {
    run *r = context;
    const job *j = r->job;
    bool overwrites = false;
    for (int i = 0; i < j->output_count; i++) {
        if (program_in_place(r->program, i)) {
            r->results[i] = r->arguments[j->replaces[i]];
            overwrites = true;
            continue;
        }
        arena_require(a, memory_allocate(j->device, r->bytes[i], &r->written[i]));
        r->results[i] = r->written[i]->buffer->data;
    }
    if (overwrites)
        forks_postpone();
    arena_require(a, program_run(r->program, r->arguments, r->results));
}

static void withdraw(claim *c) {
    const run *r = (const run *)c;
    for (int i = 0; i < r->job->parameter_count; i++)
        if (r->read[i])
            r->read[i]->readers--;
    vec_each (v, &r->claimed)
        if ((*v)->state == VALUE_COMPUTING)
            (*v)->state = VALUE_FRESH;
    stop_planning(r);
}

static void take_hold(run *r) {
    const job *j = r->job;
    claim_begin(&r->claim, withdraw);
    for (int i = 0; i < j->parameter_count; i++) {
        const value *v = j->parameters[i].value;
        if (v->kind == VALUE_SCALAR) {
            scalar_store(v->type.dtype, &r->scalars[i], v->node.value);
            r->arguments[i] = &r->scalars[i];
            continue;
        }
        r->read[i] = memory_retain(v->memory);
        r->read[i]->readers++;
        r->arguments[i] = value_data(v) + j->parameters[i].offset;
    }
    for (const entry *e = j->entries; e < j->entries + j->count; e++)
        if (e->live && value_is_worth_storing(e->value))
            e->value->state = VALUE_DISCARDED;
    vec_each (v, &r->claimed)
        value_retain(*v)->state = VALUE_COMPUTING;
}

static void store_results(const run *r) {
    const job *j = r->job;
    for (int i = 0; i < j->output_count; i++) {
        value_store(j->outputs[i], r->written[i] ? r->written[i] : r->read[j->replaces[i]], 0);
        count_memory(r->written[i] ? r->bytes[i] : 0);
    }
    for (int i = j->output_count; i < r->claimed.count; i++) {
        value *alias = r->claimed.at[i];
        const value *under = value_underlying(alias);
        value_store(alias, under->memory, under->offset);
    }
}

static void let_go(run *r) {
    claim_end(&r->claim);
    for (int i = 0; i < r->job->parameter_count; i++)
        memory_release(r->read[i]);
    for (int i = 0; i < r->job->output_count; i++)
        memory_release(r->written[i]);
    vec_each (v, &r->claimed)
        value_release(*v);
    program_release(r->program);
}

static bool run_job(const job *j, bool may_plan) {
    arena *a = j->arena;
    run r = {.job = j,
             .arguments = NEW_ARRAY(a, void *, j->parameter_count),
             .scalars = NEW_ARRAY(a, scalar, j->parameter_count),
             .read = NEW_ARRAY(a, memory *, j->parameter_count),
             .results = NEW_ARRAY(a, void *, j->output_count),
             .bytes = NEW_ARRAY(a, int64_t, j->output_count),
             .written = NEW_ARRAY(a, memory *, j->output_count)};
    for (int i = 0; i < j->output_count; i++) {
        vec_push(a, &r.claimed, j->outputs[i]);
        r.bytes[i] = type_bytes(&j->outputs[i]->type);
    }
    for (const entry *e = j->entries; e < j->entries + j->count; e++)
        if (e->shares)
            vec_push(a, &r.claimed, e->value);
    r.key = job_key(j, plan_settings(j->device));
    r.program = plan_cache_find(r.key);
    if (!r.program && !may_plan)
        return false;
    if (!r.program) {
        r.graph = job_graph(j);
        r.sizes = frit_is_eager() ? SIZES_GENERAL
                                  : size_history_note_graph(r.graph, j->device.kind == DEVICE_CPU);
    }
    take_hold(&r);
    frit_status status = r.program ? FRIT_OK : find_program(&r);
    if (status == FRIT_OK)
        status = try_unlocked(run_program, &r);
    if (status == FRIT_OK)
        store_results(&r);
    let_go(&r);
    require_ok(status);
    return true;
}

void job_run(const job *j) { run_job(j, true); }
bool job_run_if_planned(const job *j) { return run_job(j, false); }
