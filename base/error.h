// Failures. A function that fails returns a status and leaves its description with the thread.
#pragma once

#include <frit/types.h>
#include <stdarg.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))

enum { ERROR_CAPACITY = 2048 };

// Replaces the thread's description, which may itself be an argument, and returns `status`.
frit_status fail(frit_status status, const char *format, ...) PRINTF_LIKE(2);
frit_status fail_with(frit_status status, const char *format, va_list arguments);
frit_status fail_memory(void);
const char *error_message(void);

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        frit_status status_ = (call);                                                              \
        if (status_ != FRIT_OK)                                                                    \
            return status_;                                                                        \
    } while (0)
