// Making tensors. All but frit_from_data only record, and take no memory until they are realized.
#include "tensor/ops/formula.h"
#include "tensor/record/complex.h"

#include <frit/create.h>
#include <frit/view.h>
#include <math.h>

static frit_tensor plain_number(frit_dtype dtype, scalar number) {
    value *v = record_scalar(dtype, number);
    v->weak = true;
    return result(v);
}

// Outside its trace, the code of a size is an integer like any other.
static bool is_dynamic_here(int64_t number) {
    return sizes_in_use && current_sizes() && size_find(&current_sizes()->table, number);
}

frit_tensor frit_scalar(double number) {
    OPERATION();
    return plain_number(FRIT_F64, (scalar){.f = number});
}

frit_tensor frit_scalar_int(int64_t number) {
    OPERATION();
    if (is_dynamic_here(number))
        return result(record_weak(record_size(number)));
    return plain_number(FRIT_I64, (scalar){.i = number});
}

frit_tensor frit_scalar_bool(bool truth) {
    OPERATION();
    return plain_number(FRIT_BOOL, (scalar){.i = truth});
}

frit_tensor frit_from_data(const void *data, frit_dims shape, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(shape, dtype);
    REQUIRE(data || !type_count(&t), "the data is NULL");
    return result(record_data(&t, data));
}

// To its user a new tensor is data of its own size, however little it is computed from.
static value *as_data(value *v) {
    value *held = pairs_of(v);
    held->extent = type_is_dynamic(&held->type) ? 1 : type_count(&held->type);
    return v;
}

static value *unwritten(type t) {
    return as_data(record(&(node){.op = OP_EMPTY, .type = t}, NULL));
}

static value *constant(type t, int64_t number) {
    return as_data(record_const(&t, scalar_cast((scalar){.i = number}, FRIT_I64, t.dtype)));
}

// `number`, which is an f64 or an i64, in every element.
static value *filled(type t, frit_dtype from, scalar number) {
    scalar element = scalar_cast(number, from, t.dtype);
    bool fits = true;
    if (dtype_is_integer(t.dtype) && from == FRIT_I64) // An unsigned dtype wraps small negatives.
        fits = element.i == number.i || (t.dtype == FRIT_U8 && number.i < 0 && number.i >= -255);
    else if (dtype_is_integer(t.dtype))
        fits = number.f >= (double)dtype_lowest(t.dtype).i &&
               number.f <= (double)dtype_highest(t.dtype).i;
    else if (dtype_is_float(t.dtype))
        fits = !isinf(element.f) || (from == FRIT_F64 && isinf(number.f));
    REQUIRE(fits, "the value cannot be converted to %s without overflow", dtype_name(t.dtype));
    return as_data(record_expand(record_number(t.dtype, element), t.rank, t.dims));
}

static type model_type(frit_tensor model) {
    const tensor *t = tensor_of(model);
    claim_device(tensor_device(t));
    return t->layout.type;
}

frit_tensor frit_empty(frit_dims shape, frit_dtype dtype) {
    OPERATION();
    return result(unwritten(checked_type(shape, dtype)));
}

frit_tensor frit_zeros(frit_dims shape, frit_dtype dtype) {
    OPERATION();
    return result(constant(checked_type(shape, dtype), 0));
}

frit_tensor frit_ones(frit_dims shape, frit_dtype dtype) {
    OPERATION();
    return result(constant(checked_type(shape, dtype), 1));
}

frit_tensor frit_full(frit_dims shape, double number, frit_dtype dtype) {
    OPERATION();
    return result(filled(checked_type(shape, dtype), FRIT_F64, (scalar){.f = number}));
}

frit_tensor frit_full_int(frit_dims shape, int64_t number, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(shape, dtype);
    if (is_dynamic_here(number))
        return result(v_expand(v_integer(dtype, number), &t));
    return result(filled(t, FRIT_I64, (scalar){.i = number}));
}

frit_tensor frit_empty_like(frit_tensor t) {
    OPERATION();
    return result(unwritten(model_type(t)));
}

frit_tensor frit_zeros_like(frit_tensor t) {
    OPERATION();
    return result(constant(model_type(t), 0));
}

frit_tensor frit_ones_like(frit_tensor t) {
    OPERATION();
    return result(constant(model_type(t), 1));
}

frit_tensor frit_full_like(frit_tensor t, double number) {
    OPERATION();
    return result(filled(model_type(t), FRIT_F64, (scalar){.f = number}));
}

frit_tensor frit_fill_(frit_tensor t, double number) {
    IN_PLACE_OPERATION();
    return overwrite(t, filled(model_type(t), FRIT_F64, (scalar){.f = number}));
}

frit_tensor frit_zero_(frit_tensor t) {
    IN_PLACE_OPERATION();
    return overwrite(t, constant(model_type(t), 0));
}

