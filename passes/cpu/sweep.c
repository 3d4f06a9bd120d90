// Stages with the same loops share a sweep, and then a value that one stores and the next loads at
// the same index never leaves its register. Only what a later sweep reads goes to scratch.
#include "passes/cpu/sweep.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/product.h"

static bool can_share(const stage *s) {
    bool plain_reduce = s->kind == STAGE_REDUCE && !s->begin && !dtype_is_half(s->array->dtype);
    return s->kind == STAGE_MAP || plain_reduce;
}

static bool is_forwarded(const stage *writer, const array_use *use) {
    if (!use->load || writer->kind != STAGE_MAP || writer->shares_array ||
        !x_is(use->load->in[1], 1))
        return false;
    vec_each (r, &writer->results)
        if (r->index == use->index)
            return true;
    return false;
}

static bool fits(const group *g, const sweep *w, const stage *s) {
    uint64_t inner = ~(BIT(g->rank) - 1);
    vec_each (at, &w->stages) {
        const stage *member = *at;
        if (!can_share(s) || !can_share(member) || !stage_same_loops(s, member))
            return false;
        // One of the two would have to add to memory for the length of a whole inner loop.
        if (s->along & inner && member->along & inner && s->along != member->along)
            return false;
        vec_each (use, &s->accesses)
            if (use->array == member->array && !is_forwarded(member, use))
                return false;
    }
    return true;
}

static bool writes_for(const sweep *w, const stage *s) {
    vec_each (member, &w->stages)
        vec_each (use, &s->accesses)
            if (use->array == (*member)->array)
                return true;
    return false;
}

void choose_sweep_for(const chooser *c, sweep_vec *sweeps, int number, int first) {
    arena *a = c->m.pool->arena;
    cpu_schedule *schedule = c->schedule;
    stage *s = c->group->stages.at[number];
    int at = sweeps->count - 1;
    while (at > first && !writes_for(&sweeps->at[at], s))
        at--;
    for (at = (int)max64(at, first); at < sweeps->count && !fits(c->group, &sweeps->at[at], s);)
        at++;
    if (at == sweeps->count) {
        vec_push(a, sweeps, (sweep){0});
        schedule->sweeps[at] = (sweep_choice){s->kind == STAGE_SORT ? SWEEP_SORT : SWEEP_LOOPS,
                                              .loops = {UNDECIDED, UNDECIDED}};
    }
    vec_push(a, &sweeps->at[at].stages, s);
    schedule->sweep_of[number] = (uint8_t)at;
    schedule->stage_count++;
    schedule->sweep_count = sweeps->count;
}

void choose_sweeps(const chooser *c) {
    sweep_vec sweeps = {0};
    for (int i = 0; i < c->group->stages.count; i++)
        choose_sweep_for(c, &sweeps, i, 0);
}

sweep_vec sweeps_of(const tiling *t) {
    arena *a = t->m.pool->arena;
    int count = t->schedule->sweep_count;
    sweep_vec sweeps = {NEW_ARRAY(a, sweep, count), count, count};
    for (int i = 0; i < t->group->stages.count; i++)
        vec_push(a, &sweeps.at[t->schedule->sweep_of[i]].stages, t->group->stages.at[i]);
    return sweeps;
}

typedef struct emitter {
    tiling *t;
    const sweep_vec *sweeps;
    const map *partials;

    const sweep *busiest; // if there are several
} emitter;

static bool is_read_later(const emitter *e, const sweep *w, const array *a) {
    for (w++; w < e->sweeps->at + e->sweeps->count; w++)
        vec_each (s, &w->stages)
            vec_each (use, &(*s)->accesses)
                if (use->array == a)
                    return true;
    return false;
}

static bool streams(const tiling *t, const stage *s) {
    return s->kind == STAGE_MAP && tile_streams(t, s);
}

static void add_lines(const emitter *e, const sweep *w, const stage *s, localiser *l, nest *n) {
    tiling *t = e->t;
    pool *p = t->m.pool;
    bool read_later = is_read_later(e, w, s->array);
    bool stored = read_later || !group_is_private(t->group, s->array);
    const map_value *found = map_find(e->partials, (uint64_t)s->array->id);
    const partial *part = found && s->kind == STAGE_REDUCE && s->along & (BIT(t->group->rank) - 1)
                              ? found->constant
                              : NULL;
    bool adds_block = t->block.origin && s->along & BIT(t->group->rank);
    if (stored)
        tile_keep(t, s);
    vec_each (r, &s->results) {
        if (s->kind == STAGE_MAP && !s->shares_array)
            localise_forward(l, s, r);
        if (!stored)
            continue;
        place to = localise_place(l, s->array, r->index);
        vec_push(
            p->arena, &n->lines,
            (line){part ? part->array : to.array,
                   part ? i_add(p, to.index, part->offset) : to.index, localise(l, r->value),
                   localise(l, r->factor), s->combine,
                   .reduced = s->kind == STAGE_SCATTER ? 0 : s->along,
                   .running = s->kind == STAGE_CUMULATIVE,
                   .adds = part || adds_block || (s->kind == STAGE_SCATTER && s->combine == OP_ADD),
                   .stream = !read_later && !t->block.origin && streams(t, s)});
    }
}

static const char *comment_for(arena *a, const nest *n) {
    static const char *const verbs[OP_COUNT + 1] = {[OP_ADD] = "sum",
                                                    [OP_MUL] = "product",
                                                    [OP_MAX] = "maximum",
                                                    [OP_MIN] = "minimum",
                                                    [OP_COUNT] = "map"};
    text comment = {.arena = a};
    bool said[OP_COUNT + 1] = {0};
    vec_each (l, &n->lines) {
        if (!said[l->combine])
            text_printf(&comment, "%s%s", comment.length ? ", " : "", verbs[l->combine]);
        said[l->combine] = true;
    }
    return comment.data;
}

