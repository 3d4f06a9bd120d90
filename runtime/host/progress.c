// The line is rewritten in place. A process that a shell runs in the background keeps quiet.
#include "runtime/host/progress.h"

#include "runtime/host/profiler.h"

#include <stdio.h>
#include <unistd.h>

static const int64_t PATIENCE = 2000000000, BETWEEN_UPDATES = 250000000; // nanoseconds

static _Thread_local struct {
    int depth;
    int64_t start, next_update;
    int columns; // that the line has covered
} waiting;

void progress_begin(void) {
    if (waiting.depth++ > 0)
        return;
    waiting.start = clock_now();
    waiting.next_update = waiting.start + PATIENCE;
}

void progress_end(void) {
    if (--waiting.depth > 0 || !waiting.columns)
        return;
    (void)fprintf(stderr, "\r%*s\r", waiting.columns, "");
    waiting.columns = 0;
}

static bool is_watched(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && (foreground <= 0 || foreground == getpgrp());
}

void progress_show(const char *format, ...) {
    int64_t now = clock_now();
    if (!waiting.depth || now < waiting.next_update)
        return;
    waiting.next_update = now + BETWEEN_UPDATES;
    if (!is_watched())
        return;
    char doing[56], line[80];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(doing, sizeof doing, format, arguments);
    va_end(arguments);
    int length = snprintf(line, sizeof line, "frit: %s (%d s)", doing,
                          (int)((now - waiting.start) / 1000000000));
    waiting.columns = length > waiting.columns ? length : waiting.columns;
    (void)fprintf(stderr, "\r%-*s", waiting.columns, line);
}
