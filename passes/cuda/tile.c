// Tiles in shared memory. A factor is any expression, so whatever produces it, a convolution's
// window and padding included, is computed on the way in.
#include "passes/cuda/product.h"

#include "base/integer.h"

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

// Padding by 16 bytes keeps the lines of a tile in different banks.
void tile_allocate(thread *th, tile *t, frit_dtype dtype, bool tensor_cores, int copies) {
    int padding = GPU_VECTOR_BYTES / dtype_size(dtype);
    t->line_pitch = tensor_cores ? t->depth + padding : 1;
    t->depth_pitch = tensor_cores ? 1 : t->lines + padding;
    t->copy_pitch = tensor_cores ? t->lines * t->line_pitch : t->depth * t->depth_pitch;
    t->shared = thread_shared(th, dtype, copies * t->copy_pitch);
}

const expr *tile_index(pool *p, const tile *t, const expr *copy, const expr *line,
                       const expr *depth) {
    return i_affine(p, FRIT_I64, 0, 3, (const expr *[]){copy, line, depth},
                    (int64_t[]){t->copy_pitch, t->line_pitch, t->depth_pitch});
}

void tile_arrange(pool *p, const stage *s, tile *t) {
    space side = space_for(p, s, t->value, BIT(space_last(t->side)));
    space along = space_for(p, s, t->value, BIT(space_last(t->along)));
    t->along_depth = along.contiguous > side.contiguous;
    int size = t->along_depth ? along.narrowest : side.narrowest;
    int64_t most = min64(size ? GPU_VECTOR_BYTES / size : 1, t->lines * t->depth / BLOCK_THREADS);
    t->width = space_width(t->along_depth ? t->along : t->side, (int)min64(most, WIDEST_RUN));
}

fetched tile_fetch(const point *outer, const tile *t, const expr *line, const expr *depth) {
    thread *th = outer->flow->thread;
    pool *p = th->pool;
    int threads = th->launch->threads, runs = (t->along_depth ? t->depth : t->lines) / t->width;
    int others = t->along_depth ? t->lines : t->depth;
    // Neighbouring threads that turn long lines into columns would all write to the same banks.
    bool clashes = (t->along_depth ? t->depth_pitch : t->line_pitch) % 2 == 0;
    int together = clashes ? (int)min64(runs, max64(2, WARP / 2 / t->width)) : runs;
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
        vec_push(p->arena, &f.lines, i_offset(p, l, line_offset));
        vec_push(p->arena, &f.depths, i_offset(p, d, depth_offset));
    }
    expr_vec all = expr_list(p, f.values.at, f.values.count), loads = {0};
    vec_each (e, &all)
        if ((*e)->kind == X_LOAD)
            vec_push(p->arena, &loads, *e);
    thread_let(th, loads.at, loads.count);
    return f;
}

void tile_put(thread *th, const tile *t, const fetched *f, const expr *copy) {
    for (int i = 0; i < f->values.count; i++)
        thread_store(th, t->shared, tile_index(th->pool, t, copy, f->lines.at[i], f->depths.at[i]),
                     f->values.at[i], x_true(th->pool));
}

// Two sets of flags take turns, so that a skipped tile needs no second barrier.
const expr *any_in_block(thread *th, const expr *condition, const expr *number) {
    pool *p = th->pool;
    int warps = BLOCK_THREADS / WARP;
    const array *flags = thread_shared(th, FRIT_BOOL, 2 * warps);
    const expr *set = i_scale(p, thread_parity(th, number), warps), *any = x_bool(p, false);
    thread_store(th, flags, i_add(p, set, i_div(p, th->index, WARP)),
                 thread_fold(th, OP_OR, condition, WARP, 1),
                 x_binary(p, OP_EQ, i_mod(p, th->index, WARP), i_const(p, 0)));
    thread_barrier(th);
    for (int w = 0; w < warps; w++)
        any = x_binary(p, OP_OR, any, x_at(p, flags, i_offset(p, set, w)));
    return any;
}
