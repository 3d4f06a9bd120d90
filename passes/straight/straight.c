// Runs of one length share a loop. Its last vector overlaps the one before instead of being short,
// so that the body is written only once. That is harmless, because no output is read.
#include "passes/straight/straight.h"

#include "base/integer.h"
#include "ir/loop/body.h"
#include "ir/loop/index.h"
#include "ir/target/straight_tuning.h"
#include "passes/lower/lower.h"
#include "passes/straight/roll.h"

#include <stdlib.h>

typedef struct straight_writer {
    pool *pool;
    const term_graph *g;
    run_vec runs;
    int lanes;
    straight_code code;
    bool *is_common;     // by term: it is computed once, outside the loops
    const expr **common; // by term: the values of those
    const expr **own;    // and those of the piece at hand
} straight_writer;

// In instructions: all its code, and running it one element at a time or in vectors.
typedef struct work {
    double size, scalar, vector;
} work;

static int64_t lanes_for(const straight_writer *w, int64_t count) {
    return count >= w->lanes ? w->lanes : 1;
}

static void count_term(straight_writer *w, work *sum, const term *t, int64_t count) {
    double cost = ops[t->op].cost;
    sum->size += t->op != OP_CONST;
    sum->scalar += cost * (double)count;
    sum->vector +=
        t->op == OP_PARAM ? (double)count : cost * (double)ceil_div(count, lanes_for(w, count));
    w->code.flops += cost > 0 && dtype_is_float(t->dtype) ? count : 0;
}

static work work_of_runs(straight_writer *w) {
    work sum = {0};
    vec_each (r, &w->runs) {
        vec_each (t, &r->first->terms) {
            if (term_is_common(term_at(w->g, *t)) || r->count == 1)
                w->is_common[*t] = true;
            else
                count_term(w, &sum, term_at(w->g, *t), r->count);
        }
        sum.size += r->first->roots.count;
        sum.vector += (double)(r->first->roots.count * r->count);
    }
    for (int t = w->g->terms.count - 1; t >= 0; t--) {
        for (int i = 0; w->is_common[t] && i < ops[term_at(w->g, t)->op].arity; i++)
            w->is_common[term_at(w->g, t)->in[i]] = true;
        if (w->is_common[t])
            count_term(w, &sum, term_at(w->g, t), 1);
    }
    return sum;
}

// Stages fill their lanes only along a long axis.
static work work_as_stages(const graph *g, int lanes) {
    work sum = {0};
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        bool sums = ops[n->op].rule == RULE_REDUCE || n->op == OP_CONTRACT, is_long = false;
        for (int axis = 0; axis < n->type.rank; axis++)
            is_long |= n->type.dims[axis] > SHORT_AXIS;
        double cost =
            (double)(ops[n->op].cost * type_count(&n->type) * (sums ? term_count(g, r) : 1));
        sum.scalar += cost;
        sum.vector += is_long ? cost / lanes : cost;
    }
    vec_each (r, &g->outputs)
        sum.vector += (double)type_count(type_at(g, *r));
    return sum;
}

static const expr *value_of(const straight_writer *w, const term *t, const expr *const *values,
                            const expr *position) {
    pool *p = w->pool;
    const expr *x = values[t->in[0]], *y = values[t->in[1]], *z = values[t->in[2]];
    switch (t->op) {
    case OP_CONST: return x_const(p, t->dtype, t->value);
    case OP_PARAM: return x_load(p, w->code.arrays.params[t->param], position, x_bool(p, true));
    case OP_CAST: return x_cast(p, t->dtype, x);
    case OP_BITCAST: return x_bitcast(p, t->dtype, x);
    case OP_WHERE: return x_where(p, x, y, z);
    case OP_FMA: return x_fma(p, x, y, z);
    default: return ops[t->op].arity == 1 ? x_unary(p, t->op, x) : x_binary(p, t->op, x, y);
    }
}

