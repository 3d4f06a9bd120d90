// A matrix product of any sizes and strides, with a thread for each element of the result. It is
// slow, and runs only in place of a call that cuBLASLt refuses.

enum element_kind { KIND_F32, KIND_F64, KIND_F16, KIND_BF16 };

struct matrix_form {
    i64 batch_stride, row_stride, column_stride, kind;
};

DEVICE i64 element_offset(matrix_form m, i64 batch, i64 row, i64 column) {
    return batch * m.batch_stride + row * m.row_stride + column * m.column_stride;
}

DEVICE f32 widened_element(const char *first, matrix_form m, i64 at) {
    return m.kind == KIND_F32   ? ((f32 *)first)[at]
           : m.kind == KIND_F16 ? ptx_widen_f16(((f16 *)first)[at])
                                : widen_bf16(((bf16 *)first)[at]);
}

KERNEL void __launch_bounds__(256)
    plain_product(const char *left, matrix_form l, const char *right, matrix_form r, char *result,
                  matrix_form out, i64 batches, i64 rows, i64 columns, i64 depth) {
    const i64 i = (i64)blockIdx.x * 256 + threadIdx.x;
    const i64 batch = i / columns / rows, row = i / columns % rows, column = i % columns;
    if (batch >= batches)
        return;
    f64 wide = 0;
    f32 sum = 0;
    for (i64 k = 0; k < depth; k++) {
        const i64 a = element_offset(l, batch, row, k), b = element_offset(r, batch, k, column);
        if (out.kind == KIND_F64)
            wide += ((f64 *)left)[a] * ((f64 *)right)[b];
        else
            sum += widened_element(left, l, a) * widened_element(right, r, b);
    }
    const i64 at = element_offset(out, batch, row, column);
    if (out.kind == KIND_F64)
        ((f64 *)result)[at] = wide;
    else if (out.kind == KIND_F32)
        ((f32 *)result)[at] = sum;
    else if (out.kind == KIND_F16)
        ((f16 *)result)[at] = ptx_narrow_f16(sum);
    else
        ((bf16 *)result)[at] = ptx_narrow_bf16(sum);
}
