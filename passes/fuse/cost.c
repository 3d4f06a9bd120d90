// The price of fusion. A group saves the traffic of every array that it keeps in scratch or reads
// once for several stages, and repeats no work, so it is worth having unless its grid is too
// coarse: unless the smallest useful tile falls out of cache or reads memory in short runs, or
// there are too few tiles to share out.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/fuse/fuse.h"
#include "passes/stage/packed.h"

static int readers_of(const group *g, const array *a) {
    int count = 0;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses)
            count += use->array == a;
    return count;
}

// Whether a tile would reduce a few columns of a large array, all the way down, for no second use.
// Alone, that stage streams whole rows, which is twice as fast.
static bool reads_narrow_columns(const target *t, const group *g) {
    uint64_t grid = BIT(g->rank) - 1;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            const array *a = use->array;
            if ((*s)->kind != STAGE_REDUCE || a->count * dtype_size(a->dtype) < t->l2_bytes ||
                stage_count(*s, use->index->vars & (*s)->along & ~grid) < MANY_ROWS)
                continue;
            each_bit (v, use->index->vars & grid)
                if (i_stride(use->index, v) == 1 && g->extent[v] > STREAM_RUN &&
                    readers_of(g, a) == 1)
                    return true;
        }
    return false;
}

// The same for a matrix times a vector, if a tile would take a few terms from every row.
static bool reads_short_rows(const target *t, const group *g) {
    uint64_t grid = BIT(g->rank) - 1;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            const array *a = use->array;
            if ((*s)->kind != STAGE_REDUCE || !(*s)->results.at[0].factor ||
                a->count * dtype_size(a->dtype) < STREAMED_WEIGHT * t->l1_bytes ||
                stage_count(*s, use->index->vars & ~grid & ~(*s)->along) < MANY_ROWS)
                continue;
            each_bit (v, use->index->vars & grid & (*s)->along)
                if (i_stride(use->index, v) == 1 && readers_of(g, a) == 1)
                    return true;
        }
    return false;
}

static const char *cache_refusal(arena *a, const target *t, const group *g) {
    int64_t cache = t->isa == ISA_CUDA ? 2 * t->l1_bytes : t->l2_bytes, tile[MAX_STAGE_VARS];
    uint64_t streamed = group_contiguous_vars(g, cache), contiguous = group_contiguous_vars(g, 0);
    double tiles = 1;
    for (int v = 0; v < g->rank; v++) {
        int64_t run = streamed & BIT(v) ? STREAM_RUN : contiguous & BIT(v) ? CACHED_RUN : 1;
        tile[v] = min64(run, g->extent[v]);
        tiles *= (double)ceil_div(g->extent[v], tile[v]);
    }
    if (group_footprint(a, g, tile) > 2 * (double)cache)
        return "a tile of one kernel would not stay in cache";
    if (tiles < FEWEST_TILES && group_work(g) > FEWEST_TILES * SMALL_WORK)
        return "one kernel could not be shared among threads";
    if (t->isa != ISA_CUDA && (reads_narrow_columns(t, g) || reads_short_rows(t, g)))
        return "one kernel would read a large array in short runs";
    return NULL;
}

static bool is_plain(const expr *factor) {
    factor = factor->kind == X_OP && factor->op == OP_CAST ? factor->in[0] : factor;
    return factor->kind == X_LOAD && x_is(factor->in[1], 1);
}

// A contraction is fast if the grid has all of its result's variables, so that tiles can be square.
// It is also fast with a strip of rows for a tile, if the other factor, which every strip reads in
// full, is narrow and needs no computing; then what passes between two contractions is never stored
// whole.
static const char *product_refusal(arena *a, const target *t, const group *g, const stage *first) {
    uint64_t grid = BIT(g->rank) - 1, strip = 0;
    bool square = !(stage_vars(first) & ~first->along & ~grid);
    vec_each (at, &g->stages) {
        const stage *s = *at;
        if (s->kind != STAGE_CONTRACT) {
            if (square && stage_count(s, ~grid) > CACHED_RUN)
                return "its user has long loops of its own";
            continue;
        }
        uint64_t left = stage_side(s, false), right = stage_side(s, true);
        uint64_t whole = (left | right) & ~grid, tiled = (left | right) & grid;
        if (square
                ? whole || (left != stage_side(first, false) && left != stage_side(first, true))
                : tiled && min64(stage_count(s, whole), stage_count(s, s->along)) > NARROW_PRODUCT)
            return "the contraction needs tiles of another shape";
        const expr *shared = left & grid ? s->results.at[0].factor : s->results.at[0].value;
        if (!square && tiled && (((left & grid) && (right & grid)) || !is_plain(shared)))
            return "the contraction needs tiles of another shape";
        strip |= tiled;
    }
    if (square)
        return NULL;
    if (!strip)
        return cache_refusal(a, t, g);
    int64_t rows = stage_count(first, strip), strips = stage_count(first, grid) / PRODUCT_ROWS;
    if (__builtin_popcountll(strip) > 1 || rows < PRODUCT_ROWS ||
        strips < 2 * (int64_t)FEWEST_TILES)
        return "the contraction would have too few tiles";
    return NULL;
}

// Products with packed weights share a grid with each other and with the work on their results. It
// must have all their variables, and keep whole the columns that are interleaved.
static const char *packed_refusal(pool *p, const group *g) {
    uint64_t grid = BIT(g->rank) - 1;
    packed_product first = {.column = -1}, own;
    vec_each (at, &g->stages) {
        const stage *s = *at;
        if (!stage_is_product(s) && stage_count(s, ~grid) > CACHED_RUN)
            return "its user has long loops of its own";
        if (!stage_is_product(s))
            continue;
        bool fits = s->kind == STAGE_PACKED && (stage_vars(s) & ~s->along) == grid &&
                    find_packed_product(p, s, &own);
        first = fits && first.column < 0 ? own : first;
        if (!fits || own.column != first.column || own.row != first.row)
            return "the contraction needs tiles of another shape";
    }
    return NULL;
}

const char *group_refusal(pool *p, const target *t, const group *g) {
    arena *a = p->arena;
    bool is_small = group_work(g) <= SMALL_WORK;
    if (g->rank == 0)
        return is_small ? NULL : "its user reads across the whole of it";
    const stage *product = NULL;
    bool packed = false;
    vec_each (s, &g->stages) {
        if ((*s)->kind == STAGE_SCATTER)
            return "a scatter shares out its work in its own way";
        packed |= (*s)->kind == STAGE_PACKED;
        product = !product && (*s)->kind == STAGE_CONTRACT ? *s : product;
    }
    if (packed)
        return packed_refusal(p, g);
    if (product)
        return product_refusal(a, t, g, product);
    return is_small ? NULL : cache_refusal(a, t, g);
}
