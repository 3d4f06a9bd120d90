// Between complex tensors and their real parts. A storage holds pairs, so most of these are views.
#include "tensor/ops/complex_math.h"
#include "tensor/ops/promote.h"

#include <frit/complex.h>
#include <frit/math.h>
#include <frit/view.h>
#include <math.h>

static bool is_complex(frit_tensor t) { return dtype_is_complex(tensor_of(t)->layout.type.dtype); }

frit_tensor frit_scalar_complex(double real, double imag) {
    OPERATION();
    complex_parts z = {record_scalar(FRIT_F64, (scalar){.f = real}),
                       record_scalar(FRIT_F64, (scalar){.f = imag})};
    return result(as_complex(record_weak(pairs_of(from_parts(z)))));
}

static void require_parts(const type *t) {
    REQUIRE(t->dtype == FRIT_F32 || t->dtype == FRIT_F64, "it needs f32 or f64, not %s",
            type_name(t).text);
}

static complex_parts take_parts(frit_tensor first, frit_tensor second) {
    value *x = take_alone(first), *y = take_like(second, x, "second operand");
    require_parts(&x->type);
    type both = broadcast_type(&x->type, &y->type);
    return (complex_parts){v_expand(x, &both), v_expand(y, &both)};
}

frit_tensor frit_complex(frit_tensor real, frit_tensor imag) {
    OPERATION();
    return result(from_parts(take_parts(real, imag)));
}

frit_tensor frit_polar(frit_tensor abs, frit_tensor angle) {
    OPERATION();
    complex_parts given = take_parts(abs, angle);
    return result(from_parts((complex_parts){v_mul(given.re, record_unary(OP_COS, given.im)),
                                             v_mul(given.re, record_unary(OP_SIN, given.im))}));
}

frit_tensor frit_view_as_real(frit_tensor z) {
    OPERATION();
    tensor view = tensor_view(dense_of(z));
    REQUIRE(is_complex(z), "it needs a complex tensor, not %s", type_name(&view.layout.type).text);
    return publish((tensor[]){tensor_pairs(&view)});
}

frit_tensor frit_view_as_complex(frit_tensor pairs) {
    OPERATION();
    tensor view = tensor_view(dense_of(pairs));
    const layout *l = &view.layout;
    int last = l->type.rank - 1;
    require_parts(&l->type);
    REQUIRE(last >= 0 && l->type.dims[last] == 2, "the last dimension of %s must have size 2",
            type_name(&l->type).text);
    bool aligned = l->strides[last] == 1 && l->offset % 2 == 0;
    for (int axis = 0; axis < last; axis++)
        aligned &= l->strides[axis] % 2 == 0 || l->type.dims[axis] == 1;
    REQUIRE(aligned || !type_count((type[]){type_padded(&l->type)}),
            "the last stride must be 1, and the others and the offset even: clone it first");
    return publish((tensor[]){tensor_complex(&view)});
}

static frit_tensor part_view(frit_tensor z, int which) {
    return publish(dense_of(frit_select(frit_view_as_real(z), -1, which)));
}

frit_tensor frit_real(frit_tensor z) {
    OPERATION();
    return is_complex(z) ? part_view(z, 0) : publish(tensor_of(z));
}

frit_tensor frit_imag(frit_tensor z) {
    OPERATION();
    return part_view(z, 1);
}

frit_tensor frit_conj(frit_tensor z) {
    OPERATION();
    return is_complex(z) ? result(v_conj(take_alone(z))) : publish(tensor_of(z));
}

// At 0 neither the angle nor the direction has a derivative.

frit_tensor frit_angle(frit_tensor z) {
    OPERATION();
    value *v = take_alone(z);
    if (!value_is_complex(v)) {
        v = record_cast(v, floating_dtype(v->type.dtype));
        return result(v_unless(v_is_negative(v), M_PI, v_mask(v_is_nan(v), v)));
    }
    complex_parts p = parts_of(v);
    value *angle = v_binary(OP_ATAN2, p.im, p.re);
    return result(v_where(v_is_zero(v), record_stop_gradient(angle), angle));
}

frit_tensor frit_sgn(frit_tensor z) {
    OPERATION();
    if (!is_complex(z))
        return result(take(frit_sign(z)));
    value *v = take_alone(z), *length = v_unsqueeze(v_modulus(v), v->type.rank);
    return result(as_complex(v_unless(v_is_zero(length), 0, v_div(pairs_of(v), length))));
}
