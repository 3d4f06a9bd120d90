// A chain of heap blocks that grow geometrically, handed out by moving a pointer.
#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK = 2048, LARGEST_BLOCK = 1 << 20 };

struct arena_block {
    struct arena_block *previous;
    alignas(max_align_t) char data[];
};

struct arena_cleanup {
    struct arena_cleanup *previous;
    void (*run)(void *object);
    void *object;
};

frit_status arena_try(arena *a, void (*work)(arena *a, void *context), void *context) {
    jmp_buf escape;
    jmp_buf *outer = a->escape;
    a->escape = &escape;
    if (setjmp(escape) == 0) {
        work(a, context);
        a->status = FRIT_OK;
    }
    a->escape = outer;
    return a->status;
}

static _Noreturn void leave(arena *a, frit_status status) {
    a->status = status;
    longjmp(*a->escape, 1);
}

void arena_fail(arena *a, frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(status, format, arguments);
    va_end(arguments);
    leave(a, status);
}

void arena_require(arena *a, frit_status status) {
    if (status != FRIT_OK)
        leave(a, status);
}

static bool grow(arena *a, size_t bytes) {
    size_t usual = a->bytes < LARGEST_BLOCK ? a->bytes + FIRST_BLOCK : LARGEST_BLOCK;
    size_t size = bytes > usual ? bytes : usual;
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return false;
    block->previous = a->blocks;
    a->blocks = block;
    a->next = block->data;
    a->end = block->data + size;
    a->bytes += size;
    if (a->on_growth)
        a->on_growth();
    return true;
}

static void *take(arena *a, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    size_t padded = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if ((!a->next || (size_t)(a->end - a->next) < padded) && !grow(a, padded))
        return NULL;
    void *memory = a->next;
    a->next += padded;
    return memset(memory, 0, bytes);
}

void *arena_alloc(arena *a, size_t count, size_t size) {
    void *memory = take(a, count, size);
    if (!memory)
        leave(a, fail_memory());
    return memory;
}

void *arena_copy(arena *a, const void *source, size_t count, size_t size) {
    void *copy = arena_alloc(a, count, size);
    return count ? memcpy(copy, source, count * size) : copy;
}

void arena_defer(arena *a, void (*cleanup)(void *object), void *object) {
    struct arena_cleanup *entry = take(a, 1, sizeof *entry);
    if (!entry) {
        cleanup(object);
        leave(a, fail_memory());
    }
    *entry = (struct arena_cleanup){a->cleanups, cleanup, object};
    a->cleanups = entry;
}

void arena_free(arena *a) {
    for (struct arena_cleanup *c = a->cleanups; c; c = c->previous)
        c->run(c->object);
    for (struct arena_block *block = a->blocks; block;) {
        struct arena_block *previous = block->previous;
        free(block);
        block = previous;
    }
    *a = (arena){0};
}
