// Going forwards, this finds what is constant beyond a cutoff, such as a masked copy. Going
// backwards, each stage then stops its loops: a sum where only zeros are left, and any other loop
// where the last element that is read has been written. Take
//
//     h[i][j] = tanh(x[i][j])            total = sum over i, j of (i < n ? h[i][j] : 0)
//
// Past i = n the sum meets only zeros, so its i stops there, and the mask can go. Then nothing
// reads row n of h, so that i stops too.
//
// Memory past a limit is never written, and so it is never read either: a load that only a mask
// keeps from counting gets that mask as its guard.
#include "passes/lower/limits.h"

#include "base/integer.h"
#include "ir/graph/recurrence.h"
#include "ir/loop/index.h"
#include "passes/lower/cutoff.h"
#include "passes/lower/reach.h"
#include "passes/lower/stage_builder.h"
#include "passes/stage/limit.h"

typedef struct reader {
    const stage *stage;
    const expr *load;
} reader;

// What an array holds on each side of a length along one digit of its addresses.
typedef struct settled {
    int64_t stride, extent;
    switched is;
} settled;

typedef struct array_facts {
    int ready;  // how many stages have run when it is complete
    bool whole; // all of it is wanted, whatever the readers are
    VEC(reader) readers;
    VEC(settled) settled;
} array_facts;

typedef struct limiter {
    pool *pool;
    array_facts *arrays; // by id
    rewriter scalars;    // puts integers that a stage of their own computes back in their users
} limiter;

// The next trim at or under `r` that has the elements of `r`, or NULL.
static const node *trim_under(const graph *g, ref r) {
    for (ref end = same_elements(g, r); r != end; r = node_at(g, r)->in[0])
        if (node_at(g, r)->op == OP_TRIM)
            return node_at(g, r);
    return NULL;
}

void keep_trimmed_lengths(lowering *l) {
    const graph *g = l->graph;
    vec_each (output, &g->outputs)
        for (const node *n = trim_under(g, *output); n; n = trim_under(g, n->in[0]))
            l->facts[same_elements(g, n->in[1])].is_output = true;
}

static bool has_lengths(const lowering *l, const staged_graph *cut) {
    switched found;
    const expr *limit = NULL;
    vec_each (n, &l->graph->nodes)
        if (n->op == OP_TRIM)
            return true;
    vec_each (s, &cut->stages)
        vec_each (e, &(*s)->exprs)
            if (comparison_switches(l->pool, *e, &found) &&
                cutoff_var(l->pool, found.at, &limit) >= 0)
                return true;
    return false;
}

// Forwards.

static switched_vec switches_of(const limiter *m, const stage *s) {
    pool *p = m->pool;
    switched_vec all = {0};
    vec_each (at, &s->exprs) {
        const expr *e = *at;
        switched found;
        if (comparison_switches(p, e, &found))
            vec_push(p->arena, &all, found);
        if (e->kind != X_LOAD || !x_is(e->in[1], 1))
            continue;
        vec_each (known, &m->arrays[e->array->id].settled) {
            found = known->is;
            found.expr = e;
            if (cutoff_between(p, i_digit(p, e->in[0], known->stride, known->extent),
                               known->is.at.length, &found.at))
                vec_push(p->arena, &all, found);
        }
    }
    return all;
}

static bool repeats_cutoff(const switched_vec *all, const switched *s) {
    for (const switched *earlier = all->at; earlier < s; earlier++)
        if (earlier->at.position == s->at.position && earlier->at.length == s->at.length)
            return true;
    return false;
}

// The constant that `r` makes of every result of `s`, or NULL.
static const expr *constant_result(const stage *s, rewriter *r) {
    const expr *first = rewrite(r, s->results.at[0].value);
    vec_each (each, &s->results)
        if (rewrite(r, each->value) != first)
            return NULL;
    return first->kind == X_CONST ? first : NULL;
}