// start + step * i, in the dtype of the two numbers.
static value *progression(value *i, frit_dtype dtype, scalar start, scalar step) {
    const int64_t *dims = i->type.dims;
    value *steps = record_binary(OP_MUL, record_cast(i, dtype),
                                 record_expand(record_scalar(dtype, step), 1, dims));
    return record_binary(OP_ADD, record_expand(record_scalar(dtype, start), 1, dims), steps);
}

static value *positions(int64_t count) {
    type t = checked_type(FRIT_DIMS(count), FRIT_I64);
    return as_data(record_iota(&t, 0));
}

static void require_range(frit_dtype dtype, bool has_step, bool runs_backwards) {
    REQUIRE(checked_dtype(dtype) != FRIT_BOOL, "a range cannot be of bool");
    REQUIRE(has_step, "the step must not be zero");
    REQUIRE(!runs_backwards, "the step leads away from the end");
}

static value *integer_range(int64_t start, int64_t end, int64_t step, frit_dtype dtype) {
    require_range(dtype, step != 0, step > 0 ? end < start : end > start);
    uint64_t distance = step > 0 ? (uint64_t)end - start : (uint64_t)start - end;
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    uint64_t count = distance / stride + (distance % stride != 0);
    value *i = positions(count > INT64_MAX ? INT64_MAX : (int64_t)count);
    if (start != 0 || step != 1)
        i = progression(i, FRIT_I64, (scalar){.i = start}, (scalar){.i = step});
    return record_cast(i, dtype);
}

static value *dynamic_range(int64_t start, int64_t end, int64_t step, frit_dtype dtype) {
    int64_t back = size_difference(start, end);
    require_range(dtype, fixed_size(step, "the step") != 0,
                  step > 0 ? size_less(0, back) : size_less(back, 0));
    value *i = positions(step == 1 ? size_difference(end, start)
                                   : size_difference(0, size_quotient(back, step)));
    if (start != 0 || step != 1)
        i = v_add(v_integer(FRIT_I64, start), v_mul(i, v_integer(FRIT_I64, step)));
    return record_cast(i, dtype);
}

frit_tensor frit_arange_int(int64_t start, int64_t end, int64_t step, frit_dtype dtype) {
    OPERATION();
    if (is_dynamic_here(start) || is_dynamic_here(end) || is_dynamic_here(step))
        return result(dynamic_range(start, end, step, dtype));
    return result(integer_range(start, end, step, dtype));
}

static bool is_small_integer(double x) { return x == trunc(x) && fabs(x) <= 0x1p53; }

frit_tensor frit_arange(double start, double end, double step, frit_dtype dtype) {
    OPERATION();
    REQUIRE(isfinite(start) && isfinite(end) && !isnan(step), "the bounds must be finite");
    // As in PyTorch, which for narrower integers counts the elements first.
    if (dtype == FRIT_I64) {
        start = trunc(start);
        end = trunc(end);
        step = trunc(step);
    }
    if (is_small_integer(start) && is_small_integer(end) && is_small_integer(step))
        return result(integer_range((int64_t)start, (int64_t)end, (int64_t)step, dtype));
    require_range(dtype, step != 0, step > 0 ? end < start : end > start);
    value *i = positions((int64_t)fmin(ceil((end - start) / step), 0x1p62));
    bool whole = dtype_is_integer(dtype);
    value *at = progression(i, FRIT_F64, (scalar){.f = whole ? trunc(start) : start},
                            (scalar){.f = whole ? trunc(step) : step});
    return result(record_cast(whole ? record_cast(at, FRIT_I64) : at, dtype));
}

frit_tensor frit_linspace(double start, double end, int64_t steps, frit_dtype dtype) {
    OPERATION();
    REQUIRE(steps >= 0, "the number of steps must not be negative");
    require_range(dtype, true, false);
    if (!dtype_is_float(dtype) && !dtype_is_complex(dtype)) {
        start = trunc(start);
        end = trunc(end);
    }
    // Each half counts from its own end, so that both ends are exact.
    value *i = positions(steps);
    double step = steps > 1 ? (end - start) / (double)(steps - 1) : 0;
    value *back = progression(i, FRIT_I64, (scalar){.i = steps - 1}, (scalar){.i = -1});
    value *rising = progression(i, FRIT_F64, (scalar){.f = start}, (scalar){.f = step});
    value *falling = progression(back, FRIT_F64, (scalar){.f = end}, (scalar){.f = -step});
    return result(record_cast(record_where(record_binary(OP_LE, i, back), rising, falling), dtype));
}

frit_tensor frit_eye(int64_t rows, int64_t columns, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(FRIT_DIMS(rows, columns), dtype);
    type indices = type_as(&t, FRIT_I64);
    value *diagonal = record_binary(OP_EQ, record_iota(&indices, 0), record_iota(&indices, 1));
    return result(as_data(record_cast(diagonal, dtype)));
}
