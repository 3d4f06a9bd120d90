// Memory that is freed all at once. Passes keep everything they make in an arena, so a failure deep
// inside one can jump straight out with nothing to undo, and they never test an allocation.
#pragma once

#include "base/error.h"

#include <setjmp.h>

// A zeroed arena is empty and ready. One thread uses it at a time.
typedef struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next, *end;
    size_t bytes;    // taken from the heap so far
    jmp_buf *escape; // the innermost arena_try
    frit_status status;
    void (*on_growth)(void); // may be NULL. Long work takes memory all along, so this is its pulse
} arena;

// Runs `work`. Returns FRIT_OK, or the status of the allocation or arena_fail that ended it. The
// three functions below may only be called inside it.
frit_status arena_try(arena *a, void (*work)(arena *a, void *context), void *context);
_Noreturn void arena_fail(arena *a, frit_status status, const char *format, ...) PRINTF_LIKE(3);
// Zeroed, and aligned for any scalar.
void *arena_alloc(arena *a, size_t count, size_t size) __attribute__((returns_nonnull));
// Calls `cleanup` when the arena is freed, or at once if there is no memory to remember it.
void arena_defer(arena *a, void (*cleanup)(void *object), void *object);

void arena_free(arena *a);
void *arena_copy(arena *a, const void *source, size_t count, size_t size);
// Leaves through arena_try unless `status` is FRIT_OK, keeping the thread's description.
void arena_require(arena *a, frit_status status);

#define NEW(a, T) ((T *)arena_alloc((a), 1, sizeof(T)))
#define NEW_ARRAY(a, T, count) ((T *)arena_alloc((a), (size_t)(count), sizeof(T)))
