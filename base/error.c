// The thread's last failure, in a fixed buffer so that reporting one never needs memory.
#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_CAPACITY];

frit_status fail_with(frit_status status, const char *format, va_list arguments) {
    char next[ERROR_CAPACITY];
    (void)vsnprintf(next, sizeof next, format, arguments);
    memcpy(message, next, strlen(next) + 1);
    return status;
}

frit_status fail(frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(status, format, arguments);
    va_end(arguments);
    return status;
}

frit_status fail_memory(void) { return fail(FRIT_ERROR_MEMORY, "out of memory"); }

const char *error_message(void) { return message; }
