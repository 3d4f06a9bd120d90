// A family is a tensor and its views. Detaching starts another over the same storage, so families
// share their elements, and each has a history of its own, as in PyTorch.
//
// The value of a storage carries the history of one family, its author. A family that loses that
// place keeps the last value that had its history.
#pragma once

#include "tensor/record/record.h"

typedef struct family {
    int references;
    int tensors; // each of which is a reference too
    struct kept_history *histories;
} family;

// One that the operation owns.
family *family_new(void);
static inline family *family_retain(family *f) { return f->references++, f; }
void family_free(family *f);
static inline void family_release(family *f) { // accepts NULL
    if (f && --f->references == 0)
        family_free(f);
}

// What it has kept in the trace with this number, or outside any if that is 0. May be NULL.
value *family_history(const family *f, uint64_t trace);
// Replaces that by `v`, which may be NULL.
void family_keep_history(family *f, uint64_t trace, value *v);
void family_forget_histories(family *f);
