// Arithmetic on shapes. Each function computes on known items, exactly as a kernel would, and
// returns NULL if it cannot: then the operator records its work like any other.
#pragma once

#include "import/onnx/replay/step.h"

typedef enum fold_op {
    FOLD_NONE,
    FOLD_NEG,
    FOLD_ABS,
    FOLD_FLOOR,
    FOLD_CEIL,
    FOLD_SQRT,
    FOLD_RECIPROCAL,
    FOLD_NOT,
    FOLD_ADD,
    FOLD_SUB,
    FOLD_MUL,
    FOLD_DIV, // of integers, toward zero
    FOLD_REMAINDER,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_AND,
    FOLD_OR,
    FOLD_XOR,
    FOLD_EQUAL, // this and the rest give bools
    FOLD_LESS,
    FOLD_AT_MOST,
    FOLD_GREATER,
    FOLD_AT_LEAST,
} fold_op;

// Whether an item of this shape can be known.
bool is_small(frit_dims shape);

// For an operation of one operand, `y` is `x`.
const item *fold_elementwise(const onnx_step *s, fold_op op, const item *x, const item *y);
const item *fold_where(const onnx_step *s, const item *condition, const item *x, const item *y);
const item *fold_cast(const onnx_step *s, const item *x, element to);
// Over all the elements, of which there must be some, into `shape`.
const item *fold_reduce(const onnx_step *s, fold_op op, const item *x, frit_dims shape);

// The row-major strides of a known item.
frit_dims known_strides(const item *x);
const item *fold_view(const onnx_step *s, const item *x, frit_dims shape, frit_dims strides,
                      int64_t offset);
const item *fold_expand(const onnx_step *s, const item *x, frit_dims shape);
const item *fold_gather(const onnx_step *s, const item *x, int axis, const item *at,
                        frit_dims shape);
const item *fold_concat(const onnx_step *s, const item *const *parts, int count, int axis);
