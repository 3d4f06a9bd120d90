// The square of an f32 overflows from 2e19 on and underflows below 1e-19, so elements are measured
// in a unit of about their own size before they are squared. Derivatives then stay in range too.
#include "tensor/ops/moments.h"

#include "tensor/ops/contract.h"

#include <float.h>
#include <math.h>

// An infinity has every bit of the exponent, and none of the fraction.
static value *power_of_two_below(value *x) {
    frit_dtype bits = x->type.dtype == FRIT_F64 ? FRIT_I64 : FRIT_I32;
    return v_bitcast(v_and(v_bitcast(x, bits), v_bitcast(v_const(x, INFINITY), bits)),
                     x->type.dtype);
}

static value *share_of_one(const value *like, int64_t count) {
    if (!size_is_dynamic(count))
        return v_number(like, 1 / fmax((double)count, 1));
    return v_reciprocal(v_binary(OP_MAX, v_size(like, count), v_number(like, 1)));
}

value *v_unit(value *x, uint64_t axes, double least) {
    bool wide = x->type.dtype == FRIT_F64;
    least = fmax(least, wide ? DBL_MIN : FLT_MIN);
    double most = wide ? 0x1p900 : 0x1p100; // leaves room to multiply it by a large reciprocal
    value *total = v_sum(v_abs(record_stop_gradient(x)), axes);
    value *size = v_mul(total, share_of_one(x, count_along(&x->type, axes)));
    size = v_binary(OP_MIN, v_binary(OP_MAX, size, v_number(x, least)), v_const(size, most));
    return power_of_two_below(size);
}

// As a contraction, each term takes one fused instruction, which pays for the change of unit.
static value *sum_of_products(value *x, value *y, uint64_t axes) {
    axis_labels all = {0}, kept = {0};
    each_bit (axis, all_axes(x))
        push_label(&all, axis);
    each_bit (axis, all_axes(x) & ~axes)
        push_label(&kept, axis);
    value *sums = v_contract((labelled){x, all}, (labelled){v_expand(y, &x->type), all}, &kept);
    return v_reshape(sums, (type[]){type_reduced(&x->type, axes)});
}

value *v_sum_of_squares(value *x, uint64_t axes) { return sum_of_products(x, x, axes); }

// The terms are shrunk by a power of two above their count, so that their sum fits.
static value *mean_in_range(value *x, uint64_t axes) {
    int exponent = 0;
    int64_t count = count_along(&x->type, axes);
    double fraction = frexp((double)size_capacity(count), &exponent);
    value *shrink = v_number(x, ldexp(1, -exponent));
    return v_div(sum_of_products(x, shrink, axes),
                 size_is_dynamic(count) ? v_mul(v_size(x, count), shrink) : v_number(x, fraction));
}

moments moments_of(value *x, uint64_t axes, value *unit) {
    value *mean = mean_in_range(x, axes);
    value *centred = v_sub(v_in_units(x, unit), v_in_units(mean, unit));
    return (moments){mean, centred, v_sum_of_squares(centred, axes)};
}