// While one sweep computes from cache, memory would be idle: it fetches the next tile's inputs,
// and the lines that its results will go to.
static void prefetch_next_tile(const tiling *t, const stage *model, localiser *l, nest *n) {
    const group *g = t->group;
    pool *p = t->m.pool;
    int v = g->rank - 1;
    while (v >= 0 && t->schedule->size[v] == g->extent[v])
        v--;
    map seen = {0};
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            const array *a = use->array;
            bool fetches_results = !group_is_private(g, a) && !streams(t, *s);
            if (v < 0 || !stage_same_loops(*s, model) ||
                !(use->load ? !group_writer(g, a) : fetches_results) || use->index->depth > 1 ||
                use->index->vars != stage_vars(model) ||
                a->count * dtype_size(a->dtype) < PREFETCHED_ARRAY * t->m.target->l2_bytes ||
                map_slot(p->arena, &seen, (uint64_t)a->id)->number++)
                continue;
            const expr *next =
                i_offset(p, use->index, t->schedule->size[v] * i_stride(use->index, v));
            vec_push(p->arena, &n->upcoming, (place){.array = a, .index = localise(l, next)});
        }
}

static const sweep *busiest_sweep(const sweep_vec *sweeps) {
    const sweep *busiest = NULL;
    double most = 0;
    vec_each (w, sweeps) {
        double work = group_work(&(group){.stages = w->stages});
        busiest = work > most ? w : busiest;
        most = work > most ? work : most;
    }
    return sweeps->count > 1 ? busiest : NULL;
}

// Whether what one sweep has transposed covers what any other reads.
static bool shares_ranges(const tiling *t, const stage *s) {
    each_bit (v, stage_vars(s))
        if (stops_early(t, s, v))
            return false;
    return t->schedule->kind != CPU_CHAIN;
}

static void emit_nest(const emitter *e, const sweep *w, loops_choice *choice) {
    tiling *t = e->t;
    const stage *first = w->stages.at[0];
    localiser *l = localiser_new(t, first);
    nest n = {.serial = stage_serial_vars(first),
              .begin = localise(l, first->begin),
              .end = localise(l, first->end),
              .mean_segment = stage_mean_segment(first),
              .widens_loads = t->block.origin != NULL,
              .transposed = shares_ranges(t, first) ? &t->transposed : NULL};
    for (int v = 0; v < first->var_count; v++)
        nest_loop(&n, v, tile_range(t, first, v));
    if (w == e->busiest)
        prefetch_next_tile(t, first, l, &n);
    vec_each (s, &w->stages)
        add_lines(e, w, *s, l, &n);
    n.comment = comment_for(t->m.pool->arena, &n);
    if (n.lines.count)
        nest_emit_as(&t->m, &n, choice);
}

static void emit_sort(tiling *t, const stage *s) {
    pool *p = t->m.pool;
    body *b = t->m.body;
    const result *r = &s->results.at[0];
    int along = next_bit(s->along, 0), open = 0;
    range row = tile_range(t, s, along);
    const expr *at = range_var(p, along, row);
    localiser *l = localiser_new(t, s);
    tile_keep(t, s);
    each_bit (v, stage_vars(s) & ~s->along) {
        range rows = tile_range(t, s, v);
        if (rows.most > 1)
            body_for(b, range_var(p, v, rows), i_const(p, 0), rows.count, 1);
        open += rows.most > 1;
    }
    array *keys = body_scratch(b, r->value->dtype, 2 * row.most);
    array *positions = body_scratch(b, FRIT_I64, 2 * row.most);
    place to = localise_place(l, s->array, r->index);
    nest fill = nest_of_store(p, "sort keys", keys, at, localise(l, r->value));
    nest copy = nest_of_store(p, "sorted positions", to.array, to.index,
                              x_load(p, positions, at, x_bool(p, true)));
    nest_loop(&fill, along, row);
    range wanted = row;
    wanted.count = s->wanted == row.most ? row.count : i_const(p, s->wanted);
    wanted.multiple = s->wanted;
    nest_loop(&copy, along, wanted);
    nest_emit(&t->m, &fill);
    body_add(b, &(stmt){.kind = S_SORT,
                        .from = {keys, i_const(p, 0)},
                        .to = {positions, i_const(p, 0)},
                        .rows = row.count,
                        .columns = wanted.count});
    nest_emit(&t->m, &copy);
    while (open--)
        body_close(b);
}

void emit_sweeps(tiling *t, const sweep_vec *sweeps, const map *partials) {
    emitter e = {t, sweeps, partials, busiest_sweep(sweeps)};
    vec_each (w, sweeps) {
        sweep_choice *choice = &t->schedule->sweeps[w - sweeps->at];
        switch (choice->kind) {
        case SWEEP_LOOPS: emit_nest(&e, w, &choice->loops); break;
        case SWEEP_PRODUCT:
        case SWEEP_PACKED: product_emit(t, w->stages.at[0], choice); break;
        case SWEEP_SORT: emit_sort(t, w->stages.at[0]); break;
        }
    }
}

void emit_sweep(tiling *t, const sweep_vec *sweeps, int number, const map *partials) {
    emit_nest(&(emitter){t, sweeps, partials}, &sweeps->at[number],
              &t->schedule->sweeps[number].loops);
}
