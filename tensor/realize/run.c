// While a job runs the lock is released, so it takes what it needs beforehand: the memory it reads
// is marked as being read, and the values it stores as being computed, for other threads to wait
// on.
#include "tensor/realize/run.h"

#include "runtime/cache/size_history.h"
#include "tensor/realize/plan_cache.h"
#include <frit/realize.h>

// Fills and copies this small are not worth a compiler run.
enum { FEW_ELEMENTS = 4096 };

typedef struct run {
    const job *job;
    program *program;
    const graph *graph; // if the program is yet to be made
    size_policy sizes;
    bool made;

    void **arguments;
    scalar *scalars;
    memory **read; // for each parameter, or NULL
    void **results;
    int64_t *bytes;
    memory **written;  // for each output
    value_vec claimed; // the outputs, and then the aliases of them
} run;

void value_store(value *v, memory *m, int64_t offset) {
    value_place(v, m, offset);
    v->extent = type_count(&v->type);
    value_prune(v);
}

static frit_status make_program(run *r) {
    const job *j = r->job;
    const device reference = {DEVICE_REFERENCE, 0};
    bool needs_no_compiler = j->only_moves && device_is_host(j->device);
    bool small = needs_no_compiler && j->largest <= FEW_ELEMENTS;
    frit_status status =
        program_new(r->graph, small ? reference : j->device, j->replaces, r->sizes, &r->program);
    if (status == FRIT_ERROR_COMPILER && needs_no_compiler)
        status = program_new(r->graph, reference, j->replaces, r->sizes, &r->program);
    r->made = status == FRIT_OK;
    return status;
}

// Runs without the lock, and touches only memory that no other thread knows of yet.
static void plan_and_run(arena *a, void *context) {
    run *r = context;
    const job *j = r->job;
    if (!r->program)
        arena_require(a, make_program(r));
    for (int i = 0; i < j->output_count; i++) {
        if (program_in_place(r->program, i)) {
            r->results[i] = r->arguments[j->replaces[i]];
            continue;
        }
        arena_require(a, memory_allocate(j->device, r->bytes[i], &r->written[i]));
        r->results[i] = r->written[i]->buffer->data;
    }
    arena_require(a, program_run(r->program, r->arguments, r->results));
}

static void run_unlocked(arena *a, void *r) {
    (void)a;
    unlocked(plan_and_run, r);
}

static void claim(run *r) {
    const job *j = r->job;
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

static void let_go(const run *r) {
    for (int i = 0; i < r->job->parameter_count; i++) {
        if (r->read[i])
            r->read[i]->readers--;
        memory_release(r->read[i]);
    }
    for (int i = 0; i < r->job->output_count; i++)
        memory_release(r->written[i]);
    vec_each (v, &r->claimed) {
        if ((*v)->state == VALUE_COMPUTING)
            (*v)->state = VALUE_FRESH;
        value_release(*v);
    }
    program_release(r->program);
    announce_run();
}

void job_run(const job *j) {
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
    plan_key key = job_key(j, plan_settings(j->device));
    r.program = plan_cache_find(key);
    if (!r.program) {
        r.graph = job_graph(j);
        r.sizes = frit_is_eager() ? SIZES_GENERAL : size_history_note_graph(r.graph);
    }
    claim(&r);
    frit_status status = arena_try(a, run_unlocked, &r);
    if (r.made)
        plan_cache_insert(key, r.program, r.graph->nodes.count);
    if (status == FRIT_OK)
        store_results(&r);
    let_go(&r);
    require_ok(status);
}
