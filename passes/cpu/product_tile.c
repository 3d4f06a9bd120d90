// The shape of a contraction's work: which factor goes across lanes, and how large a tile is. The
// sizes follow from the registers and caches: a register tile keeps most registers as accumulators,
// and the panel and the results stay in L2. Where both factors must be packed, tiles are square.
// Where the rows can be read as they lie, reading them again is nearly free, so tiles are tall and
// narrow: the panel is packed fewer times, and it is short work for the prefetchers.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/product.h"

#include <math.h>

enum { TILE_ROWS = 6, LEAST_PRODUCT_WORK = 1 << 19 };
// Cycles for a vector: copied as it lies, transposed as it is packed, and transposed as a result.
enum { COPY_CYCLES = 3, TRANSPOSE_CYCLES = 7, RESULT_TRANSPOSE_CYCLES = 5 };
enum { USUAL_TILE_SIDE = 256, USUAL_DEPTH = 256, LEAST_DEPTH = 96 };
enum { TALL_ROWS = 1024, TALL_COLUMNS = 64, TALL_DEPTH = 512 };

static const expr *first_address(pool *p, const expr *factor, uint64_t vars) {
    expr_vec exprs = expr_list(p, &factor, 1);
    const expr *best = factor;
    int most = 0;
    vec_each (e, &exprs)
        if ((*e)->kind == X_LOAD && __builtin_popcountll((*e)->in[0]->vars & vars) > most) {
            best = (*e)->in[0];
            most = __builtin_popcountll(best->vars & vars);
        }
    return best;
}

static side side_by(uint64_t vars, const expr *address) {
    side s = {.mask = vars};
    each_bit (v, vars) {
        int at = s.count++;
        for (; at > 0 && abs64(i_stride(address, s.var[at - 1])) >= abs64(i_stride(address, v));
             at--)
            s.var[at] = s.var[at - 1];
        s.var[at] = v;
    }
    return s;
}

int64_t side_stride(const side *s, const int64_t *size, const expr *index) {
    int64_t stride = 0, span = 1;
    for (int i = 0; i < s->count; i++) {
        int64_t own = i_stride(index, s->var[i]);
        if (size[s->var[i]] == 1)
            continue;
        stride = span == 1 ? own : stride;
        if (own == IRREGULAR || own <= 0 || own != stride * span)
            return 0;
        span *= size[s->var[i]];
    }
    return span == 1 ? 1 : stride;
}

bool broadcasts_in_place(const machine *m, const product *p, const expr *factor,
                         const int64_t *size) {
    if (!is_unguarded_load(factor))
        return false;
    int64_t rows = side_stride(&p->rows, size, factor->in[0]);
    int64_t depth = side_stride(&p->depth, size, factor->in[0]), bytes = dtype_size(factor->dtype);
    // Far apart, each step of the sum would take a new line, and all from a few cache sets.
    return rows && depth &&
           (depth * bytes <= 512 || factor->array->count * bytes <= m->target->l1_bytes);
}

static bool suits_tall_tiles(const tiling *t, const stage *s, const product *p) {
    return broadcasts_in_place(&t->m, p, p->broadcast, s->extent) &&
           side_stride(&p->depth, s->extent, p->broadcast->in[0]) == 1 &&
           is_unguarded_load(p->panel) && p->columns.count == 1 &&
           stage_count(s, s->along) >= USUAL_DEPTH &&
           stage_count(s, p->rows.mask) >= 2 * (int64_t)TALL_COLUMNS;
}

// As a convolution's weights are: read where they lie, by every tile.
static bool has_cached_rows(const tiling *t, const stage *s, const product *p) {
    return broadcasts_in_place(&t->m, p, p->broadcast, s->extent) && p->depth.count > 1 &&
           p->broadcast->array->count * dtype_size(p->broadcast->dtype) <= t->m.target->l2_bytes;
}