static void settle_array(limiter *m, const stage *s) {
    pool *p = m->pool;
    switched_vec all = switches_of(m, s);
    vec_each (each, &all) {
        cutoff at = each->at;
        if (at.position->kind != X_VAR || repeats_cutoff(&all, each))
            continue;
        switched is = {.at = at, .far = constant_result(s, far_rewriter(p, &all, at, false))};
        is.loosely = !is.far;
        if (is.loosely)
            is.far = constant_result(s, far_rewriter(p, &all, at, true));
        rewriter near = {.pool = p};
        if (each->near)
            rewrite_as(&near, each->expr, each->near);
        is.near = constant_result(s, &near);
        int v = (int)at.position->value.i;
        if (is.near || is.far)
            vec_push(p->arena, &m->arrays[s->array->id].settled,
                     (settled){i_stride(s->results.at[0].index, v), s->extent[v], is});
    }
}

static void go_forwards(limiter *m, const staged_graph *cut) {
    pool *p = m->pool;
    for (int i = 0; i < cut->stages.count; i++) {
        stage *s = cut->stages.at[i];
        stage_rewrite(p, s, &m->scalars);
        m->arrays[s->array->id].ready = i + 1;
        if (s->kind != STAGE_MAP || s->shares_array)
            continue;
        const expr *value = s->results.at[0].value;
        if (s->array->count > 1)
            settle_array(m, s);
        else if (dtype_is_integer(value->dtype) && !s->has_check && value->depth <= DEEPEST_INDEX)
            rewrite_as(&m->scalars, x_load(p, s->array, i_const(p, 0), x_bool(p, true)), value);
    }
}

// Backwards.

// What a variable of `s` is in the addresses that it writes: `offset` less than a digit.
typedef struct written_digit {
    int64_t stride, extent, offset;
} written_digit;

static bool is_digit(pool *p, const stage *s, int v, written_digit *d) {
    const expr *var = i_var(p, v, s->extent[v]);
    vec_each (r, &s->results) {
        const expr *offset = i_mix(p, i_digit(p, r->index, d->stride, d->extent), -1, var);
        if (offset->kind != X_CONST || (r > s->results.at && offset->value.i != d->offset))
            return false;
        d->offset = offset->value.i;
    }
    return true;
}

// A stage that fills only part of an axis, as of a concatenation, has a shorter loop than the axis.
static bool find_digit(pool *p, const stage *s, int v, written_digit *d) {
    const expr *index = s->results.at[0].index;
    *d = (written_digit){i_stride(index, v), s->extent[v]};
    if (d->stride <= 0 || d->stride == IRREGULAR)
        return false;
    int64_t period = s->array->count;
    each_bit (other, s->shares_array ? index->vars : 0)
        if (i_stride(index, other) > d->stride)
            period = min64(period, i_stride(index, other));
    d->extent = s->shares_array ? ceil_div(period, d->stride) : d->extent;
    return is_digit(p, s, v, d);
}

// Where a reader stops short in each row and `s` has rows and columns as one variable, parts them.
static void split_for(pool *p, stage *s, const reader *r) {
    each_bit (u, stage_limited_vars(r->stage) & r->load->vars) {
        int64_t step = i_stride(r->load->in[0], u);
        each_bit (v, step > 0 && step != IRREGULAR ? stage_vars(s) & ~s->along : 0) {
            int64_t row = step * r->stage->extent[u], stride = i_stride(s->results.at[0].index, v);
            if (stride > 0 && stride < row && row % stride == 0 && row / stride < s->extent[v] &&
                s->extent[v] % (row / stride) == 0 && s->var_count < MAX_STAGE_VARS)
                stage_split(p, s, v, row / stride);
        }
    }
}

// How far the readers of `a` go along one digit of its addresses, or NULL.
static const expr *read_length(const limiter *m, const array *a, int64_t stride, int64_t extent) {
    pool *p = m->pool;
    const expr *most = i_const(p, 0);
    vec_each (r, &m->arrays[a->id].readers) {
        most = limit_max(p, most, digit_reach(p, r->stage, r->load, stride, extent));
        if (most->low >= extent || most->depth > 2 * DEEPEST_INDEX)
            return NULL;
    }
    return m->arrays[a->id].whole ? NULL : most;
}

