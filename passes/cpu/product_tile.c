// The shape of a contraction's work: which factor goes across lanes, and how large a tile is. The
// sizes follow from the registers and caches: a register tile keeps most registers as accumulators,
// and the panel and the results stay in L2. Where both factors must be packed, tiles are square.
// Where the rows can be read as they lie, reading them again is nearly free, so tiles are tall and
// narrow: the panel is packed fewer times, and it is short work for the prefetchers.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/panels.h"
#include "passes/cpu/product.h"

#include <math.h>

// One way round to take a contraction.
typedef struct candidate {
    product shape;
    product_choice how;
    bool tall;         // many rows by few columns in a tile
    bool short_blocks; // the sum is cut so that a register tile's panel stays in L1
} candidate;

static bool suits_tall_tiles(const chooser *c, const stage *s, const product *p) {
    return broadcasts_in_place(&c->m, p, p->broadcast, s->extent) &&
           side_stride(&p->depth, s->extent, p->broadcast->in[0]) == 1 &&
           is_unguarded_load(p->panel) && p->columns.count == 1 &&
           stage_count(s, s->along) >= BLOCK_DEPTH &&
           stage_count(s, p->rows.mask) >= 2 * (int64_t)TALL_COLUMNS;
}

// As a convolution's weights are: read where they lie, by every tile.
static bool has_cached_rows(const chooser *c, const stage *s, const product *p) {
    return broadcasts_in_place(&c->m, p, p->broadcast, s->extent) && p->depth.count > 1 &&
           p->broadcast->array->count * dtype_size(p->broadcast->dtype) <= c->m.target->l2_bytes;
}

// Short blocks keep a wide panel in L1. But they read the rows in short runs, which costs more than
// that gains if the rows lie in place and are few, or come from memory.
static bool repays_short_blocks(const chooser *c, const stage *s, const product *p) {
    int64_t rows = stage_count(s, p->rows.mask);
    if (p->rows.limited)
        return false;
    if (!broadcasts_in_place(&c->m, p, p->broadcast, s->extent))
        return rows >= CHUNK_ROWS;
    int64_t bytes = rows * stage_count(s, s->along) * dtype_size(p->broadcast->dtype);
    return rows >= FEWEST_NEAR_ROWS && bytes <= MOST_NEAR_ROWS * c->m.target->l2_bytes;
}

static candidate oriented(const chooser *c, const stage *s, bool second_across) {
    const target *cpu = c->m.target;
    product shape = product_of(&c->m, s, second_across);
    int vectors = cpu->vector_registers >= 32 ? 2 * TILE_VECTORS : TILE_VECTORS;
    int64_t width = (int64_t)vectors * cpu->vector_bytes;
    int64_t fits_l1 = cpu->l1_bytes * REVISITED_QUARTERS / 4 / width;
    bool in_strip = c->schedule->strip != NO_AXIS;
    bool short_blocks = width >= WIDE_PANEL && fits_l1 >= NEAR_DEPTH &&
                        stage_count(s, s->along) > fits_l1 && repays_short_blocks(c, s, &shape);
    bool tall = !in_strip && !short_blocks && suits_tall_tiles(c, s, &shape);
    bool near = in_strip || short_blocks || has_cached_rows(c, s, &shape);
    int depth = tall ? TALL_DEPTH : (int)max64(fits_l1, near ? LEAST_DEPTH : BLOCK_DEPTH);
    return (candidate){
        shape, {second_across, TILE_ROWS, vectors, depth, CHUNK_ROWS}, tall, short_blocks};
}

// Cycles for each element to bring `factor` into scratch, with `lane` across lanes.
static double packing_cycles(const chooser *c, const stage *s, const expr *factor, int lane) {
    const expr *address = first_address(c->m.pool, factor, factor->vars);
    int64_t lanes = c->m.lanes, extent = s->extent[lane];
    double for_vector = i_stride(address, lane) == 1 ? COPY_CYCLES
                        : factor->kind == X_LOAD     ? TRANSPOSE_CYCLES
                                                     : LANE_ACCESS_COST * (double)lanes;
    return for_vector * (double)ceil_div(extent, lanes) / (double)extent;
}

