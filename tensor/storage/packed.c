// The formula that decodes a quantised matrix: block_format.h, in primitives.
#include "tensor/storage/packed.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/view.h"
#include "tensor/record/record.h"

#include <stdlib.h>

int64_t matrix_rows(const type *t) {
    int64_t rows = 1;
    for (int axis = 0; axis < t->rank - 1; axis++)
        rows *= t->dims[axis];
    return rows;
}

static int64_t columns_of(const type *t) { return t->dims[t->rank - 1]; }

type part_type(const block_format *f, const type *t, block_part part, frit_dtype dtype) {
    int run = part == PART_LEVELS ? BLOCK_LEVELS : part == PART_FACTORS ? f->group : f->span;
    int items = part == PART_LEVELS ? f->bits : part == PART_ZEROS ? 1 : 1 + f->has_offset;
    int64_t tiles = ceil_div(matrix_rows(t), INTERLEAVED_ROWS);
    return (type){dtype, 4, {tiles, columns_of(t) / run, items, INTERLEAVED_ROWS}};
}

// The axes of a part, and those of a view of it that has a position for each weight.
enum { TILE, RUN, ITEM, ROW };
enum { BY_TILE, BY_ROW, BY_RUN, BY_SHIFT, BY_WORD, BY_BYTE };

// Reads `item`, and the next one for each step along BY_WORD. It repeats along the other new axes.
static value *by_weight(value *part, int item, int shifts, int words, int bytes) {
    const int64_t *from = part->type.dims;
    const view_axis map[] = {[TILE] = {0, 1, {[BY_TILE] = 1}},
                             [RUN] = {0, 1, {[BY_RUN] = 1}},
                             [ITEM] = {item, 1, {[BY_WORD] = words > 1}},
                             [ROW] = {0, 1, {[BY_ROW] = 1}}};
    const int64_t dims[] = {from[TILE], from[ROW], from[RUN], shifts, words, bytes};
    return record_view(part, COUNT_OF(dims), dims, map);
}

static value *as_matrix(value *x, const packed *p) {
    int64_t dims[] = {round_up(matrix_rows(&p->type), INTERLEAVED_ROWS), columns_of(&p->type)};
    return record_reshape(x, 2, dims);
}

static value *with_constant(op o, value *x, int64_t constant) {
    scalar number = scalar_cast((scalar){.i = constant}, FRIT_I64, x->type.dtype);
    return record_binary(o, x, record_const(&x->type, number));
}

// Each element's position along an axis, times `factor`.
static value *counting(const value *like, int axis, int factor) {
    return with_constant(OP_MUL, record_iota(&like->type, axis), factor);
}

// For each weight, its quad in the plane that is `width` bits wide and starts at word `first`.
static value *plane(const packed *p, int first, int width) {
    value *words = by_weight(p->parts[PART_LEVELS], first, BLOCK_QUADS / width, width, QUAD_LEVELS);
    if (width == 8)
        return words;
    value *shifted = record_binary(OP_SHR, words, counting(words, BY_SHIFT, width));
    return with_constant(OP_AND, shifted, quad_mask(width));
}

static value *levels(const packed *p) {
    int low = low_bits(&p->format), high = p->format.bits - low;
    value *quads = plane(p, 0, low);
    if (high) {
        value *upper = record_reshape(plane(p, low, high), quads->type.rank, quads->type.dims);
        quads = record_binary(OP_OR, quads, with_constant(OP_SHL, upper, low));
    }
    value *bytes = record_binary(OP_SHR, quads, counting(quads, BY_BYTE, 8));
    return as_matrix(record_cast(with_constant(OP_AND, bytes, UINT8_MAX), FRIT_F32), p);
}

// An item of a part that has one for each `run` weights.
static value *shared(const packed *p, block_part part, int item, int run) {
    return as_matrix(record_cast(by_weight(p->parts[part], item, 1, 1, run), FRIT_F32), p);
}

// Item 0 is the levels' scale, and item 1 is the offset.
static value *scale(const packed *p, int item) {
    value *whole = shared(p, PART_SCALES, item, p->format.span);
    if (!p->format.group)
        return whole;
    return record_binary(OP_MUL, whole, shared(p, PART_FACTORS, item, p->format.group));
}

value *packed_value(const packed *p) {
    value *x = levels(p);
    if (p->parts[PART_ZEROS])
        x = record_binary(OP_SUB, x, shared(p, PART_ZEROS, 0, p->format.span));
    else if (p->format.zero)
        x = with_constant(OP_SUB, x, p->format.zero);
    x = record_binary(OP_MUL, scale(p, 0), x);
    if (p->format.has_offset)
        x = record_binary(OP_ADD, x, scale(p, 1));
    view_axis map[2];
    view_identity(map, 2);
    x = record_view(x, 2, (int64_t[]){matrix_rows(&p->type), columns_of(&p->type)}, map);
    return record_reshape(record_unary(OP_DECODED, x), p->type.rank, p->type.dims);
}

tensor *tensor_new_packed(const packed *p) {
    tensor *t = tensor_new(packed_value(p));
    storage *s = t->storage;
    s->packed = malloc(sizeof *p);
    if (!s->packed)
        require_ok(fail_memory());
    *s->packed = *p;
    s->read_only = true;
    for (int i = 0; i < BLOCK_PARTS; i++)
        if (p->parts[i])
            value_retain(p->parts[i]);
    return t;
}
