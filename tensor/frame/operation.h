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

#include "tensor/context/arguments.h"
#include "tensor/frame/handle.h"

// Nothing that changes after the setjmp is read after the jump.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

void operation_enter(operation *o, const char *name);
void operation_leave(operation *o);
// Releases what the operation owns: its values and, if it is the outermost, inner handles.
void operation_release(operation *o);
// Fails with the in-place failure that the thread has kept, if any, and forgets it.
void report_unreported(void);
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