// Cycles for each element of the two factors, each time that a tile needs it.
static double panel_cycles(const chooser *c, const stage *s, const candidate *way) {
    const product *p = &way->shape;
    return way->how.prepacked ? STREAM_CYCLES / c->m.lanes
                              : packing_cycles(c, s, p->panel, p->columns.var[0]);
}

static double row_cycles(const chooser *c, const stage *s, const product *p) {
    if (broadcasts_in_place(&c->m, p, p->broadcast, s->extent))
        return 2.0 / c->m.lanes;
    double by_rows = packing_cycles(c, s, p->broadcast, p->rows.var[0]);
    double by_depth = packing_cycles(c, s, p->broadcast, p->depth.var[0]);
    return by_rows < by_depth ? by_rows : by_depth;
}

// A step of the sum is its multiply-adds, two a cycle unless too few accumulators make them wait,
// and packing each factor once for every tile that needs it.
static double product_cycles(const chooser *c, const stage *s, const candidate *way) {
    const product *p = &way->shape;
    int64_t lanes = c->m.lanes;
    int64_t columns = stage_count(s, p->columns.mask), rows = stage_count(s, p->rows.mask);
    double vectors = (double)ceil_div(columns, lanes);
    double step =
        (vectors < 2 ? LONE_VECTOR_COST : vectors) * (double)max64(rows, 4) / 2 +
        panel_cycles(c, s, way) * (double)columns * (double)ceil_div(rows, USUAL_TILE_SIDE) +
        row_cycles(c, s, p) * (double)rows * (double)ceil_div(columns, USUAL_TILE_SIDE);
    bool transposed = i_stride(s->results.at[0].index, p->columns.var[0]) != 1;
    return step * (double)stage_count(s, s->along) +
           (transposed ? RESULT_TRANSPOSE_CYCLES * vectors * (double)rows : 0);
}

// Only a product's own sum is the same whatever the tiles are.
static bool tiles_change_no_sum(const group *g) {
    vec_each (s, &g->stages)
        if ((*s)->kind != STAGE_MAP && (*s)->kind != STAGE_CONTRACT)
            return false;
    return true;
}

// A general kernel has its result's rows across lanes at any size, unless that is far slower. It
// adds in the blocks of the `best` way.
static candidate general_way(const chooser *c, const stage *s, candidate best, candidate other) {
    bool is_usual = i_stride(s->results.at[0].index, other.shape.columns.var[0]) == 1;
    if (!is_usual || !tiles_change_no_sum(c->group) || best.shape.depth.count > 1 ||
        product_cycles(c, s, &other) > GENERAL_SLOWDOWN * product_cycles(c, s, &best))
        return best;
    other.how.block_depth = best.how.block_depth;
    return other;
}

static candidate best_way(const chooser *c, const stage *s) {
    if (c->schedule->strip != NO_AXIS)
        for (int second = 0; second < 2; second++)
            if (stage_side(s, second) & BIT(c->schedule->strip))
                return oriented(c, s, second);
    candidate ways[] = {oriented(c, s, false), oriented(c, s, true)};
    int best = product_cycles(c, s, &ways[0]) >= product_cycles(c, s, &ways[1]);
    return c->schedule->general ? general_way(c, s, ways[best], ways[!best]) : ways[best];
}