// Position number `i` of the run's piece number `at`.
static const expr *position_in(pool *p, const run *r, int i, const expr *at) {
    int64_t first = r->first->positions.at[i];
    return i_mix(p, i_const(p, first), r->second ? r->second->positions.at[i] - first : 0, at);
}

static void write_run(straight_writer *w, body *b, const run *r, const expr *at) {
    int positions = 0;
    vec_each (id, &r->first->terms) {
        const term *t = term_at(w->g, *id);
        if (term_is_common(t) || r->count == 1)
            w->own[*id] = w->common[*id];
        else
            w->own[*id] = value_of(
                w, t, w->own, t->op == OP_PARAM ? position_in(w->pool, r, positions++, at) : NULL);
    }
    positions = r->first->positions.count - r->first->roots.count;
    vec_each (to, &r->first->roots)
        body_store(b, w->code.arrays.outputs[to->output], position_in(w->pool, r, positions++, at),
                   w->own[to->term], NULL);
}

static void write_loop(straight_writer *w, body *b, int64_t count) {
    pool *p = w->pool;
    int64_t lanes = lanes_for(w, count), blocks = ceil_div(count, lanes);
    const expr *at = blocks > 1 ? i_var(p, 0, blocks) : i_const(p, 0);
    if (blocks > 1)
        body_for(b, at, i_const(p, 0), i_const(p, blocks), 1);
    at = x_binary(p, OP_MIN, i_scale(p, at, lanes), i_const(p, count - lanes));
    at = lanes > 1 ? i_add(p, at, i_lane(p, w->lanes)) : at;
    vec_each (r, &w->runs)
        if (r->count == count)
            write_run(w, b, r, at);
    if (blocks > 1)
        body_close(b);
}

// These take as long for one number as for a vector.
static bool is_function(const term *t) {
    return ops[t->op].arity == 1 && dtype_is_float(t->dtype) && ops[t->op].rule == RULE_SAME &&
           !(ops[t->op].properties & EXACT);
}

// The operands of `ids` as a vector. A sine and a cosine get the same one, and so share their work.
// Storing them one by one would make the vector's load wait until all earlier work was done.
static const expr *operand_vector(straight_writer *w, const int *ids, int count) {
    pool *p = w->pool;
    const expr *vector = w->common[term_at(w->g, ids[0])->in[0]];
    for (int i = 1; i < count; i++)
        vector = x_where(p, x_binary(p, OP_EQ, i_lane(p, w->lanes), i_const(p, i)),
                         w->common[term_at(w->g, ids[i])->in[0]], vector);
    return vector;
}

// Computes one function of several numbers in one vector.
static void write_together(straight_writer *w, body *b, const int *ids, int count) {
    pool *p = w->pool;
    const term *first = term_at(w->g, ids[0]);
    const expr *results = x_unary(p, first->op, operand_vector(w, ids, count));
    array *out = body_scratch(b, first->dtype, w->lanes);
    body_store(b, out, i_lane(p, w->lanes), results, NULL);
    for (int i = 0; i < count; i++)
        w->common[ids[i]] = x_load(p, out, i_const(p, i), x_bool(p, true));
}

