// Fusion takes the stages last to first. Each tries the group that first needs its array, which
// saves writing and reading that; then a group that reads the same large array, which saves reading
// it twice; then the next group if both are small, which saves a launch.
//
// Joining keeps the grid variables that the stage can pair with its own, and gives up the rest. That
// is the price: a coarser grid has larger tiles and fewer of them, and it is refused when a tile
// would fall out of cache or the work could no longer be shared. A stage only ever moves later, and
// never past a reader, so there can be no cycles.
#include "passes/fuse.h"

#include "base/integer.h"
#include "ir/index.h"

enum {
    MOST_STAGES = 96,
    FEWEST_TILES = 4,
    STREAM_RUN = 256,   // elements in a row that keep the prefetchers going
    CACHED_RUN = 32,    // and that fill vectors
    NARROW_PRODUCT = 128, // see product_refusal
    PRODUCT_ROWS = 32,
};

// Groups are numbered from 1, in the order they are made: the higher, the earlier it runs.
typedef struct array_facts {
    int earliest, latest; // of the groups that use it
    bool escapes;         // an output, or the base of another array
} array_facts;

typedef struct fuser {
    pool *pool;
    const target *target;
    bool early_checks;
    group_vec groups;
    array_facts *arrays;
} fuser;

static bool loads_from(const array_use *use, const array *a) { return use->load && use->array == a; }

// Whether the address `index` has variable `v` as a digit, so that the address tells its value.
static bool is_digit(pool *p, const expr *index, int64_t stride, int v, int64_t extent) {
    return i_digit(p, index, stride, extent) == i_var(p, v, extent);
}

// The stride at which all of the group's loads of `a` have grid variable `v`, or 0.
static int64_t shared_stride(pool *p, const group *g, const array *a, int v) {
    int64_t stride = 0;
    vec_each(s, &g->stages)
        vec_each(use, &(*s)->accesses) {
            if (!loads_from(use, a))
                continue;
            stride = stride ? stride : i_stride(use->index, v);
            if (stride <= 0 || stride == IRREGULAR || !is_digit(p, use->index, stride, v, g->extent[v]))
                return 0;
        }
    return stride;
}

static const expr *address_in(const stage *s, const array *a) {
    vec_each(use, &s->accesses)
        if (use->array == a)
            return use->index;
    return NULL;
}

// A variable of `s`, split out of a longer one if need be, that has `stride` and `extent` in `a`.
static int carve_var(pool *p, stage *s, const array *a, int64_t stride, int64_t extent,
                     uint64_t taken) {
    each_bit(v, stage_grid_vars(s) & ~taken) {
        int64_t own = i_stride(address_in(s, a), v);
        if (own <= 0 || own == IRREGULAR || stride % own != 0 ||
            s->extent[v] % (stride / own * extent) != 0 || s->var_count + 2 > MAX_STAGE_VARS)
            continue;
        if (stride > own)
            stage_split(p, s, v, stride / own);
        int carved = s->extent[v] > extent ? stage_split(p, s, v, extent) : v;
        vec_each(r, &s->results)
            if (a == s->array && !is_digit(p, r->index, stride, carved, extent))
                return -1;
        return carved;
    }
    return -1;
}

// `g` with a copy of `s`, on the part of the grid that they address `a` alike by. `a` may be NULL.
static group *joined(pool *p, const group *g, const stage *s, const array *a) {
    stage *added = stage_copy(p, s);
    if (a)
        stage_join_all(p, added, 0);
    group *result = NEW(p->arena, group);
    int kept[MAX_STAGE_VARS], paired[MAX_STAGE_VARS];
    uint64_t taken = 0;
    for (int v = 0; a && v < g->rank; v++) {
        int64_t stride = shared_stride(p, g, a, v);
        int own = stride ? carve_var(p, added, a, stride, g->extent[v], taken) : -1;
        if (own < 0)
            continue;
        taken |= BIT(own);
        result->extent[result->rank] = g->extent[v];
        paired[result->rank] = own;
        kept[result->rank++] = v;
    }
    stage_bring_forward(p, added, paired, result->rank);
    vec_push(p->arena, &result->stages, added);
    bool renumbered = result->rank && kept[result->rank - 1] != result->rank - 1;
    vec_each(member, &g->stages) {
        stage *copy = renumbered ? stage_copy(p, *member) : *member;
        if (renumbered)
            stage_bring_forward(p, copy, kept, result->rank);
        vec_push(p->arena, &result->stages, copy);
    }
    result->boundary = g->boundary;
    return result;
}

