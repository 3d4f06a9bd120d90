// The body is lowered as a stage's operands are, site by site, with every node inlined. A carry can
// be read only at positions that are known here, so indexing one becomes a chain of selects.
#include "passes/lower/point.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/lower/lower.h"
#include "passes/stage/limit.h"

#include <string.h>

typedef struct point_lowering {
    lowering l;
    const callee *callee;
    recurrence_axes axes;
    array *const *operands;
    const expr *position; // of the step's rows
    int *first_value;     // of each carry
    stage_builder builder;
    point_program *program;
} point_lowering;

static int64_t written_out_count(const type *t, const int *var) {
    int64_t count = 1;
    for (int axis = 0; axis < t->rank; axis++)
        count *= var[axis] < 0 ? t->dims[axis] : 1;
    return count;
}

static void index_of_element(pool *p, const type *t, const int *var, int64_t element,
                             const expr **index) {
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        index[axis] = var[axis] < 0 ? i_const(p, element % t->dims[axis])
                                    : i_var(p, var[axis], t->dims[axis]);
        element /= var[axis] < 0 ? t->dims[axis] : 1;
    }
}

static bool indexes_by_selects(const point_lowering *w, const node *n) {
    return n->op == OP_SCATTER || n->op == OP_SCATTER_ADD ||
           (n->op == OP_GATHER && w->axes.reads_carry[n->in[0]]);
}

static void read_along(point_lowering *w, site *s, int operand, const expr *position) {
    const node *n = node_at(w->l.graph, s->node);
    const expr *index[MAX_RANK];
    memcpy(index, s->index, (size_t)n->type.rank * sizeof(expr *));
    index[n->axis] = position;
    site *read = site_request(&w->l, n->in[operand], s, index, s->guard);
    vec_push(w->l.pool->arena, &s->operands, read);
}

// A gather's index or a scatter's base, and then each candidate.
static void open_selects(point_lowering *w, site *s, const node *n) {
    bool gathers = n->op == OP_GATHER;
    read_along(w, s, gathers, s->index[n->axis]);
    for (int64_t i = 0; i < type_at(w->l.graph, n->in[!gathers])->dims[n->axis]; i++) {
        read_along(w, s, !gathers, i_const(w->l.pool, i));
        if (!gathers)
            read_along(w, s, 2, i_const(w->l.pool, i));
    }
}

static const expr *selected(const point_lowering *w, const site *s, const node *n) {
    pool *p = w->l.pool;
    site *const *in = s->operands.at;
    int64_t last = type_at(w->l.graph, n->in[0])->dims[n->axis] - 1;
    if (n->op == OP_GATHER) {
        const expr *value = in[1]->value;
        for (int i = 1; i <= last; i++)
            value = x_where(p, x_binary(p, OP_LE, i_const(p, i), in[0]->value), in[i + 1]->value,
                            value);
        return value;
    }
    const expr *value = in[0]->value;
    for (int i = 1; i < s->operands.count; i += 2) {
        const expr *here =
            x_binary(p, OP_EQ, clamp_index(p, in[i]->value, last), s->index[n->axis]);
        const expr *source = in[i + 1]->value;
        value = x_where(p, here, n->op == OP_SCATTER ? source : x_binary(p, OP_ADD, value, source),
                        value);
    }
    return value;
}

static int64_t operands_read(const point_lowering *w, ref r) {
    const graph *g = w->l.graph;
    const node *n = node_at(g, r);
    if (indexes_by_selects(w, n))
        return type_at(g, n->in[n->op != OP_GATHER])->dims[n->axis];
    bool has_terms = ops[n->op].rule == RULE_REDUCE || n->op == OP_CONTRACT || n->op == OP_CUMSUM;
    return has_terms ? term_count(g, r) : 1;
}

// The backward walk. Returns false as soon as there are too many sites.
static bool open_sites(point_lowering *w) {
    int64_t reads = 0;
    for (ref r = w->l.graph->nodes.count - 1; r >= 0; r--) {
        const node *n = node_at(w->l.graph, r);
        for (site *s = w->l.facts[r].sites; s && n->op != OP_PARAM; s = s->next) {
            if ((reads += operands_read(w, r)) > MOST_POINT_READS)
                return false;
            if (indexes_by_selects(w, n))
                open_selects(w, s, n);
            else
                site_open(&w->l, s);
        }
    }
    return true;
}

