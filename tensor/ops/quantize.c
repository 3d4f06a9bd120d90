// Making quantised tensors. Rounding and packing are formulas too, so they run on any device, and
// in a compiled function they are prepared once.
#include "tensor/ops/gather.h"
#include "tensor/ops/reduce.h"
#include "tensor/realize/store.h"
#include "tensor/record/open_body.h"
#include "tensor/storage/history.h"
#include "tensor/storage/packed.h"

#include <frit/quantize.h>
#include <strings.h>

// A matrix with padded rows, as [tiles][rows of a tile][runs][elements of a run].
static value *in_tiles(value *x, int64_t run) {
    int64_t rows = matrix_rows(&x->type), columns = x->type.dims[x->type.rank - 1];
    int64_t tiles = ceil_div(rows, INTERLEAVED_ROWS);
    x = v_slice(record_reshape(x, 2, (int64_t[]){rows, columns}), 0, 0, tiles * INTERLEAVED_ROWS);
    return record_reshape(x, 4, (int64_t[]){tiles, INTERLEAVED_ROWS, columns / run, run});
}

static value *interleaved(value *tiled) { return v_permute(tiled, (const int[]){0, 2, 3, 1}); }

// The words of the plane that holds `width` bits of each level, from bit `first`.
static value *plane_of(value *levels, int first, int width) {
    enum { SHIFT = 3, WORD, BYTE };
    value *x = in_tiles(levels, BLOCK_LEVELS);
    type words = type_resized(&x->type, 3, width), split = x->type;
    split.dims[SHIFT] = BLOCK_QUADS / width;
    push_axis(&split, width);
    push_axis(&split, QUAD_LEVELS);
    x = v_reshape(x, &split);
    x = v_and(v_binary(OP_SHR, x, v_const(x, first)), v_const(x, (1 << width) - 1));
    value *shift =
        v_add(v_times(record_iota(&split, SHIFT), width), v_times(record_iota(&split, BYTE), 8));
    x = record_reduce(OP_SUM, v_binary(OP_SHL, x, shift), BIT(SHIFT) | BIT(BYTE));
    return v_reshape(x, &words);
}

static value *clamped(value *x, double low, double high) {
    return v_binary(OP_MIN, v_binary(OP_MAX, x, v_const(x, low)), v_const(x, high));
}

static value *packed_levels(value *levels, const block_format *f) {
    int low = low_bits(f), high = f->bits - low;
    levels = levels->type.dtype == FRIT_I64 ? levels : record_cast(levels, FRIT_I32);
    levels = record_cast(clamped(levels, 0, (1 << f->bits) - 1), FRIT_I32);
    value *planes[] = {plane_of(levels, 0, low), high ? plane_of(levels, low, high) : NULL};
    return interleaved(v_cat(planes, high ? 2 : 1, 3));
}

// The parts are computed now if they can be, so that nothing keeps the floats that they came from.
static frit_tensor quantised(const block_format *f, value *levels, value *scales, value *zeros) {
    packed p = {*f,
                type_as(&levels->type, FRIT_F32),
                {[PART_LEVELS] = packed_levels(levels, f),
                 [PART_SCALES] = interleaved(in_tiles(scales, 1)),
                 [PART_ZEROS] = zeros ? interleaved(in_tiles(zeros, 1)) : NULL}};
    for (value **part = p.parts; part < p.parts + BLOCK_PARTS; part++) {
        if (*part && ((*part)->traced || is_describing()))
            *part = record_unary(OP_STORED, *part);
        else if (*part)
            realize_value(*part);
    }
    return publish(tensor_new_packed(&p));
}

static void require_blocks(const value *x) {
    const type *t = &x->type;
    REQUIRE(t->rank && !size_is_dynamic(t->dims[t->rank - 1]) &&
                t->dims[t->rank - 1] % BLOCK_LEVELS == 0,
            "the last size must be a multiple of %d, but the tensor is %s", BLOCK_LEVELS,
            NAME_OF(x));
}

static void require_weight(const value *x) {
    REQUIRE(!type_is_dynamic(&x->type), "the sizes of a quantised tensor cannot be dynamic");
    require_blocks(x);
}

// x / scale by way of the reciprocal, or zero.
static value *in_steps_of(value *x, value *scale) {
    return v_mul(x, v_where(v_is_zero(scale), v_const(scale, 0), v_reciprocal(scale)));
}

// These two take blocks as rows. They give the levels as floats, and set each block's scale.
static value *round_to_8_bits(value *x, value **scale) {
    *scale = v_div(record_reduce(OP_AMAX, v_abs(x), BIT(1)), v_number(x, INT8_MAX));
    value *steps = in_steps_of(x, *scale), *whole = record_unary(OP_TRUNC, steps);
    value *away = record_unary(OP_TRUNC, v_times(v_sub(steps, whole), 2)); // Halves round outward.
    return v_plus(v_add(whole, away), 128);
}

static value *round_to_4_bits(value *x, value **scale) {
    value *largest = v_position_of_extreme(OP_AMAX, v_abs(x), BIT(1));
    *scale = v_times(v_gather(x, largest, 1), -1.0 / 8);
    return v_plus(in_steps_of(x, *scale), 8.5);
}

