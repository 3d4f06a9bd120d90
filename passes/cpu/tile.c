// From a stage's variables and arrays to a tile's. An address in a private array is taken apart
// into digits, the tile's origin comes off those of the grid, and the rest is put together again
// with the strides of scratch. Index simplification sees to it that none of this is left to do at
// run time.
#include "passes/cpu/tile.h"
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/stage/limit.h"

// A stage that stops early may have nothing in a tile. So it has a loop even where tiles are 1
// long.
static range own_part(const tiling *t, const stage *s, int v) {
    pool *p = t->m.pool;
    int64_t most = t->range[v].most;
    const expr *count = limit_clamp(p, i_mix(p, s->limit[v], -1, t->origin[v]), 0, most);
    return range_limited(&t->m, count, max64(most, 2));
}

static bool in_block(const tiling *t, const stage *s) {
    return t->block.origin && group_has_columns(t->group, s);
}

int tile_open_blocks(tiling *t, const expr *begin, range columns) {
    int64_t size = t->schedule->block;
    t->block.origin = i_var(t->m.pool, VAR_ORIGIN + t->group->rank, columns.most);
    body_for(t->m.body, t->block.origin, begin, columns.count, size);
    t->block.range = range_part(&t->m, columns, t->block.origin, size);
    return 1;
}

void tile_close_blocks(tiling *t, int open) {
    t->block.origin = NULL;
    while (open--)
        body_close(t->m.body);
}

range tile_range(const tiling *t, const stage *s, int v) {
    if (v < t->group->rank)
        return stops_early(t, s, v) ? own_part(t, s, v) : t->range[v];
    if (v > t->group->rank || !in_block(t, s))
        return range_limited(&t->m, s->limit[v], s->extent[v]);
    range block = t->block.range;
    if (!s->limit[v])
        return block;
    pool *p = t->m.pool;
    const expr *left = limit_clamp(p, i_mix(p, s->limit[v], -1, t->block.origin), 0, block.most);
    return (range){limit_min(p, block.count, left), block.most, 1};
}

static bool in_grid(const tiling *t, const digit *d) {
    return d->var >= 0 && d->var < t->group->rank;
}

// The array's own order, but with a strip's variable innermost.
static int64_t pack_digits(const tiling *t, scratch_array *l) {
    int64_t count = 1;
    for (int turn = 0; turn < 2; turn++)
        vec_each (d, &l->digits)
            if ((in_grid(t, d) && d->var == t->schedule->strip) == (turn == 0)) {
                d->scratch_stride = count;
                count *= in_grid(t, d) ? t->schedule->size[d->var] : d->extent;
            }
    return count;
}

scratch_array *tile_place(tiling *t, const stage *s, frit_dtype dtype, const int64_t *strides,
                          int64_t count) {
    arena *a = t->m.pool->arena;
    scratch_array *l = NEW(a, scratch_array);
    l->digits = stage_digits(a, s);
    for (int i = 0; strides && i < l->digits.count; i++)
        l->digits.at[i].scratch_stride = strides[l->digits.at[i].var];
    array *scratch = body_scratch(t->m.body, dtype, strides ? count : pack_digits(t, l));
    scratch->low = s->array->low;
    scratch->high = s->array->high;
    l->scratch = scratch;
    map_slot(a, &t->in_scratch, (uint64_t)s->array->id)->constant = l;
    return l;
}

// An ordinary store first reads its line. A long product's stores all come at the end of its tile,
// where no work hides that wait.
static bool is_long_product(const tiling *t) {
    if (t->schedule->kind != CPU_PRODUCT || t->m.general)
        return false;
    vec_each (s, &t->group->stages)
        if ((*s)->kind == STAGE_CONTRACT && stage_count(*s, (*s)->along) > SHALLOW_DEPTH)
            return true;
    return false;
}

bool tile_streams(const tiling *t, const stage *s) {
    const target *cpu = t->m.target;
    bool ends_product = is_long_product(t);
    bool can_prefetch = false; // the results' cache lines, during another sweep
    vec_each (other, &t->group->stages)
        can_prefetch |= (*other)->kind != STAGE_MAP && !ends_product;
    bool gains = s->array->is_output && !(cpu->slow_streaming && can_prefetch);
    int64_t least = !gains ? STREAMED_TEMPORARY : ends_product ? STREAMED_PRODUCT : STREAMED_OUTPUT;
    return !s->shares_array && !stage_limited_vars(s) &&
           s->array->count * dtype_size(s->array->dtype) >= least * cpu->l2_bytes;
}

void tile_keep(tiling *t, const stage *s) {
    if (group_is_private(t->group, s->array) && !tile_scratch(t, s->array))
        tile_place(t, s, s->array->dtype, NULL, 0);
}

const scratch_array *tile_scratch(const tiling *t, const array *a) {
    const map_value *found = map_find(&t->in_scratch, (uint64_t)a->id);
    return found ? found->constant : NULL;
}

static const expr *scratch_index(const tiling *t, const scratch_array *l, const expr *address) {
    pool *p = t->m.pool;
    const expr *index = i_const(p, 0);
    vec_each (d, &l->digits) {
        const expr *at = d == &vec_last(&l->digits) ? i_div(p, address, d->stride)
                                                    : i_digit(p, address, d->stride, d->extent);
        if (in_grid(t, d))
            at = i_mix(p, i_var(p, d->var, d->extent), -1, t->origin[d->var]);
        else if (l->is_one_block && d->var == t->group->rank)
            at = i_mix(p, i_var(p, d->var, d->extent), -1, t->block.origin);
        index = i_mix(p, index, d->scratch_stride, at);
    }
    return index;
}

static const expr *load_from_scratch(rewriter *r, const expr *e, const expr *const *in) {
    const tiling *t = r->context;
    const scratch_array *l = e->kind == X_LOAD ? tile_scratch(t, e->array) : NULL;
    if (!l)
        return NULL;
    return x_cast(r->pool, e->dtype,
                  x_load(r->pool, l->scratch, scratch_index(t, l, in[0]), in[1]));
}

localiser *localiser_new(const tiling *t, const stage *s) {
    pool *p = t->m.pool;
    localiser *l = NEW(p->arena, localiser);
    l->tiling = t;
    for (int v = 0; v < t->group->rank; v++)
        l->vars[v] = i_add(p, t->origin[v], range_var(p, v, tile_range(t, s, v)));
    if (in_block(t, s))
        l->vars[t->group->rank] =
            i_add(p, t->block.origin, range_var(p, t->group->rank, t->block.range));
    l->to_scratch = (rewriter){p, .rule = load_from_scratch, .context = (void *)t};
    l->to_tile = (rewriter){.pool = p, .vars = l->vars};
    return l;
}

const expr *localise(localiser *l, const expr *e) {
    return rewrite(&l->to_tile, rewrite(&l->to_scratch, e));
}

void localise_forward(localiser *l, const stage *s, const result *r) {
    pool *p = l->tiling->m.pool;
    rewrite_as(&l->to_scratch, x_load(p, s->array, r->index, x_bool(p, true)),
               rewrite(&l->to_scratch, r->value));
}

place localise_place(localiser *l, const array *a, const expr *index) {
    const scratch_array *in_scratch = tile_scratch(l->tiling, a);
    index = rewrite(&l->to_scratch, index);
    if (in_scratch)
        index = scratch_index(l->tiling, in_scratch, index);
    return (place){.array = in_scratch ? in_scratch->scratch : a,
                   .index = rewrite(&l->to_tile, index)};
}