static int count_inputs(arena *a, const stage *s, map *seen) {
    int inputs = 0;
    vec_each(use, &s->accesses)
        if (map_slot(a, seen, (uint64_t)use->array->id)->number++ == 0)
            inputs += use->array->space == SPACE_VALUE ? 1 : ARRAY_INPUTS;
    return inputs;
}

// What rules out joining whatever the grid is, or NULL.
static const char *obstacle(const fuser *f, const group *g, const stage *s) {
    map seen = {0};
    int size = s->size, inputs = count_inputs(f->pool->arena, s, &seen);
    vec_each(at, &g->stages) {
        const stage *member = *at;
        if (member->base == s->array)
            return "its result is then changed in place";
        if (f->early_checks && s->has_check && !member->has_check)
            return "its check comes before anything is overwritten";
        size += member->size;
        inputs += count_inputs(f->pool->arena, member, &seen);
    }
    if (size > 2 * MAX_STAGE_SIZE || inputs > 2 * MAX_STAGE_INPUTS || g->stages.count == MOST_STAGES)
        return "one kernel would be too large";
    return NULL;
}

static const char *cache_refusal(const fuser *f, const group *g) {
    const target *t = f->target;
    int64_t cache = t->isa == ISA_CUDA ? 2 * t->l1_bytes : t->l2_bytes, tile[MAX_STAGE_VARS];
    uint64_t streamed = group_contiguous_vars(g, cache), contiguous = group_contiguous_vars(g, 0);
    double tiles = 1;
    for (int v = 0; v < g->rank; v++) {
        int64_t run = streamed & BIT(v) ? STREAM_RUN : contiguous & BIT(v) ? CACHED_RUN : 1;
        tile[v] = min64(run, g->extent[v]);
        tiles *= (double)ceil_div(g->extent[v], tile[v]);
    }
    if (group_footprint(f->pool->arena, g, tile) > 2 * (double)cache)
        return "a tile of one kernel would not stay in cache";
    if (tiles < FEWEST_TILES && group_work(g) > FEWEST_TILES * SMALL_WORK)
        return "one kernel could not be shared among threads";
    return NULL;
}

// A contraction is fast if the grid has all of its result's variables, so that tiles can be square.
// It is also fast with a strip of rows for a tile, if the other factor, which every strip reads in
// full, is narrow; then what passes between two contractions is never stored whole.
static const char *product_refusal(const fuser *f, const group *g, const stage *first) {
    uint64_t grid = BIT(g->rank) - 1, strip = 0;
    bool square = !(stage_vars(first) & ~first->along & ~grid);
    vec_each(at, &g->stages) {
        const stage *s = *at;
        if (s->kind != STAGE_CONTRACT) {
            if (square && stage_count(s, ~grid) > CACHED_RUN)
                return "its user has long loops of its own";
            continue;
        }
        uint64_t left = stage_side(s, false), right = stage_side(s, true);
        uint64_t whole = (left | right) & ~grid, tiled = (left | right) & grid;
        if (square ? whole || (left != stage_side(first, false) && left != stage_side(first, true))
                   : tiled && min64(stage_count(s, whole), stage_count(s, s->along)) > NARROW_PRODUCT)
            return "the contraction needs tiles of another shape";
        if (!square && (left & grid) && (right & grid))
            return "the contraction needs tiles of another shape";
        strip |= tiled;
    }
    if (square)
        return NULL;
    if (!strip)
        return cache_refusal(f, g);
    int64_t rows = stage_count(first, strip), strips = stage_count(first, grid) / PRODUCT_ROWS;
    if (__builtin_popcountll(strip) > 1 || rows < PRODUCT_ROWS || strips < 2 * (int64_t)FEWEST_TILES)
        return "the contraction would have too few tiles";
    return NULL;
}

