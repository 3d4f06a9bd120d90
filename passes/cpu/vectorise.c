// Writes a nest as loops. The lanes' loop is a main part of whole vectors, perhaps several at a
// time, and a tail under a guard. A reduction keeps its partial results in registers through the
// innermost loops that it reduces, with a fresh accumulator for each loop and for each block of a
// long one, which keeps sums accurate; if it also reduces a loop further out, it adds to memory.
//
//     for (block = 0; block < n; block += SUM_BLOCK * step) {    only in a long sum
//         a = b = 0;                                             one for each copy
//         for (j = block; a whole step is left; j += step)       step is copies * lanes
//             a += x[j + lane], b += x[j + lanes + lane];
//         for (; j < the block's end; j += lanes)
//             a = j + lane < n ? a + x[j + lane] : a;            the tail
//         total += a + b;
//     }
//     y = the sum of total's lanes;
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/general.h"
#include "passes/cpu/loops.h"

// What differs between the main part of the lanes' loop and its tail.
typedef struct frame {
    int copies;
    rewriter *across;         // for each copy: spreads an expression over its lanes; may be NULL
    const expr *guard;        // which lanes are in range
    const expr **accumulator; // by line, then copy
    const expr *begin, *end;  // of the block at hand, if there is one
} frame;

static const expr *spread(const frame *f, int copy, const expr *e) {
    return f->across ? rewrite(&f->across[copy], e) : e;
}

static const expr *guard_accesses(rewriter *r, const expr *e, const expr *const *in) {
    if ((e->kind != X_LOAD && e->kind != X_CHECK) || !(in[0]->varying || in[1]->varying))
        return NULL;
    const expr *guarded[] = {in[0], x_binary(r->pool, OP_AND, in[1], r->context)};
    return x_rebuild(r->pool, e, guarded);
}

static bool fills_cache_lines(const loops *l, const frame *f, const line *ln) {
    return l->order[l->depth - 1] == l->lane ||
           f->copies * l->m->lanes * dtype_size(ln->to->dtype) >= CACHE_LINE;
}

static void store(const loops *l, const frame *f, int copy, const line *ln, const expr *value,
                  bool adds) {
    pool *p = l->m->pool;
    body *b = l->m->body;
    const expr *index = spread(f, copy, ln->index);
    const expr *guard = index->varying && !ln->overrun ? f->guard : x_bool(p, true);
    bool accumulate = adds && ln->combine == OP_ADD && value->dtype == ln->to->dtype;
    if (adds && !accumulate) {
        body_set_changing(b, ln->to, true);
        const expr *old = x_cast(p, value->dtype, x_load(p, ln->to, index, guard));
        value = x_binary(p, ln->combine, old, value);
    }
    body_add(b,
             &(stmt){.kind = S_STORE,
                     .to = {ln->to, index},
                     .value = x_cast(p, ln->to->dtype, value),
                     .guard = guard,
                     .accumulate = accumulate,
                     .stream = x_is(guard, 1) && can_stream(l, ln) && fills_cache_lines(l, f, ln)});
    body_set_changing(b, ln->to, false);
}

// Whether line `i` reduces a loop that is outside its accumulators.
static bool spills(const loops *l, int i) {
    for (int level = 0; level < l->run[i]; level++)
        if (l->n->lines.at[i].reduced & BIT(level_var(l, level)))
            return true;
    return false;
}

static void emit_line(const loops *l, const frame *f, int i, int copy) {
    pool *p = l->m->pool;
    const line *ln = &l->n->lines.at[i];
    const expr *value = spread(f, copy, ln->value), *factor = spread(f, copy, ln->factor);
    if (l->run[i] == l->depth) {
        value = factor ? x_binary(p, OP_MUL, value, factor) : value;
        store(l, f, copy, ln, value, ln->adds || spills(l, i));
        return;
    }
    const expr *so_far = f->accumulator[i * MOST_COPIES + copy];
    const expr *next =
        factor ? x_fma(p, value, factor, so_far) : x_binary(p, ln->combine, so_far, value);
    bool across_lanes = l->lane >= 0 && ln->reduced & BIT(l->lane);
    body_assign(l->m->body, so_far, across_lanes ? x_where(p, f->guard, next, so_far) : next);
    if (ln->running)
        store(l, f, copy, ln, so_far, false);
}

static void prefetch(const loops *l, const place *at, int copy) {
    int64_t offset = (int64_t)copy * l->m->lanes;
    bool follows = l->lane < 0 ? l->n->vars == 0 : i_stride(at->index, l->lane) == 1;
    if (follows && offset * dtype_size(at->array->dtype) % CACHE_LINE == 0)
        body_add(l->m->body, &(stmt){.kind = S_PREFETCH,
                                     .to = {at->array, i_offset(l->m->pool, at->index, offset)}});
}

