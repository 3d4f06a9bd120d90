// ONNX's operators, written with frit's operations. Each file has a table of its own, which ends
// with an empty row.
#pragma once

#include "import/onnx/replay/fold.h"

extern const onnx_operator elementwise_operators[], activation_operators[], cast_operators[],
    creation_operators[], shape_operators[], index_operators[], reduction_operators[],
    layer_operators[], window_operators[], image_operators[], attention_operators[],
    recurrent_operators[], control_operators[], sequence_operators[], quantized_operators[],
    packed_operators[], counted_operators[], signal_operators[];

// The operator of this name, or NULL.
const onnx_operator *find_operator(const char *name);

// What several of the files use.

// x, as f32 if it is f16 or bf16. Undefined stays so.
frit_tensor in_full_precision(frit_tensor x);
// Gives `t` in the type of the first input.
void give_rounded(onnx_step *s, int i, frit_tensor t);
// An i64 with the positions along one axis, and a size of 1 along `after` axes that follow it.
frit_tensor positions_along(const onnx_step *s, int64_t size, int after);
// x with the axis `from` moved to `to`.
frit_tensor moved_axis(const onnx_step *s, frit_tensor x, int from, int to);
// x with `count` more axes of size 1 at its end.
frit_tensor with_trailing_axes(const onnx_step *s, frit_tensor x, int count);
// x with `axis` cut into `parts` by whatever remains.
frit_tensor split_axis(const onnx_step *s, frit_tensor x, int axis, int64_t parts);

static inline frit_tensor scaled(frit_tensor x, double factor) {
    return factor == 1 ? x : frit_mul(x, frit_scalar(factor));
}
static inline frit_tensor plus_optional(frit_tensor x, frit_tensor y) {
    return y.id ? frit_add(x, y) : x;
}

// cast.c: x, whose elements are of `from`, as Cast converts it.
frit_tensor converted(const onnx_step *s, frit_tensor x, element from, element to);
// The low bits of the integers x, as `type`.
frit_tensor wrapped(frit_tensor x, element type);

// activation.c: frit_log_softmax(), but accurate for a result near 0 too, as ONNX asks.
frit_tensor fine_log_softmax(frit_tensor x, int axis);
// quantized.c: x less its optional zero point, in `dtype`.
frit_tensor centred(frit_tensor x, frit_tensor zero, frit_dtype dtype);
// window.c: the convolution that the node's attributes describe.
frit_tensor convolved(const onnx_step *s, frit_tensor x, frit_tensor weight, frit_tensor bias);
// shape.c: the parts of x along `axis`.
const item **split_item(const onnx_step *s, const item *x, int axis, int64_vec sizes);
