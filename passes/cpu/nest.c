// Writes a nest as loops. The lanes' loop is a main part of whole vectors, perhaps several at a
// time, and a tail under a guard. A reduction keeps its partial results in registers through the
// innermost loops that it reduces, with a fresh accumulator for each loop and for each block of a
// long one, which keeps sums accurate; if it also reduces a loop further out, it adds to memory.
#include "passes/cpu/nest.h"

#include "base/integer.h"
#include "ir/index.h"

enum {
    MOST_COPIES = 8,
    UNROLLED_COST = 96, // instructions that unrolling may grow a body to
    LATENT_COST = 24,   // from which a map's chain of instructions outruns the processor's window
    LONG_ROW = 512,     // elements from which several accumulators pay
    LONG_SUM = 320,     // steps from which a sum is taken in blocks
    SUM_BLOCK = 128,
    SHORT_RUN = 2048, // bytes
    BYTES_AHEAD = 2048,
    MOST_BLOCK_LOOPS = 4,
};

range range_of(pool *p, int64_t count) { return (range){i_const(p, count), count, count}; }

range range_part(const machine *m, range whole, const expr *origin, int64_t size) {
    pool *p = m->pool;
    if (size == 1 || (whole.multiple % size == 0 && !m->keep_tails))
        return range_of(p, size);
    const expr *left = i_mix(p, whole.count, -1, origin);
    return (range){x_binary(p, OP_MIN, left, i_const(p, size)), size, gcd64(whole.multiple, size)};
}

const expr *range_var(pool *p, int v, range r) {
    return r.most > 1 ? i_var(p, v, r.most) : i_const(p, 0);
}

void nest_loop(nest *n, int v, range r) {
    n->range[v] = r;
    n->vars |= (uint64_t)(r.most > 1) << v;
}

nest nest_of_store(pool *p, const char *comment, const array *to, const expr *index,
                   const expr *value) {
    nest n = {.comment = comment};
    vec_push(p->arena, &n.lines,
             (line){.to = to, .index = index, .value = value, .combine = OP_COUNT});
    return n;
}

typedef struct loops {
    machine *m;
    const nest *n;
    // Variables, outermost first. -k is a loop over `blocked` in blocks of SUM_BLOCK to the power
    // k.
    int order[MAX_STAGE_VARS + MOST_BLOCK_LOOPS], depth;
    int lane, copies;
    int blocked;
    int *run; // for each line, the level from which it reduces every loop
} loops;

// What differs between the main part of the lanes' loop and its tail.
typedef struct frame {
    int copies;
    rewriter *across;        // for each copy: spreads an expression over its lanes; may be NULL
    const expr *guard;       // which lanes are in range
    const expr **partial;    // by line, then copy
    const expr *begin, *end; // of the block at hand, if there is one
} frame;

static int level_var(const loops *l, int level) {
    return l->order[level] < 0 ? l->blocked : l->order[level];
}

static const expr *spread(const frame *f, int copy, const expr *e) {
    return f->across ? rewrite(&f->across[copy], e) : e;
}

static const expr *guard_accesses(rewriter *r, const expr *e, const expr *const *in) {
    if ((e->kind != X_LOAD && e->kind != X_CHECK) || !(in[0]->varying || in[1]->varying))
        return NULL;
    const expr *guarded[] = {in[0], x_binary(r->pool, OP_AND, in[1], r->context)};
    return x_rebuild(r->pool, e, guarded);
}

// A line of cache that is only partly streamed costs many times an ordinary store.
static bool can_stream(const loops *l, const line *ln) {
    if (!ln->stream || l->lane < 0 || i_stride(ln->index, l->lane) != 1)
        return false;
    int64_t size = dtype_size(ln->to->dtype), unit = l->n->range[l->lane].multiple;
    each_bit (v, ln->index->vars & l->n->vars & ~BIT(l->lane))
        unit = gcd64(unit, i_stride(ln->index, v));
    return unit * size % CACHE_LINE == 0 ||
           l->n->range[l->lane].most * size >= 32 * (int64_t)CACHE_LINE;
}

