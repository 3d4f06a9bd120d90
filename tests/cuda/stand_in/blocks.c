// Running a grid. Blocks run one after another, last first. In a block, each thread runs on a stack
// of its own until it must wait for its warp or its block, so none is ever in step with another
// except where the kernel asks for that.
#include "internal.h"

#include <string.h>
#include <sys/mman.h>

enum { STACK_BYTES = 256 << 10, WARP = 32 };

#ifdef __x86_64__
// swapcontext makes a system call, which would be most of the time of a test.
typedef void *context;
void switch_context(context *from, context *to) __attribute__((visibility("hidden")));
__asm__(".text\nswitch_context:\n"
        "push %rbp\npush %rbx\npush %r12\npush %r13\npush %r14\npush %r15\n"
        "mov %rsp, (%rdi)\nmov (%rsi), %rsp\n"
        "pop %r15\npop %r14\npop %r13\npop %r12\npop %rbx\npop %rbp\nret");

static void make_context(context *c, char *stack, void (*start)(void)) {
    void **top = (void **)(stack + STACK_BYTES);
    top[-2] = (void *)start;
    *c = top - 8;
}
#else
#include <ucontext.h>
typedef ucontext_t context;
#define switch_context swapcontext

static void make_context(context *c, char *stack, void (*start)(void)) {
    getcontext(c);
    c->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(c, start, 0);
}
#endif

typedef enum state { READY, AT_WARP, AT_BARRIER, DONE } state;

static struct {
    char *stacks;
    const kernel_entry *entry;
    void **parameters;
    unsigned block, thread;
    context scheduler, fibers[MOST_THREADS];
    state states[MOST_THREADS];
    // Lanes that go on first must not overwrite what the others have yet to read.
    char offered[WARP][EXCHANGE_BYTES], exchanged[WARP][EXCHANGE_BYTES];
} grid;

unsigned machine_thread(void) { return grid.thread; }
unsigned machine_block(void) { return grid.block; }

bool is_in_kernel(void) { return is_fiber_stack(__builtin_frame_address(0)); }

bool is_fiber_stack(const void *address) {
    return (uintptr_t)address - (uintptr_t)grid.stacks < (size_t)MOST_THREADS * STACK_BYTES;
}

static void yield(state why) {
    grid.states[grid.thread] = why;
    switch_context(&grid.fibers[grid.thread], &grid.scheduler);
}

void machine_barrier(void) { yield(AT_BARRIER); }

const char *exchange(const void *own, size_t bytes) {
    memcpy(grid.offered[grid.thread % WARP], own, bytes);
    yield(AT_WARP);
    return grid.exchanged[0];
}

void trap(CUresult error, const char *what) {
    ruin(error, "%s, in thread %u of block %u", what, grid.thread, grid.block);
    for (;;)
        yield(DONE);
}

static void run_thread(void) {
    grid.entry->call(grid.entry->kernel, grid.parameters);
    yield(DONE);
}

static unsigned count_in(state s, unsigned first, unsigned end) {
    unsigned count = 0;
    for (unsigned i = first; i < end; i++)
        count += grid.states[i] == s;
    return count;
}

// Runs a warp until it is done or at a barrier.
static void run_warp(unsigned first, unsigned end) {
    for (;;) {
        for (grid.thread = first; grid.thread < end && !ruined(); grid.thread++)
            switch_context(&grid.scheduler, &grid.fibers[grid.thread]);
        unsigned waiting = count_in(AT_WARP, first, end);
        if (waiting && waiting < WARP)
            ruin(CUDA_ERROR_LAUNCH_FAILED, "only part of a warp reached a shuffle");
        if (!waiting || ruined())
            return;
        memcpy(grid.exchanged, grid.offered, sizeof grid.offered);
    }
}

static void run_block(unsigned threads) {
    for (unsigned i = 0; i < threads; i++) {
        make_context(&grid.fibers[i], grid.stacks + (size_t)i * STACK_BYTES - i % 64 * 64,
                     run_thread);
        grid.states[i] = READY;
    }
    for (unsigned done = 0; done < threads && !ruined(); watch_barrier()) {
        for (unsigned first = 0; first < threads; first += WARP)
            run_warp(first, first + WARP < threads ? first + WARP : threads);
        done = count_in(DONE, 0, threads);
        if (done && done < threads)
            ruin(CUDA_ERROR_LAUNCH_FAILED, "only part of a block reached a barrier");
    }
}

void run_grid(const kernel_entry *entry, unsigned blocks, unsigned threads, size_t shared_bytes,
              void **parameters) {
    if (!grid.stacks)
        grid.stacks = mmap(NULL, (size_t)MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    grid.entry = entry;
    grid.parameters = parameters;
    for (grid.block = blocks; grid.block-- > 0 && !ruined();) {
        watch_block(shared_bytes);
        run_block(threads);
    }
}