static product oriented(const tiling *t, const stage *s, bool second_across) {
    pool *p = t->m.pool;
    const result *r = &s->results.at[0];
    const target *cpu = t->m.target;
    product shape = {.panel = second_across ? r->factor : r->value,
                     .broadcast = second_across ? r->value : r->factor,
                     .columns = side_by(stage_side(s, second_across), r->index),
                     .rows = side_by(stage_side(s, !second_across), r->index),
                     .tile_rows = TILE_ROWS,
                     .vectors = cpu->vector_registers >= 32 ? 4 : 2};
    shape.depth = side_by(s->along, first_address(p, shape.broadcast, s->along));
    if (!broadcasts_in_place(&t->m, &shape, shape.broadcast, s->extent))
        shape.depth = side_by(s->along, first_address(p, shape.panel, s->along));
    shape.tall = t->strip < 0 && suits_tall_tiles(t, s, &shape);
    // Short blocks keep the panel in L1, but rows that come from memory need long runs.
    int64_t fits_l1 = cpu->l1_bytes * 3 / 4 / shape.vectors / cpu->vector_bytes;
    bool near = t->strip >= 0 || has_cached_rows(t, s, &shape);
    shape.block_depth = shape.tall ? TALL_DEPTH : max64(fits_l1, near ? LEAST_DEPTH : USUAL_DEPTH);
    return shape;
}

// Cycles for each element to bring `factor` into scratch, with `lane` across lanes.
static double packing_cycles(const tiling *t, const stage *s, const expr *factor, int lane) {
    const expr *address = first_address(t->m.pool, factor, factor->vars);
    int64_t lanes = t->m.lanes, extent = s->extent[lane];
    double for_vector = i_stride(address, lane) == 1 ? COPY_CYCLES
                        : factor->kind == X_LOAD     ? TRANSPOSE_CYCLES
                                                     : LANE_ACCESS_COST * (double)lanes;
    return for_vector * (double)ceil_div(extent, lanes) / (double)extent;
}

// Cycles for each element of the two factors, each time that a tile needs it.
static double panel_cycles(const tiling *t, const stage *s, const product *p) {
    return packing_cycles(t, s, p->panel, p->columns.var[0]);
}

static double row_cycles(const tiling *t, const stage *s, const product *p) {
    if (broadcasts_in_place(&t->m, p, p->broadcast, s->extent))
        return 2.0 / t->m.lanes;
    double by_rows = packing_cycles(t, s, p->broadcast, p->rows.var[0]);
    double by_depth = packing_cycles(t, s, p->broadcast, p->depth.var[0]);
    return by_rows < by_depth ? by_rows : by_depth;
}

// A step of the sum is its multiply-adds, two a cycle unless too few accumulators make them wait,
// and packing each factor once for every tile that needs it.
static double product_cycles(const tiling *t, const stage *s, const product *p) {
    int64_t lanes = t->m.lanes;
    int64_t columns = stage_count(s, p->columns.mask), rows = stage_count(s, p->rows.mask);
    double vectors = (double)ceil_div(columns, lanes);
    double step =
        (vectors < 2 ? 1.25 : vectors) * (double)max64(rows, 4) / 2 +
        panel_cycles(t, s, p) * (double)columns * (double)ceil_div(rows, USUAL_TILE_SIDE) +
        row_cycles(t, s, p) * (double)rows * (double)ceil_div(columns, USUAL_TILE_SIDE);
    bool transposed = i_stride(s->results.at[0].index, p->columns.var[0]) != 1;
    return step * (double)stage_count(s, s->along) +
           (transposed ? RESULT_TRANSPOSE_CYCLES * vectors * (double)rows : 0);
}

product product_shape(const tiling *t, const stage *s) {
    for (int second = 0; t->strip >= 0 && second < 2; second++)
        if (stage_side(s, second) & BIT(t->strip))
            return oriented(t, s, second);
    product first = oriented(t, s, false), second = oriented(t, s, true);
    return product_cycles(t, s, &first) < product_cycles(t, s, &second) ? first : second;
}