static const expr *read_param(const point_lowering *w, const site *s, const node *n) {
    pool *p = w->l.pool;
    int number = n->param.index;
    operand_role role = role_of(w->callee->recurrence, number);
    if (role != ROLE_CARRY) {
        const expr *index = flat_index(p, &n->type, s->index);
        if (role == ROLE_ROWS)
            index = i_mix(p, index, type_count(&n->type), w->position);
        return x_load(p, w->operands[number], index, s->guard);
    }
    int64_t element = 0;
    for (int axis = 0; axis < n->type.rank; axis++)
        if (w->axes.var[number][axis] < 0 && n->type.dims[axis] > 1) {
            if (s->index[axis]->kind != X_CONST)
                return NULL;
            element = element * n->type.dims[axis] + s->index[axis]->value.i;
        }
    return w->program->values.at[w->first_value[number] + element].name;
}

// The forward walk. Returns false if a carry is read, or a check made, at a position that is not
// known. That of a check would be a gather's stand-in, which only the gather replaces.
static bool compute_sites(point_lowering *w) {
    for (ref r = 0; r < w->l.graph->nodes.count; r++) {
        const node *n = node_at(w->l.graph, r);
        for (site *s = w->l.facts[r].sites; s; s = s->next) {
            if (n->op == OP_PARAM)
                s->value = read_param(w, s, n);
            else if (indexes_by_selects(w, n))
                s->value = selected(w, s, n);
            else
                site_compute(&w->l, s);
            if (!s->value || (n->op == OP_CHECK && s->value->mutable))
                return false;
            if (n->op == OP_CHECK)
                vec_push(w->l.pool->arena, &w->program->checks, s->value);
        }
    }
    return true;
}

typedef VEC(site *) site_vec;

static void want_output(point_lowering *w, int output, const array *to, site_vec *roots) {
    pool *p = w->l.pool;
    ref r = w->l.graph->outputs.at[output];
    const type *t = type_at(w->l.graph, r);
    bool is_carry = output < w->callee->recurrence->carries;
    int64_t count = written_out_count(t, w->axes.var[output]);
    w->first_value[output] = w->program->values.count;
    const array *names = array_new(p, SPACE_REGISTERS, t->dtype, count);
    for (int64_t element = 0; element < count; element++) {
        const expr *index[MAX_RANK], *always = x_bool(p, true);
        index_of_element(p, t, w->axes.var[output], element, index);
        point_value v = {to, flat_index(p, t, index)};
        if (is_carry) {
            const array *from = w->operands[output];
            v.start = from ? x_load(p, from, v.index, always) : x_number(p, t->dtype, 0);
            v.name = x_load(p, names, i_const(p, element), always);
        } else {
            v.index = i_mix(p, v.index, type_count(t), w->position);
        }
        vec_push(p->arena, &w->program->values, v);
        site *root = site_request(&w->l, r, &(site){.builder = &w->builder}, index, always);
        vec_push(p->arena, roots, root);
    }
    w->program->carried += is_carry ? (int)count : 0;
}

static const char *unsupported(const graph *g) {
    vec_each (n, &g->nodes) {
        if (n->op == OP_CALL)
            return "it has a loop or a costly branch inside";
        if (n->op == OP_UPDATE)
            return "it changes part of a large array";
        if (n->op == OP_ARGSORT || n->op == OP_SEGMENT_SUM)
            return "it needs loops of its own";
    }
    return NULL;
}

// What does not change from step to step is computed once, and so counts only as code.
static void measure(pool *p, point_program *program) {
    expr_vec roots = {0};
    vec_each (v, &program->values)
        vec_push(p->arena, &roots, v->next);
    program->exprs = expr_list(p, roots.at, roots.count);
    map changes = {0};
    program->size = program->values.count;
    program->cost = program->values.count - program->carried;
    vec_each (at, &program->exprs) {
        const expr *e = *at;
        bool is_name = e->kind == X_LOAD && e->array->space == SPACE_REGISTERS;
        bool changing = is_name || e->vars & BIT(VAR_STEP);
        for (int i = 0; i < e->arity; i++)
            changing |= map_find(&changes, (uint64_t)e->in[i]->id) != NULL;
        if (changing)
            map_slot(p->arena, &changes, (uint64_t)e->id);
        program->size += is_name ? 0 : (int)min64(expr_cost(e), LARGEST_OP);
        program->cost += changing && !is_name ? expr_cost(e) : 0;
    }
}

