// A growing string in an arena. Start one as `text t = {.arena = a}`.
#pragma once

#include "base/arena.h"

typedef struct text {
    arena *arena;
    char *data; // NULL while nothing has been added
    size_t length, capacity;
} text;

void text_append(text *t, const char *bytes, size_t length);
void text_put(text *t, const char *string);
// The format must have no floating-point conversions, which follow the host's locale.
void text_printf(text *t, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(text *t, const char *format, va_list arguments);
const char *text_string(const text *t);

const char *arena_printf(arena *a, const char *format, ...) PRINTF_LIKE(2);
