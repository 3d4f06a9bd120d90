// The type of a graph value: a dtype and a concrete shape. Values have no layout; where one is
// stored, it is row-major.
#pragma once

#include <frit/types.h>

// Tensors have two more dtypes than graphs do: see tensor/record/complex.h.
enum { MAX_RANK = FRIT_MAX_RANK, DTYPE_COUNT = FRIT_F64 + 1, TENSOR_DTYPE_COUNT = FRIT_C128 + 1 };

// The most elements in a value, so that byte counts and sums of offsets fit 64 bits.
#define MAX_ELEMENTS ((int64_t)1 << 56)

typedef struct type {
    frit_dtype dtype;
    int rank;
    int64_t dims[MAX_RANK]; // those past the rank mean nothing
} type;

// While a function is traced, a size may be a code for one that is known only at run time: size.h.
enum { SIZE_TAG = 0x2d };
static inline bool size_is_dynamic(int64_t size) { return size >> 56 == SIZE_TAG; }
static inline int64_t size_capacity(int64_t size) {
    return size_is_dynamic(size) ? size & UINT32_MAX : size;
}

// One element of any dtype. Booleans and integers are held in `i`, wrapped to their dtype's range;
// floats in `f`, rounded to their dtype.
typedef union scalar {
    int64_t i;
    double f;
} scalar;

static inline bool dtype_is_float(frit_dtype d) { return d >= FRIT_F16; } // real or complex
static inline bool dtype_is_complex(frit_dtype d) { return d >= FRIT_C64; }
// The dtype of each part of a complex number. Any other is its own.
static inline frit_dtype dtype_of_parts(frit_dtype d) {
    return d == FRIT_C64 ? FRIT_F32 : d == FRIT_C128 ? FRIT_F64 : d;
}
static inline bool dtype_is_half(frit_dtype d) { return d == FRIT_F16 || d == FRIT_BF16; }
static inline bool dtype_is_integer(frit_dtype d) { return d >= FRIT_U8 && d <= FRIT_I64; }
int dtype_size(frit_dtype d);
const char *dtype_name(frit_dtype d); // "bool", "u8", ... "f64"
scalar dtype_lowest(frit_dtype d);    // -infinity for floats
scalar dtype_highest(frit_dtype d);

scalar scalar_load(frit_dtype d, const void *address);
void scalar_store(frit_dtype d, void *address, scalar value);
// What OP_CAST does.
scalar scalar_cast(scalar value, frit_dtype from, frit_dtype to);

int64_t type_count(const type *t);
int64_t type_bytes(const type *t);
// `t` without its first axis, and with one more, which it must have room for.
type type_row(const type *t);
type type_of_rows(const type *t, int64_t count);
bool type_same_shape(const type *a, const type *b);
bool type_equal(const type *a, const type *b);
void type_strides(const type *t, int64_t strides[MAX_RANK]);
// A bit for each axis longer than 1.
uint64_t type_long_axes(const type *t);

// "f32[128, 784]", by value so that it can be an argument: `type_name(t).text`.
typedef struct type_text {
    char text[8 + 22 * MAX_RANK];
} type_text;
type_text type_name(const type *t);
