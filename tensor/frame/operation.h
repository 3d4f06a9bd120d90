// The frame of a public operation:
//
//     frit_tensor frit_neg(frit_tensor x) {
//         OPERATION();
//         return result(record_unary(OP_NEG, take(x)));
//     }
//     frit_tensor frit_neg_(frit_tensor x) { IN_PLACE(x, frit_neg(x)); }
//
// An operation holds the one lock of this floor, and is an arena_try: any failure inside it jumps
// back to OPERATION, which returns an error tensor whose message starts with the function's name.
// However it returns, it releases the values that were recorded in it and nobody kept.
//
// Operations nest. An inner one returns its failure as usual, under the outermost name; its handles
// last until the outermost ends, which therefore returns result(take(handle)); and only the
// outermost runs anything in eager mode.
#pragma once

#include "tensor/record/record.h"
#include "tensor/storage/tensor.h"

// Nothing that changes after the setjmp is read after the jump.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

// A place in a circular list.
typedef struct ring {
    struct ring *previous, *next;
} ring;

typedef struct operation {
    jmp_buf escape;
    arena arena;
    const char *name;
    struct operation *outer, *outermost;
    struct thread *thread;
    int first_temporary;
    storage *storage; // the first that it owns, and usually the only one
    device device;
    bool has_device;
    bool described; // the message is complete, because it was passed on from an error tensor
    // Of the outermost only:
    ring handles;    // those that inner operations made
    value *borrowed; // what was read of shared storages
    char *scratch;   // the start of the arena, which the thread keeps between operations
} operation;

void operation_enter(operation *o, const char *name);
void operation_leave(operation *o);
// The failure that jumped, as a status, an error tensor, or one that is also kept for the thread.
frit_status failure_status(void);
frit_tensor failure_tensor(void);
frit_tensor failure_in_place(void);
// As failure_status, and puts the error tensor in each of `results`, which may be NULL.
frit_status failure_in_each(frit_tensor *results, int count);

// Opens an operation that lasts to the end of the block and returns `on_failure` if it fails.
#define OPERATION_OR(on_failure)                                                                   \
    operation operation_ __attribute__((cleanup(operation_leave)));                                \
    operation_enter(&operation_, __func__);                                                        \
    if (setjmp(operation_.escape))                                                                 \
    return on_failure

#define OPERATION() OPERATION_OR(failure_tensor())
#define STATUS_OPERATION() OPERATION_OR(failure_status())
#define IN_PLACE_OPERATION() OPERATION_OR(failure_in_place())
// The whole body of the in-place form of any operation.
#define IN_PLACE(target, call)                                                                     \
    IN_PLACE_OPERATION();                                                                          \
    return overwrite((target), take(call))

// Failing.

_Noreturn void refuse(frit_status status, const char *format, ...) PRINTF_LIKE(2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : refuse(FRIT_ERROR_ARGUMENT, __VA_ARGS__))
// Fails unless `status` is FRIT_OK, with the thread's description.
void require_ok(frit_status status);
// The same for the status of a nested public call, whose description already has a name.
void pass_on(frit_status status);

// The operation's context.

arena *operation_arena(void); // for scratch and graphs; it is freed when the operation ends
const char *operation_name(void);
// The device of the tensors taken so far, or else the thread's current one.
device operation_device(void);
// Fails, naming both, if the operation already has another device.
void claim_device(device d);
// Goes on with another, for an operation that works on several in turn.
void switch_device(device d);
// Runs `work` inside arena_try on the operation's arena, with the lock released. It must not touch
// values or tensors.
void unlocked(void (*work)(arena *a, void *context), void *context);
// This thread's grad mode, which needs no operation. A scope's end restores it.
bool grad_mode(void);
void set_grad_mode(bool enabled);

// Arguments.

static inline bool is_given(frit_tensor t) { return t.id != 0; }
// The tensor behind a handle, dense or sparse. Fails for an undefined, stale or error tensor.
tensor *tensor_of(frit_tensor t);
tensor *dense_of(frit_tensor t);
// tensor_read of a dense handle.
value *take(frit_tensor t);
// These check what a user gave, and count negative axes from the end. As in PyTorch, rank 0 has an
// axis 0.
frit_dtype checked_dtype(frit_dtype dtype);
type checked_type(frit_dims shape, frit_dtype dtype);
int checked_axis(int64_t axis, int rank);
frit_dims checked_dims(frit_dims dims);

// Results. The first three must come last, since they release the operation's values and then run
// whatever eager mode, a shared storage or the bound on pending work calls for.

frit_tensor result(value *v);
// A NULL value gives the undefined tensor.
void results(value *const *values, int count, frit_tensor *handles);
// The two halves of that, for results that get no handle or lie on several devices: a storage on
// the operation's device, which the operation owns, and what must come last.
storage *result_storage(value *v);
void finish_results(storage *const *storages, int count);
// Writes `v`, which has the shape of `target` and a dtype that may be cast to its own, and returns
// `target`.
frit_tensor overwrite(frit_tensor target, value *v);
// A new handle to `t`, for views and sparse tensors. Runs nothing.
frit_tensor publish(const tensor *t);

// Realizes `v` in the middle of an operation and copies it to host memory, for results whose shape
// depends on data. Fails while tracing.
void value_read(value *v, void *data);
