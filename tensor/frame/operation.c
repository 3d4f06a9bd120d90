// Entering and leaving an operation, and what becomes of its failures.
#include "tensor/frame/operation.h"

#include "tensor/frame/fork.h"
#include "tensor/frame/table.h"
#include "tensor/storage/borrow.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Most operations need no more than this from their arena, and so never reach the heap for it.
enum { SCRATCH_BYTES = 32768, KEPT_TEMPORARIES = 4096 };

static operation *current(void) { return lock_holder->operation; }

static void end_scopes_and_writes(thread *t) {
    OPERATION_OR((void)0);
    scopes_end_to(NULL);
    thread_discharge(t);
}

static void on_thread_exit(void *pointer) {
    thread *t = pointer;
    end_scopes_and_writes(t);
    free(t->temporaries);
    free(t->scratch);
    *t = (thread){0};
}

static pthread_key_t exit_key;
static bool has_exit_key;

static void make_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static void clean_up_at_exit(thread *t) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (has_exit_key && pthread_setspecific(exit_key, t) == 0)
        thread_enlist(t);
}

void operation_enter(operation *o, const char *name) {
    thread *t = this_thread();
    o->arena = (arena){.escape = &o->escape};
    o->thread = t;
    o->outer = t->operation;
    o->first_temporary = t->temporary_count;
    o->described = o->has_device = false;
    o->storage = NULL;
    t->operation = o;
    if (o->outer) {
        o->outermost = o->outer->outermost;
        o->name = o->outer->name;
        o->arena.next = o->outer->arena.next; // That room is not used until this one has ended.
        o->arena.end = o->outer->arena.end;
        return;
    }
    o->outermost = o;
    o->name = name;
    o->borrowed = NULL;
    o->gpus_to_await = 0;
    ring_init(&o->handles);
    lock(t);
    o->scratch = t->scratch;
    if (!o->scratch) {
        clean_up_at_exit(t);
        o->scratch = malloc(SCRATCH_BYTES);
    }
    t->scratch = NULL;
    if (o->scratch) {
        o->arena.next = o->scratch;
        o->arena.end = o->scratch + SCRATCH_BYTES;
    }
}

void operation_release(operation *o) {
    thread *t = o->thread;
    while (t->temporary_count > o->first_temporary)
        value_release(t->temporaries[--t->temporary_count]);
    if (!o->outer)
        cells_release(&o->handles);
}

void operation_leave(operation *o) {
    thread *t = o->thread;
    operation_release(o);
    if (o->arena.blocks || o->arena.cleanups)
        arena_free(&o->arena);
    if (o->storage)
        storage_release(o->storage);
    t->operation = o->outer;
    if (o->outer)
        return;
    if (o->borrowed)
        end_borrowing(o);
    memory *released = memory_take_released();
    unlock();
    if (t->scratch)
        free(o->scratch);
    else
        t->scratch = o->scratch;
    if (t->temporary_capacity > KEPT_TEMPORARIES && !t->temporary_count) {
        free(t->temporaries);
        t->temporaries = NULL;
        t->temporary_capacity = 0;
    }
    for (uint64_t gpus = o->gpus_to_await; gpus; gpus &= gpus - 1)
        device_wait((device){DEVICE_CUDA, __builtin_ctzll(gpus)});
    memory_free_released(released);
}

frit_status failure_status(void) {
    operation *o = current();
    size_t length = strlen(o->name);
    bool named = strncmp(error_message(), o->name, length) == 0 && error_message()[length] == ':';
    if (!o->described && !named)
        fail(o->arena.status, "%s: %s", o->name, error_message());
    o->described = true;
    return o->arena.status;
}

frit_tensor failure_tensor(void) { return error_handle(failure_status(), error_message()); }

frit_tensor failure_in_place(void) {
    thread *t = lock_holder;
    frit_status status = failure_status();
    if (!t->operation->outer && t->unreported == FRIT_OK) {
        t->unreported = status;
        (void)snprintf(t->unreported_message, ERROR_CAPACITY, "%s", error_message());
    }
    return failure_tensor();
}

frit_status failure_in_each(frit_tensor *results, int count) {
    for (int i = 0; results && i < count; i++)
        results[i] = failure_tensor();
    return failure_status();
}

void report_unreported(void) {
    thread *t = lock_holder;
    frit_status status = t->unreported;
    if (status != FRIT_OK && !t->operation->outer) {
        t->unreported = FRIT_OK;
        pass_on(fail(status, "%s", t->unreported_message));
    }
}

const char *frit_last_error(void) { return error_message(); }
