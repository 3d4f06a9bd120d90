// Touching fresh memory costs more than most kernels, so freed blocks wait here for the next
// request of their size class. The allocator grows only a little past the most that was ever in use
// at once: a request that finds nothing first pushes out the blocks that have been idle longest.
#include "runtime/cpu/allocator.h"

#include "base/integer.h"
#include "runtime/host/process.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    LINE_BYTES = 64,
    PAGE_BYTES = 4096,                 // smaller requests go straight to malloc
    STAGGERED_BYTES = 16 * PAGE_BYTES, // larger ones start at varied places in their page
    MAPPED_BYTES = 1 << 20,            // larger ones are mappings of their own
    HUGE_PAGE_BYTES = 2 << 20,
    SLACK_BYTES = 64 << 20, // that may always lie idle
    CLASS_BITS = 3,         // eight classes for each doubling of size
};

// Sits just before the memory that it describes.
typedef struct block {
    void *base;
    int64_t capacity;
    LIST_ENTRY(block) in_class;
    TAILQ_ENTRY(block) by_age;
} block;

TAILQ_HEAD(block_queue, block);

static struct {
    LIST_HEAD(, block) classes[64 << CLASS_BITS];
    struct block_queue idle; // oldest first
    int64_t idle_bytes, used_bytes, most_used_bytes, idle_limit;
} blocks = {.idle = TAILQ_HEAD_INITIALIZER(blocks.idle)};

static int class_shift(int64_t bytes) { return 63 - __builtin_clzll(bytes) - CLASS_BITS; }
static int64_t capacity_for(int64_t bytes) {
    return ((bytes - 1) | ((int64_t)BIT(class_shift(bytes)) - 1)) + 1;
}

static int class_of(int64_t capacity) {
    int shift = class_shift(capacity);
    return (shift << CLASS_BITS) + (int)(capacity >> shift);
}

// Streams that share their offset in a page fight over cache sets, and the processor mistakes their
// loads for earlier stores. Stepping by the golden ratio keeps any few neighbours well apart.
static int64_t next_stagger(void) {
    static atomic_uint turn;
    return (int64_t)(turn++ * 25 % (PAGE_BYTES / LINE_BYTES)) * LINE_BYTES;
}

static size_t mapping_bytes(int64_t capacity) {
    return capacity + PAGE_BYTES + LINE_BYTES + HUGE_PAGE_BYTES;
}
static char *align_up(char *p, uintptr_t alignment) {
    return p + (-(uintptr_t)p & (alignment - 1));
}

static block *block_at(void *base, char *data, int64_t capacity) {
    block *b = (block *)data - 1;
    *b = (block){.base = base, .capacity = capacity};
    return b;
}

static block *block_from_heap(int64_t capacity) {
    int64_t stagger = capacity >= STAGGERED_BYTES ? next_stagger() : 0;
    char *base = malloc(sizeof(block) + LINE_BYTES + stagger + capacity);
    return base ? block_at(base, align_up(base + sizeof(block), LINE_BYTES) + stagger, capacity)
                : NULL;
}

// Only the huge pages that `bytes` fills are asked for, so padding never becomes resident.
static block *block_from_mapping(int64_t capacity, int64_t bytes) {
    char *base = mmap(NULL, mapping_bytes(capacity), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    char *start = align_up(base, HUGE_PAGE_BYTES);
    madvise(start, bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return block_at(base, start + LINE_BYTES + next_stagger(), capacity);
}

static block *block_new(int64_t capacity, int64_t bytes) {
    return capacity < MAPPED_BYTES ? block_from_heap(capacity)
                                   : block_from_mapping(capacity, bytes);
}

static void block_free(block *b) {
    if (b->capacity < MAPPED_BYTES)
        free(b->base);
    else
        munmap(b->base, mapping_bytes(b->capacity));
}

static void unlist(block *b) {
    LIST_REMOVE(b, in_class);
    TAILQ_REMOVE(&blocks.idle, b, by_age);
    blocks.idle_bytes -= b->capacity;
}

static void shrink_to(int64_t idle_bytes) {
    while (blocks.idle_bytes > idle_bytes) {
        block *oldest = TAILQ_FIRST(&blocks.idle);
        unlist(oldest);
        block_free(oldest);
    }
}

static block *take(int64_t capacity, int64_t bytes) {
    block *b = LIST_FIRST(&blocks.classes[class_of(capacity)]);
    if (b) {
        unlist(b);
        return b;
    }
    int64_t used = blocks.used_bytes + capacity, most = max64(blocks.most_used_bytes, used);
    shrink_to(most - used + blocks.most_used_bytes / 8 + SLACK_BYTES);
    b = block_new(capacity, bytes);
    if (b)
        return b;
    shrink_to(0);
    return block_new(capacity, bytes);
}

static block *take_counted(int64_t bytes) {
    lock_take(LOCK_ALLOCATOR);
    block *b = take(capacity_for(bytes), bytes);
    if (b) {
        blocks.used_bytes += b->capacity;
        blocks.most_used_bytes = max64(blocks.most_used_bytes, blocks.used_bytes);
    }
    lock_drop(LOCK_ALLOCATOR);
    return b;
}

frit_status cpu_allocate(int64_t bytes, void **data) {
    block *b = bytes < PAGE_BYTES ? block_from_heap(bytes) : take_counted(bytes);
    if (!b)
        return fail(FRIT_ERROR_MEMORY, "out of memory: cannot allocate %" PRId64 " bytes", bytes);
    *data = b + 1;
    return FRIT_OK;
}

void cpu_release(void *data, int64_t bytes) {
    block *b = (block *)data - 1;
    if (bytes < PAGE_BYTES) {
        block_free(b);
        return;
    }
    lock_take(LOCK_ALLOCATOR);
    LIST_INSERT_HEAD(&blocks.classes[class_of(b->capacity)], b, in_class);
    TAILQ_INSERT_TAIL(&blocks.idle, b, by_age);
    blocks.used_bytes -= b->capacity;
    blocks.idle_bytes += b->capacity;
    if (!blocks.idle_limit)
        blocks.idle_limit = max64(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4, SLACK_BYTES);
    shrink_to(blocks.idle_limit);
    lock_drop(LOCK_ALLOCATOR);
}

void cpu_trim(void) {
    lock_take(LOCK_ALLOCATOR);
    shrink_to(0);
    blocks.most_used_bytes = blocks.used_bytes;
    lock_drop(LOCK_ALLOCATOR);
}