// Why the group is worse than its parts, or NULL.
static const char *refusal(const fuser *f, const group *g) {
    bool is_small = group_work(g) <= SMALL_WORK;
    if (g->rank == 0)
        return is_small ? NULL : "its user reads across the whole of it";
    const stage *product = NULL;
    vec_each(s, &g->stages) {
        if ((*s)->kind == STAGE_SCATTER)
            return "a scatter shares out its work in its own way";
        product = !product && (*s)->kind == STAGE_CONTRACT ? *s : product;
    }
    if (product)
        return product_refusal(f, g, product);
    return is_small ? NULL : cache_refusal(f, g);
}

static bool has_product(const group *g) {
    vec_each(s, &g->stages)
        if ((*s)->kind == STAGE_CONTRACT)
            return true;
    return false;
}

// Puts `s` in group `number` and returns NULL, or says why not.
static const char *try_join(fuser *f, int number, const stage *s, const array *through) {
    group **g = &f->groups.at[number - 1];
    const char *why = obstacle(f, *g, s);
    if (why)
        return why;
    bool is_small = group_work(*g) + stage_work(s) <= SMALL_WORK;
    if (!through && !is_small)
        return "its user needs all of it first";
    group *larger = joined(f->pool, *g, s, through);
    if (through != s->array && !is_small && has_product(larger) && larger->rank < (*g)->rank)
        return "the contraction needs tiles of another shape";
    why = refusal(f, larger);
    if (why && is_small) {
        larger = joined(f->pool, *g, s, NULL);
        why = NULL;
    }
    if (!why)
        *g = larger;
    return why;
}

// Whether `s` reads much of a large array once, so that sharing the read is worth a lot.
static bool is_main_input(const fuser *f, const stage *s, const array_use *use) {
    int64_t count = min64(stage_count(s, use->index->vars), use->array->count);
    return use->load && s->kind != STAGE_CONTRACT && (double)count * 4 >= s->points &&
           count * dtype_size(use->array->dtype) > f->target->l1_bytes;
}

static int place_stage(fuser *f, stage *s) {
    int user = f->arrays[s->array->id].earliest, newest = f->groups.count;
    const char *why = s->reason;
    if (user) {
        why = try_join(f, user, s, s->shares_array ? NULL : s->array);
        if (!why)
            return user;
    }
    vec_each(use, &s->accesses) {
        int sibling = f->arrays[use->array->id].earliest;
        if (sibling > user && is_main_input(f, s, use) && !try_join(f, sibling, s, use->array))
            return sibling;
    }
    if (newest > user && !try_join(f, newest, s, NULL))
        return newest;
    group *g = group_of(f->pool, s);
    g->boundary = why;
    vec_push(f->pool->arena, &f->groups, g);
    return f->groups.count;
}

static void note_use(fuser *f, const array *a, int number) {
    array_facts *facts = &f->arrays[a->id];
    facts->earliest = (int)max64(facts->earliest, number);
    facts->latest = facts->latest ? (int)min64(facts->latest, number) : number;
}

static void finish_group(fuser *f, group *g) {
    group_join_vars(f->pool, g);
    vec_each(s, &g->stages) {
        const array_facts *facts = &f->arrays[(*s)->array->id];
        if (facts->earliest == facts->latest && !facts->escapes && !group_is_private(g, (*s)->array))
            vec_push(f->pool->arena, &g->private_arrays, (*s)->array);
    }
}

group_vec fuse_stages(pool *p, const staged_graph *cut, const target *t, bool early_checks) {
    fuser f = {p, t, early_checks, .arrays = NEW_ARRAY(p->arena, array_facts, p->arrays)};
    for (int i = 0; i < cut->output_count; i++)
        if (cut->outputs[i])
            f.arrays[cut->outputs[i]->id].escapes = true;
    for (int i = cut->stages.count - 1; i >= 0; i--) {
        stage *s = cut->stages.at[i];
        int number = place_stage(&f, s);
        vec_each(use, &s->accesses)
            note_use(&f, use->array, number);
        if (s->base) {
            note_use(&f, s->base, number);
            f.arrays[s->base->id].escapes = f.arrays[s->array->id].escapes = true;
        }
    }
    group_vec ordered = {0};
    for (int i = f.groups.count - 1; i >= 0; i--) {
        finish_group(&f, f.groups.at[i]);
        vec_push(p->arena, &ordered, f.groups.at[i]);
    }
    return ordered;
}
