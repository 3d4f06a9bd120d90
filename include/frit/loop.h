// Loops and branches that stay in the graph, so that a million steps compile like one.
//
//     frit_scope body = frit_body_begin();
//     frit_tensor total = frit_body_input(start), x = frit_body_row(xs);
//     frit_tensor next = frit_add(total, x), results[2];
//     frit_scan(body, (frit_tensor[]){next, next}, 2, FRIT_NO_LIMIT, false, results);
//
// frit_scan(), frit_while_loop() and frit_cond() end the body, also when they fail. Their results
// are ordinary pending tensors in the scope around it, or else error tensors. Bodies nest.
#ifndef FRIT_LOOP_H
#define FRIT_LOOP_H

#include <frit/tensor.h>

/// In place of a number of steps: as many as the rows or the condition call for.
enum { FRIT_NO_LIMIT = -1 };

/// Opens a scope in which this thread's operations describe one step of a loop, or both sides of a
/// branch, instead of happening. The body may read tensors from outside, and derivatives reach
/// them. Its random draws are fresh in every step. It is an error to write to a tensor from
/// outside, and to read a value that depends on an input, a row or a draw. frit_scope_end() gives
/// the body up.
FRIT_API frit_scope frit_body_begin(void);
/// Whether this thread is recording a body.
FRIT_API bool frit_is_in_body(void);

/// The next input of the body, which stands for `first` in the first step. In a loop it is a carry:
/// each step gives its value for the next. Writing to it leaves `first` as it is.
FRIT_API frit_tensor frit_body_input(frit_tensor first);
/// What a step of a scan sees of `rows`: its own position along the first axis.
FRIT_API frit_tensor frit_body_row(frit_tensor rows);

/// Repeats the body for each row. `outputs` starts with the next value of each input, which has the
/// input's shape and dtype, and `results` with the last value. Each further output is stacked along
/// a new first axis. `steps` is the number of rows, and may be FRIT_NO_LIMIT if there are any. With
/// `reverse` the steps go from the last position to the first.
FRIT_API frit_status frit_scan(frit_scope body, const frit_tensor *outputs, int output_count,
                               int64_t steps, bool reverse, frit_tensor *results);

/// Repeats the body while `condition` holds, but at most `max_steps` times. The condition is one
/// bool computed from the inputs, and is tested before each step. `outputs` has the next value of
/// each input, and `results` gets the last. Reverse derivatives need a limit on the steps.
FRIT_API frit_status frit_while_loop(frit_scope body, frit_tensor condition,
                                     const frit_tensor *outputs, int output_count,
                                     int64_t max_steps, frit_tensor *results);

/// Gives `yes` if `condition`, which is one bool, is true, and otherwise `no`. The two lists agree
/// in shapes and dtypes. What the body recorded for the other side alone has no effect: it fails no
/// index check, and puts no NaN in a derivative.
FRIT_API frit_status frit_cond(frit_scope body, frit_tensor condition, const frit_tensor *yes,
                               const frit_tensor *no, int count, frit_tensor *results);

#endif
