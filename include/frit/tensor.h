// Handles, the scopes that own them, failures, and what a tensor says about itself.
#ifndef FRIT_TENSOR_H
#define FRIT_TENSOR_H

#include <frit/types.h>

/// A handle to a tensor, owned by the scope that was innermost on its thread when it was made.
/// Operations borrow their arguments. A zeroed handle is the undefined tensor; using one that has
/// been released is an error. A failed operation returns an error tensor, which later operations
/// pass on, so that calls nest without checks.
typedef struct frit_tensor {
    uint64_t id;
} frit_tensor;

/// The undefined tensor, which also stands for an optional argument that is left out.
#ifdef __cplusplus
#define FRIT_UNDEFINED (frit_tensor{0})
#else
#define FRIT_UNDEFINED ((frit_tensor){0})
#endif

/// A tensor with a name.
typedef struct frit_named {
    const char *name;
    frit_tensor tensor;
} frit_named;

/// The owner of the handles that its thread makes until it ends.
typedef struct frit_scope {
    uint64_t id;
} frit_scope;

/// How a tensor's elements are arranged.
typedef enum frit_layout {
    FRIT_STRIDED = 0,
    FRIT_SPARSE_COO = 1,
    FRIT_SPARSE_CSR = 2,
} frit_layout;

/// Opens a scope inside the thread's current one. With none open, making a tensor is an error.
FRIT_API frit_scope frit_scope_begin(void);
/// Ends `scope` and those inside it, releases their handles, and restores the grad mode and device
/// it began with. Reports an in-place failure that nothing has reported yet.
FRIT_API frit_status frit_scope_end(frit_scope scope);
/// Moves `t` from its scope to the one around that, and returns it.
FRIT_API frit_tensor frit_keep(frit_tensor t);
/// A second handle to `t` that no scope owns: it lasts until frit_release() or frit_reset().
FRIT_API frit_tensor frit_retain(frit_tensor t);
/// Releases a handle now, whoever owns it. Does nothing to an undefined or stale one.
FRIT_API void frit_release(frit_tensor t);
/// Releases `*t` and makes it undefined.
FRIT_API void frit_reset(frit_tensor *t);
/// Releases `*t` and puts a handle to `value` in its place, with the same owner: the way to carry a
/// tensor out of a loop's scope. If `*t` was undefined the new handle is as from frit_retain().
FRIT_API void frit_assign(frit_tensor *t, frit_tensor value);

/// The description of this thread's last failure. It lasts until the next one.
FRIT_API const char *frit_last_error(void);
/// The failure that `t` carries, or FRIT_ERROR_HANDLE if it is stale; the undefined tensor is
/// FRIT_OK. Computes nothing. An in-place failure that is seen here is not reported again.
FRIT_API frit_status frit_check(frit_tensor t);
/// An error tensor with this status and description, for a function of your own that fails.
FRIT_API frit_tensor frit_error(frit_status status, const char *message);

/// False for the undefined tensor, an error tensor and a stale handle. For those the functions
/// below return zero, false or an empty list, unless they say otherwise.
FRIT_API bool frit_defined(frit_tensor t);
/// The type of the elements.
FRIT_API frit_dtype frit_dtype_of(frit_tensor t);
/// The bytes in one element.
FRIT_API int frit_element_size(frit_tensor t);
/// The number of dimensions.
FRIT_API int frit_dim(frit_tensor t);
/// The number of elements.
FRIT_API int64_t frit_numel(frit_tensor t);
/// The size of every dimension.
FRIT_API frit_dims frit_sizes(frit_tensor t);
/// The size of one dimension, counted from the end if negative; -1 if there is no such dimension.
FRIT_API int64_t frit_size(frit_tensor t, int dim);
/// The distance in elements between neighbours along each dimension.
FRIT_API frit_dims frit_strides(frit_tensor t);
/// How many elements into its storage the tensor starts.
FRIT_API int64_t frit_storage_offset(frit_tensor t);
/// Whether the tensor is strided or sparse.
FRIT_API frit_layout frit_layout_of(frit_tensor t);
/// Whether the elements lie in row-major order with no gaps, which is the one memory format.
FRIT_API bool frit_is_contiguous(frit_tensor t);
/// Whether some order of the dimensions would be contiguous.
FRIT_API bool frit_is_non_overlapping_and_dense(frit_tensor t);
/// Whether the two are views of one storage, so that a write to one may show in the other.
FRIT_API bool frit_is_alias_of(frit_tensor t, frit_tensor other);
/// A name such as "CPUFloatType" or "SparseCUDALongType", or "UndefinedType". It is never freed.
FRIT_API const char *frit_type_name(frit_tensor t);

/// "bool", "u8", ... "f64", "c64", "c128", or "unknown".
FRIT_API const char *frit_dtype_name(frit_dtype dtype);
/// The bytes in an element of `dtype`, or 0 if there is no such dtype.
FRIT_API int frit_dtype_size(frit_dtype dtype);
/// "Strided", "Sparse", "SparseCsr" or "unknown".
FRIT_API const char *frit_layout_name(frit_layout layout);

#endif
