// Talking to the user, and giving up.
#pragma once

#include <frit/frit.h>

__attribute__((noreturn, format(printf, 2, 3))) void give_up(int code, const char *format, ...);
// frit's own message, in the words of the command line.
const char *last_failure(void);
// These give up with that message after a failure.
void require(frit_status status);
frit_tensor checked(frit_tensor t);

// Zeroed memory for `count` elements.
void *allocate(size_t count, size_t size);
__attribute__((format(printf, 1, 2))) char *printed(const char *format, ...);

// `words` from a model, with anything that a terminal would obey spelled out.
const char *shown(const char *words);
// "f32[2, 3]".
const char *tensor_type(frit_tensor t);
// "f32[batch, 3]".
const char *port_type(const frit_onnx_port *port);
// "12.3 MB".
const char *byte_count(int64_t bytes);

// Says what is about to take a while, if a terminal is watching.
void progress(const char *what);
double seconds_now(void);
