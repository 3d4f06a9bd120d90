// The size of a slab. Its boxes follow from it by interval arithmetic, from the last stage back to
// the first. A large slab repeats little and reads the weights seldom; a small one stays in cache
// and gives every thread work. So sizes are tried, and each is priced in cycles.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "ir/target/cpu_tuning.h"
#include "passes/fuse/slab.h"

#include <math.h>
#include <string.h>

typedef struct sizer {
    slab *s;
    const target *target;
    int threads;
    int64_t unit[MAX_STAGE_VARS];  // what a size must be a multiple of, to divide evenly
    int64_t lacks[MAX_STAGE_VARS]; // the factor by which the present one does not
} sizer;

static extent_box anywhere(int64_t low, int64_t high) {
    return (extent_box){NO_TASK, 0, low, high};
}

static extent_box divided(sizer *z, extent_box b, int64_t divisor, extent_box otherwise) {
    if (b.step % divisor == 0)
        return (extent_box){b.var, b.step / divisor, floor_div(b.low, divisor),
                            floor_div(b.high, divisor)};
    z->lacks[b.var] = divisor / gcd64(b.step, divisor);
    return otherwise;
}

// The values that `e` takes while its variables stay in their boxes.
static extent_box box_of(sizer *z, const expr *e, const extent_box *vars) {
    extent_box all = anywhere(max64(e->low, -MAX_ELEMENTS), min64(e->high, MAX_ELEMENTS));
    if (e->kind == X_VAR)
        return vars[e->value.i];
    if (e->kind == X_DIV)
        return divided(z, box_of(z, e->in[0], vars), e->value.i, all);
    if (e->kind != X_AFFINE)
        return all;
    extent_box sum = anywhere(e->value.i, e->value.i);
    for (int i = 0; i < e->arity; i++) {
        extent_box term = box_of(z, e->in[i], vars);
        int64_t factor = e->factor[i];
        if (term.var != NO_TASK && sum.var != NO_TASK && term.var != sum.var)
            return all;
        sum = (extent_box){term.var == NO_TASK ? sum.var : term.var, sum.step + factor * term.step,
                           sum.low + factor * (factor > 0 ? term.low : term.high),
                           sum.high + factor * (factor > 0 ? term.high : term.low)};
    }
    return sum;
}

static extent_box wanted_box(sizer *z, const slab_axis *axis, const extent_box *of_reader) {
    int64_t extent = axis->extent / axis->inner;
    extent_box whole = anywhere(0, extent - 1);
    if (!axis->read)
        return whole;
    extent_box b = box_of(z, axis->read, of_reader);
    b.high += axis->spread;
    b = divided(z, b, axis->inner, whole);
    if (b.var != NO_TASK)
        return box_size(b) < extent ? b : whole;
    b = anywhere(max64(b.low, 0), min64(b.high, extent - 1));
    return b.low <= b.high ? b : whole;
}

static void find_boxes(sizer *z) {
    slab *s = z->s;
    for (int i = s->count - 1; i >= 0; i--) {
        const slab_stage *member = s->stages[i];
        const stage *own = member->stage;
        extent_box *box = s->boxes[i];
        for (int v = 0; v < own->var_count; v++)
            box[v] = i == s->count - 1 && s->size[v] < own->extent[v]
                         ? (extent_box){v, s->size[v], 0, s->size[v] - 1}
                         : anywhere(0, own->extent[v] - 1);
        if (i == s->count - 1)
            continue;
        int reader = i + 1;
        while (s->stages[reader]->stage != member->reader)
            reader++;
        vec_each (axis, &member->axes)
            if (axis->var >= 0 && !(member->product.piece && axis->var == member->product.lane))
                box[axis->var] = wanted_box(z, axis, s->boxes[reader]);
    }
}

// A variable with a limit is usually far below its extent.
static int64_t usual_extent(const stage *s, int v) {
    if (!s->limit[v])
        return s->extent[v];
    int64_t usual = max64(s->limit[v]->low, ceil_div(s->extent[v], USUAL_SHORT));
    return s->limit[v]->kind == X_CONST ? max64(s->limit[v]->low, 1) : usual;
}

