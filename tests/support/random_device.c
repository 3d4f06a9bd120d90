// Judging compiled programs. Every array in host memory ends where an unreadable page begins, so
// that a kernel that reads or writes past one crashes.
#include "base/integer.h"
#include "ir/graph/build.h"
#include "runtime/program/preparation.h"
#include "tests/support/random_graph.h"

#include <frit/profile.h>
#include <frit/settings.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { UNWRITTEN = 0xa5 }; // the bytes that outputs start as

typedef struct mapping {
    char *start;
    size_t bytes;
} mapping;

static void unmap(void *object) { munmap(((mapping *)object)->start, ((mapping *)object)->bytes); }
static void release_buffer(void *object) { buffer_release(object); }
static void release_program(void *object) { program_release(object); }

static void *before_guard_page(arena *a, int64_t bytes) {
    int64_t page = sysconf(_SC_PAGESIZE);
    mapping *m = NEW(a, mapping);
    m->bytes = (size_t)(round_up(bytes, page) + page);
    m->start = mmap(NULL, m->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (m->start == MAP_FAILED)
        arena_require(a, fail_memory());
    arena_defer(a, unmap, m);
    char *guard = m->start + m->bytes - page;
    mprotect(guard, (size_t)page, PROT_NONE);
    return guard - bytes;
}

static const device host = {DEVICE_CPU, 0};

static void *upload(arena *a, device d, const void *data, int64_t bytes) {
    if (d.kind != DEVICE_CUDA)
        return memcpy(before_guard_page(a, bytes), data, (size_t)bytes);
    buffer *b = NULL;
    arena_require(a, buffer_new(d, bytes, &b));
    arena_defer(a, release_buffer, b);
    arena_require(a, device_copy(d, b->data, host, data, bytes));
    return b->data;
}

static void *download(arena *a, device d, const void *data, int64_t bytes) {
    void *copy = arena_alloc(a, (size_t)bytes, 1);
    arena_require(a, device_copy(host, copy, d, data, bytes));
    return copy;
}

// `params`, and after them those that the prepare phase makes.
static void **with_prepared(arena *a, const preparation *p, void **params) {
    if (!p)
        return params;
    void **all = NEW_ARRAY(a, void *, p->total);
    buffer **values = NEW_ARRAY(a, buffer *, p->total);
    memcpy(all, params, (size_t)p->given * sizeof *all);
    frit_status status = preparation_run(a, p, all, values);
    for (int i = p->given; i < p->total; i++)
        arena_defer(a, release_buffer, values[i]);
    arena_require(a, status);
    for (int i = p->given; i < p->total; i++)
        if (p->used[i] && p->device.kind != DEVICE_CUDA)
            all[i] = upload(a, p->device, all[i], p->bytes[i]);
    return all;
}

// The outputs of `s`, in host memory, from a run that must end with `status`.
static void **run_sample(arena *a, const sample *s, device d, frit_status status) {
    const graph *g = s->graph;
    program *p = NULL;
    arena_require(a, device_open(d));
    arena_require(a, program_with_weights(g, d, s->replaces.at, s->sizes, s->weights.at, &p));
    arena_defer(a, release_program, p);
    void **params = NEW_ARRAY(a, void *, g->params.count);
    void **outputs = NEW_ARRAY(a, void *, g->outputs.count);
    bool *may_change = NEW_ARRAY(a, bool, g->params.count);
    for (int i = 0; i < g->params.count; i++) {
        const node *n = node_at(g, g->params.at[i]);
        params[i] = upload(a, n->param.by_value ? host : d, s->params.at[i], type_bytes(&n->type));
        may_change[i] = n->param.by_value && d.kind == DEVICE_CUDA;
    }
    for (int i = 0; i < g->outputs.count; i++) {
        size_t bytes = (size_t)type_bytes(type_at(g, g->outputs.at[i]));
        if (program_in_place(p, i)) {
            outputs[i] = params[s->replaces.at[i]];
            may_change[s->replaces.at[i]] = status == FRIT_OK;
        } else {
            outputs[i] =
                upload(a, d, memset(arena_alloc(a, bytes, 1), UNWRITTEN, bytes), (int64_t)bytes);
        }
    }
    frit_status ended = program_run(p, with_prepared(a, p->preparation, params), outputs);
    if (ended == FRIT_OK && status != FRIT_OK)
        arena_fail(a, FRIT_ERROR_INTERNAL, "a failed check was not reported");
    arena_require(a, ended == status ? FRIT_OK : ended);
    for (int i = 0; i < g->params.count; i++) {
        int64_t bytes = type_bytes(type_at(g, g->params.at[i]));
        if (!may_change[i] &&
            memcmp(download(a, d, params[i], bytes), s->params.at[i], (size_t)bytes) != 0)
            arena_fail(a, FRIT_ERROR_INTERNAL, "param %d was overwritten", i);
    }
    for (int i = 0; i < g->outputs.count; i++)
        outputs[i] = download(a, d, outputs[i], type_bytes(type_at(g, g->outputs.at[i])));
    return outputs;
}

const char *judge_on_device(arena *a, const sample *s, device d) {
    void **outputs = run_sample(a, s, d, FRIT_OK);
    const expected *want = expect_nodes(a, s);
    for (int i = 0; i < s->graph->outputs.count; i++) {
        const char *fault = first_mismatch(a, &want[s->graph->outputs.at[i]], outputs[i]);
        if (fault)
            return arena_printf(a, "output %d: %s", i, fault);
    }
    return NULL;
}

const char *judge_cpu(arena *a, const sample *s) { return judge_on_device(a, s, host); }

static void add_output(arena *a, sample *s, ref r) {
    graph_output(s->graph, r);
    vec_push(a, &s->replaces, -1);
}

// The bad index comes from the largest output, so that its check is due as late as can be. What it
// indexes is in turn data, a constant, and a single element.
const char *judge_bad_index(arena *a, const sample *s) {
    sample failing = *s;
    graph *g = failing.graph = graph_copy(a, s->graph);
    failing.replaces.capacity = failing.replaces.count;
    ref x = g->outputs.at[0];
    for (int i = 0; i < g->outputs.count; i++)
        x = type_count(type_at(g, g->outputs.at[i])) > type_count(type_at(g, x)) ? g->outputs.at[i]
                                                                                 : x;
    int64_t count = type_count(type_at(g, x));
    if (count == 0)
        return NULL;
    type line = {FRIT_I64, 1, {count}};
    x = g_reshape(g, x, &line);
    ref index = g_cast(g, g_cast(g, x, FRIT_BOOL), FRIT_I64);
    index = g_binary(g, OP_ADD, index, g_number(g, &line, (double)count));
    ref tables[] = {x, g_number(g, &line, 1), g_slice(g, x, 0, 0, 1)};
    ref table = tables[g->nodes.count % COUNT_OF(tables)];
    index = g_check(g, index, (check){CHECK_INDEX, 0, type_count(type_at(g, table)), "random"});
    add_output(a, &failing, g_gather(g, table, index, 0));
    run_sample(a, &failing, host, FRIT_ERROR_INDEX);
    return NULL;
}

static bool has_rounding(const node *n) {
    return op_is_elementwise(n->op) && dtype_is_float(n->type.dtype);
}

// Compares bits wherever the value is not open.
static const char *differs(arena *a, const expected *bound, void *want, const void *got) {
    expected exact = {bound->type, want, NEW_ARRAY(a, double, type_count(bound->type))};
    for (int64_t i = 0; i < type_count(bound->type); i++)
        exact.slack[i] = isinf(bound->slack[i]) ? INFINITY : 0;
    return first_mismatch(a, &exact, got);
}

const char *judge_repeatable(arena *a, const sample *s) {
    sample special = *s, general = *s;
    special.sizes = SIZES_ADAPT;
    general.sizes = SIZES_GENERAL;
    general.weights.at = NULL;
    general.weights.count = general.weights.capacity = 0;
    vec_each (kind, &s->weights)
        vec_push(a, &general.weights, *kind == WEIGHT_SETTLED ? WEIGHT_RESTLESS : *kind);
    arena_require(a, frit_set_num_threads(1));
    void **first = run_sample(a, &special, host, FRIT_OK);
    arena_require(a, frit_set_num_threads(3));
    void **second = run_sample(a, &general, host, FRIT_OK);
    arena_require(a, frit_set_num_threads(0));
    const expected *bounds = expect_nodes(a, s);
    const char *fault = NULL;
    for (int i = 0; i < s->graph->outputs.count && !fault; i++)
        fault = differs(a, &bounds[s->graph->outputs.at[i]], first[i], second[i]);
    return fault;
}

static bool has_same_bits(const type *t, const char *a, const char *b) {
    for (int64_t at = 0; at < type_bytes(t); at += dtype_size(t->dtype)) {
        scalar x = scalar_load(t->dtype, a + at), y = scalar_load(t->dtype, b + at);
        if (x.i != y.i && !(dtype_is_float(t->dtype) && isnan(x.f) && isnan(y.f)))
            return false;
    }
    return true;
}

// A change of policy hides the kernels that are in memory.
const char *judge_interpreted(arena *a, const sample *s) {
    arena_require(a, frit_set_compile_policy("always"));
    void **compiled = run_sample(a, s, host, FRIT_OK);
    arena_require(a, frit_set_compile_policy("never"));
    arena_require(a, frit_set_cache_dir(""));
    frit_reset_counters();
    void **interpreted = run_sample(a, s, host, FRIT_OK);
    arena_require(a, frit_set_cache_dir(NULL));
    if (frit_counter_value(FRIT_COUNTER_KERNELS_INTERPRETED) !=
        frit_counter_value(FRIT_COUNTER_KERNELS))
        return "some kernel was not interpreted";
    const expected *bounds = NULL; // for outputs with elements that nobody may rely on
    for (int i = 0; i < s->graph->outputs.count; i++) {
        ref output = s->graph->outputs.at[i];
        if (has_same_bits(type_at(s->graph, output), compiled[i], interpreted[i]))
            continue;
        bounds = bounds ? bounds : expect_nodes(a, s);
        const char *fault = differs(a, &bounds[output], compiled[i], interpreted[i]);
        if (fault)
            return arena_printf(a, "output %d: %s", i, fault);
    }
    return NULL;
}

// Running each node as a program of its own would take a compiler run for each. Instead one program
// stores every value, and another computes each node again from its stored operands.
const char *judge_unfused(arena *a, const sample *s) {
    const graph *g = s->graph;
    graph with_outputs = *g;
    with_outputs.outputs = (int_vec){0};
    sample stored = {.graph = &with_outputs, .params = s->params};
    for (ref r = 0; r < g->nodes.count; r++)
        add_output(a, &stored, node_at(g, r)->op == OP_CALL ? node_at(g, r)->in[0] : r);
    void **values = run_sample(a, &stored, host, FRIT_OK);
    sample apart = {.graph = graph_new(a)};
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        ref in[3];
        for (int k = 0; has_rounding(n) && k < n->arity; k++) {
            in[k] = graph_param(apart.graph, type_at(g, n->in[k]), false);
            vec_push(a, &apart.params, values[n->in[k]]);
        }
        if (has_rounding(n))
            add_output(a, &apart, g_like(apart.graph, n, &n->type, in));
    }
    void **unfused = run_sample(a, &apart, host, FRIT_OK);
    void **fused = run_sample(a, s, host, FRIT_OK);
    const expected *bounds = expect_nodes(a, s);
    const char *fault = NULL;
    for (ref r = 0; r < g->nodes.count && !fault; r++)
        if (has_rounding(node_at(g, r)))
            fault = differs(a, &bounds[r], *unfused++, values[r]);
    for (int i = 0; i < g->outputs.count && !fault; i++)
        fault = differs(a, &bounds[g->outputs.at[i]], values[g->outputs.at[i]], fused[i]);
    return fault;
}
