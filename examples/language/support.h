// What the programs need from their surroundings: options, text files, a clock and messages.
#pragma once

#include <frit/frit.h>
#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

// Prints a line to standard error and returns false.
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Whether `status` is FRIT_OK. If not, it complains with the description of the failure.
bool succeeded(frit_status status);
// realloc() that ends the program when memory runs out.
void *resize(void *memory, size_t count, size_t size);

typedef struct path {
    char text[4096];
} path;
path path_in(const char *folder, const char *name);

// The file as a string to free(), without a byte order mark and with CRLF turned into LF. These two
// complain and return NULL if they fail.
char *read_text(const char *file);
json_t *read_json_object(const char *file);
// A copy to free(), or NULL for NULL.
char *copy_text(const char *text);

// A member of a JSON object. These give NULL, false and 0 if there is none of that type.
const char *text_at(const json_t *object, const char *key);
bool text_is(const json_t *object, const char *key, const char *expected);
double number_at(const json_t *object, const char *key);
// A number of a file's metadata, if it is one from 0 to 2^31.
int64_t metadata_size(const frit_file *file, const char *key, int64_t otherwise);

double seconds_now(void);

// An option `--name VALUE`, stored through whichever pointer is set. Numbers may not be negative.
typedef struct option {
    const char *name, *help;
    const char **text;
    int64_t *integer;
    double *real;
} option;

// Reads `operand_count` operands and any of `options`, which ends with a zeroed one. It prints the
// usage and ends the program if they are wrong, or for --help.
void read_arguments(char **argv, const char *usage, const char **operands, int operand_count,
                    const option *options);
// Makes the named device current. NULL keeps the default.
bool use_device(const char *name);
// Prints the table of frit's profiler and saves its trace to `file`, unless that is NULL.
bool report_profile(const char *file);
