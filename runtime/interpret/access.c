// Translating what touches memory. Consecutive elements move at once, under the processor's masks
// if it has them, and any others lane by lane. No access reaches a byte that its kernel does not.
#include "base/integer.h"
#include "ir/target/cpu_tuning.h"
#include "runtime/interpret/translator.h"

typedef struct access_path {
    frit_dtype dtype; // as it is in memory, where a bool is a byte
    addressing start;
    int64_t stride;
    bool varying, has_offsets, has_guard;
    bool is_masked; // its guard differs between lanes, or between the iterations of a run
    reg offsets, guard;
} access_path;

static addressing address_of(translator *t, const array *a, const expr *index) {
    int32_t base = REGISTER_SCRATCH;
    if (a->space != SPACE_SCRATCH) {
        const map_value *position = map_find(&t->arguments, (uint64_t)a->id);
        if (!position)
            arena_fail(t->arena, FRIT_ERROR_INTERNAL, "kernel %s does not list an array",
                       t->kernel->name);
        base = REGISTER_ARGUMENTS - 8 * (int32_t)position->number;
    }
    addressing at = {.base = {base}};
    if (index && a->space != SPACE_VALUE)
        at = code_scalar_part(t, base, index, dtype_size(a->dtype));
    at.constant += a->space == SPACE_SCRATCH ? a->offset : 0;
    return at;
}

static access_path path_to(translator *t, const array *a, const expr *index, const expr *guard) {
    access_path p = {.dtype = a->dtype == FRIT_BOOL ? FRIT_U8 : a->dtype,
                     .start = address_of(t, a, index),
                     .has_guard = guard && !x_is(guard, true)};
    if (p.has_guard)
        p.guard = code_value(t, guard);
    p.varying = index->varying || p.guard.varying;
    p.is_masked = p.guard.varying || p.guard.first.step;
    access_shape shape = index->varying ? shape_of_access(index) : (access_shape){0};
    p.stride = shape.stride;
    p.has_offsets = shape.offsets != NULL;
    if (p.has_offsets)
        p.offsets = reg_convert(t, code_value(t, shape.offsets), FRIT_I64);
    return p;
}

// The processor's masks cover a whole register, so its lanes past the kernel's must be off.
static reg without_spare_lanes(translator *t, reg mask) {
    if (t->lanes * dtype_size(mask.held) >= t->routines->bytes)
        return mask;
    reg count = reg_integer(t, mask.held, t->lanes);
    return reg_of(t, OP_AND, mask, reg_of(t, OP_LT, reg_lane_numbers(t, mask.held), count));
}

static void move_lanes(translator *t, const access_path *p, reg value, bool loads) {
    const routine_set *r = t->routines;
    int width = width_of(p->dtype), lanes = p->varying ? t->lanes : 1;
    int step = (int)min64(lanes, r->bytes >> width);
    bool is_row = p->stride == 1 && !p->has_offsets, has_masks = is_row && r->load_masked[width];
    bool is_plain = (is_row || !p->varying) && !p->is_masked;
    routine *run = is_plain    ? (loads ? r->load : r->store)[__builtin_ctz(step) + width]
                   : has_masks ? (loads ? r->load_masked : r->store_masked)[width]
                               : (loads ? r->load_lanes : r->store_lanes)[width];
    if (loads && !is_plain && !p->is_masked && !p->has_offsets && step == r->bytes >> width &&
        r->load_strided[width])
        run = r->load_strided[width];
    reg mask = {0};
    if (!is_plain)
        mask = p->is_masked ? reg_mask(t, p->guard, p->dtype) : reg_integer(t, FRIT_BOOL, 1);
    if (!is_plain && has_masks)
        mask = without_spare_lanes(t, mask);
    for (int lane = 0; lane < lanes; lane += step) {
        lane_access move = {p->start, reg_from_lane(mask, lane),
                            p->has_offsets ? reg_from_lane(p->offsets, lane) : (reach){NO_OFFSETS},
                            step, p->stride};
        move.at.run = run;
        move.at.value = reg_from_lane(value, lane);
        move.at.constant += lane * p->stride * dtype_size(p->dtype);
        code_append(t, &t->body, &move, is_plain ? sizeof move.at : sizeof move);
    }
}