static double points_of(const stage *s, const extent_box *box, uint64_t vars) {
    double points = 1;
    each_bit (v, vars & stage_vars(s))
        points *= (double)min64(box_size(box[v]), usual_extent(s, v));
    return points;
}

static double tasks_along(const slab *s, uint64_t vars) {
    double tasks = 1;
    each_bit (v, vars & stage_vars(slab_last(s)))
        tasks *= (double)ceil_div(usual_extent(slab_last(s), v), s->size[v]);
    return tasks;
}

// The last stage's variables that move the box along `vars`.
static uint64_t moving_tasks(const extent_box *box, uint64_t vars) {
    uint64_t tasks = 0;
    each_bit (v, vars)
        tasks |= box[v].var == NO_TASK ? 0 : BIT(box[v].var);
    return tasks;
}

static double product_cycles(const sizer *z, const slab_stage *member, const extent_box *box) {
    const stage *s = member->stage;
    const panel_product *form = &member->product;
    int vectors = (int)(s->extent[form->lane] / z->s->lanes);
    double rows = points_of(s, box, form->rows), depth = points_of(s, box, s->along);
    double blocks = ceil(depth / (double)(form->piece * stage_count(s, form->inner)));
    double price = PANEL_PRICES[form->vectors - 1];
    // Short tiles take up what tall ones would leave over, a few rows at a time.
    double step = (double)gcd64(form->tile_rows, SHORT_TILE_ROWS);
    double taken = fmax(ceil(rows / step) * step, SHORT_TILE_ROWS);
    double each = taken * vectors * (depth * price / 2 + blocks * RESULT_CYCLES);
    return points_of(s, box, form->outer) * (each + blocks * BLOCK_CYCLES) + rows * ROW_CYCLES;
}

static double stage_cycles(const sizer *z, const slab_stage *member, const extent_box *box) {
    const stage *s = member->stage;
    if (member->product.piece)
        return product_cycles(z, member, box);
    int lane = 0;
    for (int v = 0; v < s->var_count; v++)
        lane = abs64(i_stride(s->results.at[0].index, v)) == 1 ? v : lane;
    double vectors = ceil(points_of(s, box, BIT(lane)) / z->s->lanes);
    double rows = points_of(s, box, ~BIT(lane));
    return s->kind == STAGE_MAP ? rows * (vectors * s->cost * MAP_PRICE + 1) : rows * vectors;
}

// Memory that is taken in short runs costs as much again as a cache line for each.
static double run_price(const stage *s, const extent_box *box, const array_use *use) {
    each_bit (v, use->index->vars)
        if (i_stride(use->index, v) == 1 && box_size(box[v]) < s->extent[v])
            return 1 +
                   (double)CACHE_LINE / (double)(box_size(box[v]) * dtype_size(use->array->dtype));
    return 1;
}

static bool is_private(const slab *s, const array *a) {
    for (int i = 0; i + 1 < s->count; i++)
        if (s->stages[i]->stage->array == a)
            return true;
    return false;
}

// Of one slab, for what a stage reads and writes in memory. The tasks that share a part of the
// panels follow each other, so only the first of them waits for it, if it stays in cache.
static double memory_cycles(const sizer *z, const slab_stage *member, const extent_box *box,
                            double scratch) {
    const stage *s = member->stage;
    double cycles = 0, cache = (double)z->target->l2_bytes / 2;
    double passes = tasks_along(z->s, slab_last(z->s)->along);
    const array *last = NULL;
    vec_each (use, &s->accesses) {
        if (use->array == last || is_private(z->s, use->array))
            continue;
        last = use->array;
        uint64_t vars = use->index->vars;
        double whole = (double)(use->array->count * dtype_size(use->array->dtype));
        double bytes = whole * points_of(s, box, vars) / (double)stage_count(s, vars);
        if (!use->load && passes > 1) {
            cycles += bytes * (2 * NEAR_BYTE + FAR_BYTE / passes);
            continue;
        }
        if (!member->product.piece || use->load != s->results.at[0].factor) {
            cycles += bytes * run_price(s, box, use) * (whole > cache ? FAR_BYTE : FAR_BYTE / 2);
            continue;
        }
        double sharers = fmin(tasks_along(z->s, ~moving_tasks(box, vars) & ~slab_last(z->s)->along),
                              ceil(tasks_along(z->s, ~slab_last(z->s)->along) / z->threads));
        double wait = bytes * FAR_BYTE, hidden = PREFETCHED_SHARE * product_cycles(z, member, box);
        wait = fmax(wait - hidden, wait * (1 - PREFETCHED_SHARE));
        cycles +=
            bytes * NEAR_BYTE + (bytes * passes + scratch > 1.5 * cache ? wait : wait / sharers);
    }
    return cycles;
}

