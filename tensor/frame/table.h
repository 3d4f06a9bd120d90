// The table behind handles and scopes. A handle is a cell's number and the count of times that the
// cell has been used, so a stale one is recognised however long ago it was released.
#pragma once

#include "tensor/storage/trace.h"

typedef struct cell {
    ring siblings;      // first, so that a ring's members are cells
    struct cell *owner; // a scope, or NULL; of a scope, the one around it
    uint32_t index, generation;
    enum { CELL_FREE, CELL_TENSOR, CELL_ERROR, CELL_SCOPE } kind;
    union {
        tensor tensor;
        struct {
            frit_status status;
            char *message;
        } error;
        struct {
            ring handles;
            modes saved;
            const thread *thread;
            trace trace; // if it is one
        } scope;
    };
} cell;

// Number 0 is no cell: there the count is the status of a failure that could not be given one.
static inline uint64_t cell_id(const cell *s) {
    return (uint64_t)s->generation << 32 | (s->index + 1);
}

// Cells live in chunks that never move.
enum { CHUNK_CELLS = 128 };
extern cell **cell_chunks;
extern uint32_t cell_count;

// The cell in use that `id` names, or NULL.
static inline cell *cell_find(uint64_t id) {
    uint32_t index = (uint32_t)id - 1;
    if (index >= cell_count)
        return NULL;
    cell *s = &cell_chunks[index / CHUNK_CELLS][index % CHUNK_CELLS];
    return s->generation == id >> 32 && s->kind != CELL_FREE ? s : NULL;
}

// The same, unless it is a scope.
static inline cell *handle_find(frit_tensor t) {
    cell *s = cell_find(t.id);
    return s && s->kind != CELL_SCOPE ? s : NULL;
}

// These give a cell that nothing owns yet, or NULL.
cell *cell_new(void);
cell *cell_for_tensor(const tensor *t);
cell *cell_for_error(frit_status status, const char *message);

// Gives `s` to `scope`, which may be NULL.
void cell_move(cell *s, cell *scope);
void cell_release(cell *s);
void cells_release(ring *list);
// Ends the thread's scopes until `scope`, which may be NULL, is the innermost.
void scopes_end_to(const cell *scope);
// A scope that could not be opened. Until it ends, the thread makes nothing.
frit_scope scope_failed(void);
// Ends `scope` if it is one of those, and returns whether it is.
bool scope_end_failed(frit_scope scope);