static int by_number(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

// A term's level is the most functions on a path to it, so those of one level can go together.
// Sorting puts them side by side, ahead of the level's other terms.
static void write_common(straight_writer *w, body *b) {
    arena *a = w->pool->arena;
    int64_t *level = NEW_ARRAY(a, int64_t, w->g->terms.count);
    uint64_t *order = NEW_ARRAY(a, uint64_t, w->g->terms.count);
    int count = 0, *ids = NEW_ARRAY(a, int, w->lanes);
    for (int id = 0; id < w->g->terms.count; id++) {
        const term *t = term_at(w->g, id);
        for (int i = 0; i < ops[t->op].arity; i++)
            level[id] = max64(level[id], level[t->in[i]] + is_function(t));
        uint64_t kind = is_function(t) ? 2 * t->op + (t->dtype == FRIT_F64) : 255;
        if (w->is_common[id])
            order[count++] = ((uint64_t)level[id] << 8 | kind) << 32 | (uint64_t)id;
    }
    qsort(order, (size_t)count, sizeof *order, by_number);
    for (int at = 0, alike; at < count; at += alike) {
        for (alike = 0;
             alike < w->lanes && at + alike < count && order[at + alike] >> 32 == order[at] >> 32;
             alike++)
            ids[alike] = (int)(uint32_t)order[at + alike];
        const term *t = term_at(w->g, ids[0]);
        alike = is_function(t) ? alike : 1;
        if (alike > 1)
            write_together(w, b, ids, alike);
        else
            w->common[ids[0]] =
                value_of(w, t, w->common, t->op == OP_PARAM ? i_const(w->pool, t->value.i) : NULL);
    }
}

static void print_schedule(text *out, const void *schedule) {
    (void)schedule;
    text_put(out, "straight-line code\n");
}

static kernel *write_kernel(straight_writer *w) {
    body *b = body_new(w->pool);
    b->kernel->lanes = w->lanes;
    b->kernel->tasks = 1;
    b->kernel->print_schedule = print_schedule;
    write_common(w, b);
    map written = {0};
    vec_each (r, &w->runs)
        if (map_slot(w->pool->arena, &written, (uint64_t)r->count)->number++ == 0)
            write_loop(w, b, r->count);
    return body_finish(b);
}

static array **arrays_for(pool *p, const graph *g, const int_vec *nodes, bool are_outputs) {
    array **arrays = NEW_ARRAY(p->arena, array *, nodes->count);
    for (int i = 0; i < nodes->count; i++) {
        const type *t = type_at(g, nodes->at[i]);
        if (are_outputs && !type_count(t))
            continue;
        arrays[i] = array_new(p, SPACE_MEMORY, t->dtype, type_count(t));
        arrays[i]->is_output = are_outputs;
    }
    return arrays;
}

// While 64-byte vectors are in flight, a core has one unit fewer for scalar arithmetic.
static int lanes_of(const term_graph *g, const run_vec *runs, const target *t) {
    int widest = 4, bytes = (int)min64(t->vector_bytes, 32);
    vec_each (each, &g->terms)
        widest = each->op != OP_CONST && dtype_size(each->dtype) > widest ? 8 : widest;
    vec_each (r, runs)
        if (r->count * widest >= t->vector_bytes && r->first->terms.count > 1)
            bytes = t->vector_bytes;
    return bytes / widest;
}

straight_code straight_kernel(pool *p, const graph *g, const void *const *known, const target *t) {
    arena *a = p->arena;
    expansion x;
    if (!is_worth_expanding(a, g, known) || !expand_graph(a, g, known, &x))
        return (straight_code){0};
    int count = x.graph.terms.count;
    run_vec runs = roll_up(a, g, &x);
    straight_writer w = {p,
                         &x.graph,
                         runs,
                         lanes_of(&x.graph, &runs, t),
                         .is_common = NEW_ARRAY(a, bool, count),
                         .common = NEW_ARRAY(a, const expr *, count),
                         .own = NEW_ARRAY(a, const expr *, count)};
    work rolled = work_of_runs(&w), staged = work_as_stages(g, w.lanes);
    if (!w.runs.count || rolled.size > MOST_STRAIGHT || rolled.vector > staged.vector ||
        100 * rolled.scalar > MOST_LEFT_PERCENT * staged.scalar)
        return (straight_code){0};
    w.code.arrays = (staged_graph){.param_count = g->params.count,
                                   .output_count = g->outputs.count,
                                   .params = arrays_for(p, g, &g->params, false),
                                   .outputs = arrays_for(p, g, &g->outputs, true)};
    w.code.kernel = write_kernel(&w);
    return w.code;
}
