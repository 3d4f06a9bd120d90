#include "report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char *printed_list(const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        perror("frit");
        exit(EXIT_FAILURE);
    }
    return text;
}

char *printed(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = printed_list(format, arguments);
    va_end(arguments);
    return text;
}

void give_up(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = printed_list(format, arguments);
    va_end(arguments);
    fflush(stdout);
    fputs("frit: ", stderr);
    for (char *line; (line = strsep(&message, "\n"));)
        fprintf(stderr, "%s\n", shown(line));
    exit(code);
}

// The names of C's functions and options mean nothing to someone who typed a command.
const char *last_failure(void) {
    const char *message = frit_last_error(), *rest = strstr(message, ": ");
    message = rest && strncmp(message, "frit_", 5) == 0 ? rest + 2 : message;
    const char *last_word = strrchr(message, ' ');
    if (last_word && strcmp(last_word, " max_size") == 0)
        return printed("%.*s --max-size", (int)(last_word - message), message);
    return message;
}

void require(frit_status status) {
    if (status != FRIT_OK)
        give_up(EXIT_FAILURE, "%s", last_failure());
}

frit_tensor checked(frit_tensor t) {
    require(frit_check(t));
    return t;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) {
        perror("frit");
        exit(EXIT_FAILURE);
    }
    return memory;
}

const char *shown(const char *words) {
    char *text = allocate(strlen(words), 4), *end = text;
    for (const unsigned char *at = (const unsigned char *)words; *at; at++) {
        bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += is_c1;
        if (is_c1 || *at < ' ' || *at == 0x7f)
            end += sprintf(end, "\\x%02x", *at);
        else
            *end++ = (char)*at;
    }
    return text;
}

static const char *type_text(const char *dtype, frit_dims shape, const char *const *names) {
    const char *text = printed("%s[", dtype);
    for (int i = 0; i < shape.count; i++) {
        const char *size = shape.at[i] >= 0 ? printed("%lld", (long long)shape.at[i])
                           : names[i]       ? shown(names[i])
                                            : "?";
        text = printed("%s%s%s", text, i ? ", " : "", size);
    }
    return printed("%s]", text);
}

const char *tensor_type(frit_tensor t) {
    const char *no_names[FRIT_MAX_RANK] = {0};
    return type_text(frit_dtype_name(frit_dtype_of(t)), frit_sizes(t), no_names);
}

const char *port_type(const frit_onnx_port *port) {
    const char *dtype = port->element ? frit_dtype_name(port->dtype) : "?";
    return printed("%s%s%s", port->is_optional ? "optional " : "",
                   port->is_sequence ? "sequence of " : "",
                   port->has_shape ? type_text(dtype, port->shape, port->dim_names)
                                   : printed("%s[...]", dtype));
}

const char *byte_count(int64_t bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 999.5 && unit < 4; unit++)
        amount /= 1000;
    return printed("%.3g %s", amount, units[unit]);
}

void progress(const char *what) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%s...\n", what);
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
