// Getting results. Operations only record; the functions here run what has been recorded.
#ifndef FRIT_REALIZE_H
#define FRIT_REALIZE_H

#include <frit/tensor.h>
#include <stdio.h>

/// Computes and stores `t`, and commits this thread's pending in-place writes. A bad index or a
/// zero divisor undoes the writes that depend on it, and no others. If the writes cannot run for
/// lack of memory or of a compiler, all of them are undone. The message says which of these
/// happened.
FRIT_API frit_status frit_realize(frit_tensor t);
/// As frit_realize() for several tensors, which share their common work. Skips undefined ones.
FRIT_API frit_status frit_realize_all(const frit_tensor *tensors, int count);
/// Realizes `t` and copies its `count` elements to host memory in row-major order, as `dtype`.
FRIT_API frit_status frit_read(frit_tensor t, void *data, int64_t count, frit_dtype dtype);
/// Realizes a tensor of one element and reads it.
FRIT_API frit_status frit_item(frit_tensor t, double *value);
/// As frit_item(), exact for every 64-bit integer.
FRIT_API frit_status frit_item_int(frit_tensor t, int64_t *value);

/// Realizes `t` and describes it, with the middle of a large one left out. Release `*text` with
/// free().
FRIT_API frit_status frit_to_string(frit_tensor t, char **text);
/// Writes frit_to_string() and a newline to `stream`.
FRIT_API frit_status frit_print(frit_tensor t, FILE *stream);

/// What frit_explain() gives.
typedef enum frit_explain_format {
    FRIT_EXPLAIN_TEXT = 0,   ///< Each kernel, what it fuses, and why it ends there.
    FRIT_EXPLAIN_SOURCE = 1, ///< The same, with each kernel's source.
    FRIT_EXPLAIN_DOT = 2,    ///< A Graphviz graph with a box around each kernel.
} frit_explain_format;

/// Describes what realizing `t` would run, without running or compiling it. Release `*text` with
/// free().
FRIT_API frit_status frit_explain(frit_tensor t, frit_explain_format format, char **text);

/// In eager mode, which is for the whole process, every operation runs before it returns. It starts
/// as FRIT_EAGER says.
FRIT_API void frit_set_eager(bool eager);
/// Whether eager mode is on.
FRIT_API bool frit_is_eager(void);

#endif
