// The buffer doubles when full and always ends in a NUL.
#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void reserve(text *t, size_t more) {
    if (t->length + more < t->capacity)
        return;
    size_t capacity = 2 * t->length + more + 32;
    char *data = arena_alloc(t->arena, capacity, 1);
    t->data = t->length ? memcpy(data, t->data, t->length) : data;
    t->capacity = capacity;
}

void text_append(text *t, const char *bytes, size_t length) {
    reserve(t, length);
    memcpy(t->data + t->length, bytes, length);
    t->length += length;
    t->data[t->length] = '\0';
}

void text_put(text *t, const char *string) { text_append(t, string, strlen(string)); }

static void put_integer(text *t, long value) {
    char digits[24], *end = digits + sizeof digits, *at = end;
    unsigned long rest = value < 0 ? -(unsigned long)value : (unsigned long)value;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    text_append(t, at, (size_t)(end - at));
}

// Generated source is nearly all strings and integers, and the C library's printf would take half
// the time of planning. This prints up to any other conversion, and returns the format's rest.
static const char *print_plain_part(text *t, const char *format, va_list *arguments) {
    for (;;) {
        const char *mark = strchrnul(format, '%');
        text_append(t, format, (size_t)(mark - format));
        if (!*mark)
            return mark;
        if (mark[1] == 's')
            text_put(t, va_arg(*arguments, const char *));
        else if (mark[1] == 'd')
            put_integer(t, va_arg(*arguments, int));
        else if (mark[1] == 'l' && mark[2] == 'd')
            put_integer(t, va_arg(*arguments, long));
        else
            return mark;
        format = mark + 2 + (mark[1] == 'l');
    }
}

static void print_any(text *t, const char *format, va_list arguments) {
    char line[256];
    va_list first;
    va_copy(first, arguments);
    size_t length = (size_t)vsnprintf(line, sizeof line, format, first);
    va_end(first);
    if (length < sizeof line) {
        text_append(t, line, length);
        return;
    }
    reserve(t, length);
    t->length += (size_t)vsnprintf(t->data + t->length, length + 1, format, arguments);
}

void text_vprintf(text *t, const char *format, va_list arguments) {
    va_list rest;
    va_copy(rest, arguments);
    format = print_plain_part(t, format, &rest);
    if (*format)
        print_any(t, format, rest);
    va_end(rest);
}

void text_printf(text *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(t, format, arguments);
    va_end(arguments);
}

const char *text_string(const text *t) { return t->data ? t->data : ""; }

const char *arena_printf(arena *a, const char *format, ...) {
    text t = {.arena = a};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&t, format, arguments);
    va_end(arguments);
    return text_string(&t);
}