// How far `v` must run for all that is read of the stage's array, or NULL.
static const expr *wanted_length(const limiter *m, const stage *s, int v) {
    pool *p = m->pool;
    written_digit d;
    const expr *most =
        find_digit(p, s, v, &d) ? read_length(m, s->array, d.stride, d.extent) : NULL;
    return most ? limit_clamp(p, i_offset(p, most, -d.offset), 0, s->extent[v]) : NULL;
}

static bool is_zero(pool *p, const expr *e) { return e && e == x_number(p, e->dtype, 0); }

static bool meets_only_identity(pool *p, const stage *s, rewriter *far) {
    vec_each (r, &s->results) {
        const expr *value = rewrite(far, r->value);
        if (value != x_identity(p, s->combine, value->dtype) &&
            !is_zero(p, rewrite(far, r->factor)))
            return false;
    }
    return true;
}

// Whether a check that moves with `v` could still fail. `far` may be NULL.
static bool checks_along(const stage *s, int v, rewriter *far) {
    vec_each (e, &s->exprs)
        if ((*e)->kind == X_CHECK && (*e)->vars & BIT(v) &&
            (!far || rewrite(far, *e)->kind == X_CHECK))
            return true;
    return false;
}

// From where on along `v` the stage has no terms to add, or else no checks to make; or NULL. What
// is only loosely masked keeps one term, which shows a row that is NaN.
static const expr *idle_from(pool *p, const stage *s, const switched_vec *all, int v, bool terms) {
    const expr *least = NULL;
    vec_each (each, all) {
        const expr *limit = NULL;
        if (repeats_cutoff(all, each) || cutoff_var(p, each->at, &limit) != v)
            continue;
        rewriter *far = far_rewriter(p, all, each->at, false);
        if (checks_along(s, v, far))
            continue;
        if (terms && !meets_only_identity(p, s, far)) {
            if (!meets_only_identity(p, s, far_rewriter(p, all, each->at, true)))
                continue;
            limit = limit_max(p, limit, i_const(p, 1));
        }
        least = least ? limit_min(p, least, limit) : limit;
    }
    return least;
}

static const expr *limit_of(const limiter *m, const stage *s, const switched_vec *all, int v) {
    pool *p = m->pool;
    if (s->along & BIT(v) && s->kind != STAGE_CUMULATIVE)
        return s->combine != OP_COUNT && !s->begin ? idle_from(p, s, all, v, true) : NULL;
    const expr *wanted = wanted_length(m, s, v);
    if (!wanted || !checks_along(s, v, NULL))
        return wanted;
    const expr *checked = idle_from(p, s, all, v, false);
    return checked ? limit_max(p, wanted, checked) : NULL;
}

// A limit stands in the way of joining loops, so it must be able to save something.
static bool is_worth_having(const expr *limit, int64_t extent) {
    return limit->kind == X_CONST ? 2 * limit->low <= extent
                                  : limit->low < extent - extent / LEAST_SAVING;
}

// Gives `limit` to a variable of the stage at `number`, if what it reads is ready by then.
static void set_limit(const limiter *m, stage *s, int number, int v, const expr *limit) {
    if (!limit || !is_worth_having(limit, s->extent[v]))
        return;
    expr_vec parts = expr_list(m->pool, &limit, 1);
    vec_each (e, &parts)
        if ((*e)->kind == X_LOAD && m->arrays[(*e)->array->id].ready > number)
            return;
    vec_each (e, &parts)
        if ((*e)->kind == X_LOAD && m->arrays[(*e)->array->id].ready)
            ((array *)(*e)->array)->is_output = true; // loops cannot look for it in scratch
    s->limit[v] = limit;
}

