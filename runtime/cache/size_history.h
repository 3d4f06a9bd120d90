// Deciding which of a kernel's sizes are compiled in, and which are arguments. Kernels whose
// templates are equal are a family; see codegen/source/source.h.
#pragma once

#include "runtime/device/backend.h"

// A kernel that a plan needs.
typedef struct member {
    const kernel_source *source;
    digest family;
    const bool *general; // for each hole, or NULL if none is
    void *entry;         // once it has been found or compiled
} member;

member member_new(const kernel_source *source, const target *t);
// Equal for members that can share compiled code.
digest member_key(const member *m);

// Sets `general` in the members that have no entry yet. Runs inside arena_try.
void members_generalise(arena *a, member *members, int count, size_policy sizes);
