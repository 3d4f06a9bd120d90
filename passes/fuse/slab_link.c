// What a stage must look like to be part of a slab, and which of its elements its reader wants.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "ir/target/cpu_tuning.h"
#include "passes/fuse/slab.h"
#include "passes/lower/reach.h"

static bool is_plain(const expr *index) {
    each_bit (v, index->vars)
        if (i_stride(index, v) == IRREGULAR)
            return false;
    return true;
}

static bool is_plain_load(const expr *e) {
    return e->kind == X_LOAD && x_is(e->in[1], 1) && is_plain(e->in[0]);
}

static int var_of_stride(const expr *index, uint64_t vars, int64_t stride) {
    each_bit (v, vars)
        if (i_stride(index, v) == stride)
            return v;
    return -1;
}

// A block of a panel stays in L1 while all the rows go past it.
static bool cut_sum(const stage *s, const target *t, panel_product *form) {
    const expr *panel = s->results.at[0].factor;
    int64_t width = s->extent[form->lane], terms = 1;
    int64_t most = min64(t->l1_bytes * 2 / 3 / width / dtype_size(panel->dtype), BLOCK_DEPTH);
    for (uint64_t left = s->along;;) {
        int v = var_of_stride(panel->in[0], left, terms * width);
        if (v < 0)
            return false;
        left &= ~BIT(v);
        bool fits = terms * s->extent[v] <= most + most / 4;
        if (!left || !fits || s->limit[v]) {
            int64_t pieces = fits ? 1 : ceil_div(s->extent[v], max64(most / terms, 1));
            form->split = v;
            form->piece = ceil_div(s->extent[v], pieces);
            return true;
        }
        form->inner |= BIT(v);
        terms *= s->extent[v];
    }
}

static bool is_panel_product(const stage *s, const target *t, panel_product *form) {
    const result *r = &s->results.at[0];
    if (!r->factor || !is_plain_load(r->value) || !is_plain_load(r->factor) || !s->along ||
        r->value->dtype != s->array->dtype || s->shares_array)
        return false;
    uint64_t kept = stage_vars(s) & ~s->along;
    int lane = var_of_stride(r->index, kept & ~r->value->vars, 1);
    if (lane < 0 || i_stride(r->factor->in[0], lane) != 1)
        return false;
    int64_t bytes = s->extent[lane] * dtype_size(s->array->dtype);
    *form = (panel_product){lane, .rows = kept & ~r->factor->vars,
                            .outer = kept & r->factor->vars & ~BIT(lane)};
    int64_t widest = t->vector_bytes < CACHE_LINE ? CACHE_LINE : bytes;
    form->vectors = (int)(widest / t->vector_bytes);
    form->tile_rows =
        (int)min64(NARROW_ROWS, t->vector_registers * 3 / 4 / max64(form->vectors, 1));
    return bytes % CACHE_LINE == 0 && form->vectors <= COUNT_OF(PANEL_PRICES) &&
           cut_sum(s, t, form);
}

// Each lane has a window of its own.
static int window_lane(const stage *s) {
    const result *r = &s->results.at[0];
    int lane = var_of_stride(r->index, stage_vars(s) & ~s->along, 1);
    if (lane < 0 || s->results.count > 1 || s->begin || stage_limited_vars(s) & s->along ||
        stage_count(s, s->along) > MOST_TAPS || s->shares_array)
        return -1;
    vec_each (at, &s->exprs) {
        const expr *e = *at;
        int64_t stride = e->kind == X_LOAD ? i_stride(e->in[0], lane) : 0;
        bool too_wide = e->kind > X_MOD && e->vars & BIT(lane) &&
                        dtype_size(e->dtype) > dtype_size(r->value->dtype);
        if ((stride != 0 && stride != 1) || too_wide)
            return -1;
    }
    return dtype_is_float(r->value->dtype) ? lane : -1;
}

slab_stage *slab_stage_of(pool *p, stage *s, const target *t) {
    slab_stage member = {s, .lane = -1};
    if (s->has_check || s->base || !s->var_count)
        return NULL;
    if (s->kind != STAGE_MAP) {
        if (!s->in_slabs || !stage_reduces(s))
            return NULL;
        if (!is_panel_product(s, t, &member.product) && (member.lane = window_lane(s)) < 0)
            return NULL;
    }
    return arena_copy(p->arena, &member, 1, sizeof member);
}

// What `reader` wants of the array along `axis`, whose stride and extent are set.
static void read_axis(pool *p, const stage *reader, const array *a, slab_axis *axis) {
    const expr *first = NULL;
    int64_t low = 0, high = 0;
    bool alike = axis->is_plain = true;
    vec_each (use, &reader->accesses) {
        if (use->array != a)
            continue;
        const expr *at = digit_read(p, use->load, axis->stride, axis->extent);
        first = first ? first : at;
        const expr *apart = i_mix(p, at, -1, first);
        alike &= apart->kind == X_CONST;
        axis->is_plain &= is_plain(at);
        low = min64(low, apart->low);
        high = max64(high, apart->high);
    }
    axis->read = alike && first ? i_offset(p, first, low) : NULL;
    axis->spread = axis->read ? high - low : 0;
}

// A digit that is read through a division takes in the next ones, if that gets rid of it.
static void find_axes(pool *p, slab_stage *s, const stage *reader) {
    digit_vec digits = stage_digits(p->arena, s->stage);
    for (int i = 0; i < digits.count; i++) {
        slab_axis axis = {digits.at[i].stride, digits.at[i].extent, digits.at[i].var, 1};
        read_axis(p, reader, s->stage->array, &axis);
        slab_axis longer = axis;
        for (int next = i + 1; !axis.is_plain && next < digits.count; next++) {
            longer = (slab_axis){axis.stride, longer.extent * digits.at[next].extent,
                                 digits.at[next].var, longer.extent};
            read_axis(p, reader, s->stage->array, &longer);
            if (longer.is_plain) {
                axis = longer;
                i = next;
            }
        }
        vec_push(p->arena, &s->axes, axis);
    }
}

void slab_link(pool *p, slab_stage *s, const stage *reader) {
    const array *a = s->stage->array;
    if (a->is_output || s->stage->shares_array || !dtype_is_float(a->dtype) ||
        s->stage->era != reader->era)
        return;
    find_axes(p, s, reader);
    vec_each (axis, &s->axes)
        if (!axis->is_plain && reader->kind != STAGE_MAP)
            return;
    s->reader = reader;
}
