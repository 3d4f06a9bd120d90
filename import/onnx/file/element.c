// One table describes every type, so that all the small floats share one decoder.
#include "import/onnx/file/element.h"

#include <math.h>

const element_form element_forms[ELEMENT_COUNT] = {
    [ELEMENT_NONE] = {"undefined"},
    [ELEMENT_STRING] = {"string"},
    [ELEMENT_C64] = {"complex64"},
    [ELEMENT_C128] = {"complex128"},
    [ELEMENT_BOOL] = {"bool", FRIT_BOOL, 8},
    [ELEMENT_U8] = {"uint8", FRIT_U8, 8},
    [ELEMENT_I8] = {"int8", FRIT_I8, 8, false, true},
    [ELEMENT_I16] = {"int16", FRIT_I16, 16, false, true},
    [ELEMENT_I32] = {"int32", FRIT_I32, 32, false, true},
    [ELEMENT_I64] = {"int64", FRIT_I64, 64, false, true},
    [ELEMENT_F16] = {"float16", FRIT_F16, 16, false, true, 5, 10, 15},
    [ELEMENT_BF16] = {"bfloat16", FRIT_BF16, 16, false, true, 8, 7, 127},
    [ELEMENT_F32] = {"float", FRIT_F32, 32, false, true, 8, 23, 127},
    [ELEMENT_F64] = {"double", FRIT_F64, 64, false, true, 11, 52, 1023},
    [ELEMENT_U2] = {"uint2", FRIT_U8, 2, true},
    [ELEMENT_U4] = {"uint4", FRIT_U8, 4, true},
    [ELEMENT_U16] = {"uint16", FRIT_I32, 16, true},
    [ELEMENT_U32] = {"uint32", FRIT_I64, 32, true},
    [ELEMENT_U64] = {"uint64", FRIT_I64, 64, true},
    [ELEMENT_I2] = {"int2", FRIT_I8, 2, true, true},
    [ELEMENT_I4] = {"int4", FRIT_I8, 4, true, true},
    [ELEMENT_E4M3FN] = {"float8e4m3fn", FRIT_F32, 8, true, true, 4, 3, 7, SPECIALS_TOP_IS_NAN},
    [ELEMENT_E4M3FNUZ] = {"float8e4m3fnuz", FRIT_F32, 8, true, true, 4, 3, 8,
                          SPECIALS_MINUS_IS_NAN},
    [ELEMENT_E5M2] = {"float8e5m2", FRIT_F32, 8, true, true, 5, 2, 15},
    [ELEMENT_E5M2FNUZ] = {"float8e5m2fnuz", FRIT_F32, 8, true, true, 5, 2, 16,
                          SPECIALS_MINUS_IS_NAN},
    [ELEMENT_E8M0] = {"float8e8m0", FRIT_F32, 8, true, false, 8, 0, 127, SPECIALS_TOP_IS_NAN},
    [ELEMENT_E2M3] = {"float6e2m3", FRIT_F32, 6, true, true, 2, 3, 1, SPECIALS_NONE},
    [ELEMENT_E3M2] = {"float6e3m2", FRIT_F32, 6, true, true, 3, 2, 3, SPECIALS_NONE},
    [ELEMENT_E2M1] = {"float4e2m1", FRIT_F32, 4, true, true, 2, 1, 1, SPECIALS_NONE},
};

element element_of(frit_dtype dtype) {
    for (int e = 0; e < ELEMENT_COUNT; e++)
        if (element_forms[e].bits && !element_forms[e].is_widened &&
            element_forms[e].dtype == dtype)
            return e;
    return ELEMENT_NONE;
}

static uint64_t ones(int count) { return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX; }

double element_decode(element e, uint64_t bits) {
    const element_form *f = &element_forms[e];
    int width = f->exponent_bits + f->fraction_bits;
    uint64_t code = bits & ones(width), fraction = code & ones(f->fraction_bits);
    uint64_t exponent = code >> f->fraction_bits;
    double sign = f->is_signed && bits >> width & 1 ? -1 : 1;
    if (f->specials == SPECIALS_IEEE && exponent == ones(f->exponent_bits))
        return fraction ? NAN : sign * INFINITY;
    if (f->specials == SPECIALS_TOP_IS_NAN
            ? code == ones(width)
            : f->specials == SPECIALS_MINUS_IS_NAN && !code && sign < 0)
        return NAN;
    bool is_normal = exponent || !f->fraction_bits;
    return sign * ldexp((double)(fraction | (uint64_t)is_normal << f->fraction_bits),
                        (int)exponent + !is_normal - f->bias - f->fraction_bits);
}

double element_largest(element e) {
    const element_form *f = &element_forms[e];
    uint64_t top = ones(f->exponent_bits + f->fraction_bits);
    uint64_t specials = f->specials == SPECIALS_IEEE ? ones(f->fraction_bits) + 1
                                                     : f->specials == SPECIALS_TOP_IS_NAN;
    return element_decode(e, top - specials);
}

int64_t element_wrap(element e, uint64_t bits) {
    const element_form *f = &element_forms[e];
    if (e == ELEMENT_BOOL)
        return bits != 0;
    bool is_negative = f->is_signed && bits >> (f->bits - 1) & 1;
    return (int64_t)(is_negative ? bits | ~ones(f->bits) : bits & ones(f->bits));
}
