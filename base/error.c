// The thread's last failure, in a fixed buffer so that reporting one never needs memory.
#include "base/error.h"

#include <errno.h>
#include <frit/file.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_CAPACITY];
// The errno that the message reports through %m. A message that quotes the last one keeps it.
static _Thread_local int system_cause;

frit_status fail_with(frit_status status, const char *format, va_list arguments) {
    char next[ERROR_CAPACITY];
    int cause = errno;
    (void)vsnprintf(next, sizeof next, format, arguments);
    system_cause = strstr(format, "%m") ? cause : strstr(next, message) ? system_cause : 0;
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
int frit_last_errno(void) { return system_cause; }