static bool fills_lines(const loops *l, const frame *f, const line *ln) {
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
    body_add(b, &(stmt){.kind = S_STORE,
                        .to = {ln->to, index},
                        .value = x_cast(p, ln->to->dtype, value),
                        .guard = guard,
                        .accumulate = accumulate,
                        .stream = x_is(guard, 1) && can_stream(l, ln) && fills_lines(l, f, ln)});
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
    const expr *partial = f->partial[i * MOST_COPIES + copy];
    const expr *next =
        factor ? x_fma(p, value, factor, partial) : x_binary(p, ln->combine, partial, value);
    bool across_lanes = l->lane >= 0 && ln->reduced & BIT(l->lane);
    body_assign(l->m->body, partial, across_lanes ? x_where(p, f->guard, next, partial) : next);
    if (ln->running)
        store(l, f, copy, ln, partial, false);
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

static void emit_lane_loop(const loops *l, int level, frame f, const expr *begin, const expr *end) {
    machine *m = l->m;
    pool *p = m->pool;
    range r = l->n->range[l->lane];
    int64_t step = (int64_t)l->copies * m->lanes;
    bool has_tail = m->keep_tails || r.multiple % step != 0;
    const expr *whole = i_div(p, i_mix(p, end, -1, begin), step);
    const expr *middle = has_tail ? i_mix(p, begin, step, whole) : end;
    f.copies = l->copies;
    if (m->keep_tails || r.most >= step)
        emit_lane_part(l, level, f, begin, middle, false);
    f.copies = 1;
    if (has_tail)
        emit_lane_part(l, level, f, middle, end, m->keep_tails || r.multiple % m->lanes != 0);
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
        for (int power = l->order[level]; power < 0; power++)
            step *= SUM_BLOCK;
        f.begin = var = i_var(p, VAR_BLOCK - l->order[level], n->range[v].most);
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
        const expr *outer = f->partial[i * MOST_COPIES + copy];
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
    inner.partial = NEW_ARRAY(p->arena, const expr *, n->lines.count *MOST_COPIES);
    for (int i = 0; i < n->lines.count; i++)
        for (int copy = 0; l->run[i] <= level && copy < count; copy++) {
            const expr *start = x_identity(p, n->lines.at[i].combine, n->lines.at[i].value->dtype);
            inner.partial[i * MOST_COPIES + copy] = body_local(l->m->body, start, l->lane >= 0);
        }
    emit_loop(l, level, inner);
    for (int i = 0; i < n->lines.count; i++) {
        const expr **total = &inner.partial[(ptrdiff_t)i * MOST_COPIES];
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

// Appends `vars` to the order, those that move `address` furthest, or not at all, first.
static void order_by(loops *l, uint64_t vars, const expr *address) {
    while (vars) {
        int next = -1;
        int64_t most = -1;
        each_bit (v, vars) {
            int64_t stride = abs64(i_stride(address, v));
            stride = stride == 0 ? INT64_MAX : stride;
            next = stride > most ? v : next;
            most = max64(most, stride);
        }
        l->order[l->depth++] = next;
        vars &= ~BIT(next);
    }
}

// The loops that every reduction of the nest reduces, or none if they differ.
static uint64_t common_reduction(const nest *n) {
    uint64_t common = 0;
    vec_each (ln, &n->lines) {
        uint64_t reduced = ln->reduced & n->vars;
        if (reduced && common && reduced != common)
            return 0;
        common |= reduced;
    }
    return common;
}

static void order_loops(loops *l) {
    const nest *n = l->n;
    expr_vec exprs = nest_exprs(l->m->pool, n);
    const expr *address = nest_main_address(n, &exprs);
    uint64_t reduced = common_reduction(n), lane = l->lane >= 0 ? BIT(l->lane) : 0;
    order_by(l, n->vars & ~reduced & ~lane, address);
    order_by(l, lane & ~reduced, address);
    order_by(l, reduced & ~lane, address);
    order_by(l, lane & reduced, address);
}

// Several vectors at a time give the processor independent chains to work on.
static int map_copies(const loops *l, int cost) {
    const nest *n = l->n;
    int64_t vectors = n->range[l->lane].most / l->m->lanes, wanted = 1;
    if (cost >= LATENT_COST && vectors * l->m->lanes >= LONG_ROW)
        wanted = 2;
    // A line of cache is prefetched once, and streamed all at once.
    vec_each (at, &n->upcoming)
        wanted = max64(wanted, CACHE_LINE / (l->m->lanes * dtype_size(at->array->dtype)));
    vec_each (ln, &n->lines)
        if (can_stream(l, ln))
            wanted = max64(wanted, CACHE_LINE / (l->m->lanes * dtype_size(ln->to->dtype)));
    return wanted > 1 && vectors >= 4 && cost <= UNROLLED_COST ? 2 : 1;
}

static int choose_copies(const loops *l, int cost) {
    const nest *n = l->n;
    if (l->lane < 0)
        return 1;
    int sums = 0;
    bool across_lanes = false;
    vec_each (ln, &n->lines) {
        sums += (ln->reduced & n->vars) != 0;
        across_lanes |= ln->reduced & BIT(l->lane);
    }
    if (sums == 0)
        return map_copies(l, cost);
    if (across_lanes && n->range[l->lane].most < LONG_ROW)
        return 1;
    int copies = across_lanes ? MOST_COPIES / 2 : MOST_COPIES,
        room = l->m->target->vector_registers / 2;
    while (copies > 1 && (copies * sums > room || copies * cost > UNROLLED_COST * room / 8 ||
                          (int64_t)copies * l->m->lanes > n->range[l->lane].most))
        copies /= 2;
    return (int)max64(copies, 2 * sums <= room ? map_copies(l, cost) : 1);
}

// Puts loops over blocks, and blocks of blocks, around the longest loop that a float sum runs
// through.
static void block_long_sum(loops *l) {
    int longest = -1;
    int64_t most = LONG_SUM;
    for (int level = 0; level < l->depth; level++) {
        int v = l->order[level];
        int64_t steps = l->n->range[v].most / (v == l->lane ? l->copies * l->m->lanes : 1);
        vec_each (ln, &l->n->lines)
            if (ln->reduced & BIT(v) && ln->combine == OP_ADD && dtype_is_float(ln->value->dtype) &&
                !ln->running && steps > most) {
                longest = level;
                most = steps;
            }
    }
    if (longest < 0)
        return;
    l->blocked = l->order[longest];
    for (int power = 1; most > LONG_SUM && power <= MOST_BLOCK_LOOPS; power++) {
        for (int level = l->depth++; level > longest; level--)
            l->order[level] = l->order[level - 1];
        l->order[longest] = -power;
        most /= SUM_BLOCK;
    }
}

// The processor's prefetchers need a long run to get going, and do not cross pages, so short rows
// that lie far apart are fetched by hand.
static void prefetch_rows(const loops *l, nest *n) {
    if (l->lane < 0 || l->depth < 2 || l->order[l->depth - 1] != l->lane)
        return;
    int outer = level_var(l, l->depth - 2);
    expr_vec exprs = nest_exprs(l->m->pool, n);
    vec_each (at, &exprs) {
        const expr *e = *at;
        int64_t stride = e->kind == X_LOAD ? i_stride(e->in[0], outer) : 0;
        int64_t run = n->range[l->lane].most * dtype_size(e->dtype);
        if (stride != IRREGULAR && stride >= 2 * n->range[l->lane].most && run <= SHORT_RUN &&
            n->range[outer].most >= 16 && is_far(l->m, e->array))
            vec_push(l->m->pool->arena, &n->upcoming,
                     (place){.array = e->array,
                             .index = i_offset(l->m->pool, e->in[0],
                                               stride * ceil_div(BYTES_AHEAD, run))});
    }
}

static void clear(machine *m, const nest *n, const line *ln) {
    nest start = nest_of_store(m->pool, "start a reduction", ln->to, ln->index,
                               x_identity(m->pool, ln->combine, ln->to->dtype));
    each_bit (v, n->vars & ~ln->reduced)
        nest_loop(&start, v, n->range[v]);
    nest_emit(m, &start);
}

void nest_emit(machine *m, nest *n) {
    pool *p = m->pool;
    nest_remove_short_loops(m, n);
    lane_choice choice = nest_choose_lanes(m, n);
    if (choice.var >= 0 && !nest_transpose_loads(m, n, choice.var))
        return;
    loops l = {m, n, .lane = choice.var, .blocked = -1,
               .run = NEW_ARRAY(p->arena, int, n->lines.count)};
    order_loops(&l);
    prefetch_rows(&l, n);
    l.copies = choose_copies(&l, choice.cost);
    block_long_sum(&l);
    for (int i = 0; i < n->lines.count; i++) {
        line *ln = &n->lines.at[i];
        ln->overrun &= l.lane >= 0 && i_stride(ln->index, l.lane) == 1;
        for (l.run[i] = l.depth; l.run[i] > 0 && ln->reduced & BIT(level_var(&l, l.run[i] - 1));)
            l.run[i]--;
        if (spills(&l, i) && !ln->adds)
            clear(m, n, ln);
    }
    body_pass(m->body, n->comment);
    emit_level(&l, 0, (frame){.copies = 1, .guard = x_bool(p, true)});
    body_close(m->body);
}