static const struct {
    block_format format;
    value *(*round)(value *x, value **scale);
} roundings[] = {{{"q8_0", 8, 128, BLOCK_LEVELS}, round_to_8_bits},
                 {{"q4_0", 4, 8, BLOCK_LEVELS}, round_to_4_bits}};

frit_tensor frit_quantize(frit_tensor weight, const char *format) {
    OPERATION();
    require_scope();
    value *x = record_cast(record_stop_gradient(take_float(weight)), FRIT_F32), *scales = NULL;
    int i = 0;
    while (format && i < COUNT_OF(roundings) && strcasecmp(format, roundings[i].format.name) != 0)
        i++;
    REQUIRE(format && i < COUNT_OF(roundings),
            "the format must be \"q8_0\" or \"q4_0\", not \"%s\"", format ? format : "");
    require_weight(x);
    int last = x->type.rank - 1;
    type by_block = type_resized(&x->type, last, x->type.dims[last] / BLOCK_LEVELS);
    value *blocks = record_reshape(x, 2, (int64_t[]){type_count(&by_block), BLOCK_LEVELS});
    value *levels = v_reshape(roundings[i].round(blocks, &scales), &x->type);
    return quantised(&roundings[i].format, levels,
                     v_reshape(record_cast(scales, FRIT_F16), &by_block), NULL);
}

// The same weights as an ordinary formula, for scales or zeros that may be differentiated.
static value *differentiable(const block_format *f, value *levels, value *scales, value *zeros) {
    int last = levels->type.rank - 1;
    value *x = clamped(record_cast(levels, FRIT_F32), 0, (1 << f->bits) - 1);
    x = v_sub(x, zeros ? v_repeat(record_cast(zeros, FRIT_F32), last, last + 1, f->span)
                       : v_const(x, f->zero));
    return v_mul(v_repeat(record_cast(scales, FRIT_F32), last, last + 1, f->span), x);
}

frit_tensor frit_quantized_from_levels(frit_tensor levels, int bits, frit_tensor scales,
                                       frit_tensor zeros) {
    static const char *const names[] = {
        [2] = "2-bit", [3] = "3-bit", [4] = "4-bit", [5] = "5-bit", [6] = "6-bit", [8] = "8-bit"};
    OPERATION();
    require_scope();
    value *q = take(levels), *s = take_float(scales), *z = is_given(zeros) ? take(zeros) : NULL;
    require_kind(q->type.dtype, ON_INT);
    REQUIRE(bits >= 0 && bits < COUNT_OF(names) && names[bits],
            "a level has 2 to 6 bits or 8, not %d", bits);
    require_weight(q);
    int last = q->type.rank - 1;
    int64_t columns = q->type.dims[last], runs = s->type.rank == last + 1 ? s->type.dims[last] : 0;
    type by_run = type_resized(&q->type, last, runs);
    REQUIRE(runs > 0 && columns % runs == 0 && columns / runs <= INT32_MAX && columns &&
                type_same_shape(&by_run, &s->type),
            "the scales %s do not divide the levels %s into equal runs", NAME_OF(s), NAME_OF(q));
    REQUIRE(!z || type_same_shape(&z->type, &s->type), "the zeros %s do not match the scales %s",
            NAME_OF(z), NAME_OF(s));
    block_format f = {names[bits], bits, 1 << (bits - 1), (int)(columns / runs)};
    if (value_is_tracked(s) || (z && value_is_tracked(z)))
        return result(differentiable(&f, q, s, z));
    return quantised(&f, q, dtype_is_half(s->type.dtype) ? s : record_cast(s, FRIT_F32),
                     z && dtype_size(z->type.dtype) > 4 ? record_cast(z, FRIT_F32) : z);
}

frit_tensor frit_quantize_activations(frit_tensor input) {
    OPERATION();
    value *x = record_cast(take_float(input), FRIT_F32);
    require_blocks(x);
    int last = x->type.rank - 1;
    type split = type_resized(&x->type, last, x->type.dims[last] / BLOCK_LEVELS);
    push_axis(&split, BLOCK_LEVELS);
    value *blocks = v_reshape(record_stop_gradient(x), &split);
    value *scales = v_times(record_reduce(OP_AMAX, v_abs(blocks), BIT(last + 1)), 1.0 / INT8_MAX);
    value *levels = record_cast(record_unary(OP_ROUND, in_steps_of(blocks, scales)), FRIT_I8);
    value *rounded = v_mul(record_cast(record_unary(OP_STORED, levels), FRIT_F32),
                           record_unary(OP_STORED, scales));
    rounded = record_unary(OP_DECODED, v_reshape(rounded, &x->type));
    return result(value_is_tracked(x) ? with_history_of(rounded, x) : rounded);
}

const char *frit_quantization(frit_tensor t) {
    OPERATION_OR(NULL);
    const tensor *found = tensor_find(t);
    const packed *p = found && found->storage ? found->storage->packed : NULL;
    return p ? p->format.name : NULL;
}
