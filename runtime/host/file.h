// Reading and writing whole files.
#pragma once

#include "base/arena.h"

// Each returns false, with errno set, unless it moved every byte.
bool read_all(int descriptor, void *data, size_t bytes);
bool write_all(int descriptor, const void *data, size_t bytes);

// Has `descriptor` closed when the arena is freed.
void arena_close_later(arena *a, int descriptor);

// A number for naming temporary files, which no other thread or process is likely to have.
uint64_t unique_number(void);

// Replaces the file at `path` with what `write` puts in the descriptor, wholly or not at all.
// `write` returns as write_all does, with ECANCELED if it has described its own failure. The new
// file has the old one's permissions.
frit_status file_replace(const char *path, bool (*write)(int descriptor, void *context),
                         void *context);