static double slab_cycles(sizer *z) {
    const slab *s = z->s;
    double cycles = TASK_CYCLES, scratch = 0, l2 = (double)z->target->l2_bytes;
    find_boxes(z);
    for (int i = 0; i < s->count; i++) {
        const stage *own = s->stages[i]->stage;
        double bytes = own->results.count * dtype_size(own->array->dtype);
        each_bit (v, stage_vars(own) & ~own->along)
            bytes *= (double)box_size(s->boxes[i][v]);
        scratch += i + 1 < s->count || tasks_along(s, own->along) > 1 ? bytes : 0;
    }
    for (int i = 0; i < s->count; i++)
        cycles += stage_cycles(z, s->stages[i], s->boxes[i]) +
                  memory_cycles(z, s->stages[i], s->boxes[i], scratch);
    // Scratch is written and read, in L1 if it is small, and in memory if it is very large.
    double in_l2 = fmax(scratch - (double)z->target->l1_bytes / 2, 0);
    return cycles + NEAR_BYTE * in_l2 +
           FAR_BYTE * (fmax(scratch - l2 / 2, 0) + fmax(scratch - l2, 0));
}

// Whether the parts of the last stage's sum follow each other as its blocks do.
static bool keeps_order(const slab *s) {
    const stage *last = slab_last(s);
    each_bit (v, last->along)
        each_bit (outer, s->size[v] < last->extent[v] ? last->along : 0) {
            const expr *panel = last->results.at[0].factor->in[0];
            if (s->size[outer] > 1 && i_stride(panel, outer) > i_stride(panel, v))
                return false;
        }
    return true;
}

// Some thread is always late, by about a share of a task.
static double kernel_cycles(sizer *z) {
    if (!keeps_order(z->s))
        return INFINITY;
    double passes = tasks_along(z->s, slab_last(z->s)->along);
    double rounds = ceil(tasks_along(z->s, ~slab_last(z->s)->along) / z->threads);
    return slab_cycles(z) * passes * (rounds + (z->threads > 1 ? LATE_SHARE : 0)) + KERNEL_CYCLES;
}

static int64_t least_unit(const slab *s, int v) {
    const stage *last = slab_last(s);
    const panel_product *form = &s->stages[s->count - 1]->product;
    if (form->piece ? v == form->lane || form->inner & BIT(v) : last->along & BIT(v))
        return last->extent[v];
    if (form->piece && v == form->split)
        return form->piece;
    return i_stride(last->results.at[0].index, v) == 1 ? s->lanes : 1;
}

static void find_units(sizer *z) {
    slab *s = z->s;
    const stage *own = slab_last(s);
    for (int v = 0; v < own->var_count; v++) {
        z->unit[v] = least_unit(s, v);
        s->size[v] = own->extent[v];
    }
    for (int v = 0; v < own->var_count; v++) {
        for (z->lacks[v] = 1; z->lacks[v] && z->unit[v] < own->extent[v];) {
            s->size[v] = z->unit[v] *= z->lacks[v];
            z->lacks[v] = 0;
            find_boxes(z);
        }
        s->size[v] = own->extent[v];
    }
}

