// Each scope keeps its cells in a ring, so that making, moving and releasing a handle all take
// constant time.
#include "tensor/frame/table.h"

#include "tensor/record/open_body.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CELLS = 1 << 30 };

cell **cell_chunks;
uint32_t cell_count;
static cell *free_cells; // linked by `owner`

static bool add_chunk(void) {
    size_t count = cell_count / CHUNK_CELLS;
    if (cell_count == MAX_CELLS)
        return false;
    if ((count & (count - 1)) == 0) {
        cell **grown = realloc(cell_chunks, (count ? 2 * count : 1) * sizeof *grown);
        if (!grown)
            return false;
        cell_chunks = grown;
    }
    cell *chunk = cell_chunks[count] = calloc(CHUNK_CELLS, sizeof *chunk);
    if (!chunk)
        return false;
    for (int i = CHUNK_CELLS - 1; i >= 0; i--) {
        chunk[i].index = cell_count + (uint32_t)i;
        chunk[i].generation = 1;
        chunk[i].owner = free_cells;
        free_cells = &chunk[i];
    }
    cell_count += CHUNK_CELLS;
    return true;
}

cell *cell_new(void) {
    if (!free_cells && !add_chunk())
        return NULL;
    cell *s = free_cells;
    free_cells = s->owner;
    s->owner = NULL;
    ring_init(&s->siblings);
    return s;
}

cell *cell_for_tensor(const tensor *t) {
    cell *s = cell_new();
    if (s) {
        s->kind = CELL_TENSOR;
        s->tensor = *t;
        tensor_retain(t);
    }
    return s;
}

cell *cell_for_error(frit_status status, const char *message) {
    char *copy = malloc(strlen(message) + 1);
    cell *s = copy ? cell_new() : NULL;
    if (!s) {
        free(copy);
        return NULL;
    }
    s->kind = CELL_ERROR;
    s->error.status = status;
    s->error.message = memcpy(copy, message, strlen(message) + 1);
    return s;
}

void cell_move(cell *s, cell *scope) {
    ring_remove(&s->siblings);
    s->owner = scope;
    if (scope)
        ring_append(&scope->scope.handles, &s->siblings);
}

void cell_release(cell *s) {
    if (s->kind == CELL_TENSOR)
        tensor_release(&s->tensor);
    else if (s->kind == CELL_ERROR)
        free(s->error.message);
    ring_remove(&s->siblings);
    s->kind = CELL_FREE;
    if (++s->generation == 0) // It is retired rather than let an old handle match again.
        return;
    s->owner = free_cells;
    free_cells = s;
}

void cells_release(ring *list) {
    while (!ring_is_empty(list))
        cell_release((cell *)list->previous);
}

frit_scope scope_failed(void) { return (frit_scope){(uint64_t)++lock_holder->failed_scopes << 32}; }

bool scope_end_failed(frit_scope scope) {
    thread *t = lock_holder;
    if (!scope.id || (uint32_t)scope.id || scope.id >> 32 > (uint64_t)t->failed_scopes)
        return false;
    t->failed_scopes = (int)(scope.id >> 32) - 1;
    t->unreported = FRIT_OK;
    return true;
}

void scopes_end_to(const cell *scope) {
    thread *t = lock_holder;
    while (t->scope != scope) {
        cell *s = t->scope;
        cells_release(&s->scope.handles);
        if (t->modes.trace != s->scope.saved.trace)
            trace_end(t->modes.trace);
        if (t->modes.body && t->modes.body != s->scope.saved.body)
            open_body_free(t->modes.body);
        t->modes = s->scope.saved;
        t->scope = s->owner;
        cell_release(s);
    }
}