// Instructions for a step as kernels of its own, which have vectors along any axis.
static double cost_as_plan(const graph *g, int lanes) {
    double cost = STEP_OVERHEAD;
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        bool has_terms = ops[n->op].rule == RULE_REDUCE || n->op == OP_CONTRACT;
        double vectors =
            (double)ceil_div(type_count(&n->type) * (has_terms ? term_count(g, r) : 1), lanes);
        if (n->op == OP_PARAM || ops[n->op].cost)
            cost += vectors * (ops[n->op].cost + 1) + (has_terms ? STAGE_OVERHEAD : 0);
    }
    return cost;
}

static bool is_faster_as_plan(const point_program *program, const graph *body, const target *t) {
    if (t->isa == ISA_CUDA)
        return false;
    int lanes = t->vector_bytes / (int)max64(4, dtype_size(vec_last(&program->values).to->dtype));
    return program->cost * (double)ceil_div(program->points, lanes) > 2 * cost_as_plan(body, lanes);
}

const point_program *lower_points(pool *p, const callee *c, array *const *operands,
                                  array *const *results, const target *t, const char **why_not) {
    arena *a = p->arena;
    const graph *g = c->body;
    const recurrence *form = c->recurrence;
    if ((*why_not = unsupported(g)))
        return NULL;
    point_program *program = NEW(a, point_program);
    point_lowering w = {{p, g, .facts = NEW_ARRAY(a, node_facts, g->nodes.count)},
                        c,
                        find_recurrence_axes(a, c),
                        operands,
                        .first_value = NEW_ARRAY(a, int, g->outputs.count),
                        .program = program};
    const expr *step =
        form->steps > 1 ? i_var(p, VAR_STEP, min64(form->steps, MAX_ELEMENTS)) : i_const(p, 0);
    w.position = form->reverse ? i_mix(p, i_const(p, form->steps - 1), -1, step) : step;
    *program = (point_program){form, w.axes.rank, .points = 1};
    for (int v = 0; v < program->rank; v++)
        program->points *= program->extent[v] = w.axes.extent[v];

    *why_not = "its steps combine too many elements for one point to hold";
    site_vec roots = {0};
    for (int i = 0; i < g->outputs.count; i++) {
        if (written_out_count(type_at(g, g->outputs.at[i]), w.axes.var[i]) + roots.count >
            MOST_POINT_VALUES)
            return NULL;
        want_output(&w, i, results[i], &roots);
        if (i == 0 && form->conditional) {
            program->flags = roots.count;
            program->flag_vars = program->values.at[0].index->vars;
        }
    }
    if (!open_sites(&w) || !compute_sites(&w))
        return NULL;
    for (int i = 0; i < roots.count; i++)
        program->values.at[i].next = roots.at[i]->value;
    measure(p, program);
    return program->size > MAX_STAGE_SIZE || is_faster_as_plan(program, g, t) ? NULL : program;
}

const expr *point_limit(pool *p, const point_program *program, const staged_call *call, int v) {
    const expr *most = i_const(p, 1); // Any point will do for a value that is the same in all.
    vec_each (value, &program->values) {
        const expr *limit =
            value->index->vars & BIT(v) || program->flag_vars & BIT(v) ? NULL : most;
        vec_each (part, &call->wanted)
            if (part->array == value->to && part->stride == i_stride(value->index, v))
                limit = part->limit;
        if (!limit)
            return NULL;
        most = limit_max(p, most, limit);
    }
    return program->checks.count ? NULL : most;
}

static const expr *check_where_going(rewriter *r, const expr *e, const expr *const *in) {
    return e->kind == X_CHECK
               ? x_check(r->pool, e->check, in[0], x_binary(r->pool, OP_AND, in[1], r->context))
               : NULL;
}

rewriter *point_rewriter(pool *p, const point_program *program, const expr *const *vars,
                         const expr *const *locals, const expr *going) {
    rewriter *r = NEW(p->arena, rewriter);
    *r = (rewriter){.pool = p, .vars = vars, .rule = check_where_going, .context = (void *)going};
    for (int i = 0; locals && i < program->carried; i++)
        rewrite_as(r, program->values.at[i].name, locals[i]);
    return r;
}

const expr *point_goes_on(pool *p, const point_program *program, const expr *const *carried) {
    const expr *any = x_bool(p, program->flags == 0);
    for (int i = 0; i < program->flags; i++)
        any = x_binary(p, OP_OR, any, carried[i]);
    return any;
}