// Where a vector is a cache line, the panel streams from L2 or beyond. A tile that is narrow and
// tall takes less of it for each multiplication, and one that has all the rows takes it only once.
// A panel in short blocks is read from L1, so its tile stays wide.
static void shape_for_streaming(const chooser *c, const stage *s, candidate *way) {
    const product *p = &way->shape;
    way->tall = false;
    int64_t rows = stage_count(s, p->rows.mask);
    if (c->schedule->general || c->m.lanes != line_elements(p->panel->dtype) || rows <= TILE_ROWS)
        return;
    if (rows <= THIN_ROWS) {
        way->how.tile_rows = p->rows.limited ? THIN_ROWS : (int)rows;
        way->how.vectors = 1;
        way->how.chunk_rows = way->how.tile_rows * NARROW_ROWS;
    } else if (!rows_collide(p, s->extent) && !way->short_blocks) {
        way->how.tile_rows = FIXED_TILE_ROWS;
        way->how.vectors = TILE_VECTORS;
    }
}

// The best way to use prepacked panels, or `plain` if there is none. Whether a weight is settled
// must not show in results, so it adds in the order of `plain`.
static candidate prepacked_way(const chooser *c, const stage *s, candidate plain) {
    candidate best = plain;
    for (int second = 0; second < 2; second++) {
        if (second != plain.how.second_across &&
            (c->schedule->general || plain.shape.depth.count > 1))
            continue;
        candidate way = second == plain.how.second_across ? plain : oriented(c, s, second);
        way.how.block_depth = plain.how.block_depth;
        way.short_blocks = plain.short_blocks;
        way.how.prepacked = true;
        if (can_prepack(s, &way.shape) && product_cycles(c, s, &way) <= product_cycles(c, s, &best))
            best = way;
    }
    if (best.how.prepacked)
        shape_for_streaming(c, s, &best);
    return best;
}

// With short lengths for the variables in `limited`.
static double task_count(const chooser *c, uint64_t limited) {
    double tasks = 1;
    for (int v = 0; v < c->group->rank; v++) {
        int64_t length = min64(c->group->extent[v], limited & BIT(v) ? USUAL_SHORT : INT64_MAX);
        tasks *= (double)ceil_div(length, c->schedule->size[v]);
    }
    return tasks;
}

// The threads to cut tiles for.
static int expected_threads(const chooser *c) {
    return tiles_change_no_sum(c->group) ? (int)max64(c->m.target->threads, 2) : 2;
}

static double tolerated_overhead(const chooser *c, double tasks) {
    int doublings = (int)max64(ilogb(tasks / expected_threads(c)) + 1, 0);
    return doublings < COUNT_OF(REPACKING_SHARES) ? REPACKING_SHARES[doublings] : 0;
}

// The overhead of halving the tiles along `cut`, or INFINITY if the tasks are not worth it. A side
// with a limit may be too short to give any, so threads must be able to rely on the other.
static double price_of_cut(const chooser *c, const stage *s, const side *cut, double overhead) {
    double tolerated = tolerated_overhead(c, task_count(c, stage_limited_vars(s)));
    if (cut->limited)
        tolerated =
            fmax(fmin(tolerated, REPACKING_SHARES[1]), tolerated_overhead(c, task_count(c, 0)));
    return overhead > tolerated ? INFINITY : overhead;
}

