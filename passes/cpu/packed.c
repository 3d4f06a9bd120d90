// A packed product's tile: room for its results, loops over its batch, and the choice of a method.
#include "passes/cpu/packed.h"

#include "base/integer.h"
#include "passes/cpu/packed_bytes.h"
#include "passes/cpu/packed_floats.h"

static packed_writer writer_for(tiling *t, const stage *s, const packed_choice *how) {
    pool *p = t->m.pool;
    packed_writer w = {&t->m, p, how, .spare = s->var_count};
    packed_product *f = &w.form;
    if (!find_packed_product(p, s, f))
        arena_fail(p->arena, FRIT_ERROR_INTERNAL, "a packed product has lost its form");
    localiser *l = localiser_new(t, s);
    const expr **parts[] = {&f->weight, &f->word,  &f->scale,       &f->zero,
                            &f->offset, &f->input, &f->input_level, &f->input_scale};
    for (int i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = localise(l, *parts[i]);
    w.rows = f->row < 0 ? range_of(p, 1) : tile_range(t, s, f->row);
    w.row = range_var(p, f->row, w.rows);
    w.columns = tile_range(t, s, f->column);
    w.depth = s->extent[f->depth];
    return w;
}

// Results are [batch][rows][columns]. Returns how many loops it has opened over the batch.
static int place_results(tiling *t, const stage *s, packed_writer *w) {
    pool *p = w->pool;
    const packed_product *f = &w->form;
    int64_t strides[MAX_STAGE_VARS];
    int64_t stride = (ceil_div(w->columns.most, INTERLEAVED_ROWS) | 1) * INTERLEAVED_ROWS;
    int64_t count = stride * packed_room(w);
    const expr *index = i_const(p, 0);
    int open = 0;
    each_bit (v, stage_vars(s) & ~s->along) {
        strides[v] = v == f->column ? 1 : v == f->row ? stride : count;
        range r = tile_range(t, s, v);
        if (v == f->column || v == f->row || r.most == 1)
            continue;
        count *= r.most;
        body_for(t->m.body, range_var(p, v, r), i_const(p, 0), r.count, 1);
        index = i_mix(p, index, strides[v], range_var(p, v, r));
        open++;
    }
    w->to = (place){tile_place(t, s, f->weight->dtype, strides, count)->scratch, index, stride, 1};
    return open;
}

// The two ways add in different orders. So all the product's rows decide, and not a tile's.
static void emit_floats(const packed_writer *w, const expr *all_rows) {
    pool *p = w->pool;
    body *b = w->m->body;
    const expr *few = x_binary(p, OP_LE, all_rows, i_const(p, FEW_ROWS));
    if (few->kind == X_CONST) {
        (x_is(few, true) ? emit_row_by_row : emit_with_panels)(w);
        return;
    }
    packed_writer narrow = *w;
    narrow.rows = (range){x_binary(p, OP_MIN, w->rows.count, i_const(p, FEW_ROWS)),
                          min64(w->rows.most, FEW_ROWS), 1};
    narrow.row = range_var(p, w->form.row, narrow.rows);
    body_if(b, few);
    emit_row_by_row(&narrow);
    body_close(b);
    body_if(b, x_unary(p, OP_NOT, few));
    emit_with_panels(w);
    body_close(b);
}

void packed_emit(tiling *t, const stage *s, const packed_choice *how) {
    packed_writer w = writer_for(t, s, how);
    int open = place_results(t, s, &w), row = w.form.row;
    switch (how->method) {
    case PACKED_FLOATS:
        emit_floats(&w, row < 0 ? i_const(w.pool, 1) : stage_length(w.pool, s, row));
        break;
    case PACKED_BYTES: emit_scaled_bytes(&w); break;
    case PACKED_INTEGERS: emit_integer_tiles(&w); break;
    }
    while (open--)
        body_close(t->m.body);
}