static void drop_masks(pool *p, stage *s, const switched_vec *all) {
    rewriter near = {.pool = p};
    vec_each (each, all)
        if (each->near &&
            limit_at_most(p, position_reach(p, s, each->at.position), each->at.length))
            rewrite_as(&near, each->expr, each->near);
    stage_rewrite(p, s, &near);
    demote_small_product(p, s);
}

// The expressions, by id, that count at the points which `far` stands for.
static map needed_when(pool *p, const stage *s, rewriter *far) {
    map needed = {0};
    expr_vec roots = stage_roots(p, s);
    vec_each (root, &roots)
        if (*root)
            map_slot(p->arena, &needed, (uint64_t)(*root)->id);
    for (int at = s->exprs.count - 1; at >= 0; at--) {
        const expr *e = s->exprs.at[at];
        if (e->kind != X_CHECK && !map_find(&needed, (uint64_t)e->id))
            continue;
        const expr *choice = e->kind == X_OP && e->op == OP_WHERE ? rewrite(far, e->in[0]) : NULL;
        for (int i = 0; i < e->arity; i++)
            if (!choice || i == 0 || !x_is(choice, i == 2))
                map_slot(p->arena, &needed, (uint64_t)e->in[i]->id);
    }
    return needed;
}

static const expr *add_guard(rewriter *r, const expr *e, const expr *const *in) {
    const map_value *guard = map_find(r->context, (uint64_t)e->id);
    return guard
               ? x_load(r->pool, e->array, in[0], x_binary(r->pool, OP_AND, in[1], guard->constant))
               : NULL;
}

// A mask that is left may still spare the writer of what it hides.
static void guard_masked_loads(const limiter *m, stage *s) {
    pool *p = m->pool;
    switched_vec all = switches_of(m, s);
    map guards = {0};
    vec_each (each, &all) {
        cutoff at = each->at;
        if (repeats_cutoff(&all, each) ||
            (at.position->kind == X_VAR && s->limit[at.position->value.i]))
            continue;
        map needed = needed_when(p, s, far_rewriter(p, &all, at, false));
        const expr *near = x_binary(p, OP_LT, at.position, at.length);
        vec_each (use, &s->accesses) {
            if (!use->load || !m->arrays[use->array->id].ready || m->arrays[use->array->id].whole ||
                !(use->index->vars & near->vars) || map_find(&needed, (uint64_t)use->load->id))
                continue;
            map_value *guard = map_slot(p->arena, &guards, (uint64_t)use->load->id);
            guard->constant = guard->constant ? x_binary(p, OP_AND, guard->constant, near) : near;
        }
    }
    if (guards.count)
        stage_rewrite(p, s, &(rewriter){p, .rule = add_guard, .context = &guards});
}

static void note_reads(limiter *m, const stage *s) {
    arena *a = m->pool->arena;
    vec_each (use, &s->accesses)
        if (use->load)
            vec_push(a, &m->arrays[use->array->id].readers, (reader){s, use->load});
    if (!s->base)
        return;
    const array_facts *changed = &m->arrays[s->array->id];
    m->arrays[s->base->id].whole |= changed->whole || !changed->readers.count;
    vec_each (r, &changed->readers)
        vec_push(a, &m->arrays[s->base->id].readers, *r);
}

// Returns false if nothing needs the stage any more.
static bool limit_stage(limiter *m, stage *s, int number) {
    array_facts *facts = &m->arrays[s->array->id];
    if (!facts->whole && !facts->readers.count) {
        if (!s->has_check)
            return false;
        facts->whole = s->array->is_output = true;
    }
    vec_each (r, &facts->readers)
        split_for(m->pool, s, r);
    switched_vec all = switches_of(m, s);
    for (int v = 0; v < s->var_count; v++)
        set_limit(m, s, number, v, limit_of(m, s, &all, v));
    drop_masks(m->pool, s, &all);
    guard_masked_loads(m, s);
    note_reads(m, s);
    return true;
}

