// PyTorch's rules of promotion, and the checks of dtypes that operations share.
#include "tensor/ops/promote.h"
#include "tensor/record/complex.h"

#include <math.h>

static unsigned kind_of(frit_dtype dtype) {
    if (dtype == FRIT_BOOL)
        return ON_BOOL;
    return dtype_is_float(dtype) ? ON_FLOAT : ON_INT;
}

// The dtypes are declared in order of width; three pairs need a third to hold them both.
frit_dtype promote_dtypes(frit_dtype a, frit_dtype b) {
    frit_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == FRIT_U8 && high == FRIT_I8)
        return FRIT_I16;
    if (low == FRIT_F64 && high == FRIT_C64)
        return FRIT_C128;
    return low == FRIT_F16 && high == FRIT_BF16 ? FRIT_F32 : high;
}

static frit_dtype dtype_alone(const value *x) {
    if (x->weak && value_is_complex(x))
        return FRIT_C64;
    return x->weak && x->type.dtype == FRIT_F64 ? FRIT_F32 : x->type.dtype;
}

frit_dtype promoted_dtype(value *const *operands, int count) {
    enum { WITH_AXES, WITHOUT_AXES, NUMBER, RANKS };
    frit_dtype of_rank[RANKS] = {FRIT_BOOL, FRIT_BOOL, FRIT_BOOL};
    for (int i = 0; i < count; i++) {
        const value *x = operands[i];
        if (!x)
            continue;
        int rank = x->weak ? NUMBER : x->type.rank == 0;
        of_rank[rank] = promote_dtypes(of_rank[rank], dtype_alone(x));
    }
    frit_dtype dtype = of_rank[WITH_AXES];
    for (int rank = WITHOUT_AXES; rank < RANKS; rank++) {
        if (kind_of(of_rank[rank]) > kind_of(dtype))
            dtype = of_rank[rank];
        else if (dtype_is_complex(of_rank[rank]))
            dtype = complex_dtype(dtype);
    }
    return dtype;
}

void require_kind(frit_dtype dtype, unsigned kinds) {
    static const char *const names[] = {
        [ON_BOOL] = "bool",
        [ON_INT] = "integers",
        [ON_BITS] = "integers or bool",
        [ON_FLOAT] = "floats",
        [ON_BOOL | ON_FLOAT] = "bool or floats",
        [ON_NUMBER] = "integers or floats",
    };
    REQUIRE(kind_of(dtype) & kinds, "it needs %s, not %s", names[kinds], dtype_name(dtype));
}

value *take_alone(frit_tensor t) {
    value *x = take(t);
    return record_cast(x, dtype_alone(x));
}

value *take_float(frit_tensor t) {
    value *x = take_alone(t);
    REQUIRE(dtype_is_float(x->type.dtype), "it needs floats, not %s", NAME_OF(x));
    return x;
}

value *take_like(frit_tensor t, const value *other, const char *role) {
    value *x = take_alone(t);
    REQUIRE(x->type.dtype == other->type.dtype, "dtypes differ: %s and the %s %s", NAME_OF(other),
            role, NAME_OF(x));
    return x;
}

value *take_optional_like(frit_tensor t, const value *other, const char *role) {
    return is_given(t) ? take_like(t, other, role) : NULL;
}

value *take_mask(frit_tensor t) {
    value *mask = take(t);
    REQUIRE(mask->type.dtype == FRIT_BOOL, "the mask must be bool, not %s", NAME_OF(mask));
    return mask;
}

value *operand_for(value *x, frit_dtype dtype) {
    return record_cast(x->type.rank ? record_cast(x, dtype) : x, computing_dtype(dtype));
}

static bool fits(scalar number, frit_dtype from, frit_dtype to) {
    double given = scalar_cast(number, from, FRIT_F64).f;
    if (dtype_is_float(to))
        return !isfinite(given) || isfinite(scalar_cast(number, from, to).f);
    // As in PyTorch, u8 takes negative integers and wraps them.
    int64_t lowest = to == FRIT_U8 && from != FRIT_F64 ? -UINT8_MAX : dtype_lowest(to).i;
    return to == FRIT_BOOL || (given >= (double)lowest && given <= (double)dtype_highest(to).i);
}

value *stored_as(value *x, frit_dtype dtype) {
    REQUIRE(dtype_is_complex(dtype) || !value_is_complex(x), "%s cannot be stored as %s",
            NAME_OF(x), dtype_name(dtype));
    REQUIRE(!x->weak || x->kind == VALUE_SCALAR || !dtype_is_float(x->type.dtype) ||
                dtype_is_float(dtype),
            "a float that only the call will know may not fit %s", dtype_name(dtype));
    REQUIRE(!x->weak || x->kind != VALUE_SCALAR || fits(x->node.value, x->type.dtype, dtype),
            "the scalar does not fit %s", dtype_name(dtype));
    return record_cast(x, dtype);
}