// Everything is read before anything is written, so that a result may replace an input.
static void emit_body(const loops *l, const frame *f) {
    const nest *n = l->n;
    for (int copy = 0; copy < f->copies; copy++) {
        vec_each (at, &n->upcoming)
            prefetch(l, at, copy);
        vec_each (ln, &n->lines)
            body_let(l->m->body, spread(f, copy, ln->value));
    }
    for (int i = 0; i < n->lines.count; i++)
        for (int copy = 0; copy < f->copies; copy++)
            emit_line(l, f, i, copy);
}

static void emit_level(const loops *l, int level, frame f);

static void emit_lane_part(const loops *l, int level, frame f, const expr *begin, const expr *end,
                           bool guarded) {
    machine *m = l->m;
    pool *p = m->pool;
    const expr *var = range_var(p, l->lane, l->n->range[l->lane]);
    const expr *first = i_add(p, var, i_lane(p, m->lanes));
    f.guard = guarded ? x_binary(p, OP_LT, first, end) : x_bool(p, true);
    f.across = NEW_ARRAY(p->arena, rewriter, f.copies);
    for (int copy = 0; copy < f.copies; copy++) {
        f.across[copy] =
            (rewriter){p, .rule = guarded ? guard_accesses : NULL, .context = (void *)f.guard};
        rewrite_as(&f.across[copy], var, i_offset(p, first, (int64_t)copy * m->lanes));
    }
    body_for(m->body, var, begin, end, (int64_t)f.copies * m->lanes);
    emit_level(l, level + 1, f);
    body_close(m->body);
}

// Where masks cost next to nothing, a general kernel has just the tail, and half the code.
// So has a segment, whose length is not known.
static bool is_all_tail(const loops *l) {
    if (l->n->serial & BIT(l->lane))
        return true;
    vec_each (ln, &l->n->lines)
        if (can_stream(l, ln))
            return false;
    return l->m->general && l->copies == 1 && l->m->target->isa == ISA_AVX512;
}

static void emit_lane_loop(const loops *l, int level, frame f, const expr *begin, const expr *end) {
    machine *m = l->m;
    pool *p = m->pool;
    if (is_all_tail(l)) {
        f.copies = 1;
        emit_lane_part(l, level, f, begin, end, true);
        return;
    }
    range r = l->n->range[l->lane];
    int64_t step = (int64_t)l->copies * m->lanes;
    bool has_tail = m->general || r.multiple % step != 0;
    const expr *whole = i_div(p, i_mix(p, end, -1, begin), step);
    const expr *middle = has_tail ? i_mix(p, begin, step, whole) : end;
    f.copies = l->copies;
    if (m->general || r.most >= step)
        emit_lane_part(l, level, f, begin, middle, false);
    f.copies = 1;
    if (has_tail)
        emit_lane_part(l, level, f, middle, end, m->general || r.multiple % m->lanes != 0);
}

// Most segments are shorter than one block, so the first block goes before the loops over blocks.
// Returns where it ends.
static const expr *emit_first_block(const loops *l, int level, frame f, int64_t step) {
    pool *p = l->m->pool;
    while (l->order[level] < 0)
        level++;
    f.begin = l->n->begin;
    const expr *next = i_offset(p, f.begin, step * SUM_BLOCK);
    f.end = x_binary(p, OP_MIN, next, l->n->end);
    emit_level(l, level, f);
    return next;
}

static void emit_loop(const loops *l, int level, frame f) {
    pool *p = l->m->pool;
    const nest *n = l->n;
    int v = level_var(l, level);
    bool segment = n->begin && n->serial & BIT(v);
    const expr *begin = segment ? n->begin : i_const(p, 0),
               *end = segment ? n->end : n->range[v].count;
    const expr *var = range_var(p, v, n->range[v]);
    if (v == l->blocked && f.begin) {
        begin = f.begin;
        end = f.end;
    }
    int64_t step = v == l->lane ? l->copies * l->m->lanes : 1;
    if (l->order[level] < 0) {
        if (segment && !f.begin)
            begin = emit_first_block(l, level, f, step);
        for (int power = l->order[level]; power < 0; power++)
            step *= SUM_BLOCK;
        f.begin = var = i_var(p, VAR_SUM_BLOCK - l->order[level], n->range[v].most);
        f.end = x_binary(p, OP_MIN, i_offset(p, var, step), end);
    } else if (v == l->lane) {
        emit_lane_loop(l, level, f, begin, end);
        return;
    }
    body_for(l->m->body, var, begin, end, step);
    emit_level(l, level + 1, f);
    body_close(l->m->body);
}

