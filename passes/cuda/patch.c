// Multiplying two tiles. Each thread holds a patch of the sums in registers, whose shape is chosen
// for FMA or is the one that tensor cores dictate; everything else treats the two alike.
#include "passes/cuda/product.h"

#include "base/integer.h"

enum { SIDE = 16 }; // threads along each side of a block that multiplies with FMA

bool suits_tensor_cores(const target *t, frit_dtype dtype) {
    return dtype == FRIT_F16 || (t->gpu.architecture >= 80 &&
                                 (dtype == FRIT_BF16 || (dtype == FRIT_F32 && t->gpu.tf32)));
}

// Each thread's runs are interleaved with the others', so a warp reads whole lines of a tile. Odd
// and even lanes have different rows: shared memory serves 16-byte reads twice as fast when lanes
// 1 or 2 apart read the same address, and so they do in both tiles.
patch patch_for_fma(thread *th, int rows, int columns, frit_dtype dtype) {
    pool *p = th->pool;
    int most = GPU_VECTOR_BYTES / dtype_size(dtype), own_columns = columns / SIDE;
    int height = (int)min64(most, rows / SIDE), width = (int)min64(most, own_columns);
    const expr *row = i_mix(p, i_mod(p, th->index, 2), 2, i_div(p, th->index, WARP));
    return (patch){.row = i_scale(p, row, height),
                   .column = i_scale(p, i_digit(p, th->index, 2, SIDE), width),
                   .sharers = SIDE,
                   .sharer_stride = 2,
                   .bands = rows / SIDE / height,
                   .height = height,
                   .runs = own_columns / width,
                   .width = width,
                   .band_step = SIDE * height,
                   .row_step = 1,
                   .run_step = SIDE * width,
                   .band_registers = height * own_columns,
                   .row_registers = own_columns,
                   .run_registers = width};
}

patch patch_for_mma(thread *th, int rows, int columns, int warps_across) {
    pool *p = th->pool;
    rows /= BLOCK_THREADS / WARP / warps_across;
    columns /= warps_across;
    const expr *row = i_scale(p, i_div(p, th->index, WARP * warps_across), rows);
    const expr *column = i_scale(p, i_digit(p, th->index, WARP, warps_across), columns);
    return (patch){.row = i_add(p, row, i_digit(p, th->index, 4, WARP / 4)),
                   .column = i_mix(p, column, 2, i_mod(p, th->index, 4)),
                   .warp_row = row,
                   .warp_column = column,
                   .sharers = 4,
                   .sharer_stride = 1,
                   .bands = rows / MMA_ROWS,
                   .height = 2,
                   .runs = columns / MMA_COLUMNS,
                   .width = 2,
                   .band_step = MMA_ROWS,
                   .row_step = MMA_ROWS / 2,
                   .run_step = MMA_COLUMNS,
                   .band_registers = 4 * columns / MMA_COLUMNS,
                   .row_registers = 2,
                   .run_registers = 4};
}

const expr *patch_row(pool *p, const patch *own, int i) {
    return i_offset(p, own->row,
                    i / own->height * own->band_step + i % own->height * own->row_step);
}

const expr *patch_column(pool *p, const patch *own, int c) {
    return i_offset(p, own->column, c / own->width * own->run_step + c % own->width);
}

int patch_register(const patch *own, int i, int c) {
    return i / own->height * own->band_registers + i % own->height * own->row_registers +
           c / own->width * own->run_registers + c % own->width;
}

void patch_place(point *at, const patch *own, const space *s, const expr *first, int c) {
    pool *p = at->rewriter.pool;
    point_place(at, s, i_add(p, first, patch_column(p, own, c - c % own->width)), own->width,
                c % own->width);
}

static void multiply_with_fma(thread *th, const patch *own, const array *sums, const tile *left,
                              const tile *right, const expr *which, const expr *depth) {
    pool *p = th->pool;
    for (int i = 0; i < patch_rows(own); i++)
        for (int c = 0; c < patch_columns(own); c++) {
            const expr *a =
                x_at(p, left->shared, tile_index(p, left, which, patch_row(p, own, i), depth));
            const expr *b =
                x_at(p, right->shared, tile_index(p, right, which, patch_column(p, own, c), depth));
            const expr *sum = i_const(p, patch_register(own, i, c));
            thread_store(th, sums, sum, x_fma(p, a, b, x_at(p, sums, sum)), x_true(p));
        }
}

static void multiply_with_mma(thread *th, const patch *own, const array *sums, const tile *left,
                              const tile *right, const expr *which, const expr *depth) {
    pool *p = th->pool;
    place rows = {left->shared, tile_index(p, left, which, own->warp_row, depth), left->line_pitch,
                  1};
    place columns = {right->shared, tile_index(p, right, which, own->warp_column, depth),
                     right->line_pitch, 1};
    thread_mma(th, sums, rows, columns, own->bands, own->runs);
}

void patch_multiply(thread *th, const patch *own, const array *sums, const tile *left,
                    const tile *right, const expr *which) {
    pool *p = th->pool;
    int each = own->warp_row ? MMA_DEPTH_BYTES / dtype_size(left->shared->dtype) : 1;
    int steps = left->depth / each, unrolled = (int)min64(steps, SIDE);
    const expr *step = unrolled < steps ? thread_count(th, steps / unrolled) : i_const(p, 0);
    step = i_mix(p, thread_unroll(th, unrolled), unrolled, step);
    (own->warp_row ? multiply_with_mma : multiply_with_fma)(th, own, sums, left, right, which,
                                                            i_scale(p, step, each));
    thread_close(th);
    if (unrolled < steps)
        thread_close(th);
}
