// The shape of a packed product's work. Decoding is shared by the rows of a tile, and preparing the
// input by its columns. No sum depends on the tile, so the columns are cut to suit the threads.
#include "base/integer.h"
#include "passes/cpu/packed.h"
#include "passes/stage/packed.h"

// Without an instruction that multiplies bytes, floats are quicker.
static bool multiplies_bytes(const target *t) {
    return t->has_byte_dot || t->isa == ISA_AVX2 || t->isa == ISA_AVX512;
}

static packed_choice method_for(const chooser *c, const packed_product *f) {
    const target *t = c->m.target;
    int vectors = t->vector_registers >= 32 ? 2 * TILE_VECTORS : TILE_VECTORS;
    if (!f->scale)
        return (packed_choice){PACKED_INTEGERS, t->has_byte_dot ? vectors : vectors / 2};
    if (f->input_level && multiplies_bytes(t))
        return (packed_choice){PACKED_BYTES, vectors / TILE_VECTORS};
    int64_t fits_l1 = t->l1_bytes * REVISITED_QUARTERS / 4 / vectors / t->vector_bytes;
    int blocks = (int)min64(max64(fits_l1, LEAST_DEPTH), BLOCK_DEPTH) / BLOCK_LEVELS;
    return (packed_choice){PACKED_FLOATS, (int)max64(vectors, INTERLEAVED_ROWS / c->m.lanes),
                           blocks};
}

static int64_t tile_rows(const chooser *c, const stage *s, const packed_product *f,
                         packed_choice how) {
    int64_t extent = s->extent[f->row], bytes = s->extent[f->depth] * dtype_size(FRIT_F32);
    if (how.method == PACKED_INTEGERS && c->m.target->has_byte_tiles)
        return min64(extent, 2 * (int64_t)MATRIX_ROWS);
    int64_t most =
        how.method != PACKED_FLOATS
            ? BYTE_ROWS
            : min64(max64(c->m.target->l2_bytes / 2 / bytes, CHUNK_ROWS), USUAL_TILE_SIDE);
    int64_t even = ceil_div(extent, ceil_div(extent, most));
    return min64(extent, round_up(even, how.method == PACKED_BYTES ? ROWS_IN_FLIGHT : TILE_ROWS));
}

// The widest tile that gives every thread the same few tasks, or else the narrowest.
static int64_t tile_columns(const chooser *c, int64_t extent, int64_t unit, int64_t most,
                            int64_t other_tasks) {
    int64_t threads = max64(c->m.target->threads, 2);
    for (int64_t size = most / unit * unit; size > unit && c->schedule->parallel; size -= unit) {
        int64_t tasks = other_tasks * ceil_div(extent, size);
        if (tasks >= UNEVEN_TASKS * threads ||
            (tasks >= EVEN_TASKS * threads && tasks % threads == 0 && extent % size == 0))
            return size;
    }
    return c->schedule->parallel ? unit : extent;
}

static void choose_tile(const chooser *c, const stage *s, const packed_product *f,
                        packed_choice how) {
    const group *g = c->group;
    int64_t *size = c->schedule->size, other_tasks = 1;
    for (int v = 0; v < g->rank; v++) {
        size[v] = v == f->row ? tile_rows(c, s, f, how) : 1;
        other_tasks *= v == f->column || s->limit[v] ? 1 : ceil_div(g->extent[v], size[v]);
    }
    bool few = f->row < 0 || s->extent[f->row] <= FEW_ROWS;
    int64_t unit = few ? 2 * (int64_t)INTERLEAVED_ROWS : (int64_t)how.vectors * c->m.lanes;
    int64_t most = few || how.method == PACKED_FLOATS ? PACKED_COLUMNS : BYTE_COLUMNS;
    int64_t extent = s->extent[f->column];
    size[f->column] =
        min64(tile_columns(c, extent, round_up(unit, INTERLEAVED_ROWS), most, other_tasks), extent);
}

bool choose_packed(const chooser *c) {
    const group *g = c->group;
    cpu_schedule *schedule = c->schedule;
    bool found = false;
    for (int i = 0; i < g->stages.count; i++) {
        const stage *s = g->stages.at[i];
        packed_product f;
        if (s->kind != STAGE_PACKED || !find_packed_product(c->m.pool, s, &f))
            continue;
        packed_choice how = method_for(c, &f);
        schedule->sweeps[schedule->sweep_of[i]] = (sweep_choice){SWEEP_PACKED, .packed = how};
        if (!found && g->rank)
            choose_tile(c, s, &f, how);
        found = true;
    }
    if (!found || !g->rank) // Small work of any kind may share a kernel that has no grid.
        return false;
    schedule->kind = CPU_PRODUCT;
    for (int v = 0; v < g->rank; v++)
        schedule->span[v] = schedule->size[v];
    return true;
}
