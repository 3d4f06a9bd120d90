// What the programs need from their surroundings: options, text files, a clock and messages.
#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

bool succeeded(frit_status status) {
    return status == FRIT_OK || complain("%s", frit_last_error());
}

void *resize(void *memory, size_t count, size_t size) {
    void *moved = realloc(memory, (count ? count : 1) * size);
    if (!moved) {
        complain("out of memory");
        exit(1);
    }
    return moved;
}

path path_in(const char *folder, const char *name) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name);
    return joined;
}

static char *read_all(FILE *stream, size_t *length) {
    char *bytes = NULL;
    *length = 0;
    for (size_t capacity = 1 << 16; !feof(stream) && !ferror(stream); capacity *= 2) {
        bytes = resize(bytes, capacity + 1, 1);
        *length += fread(bytes + *length, 1, capacity - *length, stream);
        bytes[*length] = '\0';
    }
    return bytes;
}

static void tidy_text(char *text) {
    const char *from = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
    for (; *from; from++)
        if (from[0] != '\r' || from[1] != '\n')
            *text++ = *from;
    *text = '\0';
}

char *read_text(const char *file) {
    FILE *stream = fopen(file, "rb");
    if (!stream) {
        complain("cannot open %s: %s", file, strerror(errno));
        return NULL;
    }
    size_t length;
    char *text = read_all(stream, &length);
    bool ok = text && !ferror(stream);
    if (!ok)
        complain("cannot read %s: %s", file, strerror(errno));
    else if (strlen(text) != length)
        ok = complain("%s has zero bytes in it; save it as UTF-8", file);
    fclose(stream);
    if (!ok) {
        free(text);
        return NULL;
    }
    tidy_text(text);
    return text;
}

json_t *read_json_object(const char *file) {
    char *text = read_text(file);
    if (!text)
        return NULL;
    json_error_t error;
    json_t *root = json_loads(text, 0, &error);
    free(text);
    if (json_is_object(root))
        return root;
    complain("%s is not a JSON object: %s", file, root ? "it is a list" : error.text);
    json_decref(root);
    return NULL;
}

char *copy_text(const char *text) {
    return text ? memcpy(resize(NULL, strlen(text) + 1, 1), text, strlen(text) + 1) : NULL;
}

const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

bool text_is(const json_t *object, const char *key, const char *expected) {
    return text_at(object, key) && strcmp(text_at(object, key), expected) == 0;
}

double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

int64_t metadata_size(const frit_file *file, const char *key, int64_t otherwise) {
    double number = frit_file_metadata_number(file, key, -1);
    return number >= 0 && number <= INT32_MAX ? (int64_t)number : otherwise;
}

double seconds_now(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool read_option(const option *o, const char *name, const char *given) {
    while (o->name && strcmp(o->name, name) != 0)
        o++;
    if (!o->name || !given)
        return complain(o->name ? "--%s needs a value" : "there is no option --%s", name);
    if (o->text) {
        *o->text = given;
        return true;
    }
    char *end;
    errno = 0;
    bool valid = o->integer ? (*o->integer = strtoll(given, &end, 10)) >= 0
                            : (*o->real = strtod(given, &end)) >= 0;
    return (valid && !errno && end > given && !*end) ||
           complain("--%s needs a %s from 0 up, not \"%s\"", name,
                    o->integer ? "whole number" : "number", given);
}

static _Noreturn void exit_with_usage(const char *usage, const option *options, int status) {
    FILE *stream = status ? stderr : stdout;
    fprintf(stream, "usage: %s [--OPTION VALUE]...\n", usage);
    for (const option *o = options; o->name; o++)
        fprintf(stream, "  --%-14s%s\n", o->name, o->help);
    exit(status);
}

void read_arguments(char **argv, const char *usage, const char **operands, int operand_count,
                    const option *options) {
    int found = 0;
    for (char **at = argv + 1; *at; at++) {
        if (strcmp(*at, "--help") == 0)
            exit_with_usage(usage, options, 0);
        if (strncmp(*at, "--", 2) != 0 && found < operand_count)
            operands[found++] = *at;
        else if (strncmp(*at, "--", 2) == 0 && read_option(options, *at + 2, at[1]))
            at++;
        else
            exit_with_usage(usage, options, 2);
    }
    if (found < operand_count)
        exit_with_usage(usage, options, 2);
}

bool use_device(const char *name) {
    frit_device device;
    return !name ||
           (succeeded(frit_device_parse(name, &device)) && succeeded(frit_set_device(device)));
}

bool report_profile(const char *file) {
    if (!file)
        return true;
    frit_profile_stop();
    char *table;
    if (succeeded(frit_profile_table(&table)))
        fputs(table, stderr);
    free(table);
    return succeeded(frit_profile_save(file));
}