static void move(translator *t, const access_path *p, reg value, bool loads) {
    if (!p->has_guard || p->is_masked) {
        move_lanes(t, p, value, loads);
        return;
    }
    if (loads)
        reg_assign(t, value, reg_integer(t, p->dtype, 0));
    size_t skip = code_emit(t, jump, t->routines->jump_unless, .from = p->guard.first.at);
    move_lanes(t, p, value, loads);
    code_land(t, skip);
}

static reg load(translator *t, const access_path *p) {
    reg result = reg_new(t, p->dtype, p->dtype, p->varying);
    move(t, p, result, true);
    return p->is_masked && !p->varying ? reg_first_lane(t, result, p->dtype) : result;
}

reg code_load(translator *t, const expr *e) {
    access_path p = path_to(t, e->array, e->in[0], e->in[1]);
    return reg_convert(t, load(t, &p), e->dtype);
}

void code_store(translator *t, const stmt *s) {
    access_path p = path_to(t, s->to.array, s->to.index, s->guard);
    reg value = reg_convert(t, code_value(t, s->value), p.dtype);
    if (s->accumulate) {
        frit_dtype wide = working_dtype(p.dtype);
        reg old = reg_convert(t, load(t, &p), wide);
        value = reg_of(t, s->to.array->dtype == FRIT_BOOL ? OP_OR : OP_ADD, old,
                       reg_convert(t, value, wide));
        value = reg_convert(t, value, p.dtype);
    }
    move(t, &p, value, false);
}

static int32_t pointer_to(translator *t, const place *p, int64_t elements_past) {
    addressing at = address_of(t, p->array, p->index);
    at.constant += elements_past * dtype_size(p->array->dtype);
    return code_total(t, at).first.at;
}

static int32_t count_of(translator *t, const expr *e) {
    return reg_convert(t, code_value(t, e), FRIT_I64).first.at;
}

// Takes the columns in the widest tiles that there are routines for.
static void translate_product(translator *t, const stmt *s, block_operation b) {
    frit_dtype d = s->to.array->dtype;
    int in_register = t->routines->bytes / dtype_size(d), columns = s->vectors * t->lanes;
    b.depth = count_of(t, s->depth);
    b.resume = code_value(t, s->guard).first.at;
    int line = s->panel.column_stride > 1 ? CACHE_LINE / dtype_size(d) : columns;
    bool steps_by_lines = s->panel.column_stride > 1 && in_register == line;
    b.vector_stride = steps_by_lines ? s->panel.column_stride : in_register;
    for (int column = 0; column < columns; column += b.lanes) {
        int size = 2, left = columns - column;
        left = steps_by_lines ? left : (int)min64(left, line - column % line);
        while (size >= 0 && (!t->routines->tile[d][size] || in_register << size > left))
            size--;
        b.run = size < 0 ? t->routines->narrow_tile[d] : t->routines->tile[d][size];
        b.lanes = size < 0 ? left : in_register << size;
        b.to = pointer_to(t, &s->to, column);
        b.panel = pointer_to(t, &s->panel, column / line * s->panel.column_stride + column % line);
        code_append(t, &t->body, &b, sizeof b);
    }
}

static void translate_indirect(translator *t, const stmt *s, block_operation b) {
    b.run = t->routines->indirect[s->to.array->dtype];
    b.depth = count_of(t, s->depth);
    b.resume = code_value(t, s->guard).first.at;
    b.lanes = s->vectors * t->lanes;
    b.to = pointer_to(t, &s->to, 0);
    b.panel = pointer_to(t, &s->panel, 0);
    b.row_table = pointer_to(t, &s->row_table, 0);
    b.term_table = pointer_to(t, &s->term_table, 0);
    code_append(t, &t->body, &b, sizeof b);
}

void code_block_operation(translator *t, const stmt *s) {
    block_operation b = {.from = pointer_to(t, &s->from, 0),
                         .rows = count_of(t, s->rows),
                         .lanes = t->lanes,
                         .to_stride = s->to.row_stride,
                         .row_stride = s->from.row_stride,
                         .column_stride = s->from.column_stride,
                         .panel_stride = s->panel.row_stride};
    if (s->kind == S_PRODUCT || s->kind == S_INDIRECT) {
        (s->kind == S_PRODUCT ? translate_product : translate_indirect)(t, s, b);
        return;
    }
    int width = width_of(s->from.array->dtype);
    b.run = s->kind == S_SORT ? t->routines->sort[width] : t->routines->transpose[width];
    b.to = pointer_to(t, &s->to, 0);
    b.columns = s->columns ? count_of(t, s->columns) : b.rows;
    code_append(t, &t->body, &b, sizeof b);
}