// Hands what one loop has accumulated to the loop around it, or stores it.
static void deliver(const loops *l, int level, const frame *f, int i, int copy, const expr *total) {
    pool *p = l->m->pool;
    const line *ln = &l->n->lines.at[i];
    if (level > l->run[i]) {
        const expr *outer = f->accumulator[i * MOST_COPIES + copy];
        body_assign(l->m->body, outer, x_binary(p, ln->combine, outer, total));
    } else if (!ln->running) {
        bool across_lanes = l->lane >= 0 && ln->reduced & BIT(l->lane);
        store(l, f, copy, ln, across_lanes ? x_fold(p, ln->combine, total) : total,
              ln->adds || spills(l, i));
    }
}

static void emit_accumulating(const loops *l, int level, frame f) {
    pool *p = l->m->pool;
    const nest *n = l->n;
    bool is_lanes = l->lane >= 0 && l->order[level] == l->lane;
    int count = is_lanes ? l->copies : f.copies;
    frame inner = f;
    inner.accumulator = NEW_ARRAY(p->arena, const expr *, n->lines.count *MOST_COPIES);
    for (int i = 0; i < n->lines.count; i++)
        for (int copy = 0; l->run[i] <= level && copy < count; copy++) {
            const expr *start = x_identity(p, n->lines.at[i].combine, n->lines.at[i].value->dtype);
            inner.accumulator[i * MOST_COPIES + copy] = body_local(l->m->body, start, l->lane >= 0);
        }
    emit_loop(l, level, inner);
    for (int i = 0; i < n->lines.count; i++) {
        const expr **total = &inner.accumulator[(ptrdiff_t)i * MOST_COPIES];
        for (int half = count / 2; is_lanes && l->run[i] <= level && half; half /= 2)
            for (int copy = 0; copy < half; copy++)
                total[copy] = x_binary(p, n->lines.at[i].combine, total[copy], total[copy + half]);
        for (int copy = 0; l->run[i] <= level && copy < f.copies; copy++)
            deliver(l, level, &f, i, copy, total[copy]);
    }
}

static void emit_level(const loops *l, int level, frame f) {
    if (level == l->depth)
        emit_body(l, &f);
    else
        emit_accumulating(l, level, f);
}

// A vector of i64 would halve the lanes of the whole kernel, and so of its sums.
static bool may_need_wide_lanes(const nest *n, const expr *e) {
    return e->dtype == FRIT_I64 && e->vars & n->vars &&
           (e->kind == X_OP || (e->kind <= X_MOD && !x_within(e, -(1 << 28), 1 << 28)));
}

// Whether `n` is in a general kernel, and no way of running it could change a result.
static bool is_free_of_sizes(const machine *m, const nest *n) {
    if (!m->general || nest_combines(n))
        return false;
    expr_vec exprs = nest_exprs(m->pool, n);
    vec_each (e, &exprs)
        if (may_need_wide_lanes(n, *e))
            return false;
    return true;
}

static void clear(machine *m, const nest *n, const line *ln) {
    nest start = nest_of_store(m->pool, "start a reduction", ln->to, ln->index,
                               x_identity(m->pool, ln->combine, ln->to->dtype));
    each_bit (v, n->vars & ~ln->reduced)
        nest_loop(&start, v, n->range[v]);
    nest_emit(m, &start);
}

void nest_emit_as(machine *m, nest *n, loops_choice *choice) {
    n->free_of_sizes = is_free_of_sizes(m, n);
    nest_remove_short_loops(m, n);
    lane_choice lanes = nest_choose_lanes(m, n);
    lanes.var = nest_allows_axis(m, n, choice->axis) ? choice->axis : lanes.var;
    if (lanes.var >= 0 && !nest_transpose_loads(m, n, lanes.var)) {
        *choice = (loops_choice){lanes.var, 1};
        return;
    }
    nest_vec stores = lanes.var >= 0 ? nest_transpose_stores(m, n, lanes.var) : (nest_vec){0};
    loops l = choose_loops(m, n, lanes, choice->copies);
    *choice = (loops_choice){l.lane, l.copies};
    for (int i = 0; i < n->lines.count; i++)
        if (spills(&l, i) && !n->lines.at[i].adds)
            clear(m, n, &n->lines.at[i]);
    body_pass(m->body, n->comment);
    emit_level(&l, 0, (frame){.copies = 1, .guard = x_bool(m->pool, true)});
    body_close(m->body);
    vec_each (copy, &stores)
        nest_emit(m, copy);
}

void nest_emit(machine *m, nest *n) { nest_emit_as(m, n, &(loops_choice){UNDECIDED, UNDECIDED}); }