// The next size down along `v` that makes even pieces, or 0.
static int64_t smaller(const sizer *z, int v) {
    int64_t size = z->s->size[v], extent = usual_extent(slab_last(z->s), v), unit = z->unit[v];
    if (size > round_up(extent, unit))
        return round_up(extent, unit);
    if (size <= unit)
        return 0;
    int64_t pieces = ceil_div(extent, min64(size * 7 / 8, round_up(size, unit) - unit));
    return round_up(ceil_div(extent, pieces), unit);
}

// Takes the best step down, again and again, and ends at the best size that it passed.
static double descend(sizer *z) {
    slab *s = z->s;
    int64_t best[MAX_STAGE_VARS];
    double least = kernel_cycles(z);
    memcpy(best, s->size, sizeof best);
    for (;;) {
        int chosen = -1;
        double next = INFINITY;
        for (int v = 0; v < slab_last(s)->var_count; v++) {
            int64_t before = s->size[v];
            s->size[v] = smaller(z, v);
            double cycles = s->size[v] ? kernel_cycles(z) : INFINITY;
            chosen = cycles < next ? v : chosen;
            next = fmin(next, cycles);
            s->size[v] = before;
        }
        if (chosen < 0 || next > 2 * least)
            break;
        s->size[chosen] = smaller(z, chosen);
        if (next < least)
            memcpy(best, s->size, sizeof best);
        least = fmin(least, next);
    }
    memcpy(s->size, best, sizeof best);
    return least;
}

// Then tries every size along each variable by itself.
static double refine(sizer *z, double least) {
    slab *s = z->s;
    for (int v = 0; v < slab_last(s)->var_count; v++) {
        int64_t best = s->size[v];
        for (s->size[v] = slab_last(s)->extent[v]; s->size[v]; s->size[v] = smaller(z, v)) {
            double cycles = kernel_cycles(z);
            best = cycles < least ? s->size[v] : best;
            least = fmin(least, cycles);
        }
        s->size[v] = best;
    }
    return least;
}

// Cutting the sum gains nothing until the parts are small, so this starts again from the smallest.
static double try_in_parts(sizer *z, double least) {
    slab *s = z->s;
    int64_t best[MAX_STAGE_VARS];
    memcpy(best, s->size, sizeof best);
    for (int v = 0; v < slab_last(s)->var_count; v++)
        s->size[v] = slab_last(s)->extent[v];
    each_bit (v, slab_last(s)->along)
        s->size[v] = min64(z->unit[v], s->size[v]);
    double cycles = refine(z, descend(z));
    if (cycles >= least)
        memcpy(s->size, best, sizeof best);
    return fmin(cycles, least);
}

double slab_choose_size(slab *s, const target *t, int threads) {
    sizer z = {s, t};
    double work = 0;
    s->lanes = t->vector_bytes / 4;
    for (int i = 0; i < s->count; i++) {
        const stage *own = s->stages[i]->stage;
        work += stage_work(own);
        if (dtype_size(own->results.at[0].value->dtype) == 8 && own->kind != STAGE_MAP)
            s->lanes = t->vector_bytes / 8;
    }
    s->parallel = work / s->lanes >= PARALLEL_WORK;
    z.threads = s->parallel ? threads : 1;
    find_units(&z);
    double cycles = refine(&z, descend(&z));
    if (s->stages[s->count - 1]->product.piece && s->count > 1)
        cycles = try_in_parts(&z, cycles);
    find_boxes(&z);
    return cycles;
}

void slab_task_order(const slab *s, int *order) {
    uint64_t moves_panels = 0;
    for (int i = 0; i < s->count; i++)
        moves_panels |= moving_tasks(s->boxes[i], s->stages[i]->product.outer);
    const stage *last = slab_last(s);
    int count = 0;
    each_bit (v, moves_panels & ~last->along)
        order[count++] = v;
    each_bit (v, stage_vars(last) & ~moves_panels & ~last->along)
        order[count++] = v;
    const expr *panel = s->stages[s->count - 1]->product.piece ? last->results.at[0].factor : NULL;
    int first = count;
    each_bit (v, last->along) {
        int at = count++;
        for (; panel && at > first &&
               i_stride(panel->in[0], order[at - 1]) < i_stride(panel->in[0], v);
             at--)
            order[at] = order[at - 1];
        order[at] = v;
    }
}
