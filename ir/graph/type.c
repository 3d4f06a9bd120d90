// Dtypes, shapes, and single elements. The 16-bit floats are converted by hand, so that the result
// does not depend on what the compiler or the processor offers.
#include "ir/graph/type.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int size;
    int64_t lowest, highest; // of those that are not floats
} dtypes[TENSOR_DTYPE_COUNT] = {
    [FRIT_BOOL] = {"bool", 1, 0, 1},
    [FRIT_U8] = {"u8", 1, 0, UINT8_MAX},
    [FRIT_I8] = {"i8", 1, INT8_MIN, INT8_MAX},
    [FRIT_I16] = {"i16", 2, INT16_MIN, INT16_MAX},
    [FRIT_I32] = {"i32", 4, INT32_MIN, INT32_MAX},
    [FRIT_I64] = {"i64", 8, INT64_MIN, INT64_MAX},
    [FRIT_F16] = {"f16", 2, 0, 0},
    [FRIT_BF16] = {"bf16", 2, 0, 0},
    [FRIT_F32] = {"f32", 4, 0, 0},
    [FRIT_F64] = {"f64", 8, 0, 0},
    [FRIT_C64] = {"c64", 8, 0, 0},
    [FRIT_C128] = {"c128", 16, 0, 0},
};

int dtype_size(frit_dtype d) { return dtypes[d].size; }
const char *dtype_name(frit_dtype d) { return dtypes[d].name; }

scalar dtype_lowest(frit_dtype d) {
    return dtype_is_float(d) ? (scalar){.f = -INFINITY} : (scalar){.i = dtypes[d].lowest};
}

scalar dtype_highest(frit_dtype d) {
    return dtype_is_float(d) ? (scalar){.f = INFINITY} : (scalar){.i = dtypes[d].highest};
}

// The bytes of one element, under each of their names.
typedef union element {
    uint8_t u8;
    int8_t i8;
    uint16_t u16;
    int16_t i16;
    uint32_t u32;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
} element;

// Drops the lowest `count` bits, rounding halves to even.
static uint32_t round_off(uint32_t bits, int count) {
    return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static uint16_t f16_from_float(float x) {
    uint32_t bits = (element){.f32 = x}.u32;
    uint32_t sign = (bits >> 16) & 0x8000;
    uint32_t magnitude = bits & 0x7fffffff;
    if (isnan(x))
        return (uint16_t)(sign | 0x7e00 | ((magnitude >> 13) & 0x3ff));
    if (fabsf(x) >= 65520)
        return (uint16_t)(sign | 0x7c00);
    if (fabsf(x) < 0x1p-14F) // Subnormals count in steps of 2^-24.
        return (uint16_t)(sign | (uint32_t)rintf(fabsf(x) * 0x1p24F));
    return (uint16_t)(sign | round_off(magnitude - ((127U - 15) << 23), 13));
}

static float f16_to_float(uint16_t half) {
    uint32_t sign = (half & 0x8000U) << 16;
    uint32_t magnitude = half & 0x7fffU;
    if (magnitude < 0x400)
        return (sign ? -0x1p-24F : 0x1p-24F) * (float)magnitude;
    uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    return (element){.u32 = sign | ((magnitude << 13) + (rebias << 23))}.f32;
}

static uint16_t bf16_from_float(float x) {
    uint32_t bits = (element){.f32 = x}.u32;
    return (uint16_t)(isnan(x) ? (bits >> 16) | 0x40 : round_off(bits, 16));
}

static float bf16_to_float(uint16_t half) { return (element){.u32 = (uint32_t)half << 16}.f32; }

static scalar widen(frit_dtype d, element e) {
    switch (d) {
    case FRIT_BOOL: return (scalar){.i = e.u8 != 0};
    case FRIT_U8: return (scalar){.i = e.u8};
    case FRIT_I8: return (scalar){.i = (int64_t)e.i8};
    case FRIT_I16: return (scalar){.i = e.i16};
    case FRIT_I32: return (scalar){.i = e.i32};
    case FRIT_I64: return (scalar){.i = e.i64};
    case FRIT_F16: return (scalar){.f = f16_to_float(e.u16)};
    case FRIT_BF16: return (scalar){.f = bf16_to_float(e.u16)};
    case FRIT_F32: return (scalar){.f = e.f32};
    default: return (scalar){.f = e.f64};
    }
}

// Wraps an integer or rounds a float.
static element narrow(frit_dtype d, scalar value) {
    switch (d) {
    case FRIT_BOOL: return (element){.u8 = value.i != 0};
    case FRIT_U8:
    case FRIT_I8: return (element){.u8 = (uint8_t)value.i};
    case FRIT_I16: return (element){.u16 = (uint16_t)value.i};
    case FRIT_I32: return (element){.u32 = (uint32_t)value.i};
    case FRIT_I64: return (element){.i64 = value.i};
    case FRIT_F16: return (element){.u16 = f16_from_float((float)value.f)};
    case FRIT_BF16: return (element){.u16 = bf16_from_float((float)value.f)};
    case FRIT_F32: return (element){.f32 = (float)value.f};
    default: return (element){.f64 = value.f};
    }
}

// Each size is spelled out so that the copy is one instruction.
static void copy_element(void *to, const void *from, frit_dtype d) {
    switch (dtypes[d].size) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    default: memcpy(to, from, 8); break;
    }
}

