// The plain values that every other header uses: statuses, element types and lists of sizes.
#ifndef FRIT_TYPES_H
#define FRIT_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define FRIT_API extern "C" __attribute__((visibility("default")))
#else
#define FRIT_API extern __attribute__((visibility("default")))
#endif

/// The kind of a failure. frit_last_error() has its description.
typedef enum frit_status {
    FRIT_OK = 0,
    FRIT_ERROR_ARGUMENT = 1, ///< A shape, dtype, axis or value that the operation does not accept.
    FRIT_ERROR_HANDLE = 2,   ///< A stale or undefined handle, or no open scope.
    FRIT_ERROR_INDEX = 3,    ///< An index or axis out of range.
    FRIT_ERROR_ZERO_DIVISION = 4, ///< An integer divided by zero.
    FRIT_ERROR_MEMORY = 5,        ///< Host or device memory ran out.
    FRIT_ERROR_LIMIT = 6,         ///< Input past a documented limit.
    FRIT_ERROR_COMPILER = 7,      ///< The kernel compiler is missing, failed or timed out.
    FRIT_ERROR_DEVICE = 8,        ///< A device is unknown, unavailable or failed.
    FRIT_ERROR_FILE = 9,          ///< A file cannot be read or written, or is malformed.
    FRIT_ERROR_INTERRUPTED = 10,  ///< The interrupt callback asked to stop.
    FRIT_ERROR_INTERNAL = 11,     ///< A fault in frit itself.
    FRIT_ERROR_LINALG = 12,       ///< A matrix is singular, or not positive definite.
} frit_status;

/// The type of a tensor's elements.
typedef enum frit_dtype {
    FRIT_BOOL = 0,
    FRIT_U8 = 1,
    FRIT_I8 = 2,
    FRIT_I16 = 3,
    FRIT_I32 = 4,
    FRIT_I64 = 5,
    FRIT_F16 = 6,
    FRIT_BF16 = 7,
    FRIT_F32 = 8,
    FRIT_F64 = 9,
    FRIT_C64 = 10,  ///< A complex number: two f32, the real part first.
    FRIT_C128 = 11, ///< Two f64.
} frit_dtype;

/// The most dimensions that a tensor can have.
#define FRIT_MAX_RANK 12

/// Sizes, strides or axes, held by value.
typedef struct frit_dims {
    int count;
    int64_t at[FRIT_MAX_RANK];
} frit_dims;

#ifdef __cplusplus
template <typename... T> constexpr frit_dims frit_make_dims(T... values) {
    return frit_dims{static_cast<int>(sizeof...(T)), {static_cast<int64_t>(values)...}};
}
#define FRIT_DIMS(...) frit_make_dims(__VA_ARGS__)
#define FRIT_NO_DIMS frit_make_dims()
#else
/// A list of one or more values: `FRIT_DIMS(2, 3)`.
#define FRIT_DIMS(...)                                                                             \
    ((frit_dims){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
/// The empty list: the shape of a scalar, or every axis of a reduction.
#define FRIT_NO_DIMS ((frit_dims){0, {0}})
#endif

#endif
