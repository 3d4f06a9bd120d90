// Tiles in shared memory. A factor is any expression, so whatever produces it, a convolution's
// window and padding included, is computed on the way in.
#include "passes/cuda/product.h"

#include "base/integer.h"

enum { SIDE = 16 }; // threads along each side of a block that multiplies with FMA

product as_matrices(stage *const *s) {
    const result *r = &(*s)->results.at[0];
    uint64_t rows = stage_side(*s, false), columns = stage_side(*s, true);
    bool swap = false;
    each_bit (v, rows)
        swap |= i_stride(r->index, v) == 1;
    stage stored = **s; // ordered by its store alone
    stored.accesses.count = 1;
    stage *by_store = &stored;
    return (product){.stage = *s,
                     .batch = space_of(&by_store, 1, ~(rows | columns | (*s)->along)),
                     .rows = space_of(&by_store, 1, swap ? columns : rows),
                     .columns = space_of(&by_store, 1, swap ? rows : columns),
                     .depth = space_of(s, 1, (*s)->along),
                     .left = swap ? r->factor : r->value,
                     .right = swap ? r->value : r->factor};
}

const expr *unwidened(const expr *e) {
    bool widens = e->kind == X_OP && e->op == OP_CAST && dtype_is_half(e->in[0]->dtype);
    return widens ? e->in[0] : e;
}

void tile_arrange(pool *p, const stage *s, tile *t, int threads) {
    space side = space_for(p, s, t->value, BIT(space_last(t->side)));
    space along = space_for(p, s, t->value, BIT(space_last(t->along)));
    t->along_depth = along.contiguous > side.contiguous;
    int size = t->along_depth ? along.narrowest : side.narrowest;
    int64_t most = min64(size ? GPU_VECTOR_BYTES / size : 1, t->lines * t->depth / threads);
    t->width = space_width(t->along_depth ? t->along : t->side, (int)min64(most, 8));
}

fetched tile_fetch(const point *outer, const tile *t, const expr *line, const expr *depth) {
    thread *th = outer->flow->thread;
    pool *p = th->pool;
    int threads = th->launch->threads, runs = (t->along_depth ? t->depth : t->lines) / t->width;
    int others = t->along_depth ? t->lines : t->depth;
    // Neighbouring threads that turn long lines into columns would all write to the same banks.
    bool clashes = t->along_depth && t->depth_pitch % 2 == 0;
    int together = clashes ? (int)min64(runs, max64(2, SIDE / t->width)) : runs;
    fetched f = {0};
    for (int i = 0; i < t->lines * t->depth / threads; i++) {
        const expr *number = i_offset(p, th->index, i / t->width * threads);
        const expr *within =
            i_mix(p, i_mod(p, number, together), together, i_div(p, number, together * others));
        const expr *across = i_digit(p, number, together, others);
        within = i_scale(p, within, t->width);
        const expr *l = t->along_depth ? across : within, *d = t->along_depth ? within : across;
        int line_offset = t->along_depth ? 0 : i % t->width;
        int depth_offset = i % t->width - line_offset;
        point *at = point_new(outer->flow, outer);
        point_place(at, t->side, i_add(p, line, l), t->along_depth ? 1 : t->width, line_offset);
        at->valid = x_true(p);
        point_place(at, t->along, i_add(p, depth, d), t->along_depth ? t->width : 1, depth_offset);
        const expr *zero = x_number(p, t->value->dtype, 0);
        vec_push(p->arena, &f.values, x_where(p, at->valid, point_value(at, t->value), zero));
        vec_push(p->arena, &f.places,
                 i_mix(p, i_scale(p, i_offset(p, l, line_offset), t->line_pitch), t->depth_pitch,
                       i_offset(p, d, depth_offset)));
    }
    expr_vec all = expr_list(p, f.values.at, f.values.count), loads = {0};
    vec_each (e, &all)
        if ((*e)->kind == X_LOAD)
            vec_push(p->arena, &loads, *e);
    thread_let(th, loads.at, loads.count);
    return f;
}

void tile_put(thread *th, const tile *t, const fetched *f, const expr *offset) {
    for (int i = 0; i < f->values.count; i++)
        thread_store(th, t->shared, i_add(th->pool, offset, f->places.at[i]), f->values.at[i],
                     x_true(th->pool));
}

// Each thread's runs are interleaved with the others', so a warp reads whole lines of a tile.
patch patch_for_fma(thread *th, int rows, int columns, frit_dtype dtype) {
    pool *p = th->pool;
    int most = GPU_VECTOR_BYTES / dtype_size(dtype), own_columns = columns / SIDE;
    int height = (int)min64(most, rows / SIDE), width = (int)min64(most, own_columns);
    return (patch){.row = i_scale(p, i_div(p, th->index, SIDE), height),
                   .column = i_scale(p, i_mod(p, th->index, SIDE), width),
                   .bands = rows / SIDE / height,
                   .height = height,
                   .runs = own_columns / width,
                   .width = width,
                   .band_step = SIDE * height,
                   .row_step = 1,
                   .run_step = SIDE * width,
                   .band_slot = height * own_columns,
                   .row_slot = own_columns,
                   .run_slot = width};
}

void patch_multiply(thread *th, const patch *own, const array *sums, const tile *left,
                    const expr *left_offset, const tile *right, const expr *right_offset) {
    pool *p = th->pool;
    int unrolled = (int)min64(left->depth, SIDE);
    const expr *k =
        unrolled < left->depth ? thread_count(th, left->depth / unrolled) : i_const(p, 0);
    k = i_mix(p, thread_unroll(th, unrolled), unrolled, k);
    const expr *rows = i_mix(p, i_add(p, left_offset, own->row), left->depth_pitch, k);
    const expr *columns = i_mix(p, i_add(p, right_offset, own->column), right->depth_pitch, k);
    for (int slot = 0; slot < own->bands * own->band_slot; slot++) {
        int row = slot / own->row_slot, column = slot % own->row_slot;
        row = row / own->height * own->band_step + row % own->height;
        column = column / own->width * own->run_step + column % own->width;
        const expr *a = x_at(p, left->shared, i_offset(p, rows, row));
        const expr *b = x_at(p, right->shared, i_offset(p, columns, column));
        thread_store(th, sums, i_const(p, slot), x_fma(p, a, b, x_at(p, sums, i_const(p, slot))),
                     x_true(p));
    }
    thread_close(th);
    if (unrolled < left->depth)
        thread_close(th);
}