scalar scalar_load(frit_dtype d, const void *address) {
    element e = {.i64 = 0};
    copy_element(&e, address, d);
    return widen(d, e);
}

void scalar_store(frit_dtype d, void *address, scalar value) {
    element e = narrow(d, value);
    copy_element(address, &e, d);
}

static int64_t saturate(double x, frit_dtype to) {
    if (to == FRIT_BOOL)
        return x != 0;
    if (isnan(x))
        return 0;
    if (x <= (double)dtypes[to].lowest)
        return dtypes[to].lowest;
    return x >= (double)dtypes[to].highest ? dtypes[to].highest : (int64_t)x;
}

scalar scalar_cast(scalar value, frit_dtype from, frit_dtype to) {
    to = dtype_of_parts(to);
    if (dtype_is_float(from) && !dtype_is_float(to))
        return (scalar){.i = saturate(value.f, to)};
    if (!dtype_is_float(from) && dtype_is_float(to))
        value = (scalar){.f = to == FRIT_F64 ? (double)value.i : (double)(float)value.i};
    return widen(to, narrow(to, value));
}

int64_t type_count(const type *t) {
    uint64_t count = 1; // Unsigned, since the sizes before a zero may be huge.
    for (int i = 0; i < t->rank; i++)
        count *= (uint64_t)t->dims[i];
    return (int64_t)count;
}

int64_t type_bytes(const type *t) { return type_count(t) * dtype_size(t->dtype); }

type type_row(const type *t) {
    type row = {t->dtype, t->rank - 1};
    memcpy(row.dims, t->dims + 1, (size_t)row.rank * sizeof *row.dims);
    return row;
}

type type_of_rows(const type *t, int64_t count) {
    type rows = {t->dtype, t->rank + 1, {count}};
    memcpy(rows.dims + 1, t->dims, (size_t)t->rank * sizeof *t->dims);
    return rows;
}

bool type_same_shape(const type *a, const type *b) {
    if (a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i])
            return false;
    return true;
}

bool type_equal(const type *a, const type *b) {
    return a->dtype == b->dtype && type_same_shape(a, b);
}

void type_strides(const type *t, int64_t strides[MAX_RANK]) {
    uint64_t stride = 1;
    for (int i = t->rank - 1; i >= 0; i--) {
        strides[i] = (int64_t)stride;
        stride *= (uint64_t)(t->dims[i] > 1 ? t->dims[i] : 1);
    }
}

uint64_t type_long_axes(const type *t) {
    uint64_t axes = 0;
    for (int i = 0; i < t->rank; i++)
        axes |= (uint64_t)(t->dims[i] > 1) << i;
    return axes;
}

type_text type_name(const type *t) {
    type_text name;
    char *end = name.text + sizeof name.text;
    char *at = name.text + snprintf(name.text, sizeof name.text, "%s[", dtype_name(t->dtype));
    for (int i = 0; i < t->rank; i++)
        at += snprintf(at, (size_t)(end - at), "%s%s%" PRId64, i ? ", " : "",
                       size_is_dynamic(t->dims[i]) ? "<=" : "", size_capacity(t->dims[i]));
    memcpy(at, "]", 2);
    return name;
}