void side_cut(const side *s, const int64_t *extent, int64_t wanted, int64_t unit, int64_t *size) {
    int64_t inner = 1;
    for (int i = 0; i < s->count; i++) {
        int v = s->var[i];
        int64_t most = max64(wanted / inner, 1), step = unit / gcd64(unit, inner);
        // Pieces that come in twos and fours share out evenly.
        int64_t pieces = ceil_div(extent[v], most);
        size[v] = ceil_div(extent[v], pieces == 1 ? 1 : round_up(pieces, pieces < 8 ? 2 : 4));
        if (size[v] < extent[v] && step <= most)
            size[v] = min64(round_up(size[v], step), extent[v]);
        inner = size[v] < extent[v] ? INT32_MAX : inner * size[v];
    }
}

static double task_count(const tiling *t) {
    double tasks = 1;
    for (int v = 0; v < t->group->rank; v++)
        tasks *= (double)ceil_div(t->group->extent[v], t->size[v]);
    return tasks;
}

// The threads to cut tiles for. Only a product's own sum is the same whatever the tiles are.
static int expected_threads(const tiling *t) {
    vec_each (s, &t->group->stages)
        if ((*s)->kind != STAGE_MAP && (*s)->kind != STAGE_CONTRACT)
            return 2;
    return (int)max64(t->m.target->threads, 2);
}

// The share of the time that a task may spend on packing again what another has packed, when there
// are this many: any while threads would be idle, and then less each time that the tasks double.
static double tolerated_overhead(const tiling *t, double tasks) {
    static const double shares[] = {1, 0.06, 0.03, 0.012, 0.004, 0.004};
    int doublings = (int)max64(ilogb(tasks / expected_threads(t)) + 1, 0);
    return doublings < COUNT_OF(shares) ? shares[doublings] : 0;
}

// Large tiles pack each element fewer times, so they shrink only while that buys tasks cheaply.
static void grid_tiles(tiling *t, const stage *s) {
    product p = product_shape(t, s);
    int64_t bytes = dtype_size(p.panel->dtype), width = (int64_t)p.vectors * t->m.lanes;
    int64_t room = t->m.target->l2_bytes / bytes / 2, depth = stage_count(s, s->along);
    int64_t columns = min64(p.tall ? TALL_COLUMNS : USUAL_TILE_SIDE,
                            max64(width, room / min64(depth, p.block_depth)));
    int64_t rows = min64(min64(p.tall ? TALL_ROWS : 2 * USUAL_TILE_SIDE, room / columns),
                         stage_count(s, p.rows.mask));
    columns = min64(columns, stage_count(s, p.columns.mask));
    double rate = 2 * t->m.lanes; // multiplications in a cycle
    for (;;) {
        side_cut(&p.columns, s->extent, columns, width, t->size);
        side_cut(&p.rows, s->extent, rows, p.tile_rows, t->size);
        double tasks = task_count(t);
        double narrower = columns >= 2 * width ? rate * row_cycles(t, s, &p) / (double)columns : 2;
        double shorter =
            rows >= 4 * (int64_t)p.tile_rows ? rate * panel_cycles(t, s, &p) / (double)rows : 2;
        if (!t->parallel || (tasks > 1 && s->points / tasks <= LEAST_PRODUCT_WORK) ||
            (narrower < shorter ? narrower : shorter) > tolerated_overhead(t, tasks))
            return;
        if (narrower < shorter)
            columns = ceil_div(columns, 2);
        else
            rows = ceil_div(rows, 2);
    }
}

void product_tiles(tiling *t, const stage *s) {
    const group *g = t->group;
    uint64_t grid = BIT(g->rank) - 1, strip = 0;
    for (int v = 0; v < g->rank; v++)
        t->size[v] = 1;
    if (!(stage_vars(s) & ~s->along & ~grid)) {
        grid_tiles(t, s);
        return;
    }
    vec_each (other, &g->stages)
        if ((*other)->kind == STAGE_CONTRACT)
            strip |= (stage_side(*other, false) | stage_side(*other, true)) & grid;
    if (!strip)
        return;
    t->chained = true;
    t->strip = next_bit(strip, 0);
    t->size[t->strip] = min64(g->extent[t->strip], 4 * (int64_t)t->m.lanes);
}
