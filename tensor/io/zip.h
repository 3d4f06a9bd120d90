// The directory of a zip archive. Everything runs inside arena_try.
#pragma once

#include "base/vec.h"
#include "tensor/io/stream.h"

typedef struct zip_member {
    const char *name;
    int64_t header_offset;
    stretch stretch;
} zip_member;

typedef VEC(zip_member) zip_members;

bool zip_recognises(const char *start);
// In the order of their data. They lie inside the file, and none overlaps another.
zip_members zip_read(arena *a, const contents *c);

// What the writer is given between these two is a member, which is added to `members`.
void zip_start_member(arena *a, writer *w, zip_members *members, const char *name, bool compress);
void zip_finish_member(arena *a, writer *w, zip_members *members);
// Ends the file.
void zip_write_directory(arena *a, writer *w, const zip_members *members);
