// What a tensor says about itself. None of it needs anything to run.
#include "tensor/frame/operation.h"

#include "base/integer.h"
#include "tensor/record/sizes.h"

#include <string.h>

// Opens an operation that gives `otherwise` unless `handle` names a tensor, which is then `t`.
#define ABOUT(handle, otherwise)                                                                   \
    OPERATION_OR((failure_status(), (otherwise)));                                                 \
    const tensor *t = tensor_find(handle);                                                         \
    if (!t)                                                                                        \
    return otherwise

static frit_dims list_of(const int64_t *items, int count) {
    frit_dims list = {count, {0}};
    memcpy(list.at, items, (size_t)count * sizeof *items);
    return list;
}

bool frit_defined(frit_tensor handle) {
    ABOUT(handle, false);
    return true;
}

frit_dtype frit_dtype_of(frit_tensor handle) {
    ABOUT(handle, FRIT_BOOL);
    return t->layout.type.dtype;
}

int frit_element_size(frit_tensor handle) {
    ABOUT(handle, 0);
    return dtype_size(t->layout.type.dtype);
}

int frit_dim(frit_tensor handle) {
    ABOUT(handle, 0);
    return t->layout.type.rank;
}

int64_t frit_numel(frit_tensor handle) {
    ABOUT(handle, 0);
    return count_of(&t->layout.type);
}

frit_dims frit_sizes(frit_tensor handle) {
    ABOUT(handle, FRIT_NO_DIMS);
    return list_of(t->layout.type.dims, t->layout.type.rank);
}

int64_t frit_size(frit_tensor handle, int dim) {
    ABOUT(handle, -1);
    const type *shape = &t->layout.type;
    if (!shape->rank)
        refuse(FRIT_ERROR_INDEX, "a tensor of rank 0 has no dimension %d", dim);
    return shape->dims[checked_axis(dim, shape->rank)];
}

frit_dims frit_strides(frit_tensor handle) {
    ABOUT(handle, FRIT_NO_DIMS);
    return list_of(t->layout.strides, t->sparse || tensor_is_padded(t) ? 0 : t->layout.type.rank);
}

int64_t frit_storage_offset(frit_tensor handle) {
    ABOUT(handle, 0);
    return tensor_is_padded(t) ? -1 : t->layout.offset;
}

frit_layout frit_layout_of(frit_tensor handle) {
    ABOUT(handle, FRIT_STRIDED);
    return t->sparse ? t->sparse->encoding : FRIT_STRIDED;
}

bool frit_is_contiguous(frit_tensor handle) {
    ABOUT(handle, false);
    return !t->sparse && layout_is_contiguous(&t->layout);
}

bool frit_is_non_overlapping_and_dense(frit_tensor handle) {
    ABOUT(handle, false);
    return !t->sparse && layout_is_dense(&t->layout);
}

static const storage *root_storage(const tensor *t) {
    return storage_root((t->sparse ? t->sparse->parts : t)->storage);
}

bool frit_is_alias_of(frit_tensor handle, frit_tensor other) {
    ABOUT(handle, false);
    return tensor_find(other) && root_storage(t) == root_storage(tensor_find(other));
}

frit_device frit_device_of(frit_tensor handle) {
    ABOUT(handle, device_to_public(HOST));
    return device_to_public(tensor_device(t));
}

bool frit_is_cpu(frit_tensor handle) {
    ABOUT(handle, false);
    return device_is_host(tensor_device(t));
}

bool frit_is_cuda(frit_tensor handle) {
    ABOUT(handle, false);
    return !device_is_host(tensor_device(t));
}

#define TYPE_NAMES(place)                                                                          \
    {                                                                                              \
        place "BoolType", place "ByteType", place "CharType", place "ShortType", place "IntType",  \
            place "LongType", place "HalfType", place "BFloat16Type", place "FloatType",           \
            place "DoubleType", place "ComplexFloatType", place "ComplexDoubleType"                \
    }

const char *frit_type_name(frit_tensor handle) {
    static const char *const names[][2][TENSOR_DTYPE_COUNT] = {
        [FRIT_STRIDED] = {TYPE_NAMES("CPU"), TYPE_NAMES("CUDA")},
        [FRIT_SPARSE_COO] = {TYPE_NAMES("SparseCPU"), TYPE_NAMES("SparseCUDA")},
        [FRIT_SPARSE_CSR] = {TYPE_NAMES("SparseCsrCPU"), TYPE_NAMES("SparseCsrCUDA")},
    };
    ABOUT(handle, "UndefinedType");
    return names[frit_layout_of(handle)][frit_is_cuda(handle)][t->layout.type.dtype];
}

const char *frit_dtype_name(frit_dtype dtype) {
    return (unsigned)dtype < TENSOR_DTYPE_COUNT ? dtype_name(dtype) : "unknown";
}

int frit_dtype_size(frit_dtype dtype) {
    return (unsigned)dtype < TENSOR_DTYPE_COUNT ? dtype_size(dtype) : 0;
}

const char *frit_layout_name(frit_layout which) {
    static const char *const names[] = {"Strided", "Sparse", "SparseCsr"};
    return (unsigned)which < COUNT_OF(names) ? names[which] : "unknown";
}
