// Operations that choose between operands, and comparisons within a tolerance. A selection passes
// the derivative to the operand that it chose, which decides what happens at every kink here.
#include "tensor/ops/complex_math.h"
#include "tensor/ops/promote.h"
#include "tensor/realize/read.h"

#include <float.h>
#include <frit/index.h>
#include <frit/math.h>
#include <frit/realize.h>
#include <frit/reduce.h>
#include <math.h>

static value *take_optional(frit_tensor t) { return is_given(t) ? take(t) : NULL; }

frit_tensor frit_where(frit_tensor condition, frit_tensor x, frit_tensor y) {
    OPERATION();
    value *mask = take_mask(condition), *choices[2];
    choices[0] = take(x);
    choices[1] = take(y);
    frit_dtype dtype = promoted_dtype(choices, 2);
    return result(v_where(mask, stored_as(choices[0], dtype), stored_as(choices[1], dtype)));
}

frit_tensor frit_masked_fill(frit_tensor x, frit_tensor mask, frit_tensor value_to_fill) {
    OPERATION();
    value *v = take_alone(x), *chosen = take_mask(mask), *fill = take(value_to_fill);
    REQUIRE(fill->type.rank == 0, "the value must have no dimensions, but is %s", NAME_OF(fill));
    return result(v_where(chosen, stored_as(fill, v->type.dtype), v));
}

frit_tensor frit_masked_fill_(frit_tensor x, frit_tensor mask, frit_tensor value_to_fill) {
    IN_PLACE(x, frit_masked_fill(x, mask, value_to_fill));
}

// `bound` where x is `beyond` it or it is NaN.
static value *bounded(value *x, value *beyond, value *bound) {
    return v_where(dtype_is_float(x->type.dtype) ? v_or(beyond, v_is_nan(bound)) : beyond, bound,
                   x);
}

frit_tensor frit_clamp(frit_tensor x, frit_tensor min, frit_tensor max) {
    OPERATION();
    value *v = take(x), *low = take_optional(min), *high = take_optional(max);
    REQUIRE(low || high, "it needs at least one bound");
    frit_dtype dtype = promoted_dtype((value *[]){v, low, high}, 3);
    v = record_cast(v, dtype);
    if (low) {
        low = stored_as(low, dtype);
        v = bounded(v, v_lt(v, low), low);
    }
    if (high) {
        high = stored_as(high, dtype);
        v = bounded(v, v_lt(high, v), high);
    }
    return result(v);
}

frit_tensor frit_clamp_min(frit_tensor x, frit_tensor y) {
    OPERATION();
    return result(take(frit_clamp(x, y, FRIT_UNDEFINED)));
}

frit_tensor frit_clamp_max(frit_tensor x, frit_tensor y) {
    OPERATION();
    return result(take(frit_clamp(x, FRIT_UNDEFINED, y)));
}

frit_tensor frit_clamp_(frit_tensor x, frit_tensor min, frit_tensor max) {
    IN_PLACE(x, frit_clamp(x, min, max));
}
frit_tensor frit_clamp_min_(frit_tensor x, frit_tensor y) { IN_PLACE(x, frit_clamp_min(x, y)); }
frit_tensor frit_clamp_max_(frit_tensor x, frit_tensor y) { IN_PLACE(x, frit_clamp_max(x, y)); }

frit_tensor frit_lerp(frit_tensor x, frit_tensor end, frit_tensor weight) {
    OPERATION();
    value *first = take_float(x), *last = take_like(end, first, "end"), *w = take(weight);
    w = operand_for(w->type.rank ? take_like(weight, first, "weight") : w, first->type.dtype);
    return result_like(v_lerp(widened(first), widened(last), w), first);
}

frit_tensor frit_lerp_(frit_tensor x, frit_tensor end, frit_tensor weight) {
    IN_PLACE(x, frit_lerp(x, end, weight));
}

static double largest_finite(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_F16: return 0x1.ffcp15;
    case FRIT_BF16: return 0x1.fep127;
    case FRIT_F32: return FLT_MAX;
    default: return DBL_MAX;
    }
}

static value *replacement(frit_tensor given, const value *x, double otherwise) {
    if (!is_given(given))
        return v_const(x, otherwise);
    value *v = take(given);
    REQUIRE(v->type.rank == 0, "a replacement must be a scalar, not %s", NAME_OF(v));
    return record_cast(v, x->type.dtype);
}

frit_tensor frit_nan_to_num(frit_tensor x, frit_tensor nan, frit_tensor posinf,
                            frit_tensor neginf) {
    OPERATION();
    value *v = take_alone(x);
    if (!dtype_is_float(v->type.dtype))
        return result(v);
    double largest = largest_finite(v->type.dtype);
    value *fixed = v_where(v_is_nan(v), replacement(nan, v, 0), v);
    fixed = v_where(v_eq(v, v_const(v, INFINITY)), replacement(posinf, v, largest), fixed);
    return result(v_where(v_eq(v, v_const(v, -INFINITY)), replacement(neginf, v, -largest), fixed));
}

frit_tensor frit_isclose(frit_tensor x, frit_tensor y, double rtol, double atol, bool equal_nan) {
    OPERATION();
    value *a = take_alone(x), *b = take_like(y, a, "other");
    REQUIRE(rtol >= 0 && atol >= 0, "the tolerances must not be negative");
    value *same = v_eq(a, b);
    if (equal_nan)
        same = v_or(same, v_and(v_is_nan(a), v_is_nan(b)));
    frit_dtype dtype = computing_dtype(floating_dtype(a->type.dtype));
    a = record_cast(a, dtype);
    b = record_cast(b, dtype);
    value *error = v_modulus(v_sub(a, b));
    value *allowed = v_shifted(v_scaled(v_modulus(b), rtol), atol);
    return result(v_or(same, v_and(v_le(error, allowed), v_lt(error, v_const(error, INFINITY)))));
}

static bool holds_everywhere(frit_tensor mask) {
    bool holds;
    value_read(take(frit_all(mask, FRIT_NO_DIMS, false)), &holds);
    return holds;
}

frit_status frit_equal(frit_tensor x, frit_tensor y, bool *equal) {
    STATUS_OPERATION();
    REQUIRE(equal, "the result pointer is null");
    *equal = false;
    type first = dense_of(x)->layout.type;
    if (type_same_shape(&first, &dense_of(y)->layout.type))
        *equal = holds_everywhere(frit_eq(x, y));
    return FRIT_OK;
}

frit_status frit_allclose(frit_tensor x, frit_tensor y, double rtol, double atol, bool equal_nan,
                          bool *close) {
    STATUS_OPERATION();
    REQUIRE(close, "the result pointer is null");
    *close = false;
    *close = holds_everywhere(frit_isclose(x, y, rtol, atol, equal_nan));
    return FRIT_OK;
}
