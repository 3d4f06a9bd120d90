// A storage's journal lists its pending writes from the first that a bad index or divisor could
// stop, so that such a write can be undone alone: see realize/undo.c. Other writes cost it nothing.
#pragma once

#include "tensor/storage/family.h"
#include "tensor/storage/layout.h"

typedef enum write_kind {
    WRITE_PLAIN,
    WRITE_UNSEEN,    // by derivatives: see history.c
    WRITE_NEW_AUTHOR // it gave the storage the history of another family
} write_kind;

typedef struct journal_entry {
    struct journal_entry *earlier;
    uint64_t serial;
    write_kind kind;
    layout part;
    family *author; // before the write
    union {         // all NULL once the write is known to succeed
        struct {
            value *source, *before, *after; // the last two are the storage's, in any shape
        };
        value *values[3];
    };
} journal_entry;

// Adds a copy of `write`, which refers to the values under its reshapes. Fails inside an operation.
void journal_add(journal_entry **journal, const journal_entry *write);
void journal_entry_clear(journal_entry *e);
void journal_free(journal_entry **journal);