// Whoever asked for an output reads it as a stage would, up to the lengths of its trims.
static void want_output(limiter *m, lowering *l, ref r, const array *output) {
    pool *p = m->pool;
    const graph *g = l->graph;
    const node *first = trim_under(g, r);
    const type *t = first ? &first->type : type_at(g, r);
    stage *s = NEW(p->arena, stage);
    const expr *index[MAX_RANK], *always = x_bool(p, true);
    for (int axis = 0; axis < t->rank; axis++)
        index[axis] = stage_add_var(p, s, t->dims[axis], false);
    for (const node *n = first; n && type_same_shape(&n->type, t); n = trim_under(g, n->in[0])) {
        const expr *length =
            x_load(p, node_array(l, same_elements(g, n->in[1])), i_const(p, 0), always);
        if (index[n->axis]->kind == X_VAR)
            s->limit[index[n->axis]->value.i] =
                limit_clamp(p, rewrite(&m->scalars, length), 0, t->dims[n->axis]);
    }
    vec_push(p->arena, &m->arrays[output->id].readers,
             (reader){s, x_load(p, output, flat_index(p, t, index), always)});
}

static void want_results(limiter *m, lowering *l, const staged_graph *cut) {
    vec_each (s, &cut->stages)
        m->arrays[(*s)->array->id].whole = (*s)->array->is_output;
    for (int i = 0; i < cut->output_count; i++)
        if (cut->outputs[i]) {
            m->arrays[cut->outputs[i]->id].whole = false;
            want_output(m, l, l->graph->outputs.at[i], cut->outputs[i]);
        }
    vec_each (call, &cut->calls) {
        const graph *body = node_at(l->graph, call->node)->callee->body;
        for (int i = 0; i < body->params.count; i++)
            if (call->operands[i])
                m->arrays[call->operands[i]->id].whole = true;
        for (int i = 0; i < body->outputs.count; i++) {
            array_facts *result = &m->arrays[call->results[i]->id];
            result->whole = false; // unless a later call takes it
            result->ready = (int)max64(result->ready, call->after);
        }
    }
}

static bool reads_only_params(pool *p, const staged_graph *cut, const expr *limit) {
    expr_vec parts = expr_list(p, &limit, 1);
    vec_each (e, &parts) {
        bool is_given = (*e)->kind != X_LOAD;
        for (int i = 0; i < cut->param_count && !is_given; i++)
            is_given = cut->params[i] == (*e)->array;
        if (!is_given)
            return false;
    }
    return true;
}

static void limit_results(const limiter *m, const staged_graph *cut, const callee *c,
                          staged_call *call) {
    for (int i = 0; i < c->body->outputs.count; i++) {
        type t = callee_result_type(c, i);
        int64_t strides[MAX_RANK];
        type_strides(&t, strides);
        each_bit (axis, type_count(&t) ? type_long_axes(&t) : 0) {
            const expr *limit = read_length(m, call->results[i], strides[axis], t.dims[axis]);
            if (limit && reads_only_params(m->pool, cut, limit))
                vec_push(m->pool->arena, &call->wanted,
                         (wanted_part){call->results[i], strides[axis], limit});
        }
    }
}

void find_limits(lowering *l, staged_graph *cut) {
    pool *p = l->pool;
    if (!has_lengths(l, cut))
        return;
    limiter m = {p, NEW_ARRAY(p->arena, array_facts, p->arrays), {.pool = p}};
    go_forwards(&m, cut);
    want_results(&m, l, cut);
    for (int i = cut->stages.count - 1; i >= 0; i--)
        if (!limit_stage(&m, cut->stages.at[i], i))
            cut->stages.at[i] = NULL;
    vec_each (each, &cut->calls)
        limit_results(&m, cut, node_at(l->graph, each->node)->callee, each);
    int kept = 0;
    staged_call *call = cut->calls.at;
    for (int i = 0; i <= cut->stages.count; i++) {
        for (; call < cut->calls.at + cut->calls.count && call->after == i; call++)
            call->after = kept;
        if (i < cut->stages.count && cut->stages.at[i])
            cut->stages.at[kept++] = cut->stages.at[i];
    }
    cut->stages.count = kept;
}
