// Compiled functions: a plan that the caller holds, so that running it records and hashes nothing.
//
//     frit_scope trace = frit_trace_begin();
//     frit_named x = {"x", frit_input(example)};
//     frit_named y = {"y", frit_tanh(frit_matmul(x.tensor, weights))};
//     frit_function *f;
//     frit_status status = frit_compile(&x, 1, &y, 1, &f);
//     frit_scope_end(trace);
#ifndef FRIT_FUNCTION_H
#define FRIT_FUNCTION_H

#include <frit/realize.h>

/// A compiled function. Several threads may call one at once. Calls that update the same state
/// take turns.
typedef struct frit_function frit_function;

/// A fresh leaf with the shape, dtype, device and value of `example`, to be named as an input of a
/// transform or of frit_compile(). While it has a handle, whatever depends on it keeps its graph.
FRIT_API frit_tensor frit_input(frit_tensor example);

/// Opens a scope in which this thread's operations describe a function instead of happening.
/// Tensors from outside it are captured: the function reads them on each call, and repeats the
/// in-place writes to them, which do not take effect now. Plain scalars are frozen, random draws
/// are fresh on each call, and reading a value is an error. Traces nest.
FRIT_API frit_scope frit_trace_begin(void);
/// Whether this thread is inside a trace.
FRIT_API bool frit_is_tracing(void);

/// Compiles what the current trace has recorded. Each input is from frit_input() or is a variable;
/// writes to one reach the argument given for it. A NULL name becomes "input0", "output1" and so
/// on. It is an error to have used the example of an input instead of the input.
FRIT_API frit_status frit_compile(const frit_named *inputs, int input_count,
                                  const frit_named *outputs, int output_count,
                                  frit_function **result);
/// As frit_compile(), for code that is traced again for each of many sizes. On a CPU these
/// functions share their kernels, so that few of them wait for the compiler. One that runs for long
/// gets kernels of its own. The results have the same bits throughout.
FRIT_API frit_status frit_compile_general(const frit_named *inputs, int input_count,
                                          const frit_named *outputs, int output_count,
                                          frit_function **result);
/// As frit_compile(), but no kernel is compiled until the first call. A function that is only to be
/// exported or explained then needs no compiler.
FRIT_API frit_status frit_function_new(const frit_named *inputs, int input_count,
                                       const frit_named *outputs, int output_count,
                                       frit_function **result);
/// Whether the trace had results that could be differentiated, which a call gives without history
/// because the function also updates a variable.
FRIT_API bool frit_function_drops_history(const frit_function *function);
/// Whether a call writes to the argument for input number `input`.
FRIT_API bool frit_function_writes(const frit_function *function, int input);
/// Frees a function that no thread is calling. Accepts NULL.
FRIT_API void frit_function_free(frit_function *function);

/// Runs `function` on arguments of the shapes, dtypes and device it was traced with, and of any
/// strides, and fills `outputs` with new realized tensors. If it fails they are error tensors and
/// no state has changed. Where a graph is needed the call is recorded instead, like any operation:
/// in a trace, on an argument that depends on a frit_input(), and in grad mode if the function
/// depends on a variable and updates none. One that updates a variable gives results with no
/// history. Arguments may overlap, unless the function uses one of them after writing the other.
FRIT_API frit_status frit_call(frit_function *function, const frit_tensor *inputs, int input_count,
                               frit_tensor *outputs, int output_count);
/// As frit_call(), but writes into the caller's `outputs`. Once its kernels are compiled (see
/// frit_set_compile_policy()) it allocates nothing, if the outputs are contiguous and share their
/// storage with no other argument. After a bad index or divisor, no state has changed but the
/// outputs may hold anything.
FRIT_API frit_status frit_call_into(frit_function *function, const frit_tensor *inputs,
                                    int input_count, const frit_tensor *outputs, int output_count);
/// As frit_explain(), for the kernels of a compiled function.
FRIT_API frit_status frit_function_explain(const frit_function *function,
                                           frit_explain_format format, char **text);

#endif
