// The bytes of an open file. Everything runs inside arena_try, and bad bytes fail through it.
#pragma once

#include "base/scanner.h"
#include "base/text.h"

#include <time.h>

#define MALFORMED(a, ...) arena_fail((a), FRIT_ERROR_FILE, __VA_ARGS__)

// Any threads may read one at once.
typedef struct contents {
    const char *path;
    int descriptor;
    int64_t size;
    struct timespec modified;
} contents;

// The file stays open as long as the arena lasts.
const contents *contents_open(arena *a, const char *path);
void contents_read(arena *a, const contents *c, int64_t offset, void *to, int64_t bytes);
// The same, into the arena, with a null after the last byte.
const char *contents_copy(arena *a, const contents *c, int64_t offset, int64_t bytes);
// Fails if the file has been written to since it was opened, so that what was read may be a
// mixture.
void contents_require_unchanged(arena *a, const contents *c);

// Runs `work`, and puts `subject` in front of the description of any failure.
void concerning(arena *a, const char *subject, void (*work)(arena *a, void *context),
                void *context);

uint64_t read_little_endian(const char *bytes, int size);
void append_little_endian(text *out, uint64_t value, int size);