// Large tiles pack each element fewer times, so they shrink only while that buys tasks cheaply.
static void grid_tiles(const chooser *c, const stage *s, const candidate *way) {
    const product p = way->shape;
    int64_t bytes = dtype_size(p.panel->dtype), width = (int64_t)way->how.vectors * c->m.lanes;
    if (way->how.prepacked)
        width = max64(width, line_elements(p.panel->dtype));
    int64_t room = c->m.target->l2_bytes / bytes / 2, depth = stage_count(s, s->along);
    int64_t columns = min64(way->tall ? TALL_COLUMNS : USUAL_TILE_SIDE,
                            max64(width, room / min64(depth, way->how.block_depth)));
    int64_t rows = min64(min64(way->tall ? TALL_ROWS : 2 * USUAL_TILE_SIDE, room / columns),
                         stage_count(s, p.rows.mask));
    columns = min64(columns, stage_count(s, p.columns.mask));
    // With few terms, much of the time goes on the results. Nothing is packed again for another
    // tile here, so they can be few enough to stay in L1.
    if (way->how.prepacked && depth <= SHALLOW_DEPTH && c->group->stages.count > 1)
        rows =
            min64(rows, max64(c->m.target->l1_bytes / 2 / bytes / columns / way->how.tile_rows, 1) *
                            way->how.tile_rows);
    double rate = 2 * c->m.lanes; // multiplications in a cycle
    for (;;) {
        side_cut(&p.columns, s->extent, columns, width, c->schedule->size);
        side_cut(&p.rows, s->extent, rows, way->how.tile_rows, c->schedule->size);
        double tasks = task_count(c, 0);
        double narrower = columns >= 2 * width ? rate * row_cycles(c, s, &p) / (double)columns : 2;
        double shorter = rows >= 4 * (int64_t)way->how.tile_rows
                             ? rate * panel_cycles(c, s, way) / (double)rows
                             : 2;
        narrower = price_of_cut(c, s, &p.columns, narrower);
        shorter = price_of_cut(c, s, &p.rows, shorter);
        if (!c->schedule->parallel || (tasks > 1 && s->points / tasks <= LEAST_PRODUCT_WORK) ||
            isinf(fmin(narrower, shorter)))
            return;
        if (narrower < shorter)
            columns = ceil_div(columns, 2);
        else
            rows = ceil_div(rows, 2);
    }
}

// The variables of the grid that are rows or columns of a contraction.
static uint64_t strip_vars(const group *g) {
    uint64_t vars = 0;
    vec_each (s, &g->stages)
        if ((*s)->kind == STAGE_CONTRACT)
            vars |= stage_side(*s, false) | stage_side(*s, true);
    return vars & (BIT(g->rank) - 1);
}

// Once the tiles are cut, any panel that fits them is prepacked.
static void settle_prepacking(const chooser *c, const stage *s, product_choice *how) {
    product shape = product_of(&c->m, s, how->second_across);
    how->prepacked = !(stage_vars(s) & ~s->along & ~(BIT(c->group->rank) - 1)) &&
                     can_prepack(s, &shape) && tiles_start_at_lines(s, &shape, c->schedule->size);
    if (!how->prepacked) {
        const product_choice usual = oriented(c, s, how->second_across).how;
        how->tile_rows = usual.tile_rows;
        how->vectors = usual.vectors;
        how->chunk_rows = usual.chunk_rows;
    }
}

void choose_products(const chooser *c, const stage *largest) {
    const group *g = c->group;
    cpu_schedule *schedule = c->schedule;
    bool square = !(stage_vars(largest) & ~largest->along & ~(BIT(g->rank) - 1));
    uint64_t strips = square ? 0 : strip_vars(g);
    schedule->kind = strips ? CPU_STRIPS : CPU_PRODUCT;
    for (int v = 0; v < g->rank; v++)
        schedule->size[v] = 1;
    if (strips) {
        int v = schedule->strip = next_bit(strips, 0);
        schedule->size[v] = min64(g->extent[v], STRIP_VECTORS * (int64_t)c->m.lanes);
    }
    for (int i = 0; i < g->stages.count; i++) {
        const stage *s = g->stages.at[i];
        if (s->kind != STAGE_CONTRACT)
            continue;
        candidate way = best_way(c, s);
        if (square && tiles_change_no_sum(g))
            way = prepacked_way(c, s, way);
        schedule->sweeps[schedule->sweep_of[i]] = (sweep_choice){SWEEP_PRODUCT, .product = way.how};
        if (square && s == largest)
            grid_tiles(c, s, &way);
    }
    for (int i = 0; square && i < g->stages.count; i++)
        if (g->stages.at[i]->kind == STAGE_CONTRACT)
            settle_prepacking(c, g->stages.at[i], &schedule->sweeps[schedule->sweep_of[i]].product);
    for (int v = 0; v < g->rank; v++)
        schedule->span[v] = schedule->size[v];
}
