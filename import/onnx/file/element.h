// ONNX's types of elements. Each that frit lacks is *widened*: its values are held in a dtype that
// has them all, and whatever computes on them rounds or wraps the result. uint64 keeps its bits in
// an i64.
#pragma once

#include <frit/types.h>

// The numbers are ONNX's.
typedef enum element {
    ELEMENT_NONE = 0,
    ELEMENT_F32 = 1,
    ELEMENT_U8 = 2,
    ELEMENT_I8 = 3,
    ELEMENT_U16 = 4,
    ELEMENT_I16 = 5,
    ELEMENT_I32 = 6,
    ELEMENT_I64 = 7,
    ELEMENT_STRING = 8,
    ELEMENT_BOOL = 9,
    ELEMENT_F16 = 10,
    ELEMENT_F64 = 11,
    ELEMENT_U32 = 12,
    ELEMENT_U64 = 13,
    ELEMENT_C64 = 14,
    ELEMENT_C128 = 15,
    ELEMENT_BF16 = 16,
    ELEMENT_E4M3FN = 17,
    ELEMENT_E4M3FNUZ = 18,
    ELEMENT_E5M2 = 19,
    ELEMENT_E5M2FNUZ = 20,
    ELEMENT_U4 = 21,
    ELEMENT_I4 = 22,
    ELEMENT_E2M1 = 23,
    ELEMENT_E8M0 = 24,
    ELEMENT_U2 = 25,
    ELEMENT_I2 = 26,
    ELEMENT_E2M3 = 27,
    ELEMENT_E3M2 = 28,
    ELEMENT_COUNT
} element;

// Which codes of a float are not numbers.
typedef enum float_specials {
    SPECIALS_IEEE,         // those with the highest exponent
    SPECIALS_TOP_IS_NAN,   // the highest code
    SPECIALS_MINUS_IS_NAN, // that of -0
    SPECIALS_NONE,
} float_specials;

typedef struct element_form {
    const char *name;
    frit_dtype dtype;
    int bits; // 0 if frit cannot hold it
    bool is_widened, is_signed;
    int exponent_bits, fraction_bits, bias; // of a float, and otherwise 0
    float_specials specials;
} element_form;

extern const element_form element_forms[ELEMENT_COUNT];

static inline bool element_is_float(element e) { return element_forms[e].exponent_bits; }
// The element that `dtype` holds without widening, or ELEMENT_NONE.
element element_of(frit_dtype dtype);
// The value of the float whose code is `bits`.
double element_decode(element e, uint64_t bits);
// The largest finite value of a float.
double element_largest(element e);
// The low bits of `bits`, as an integer of that type.
int64_t element_wrap(element e, uint64_t bits);
