// A thread's state, from its first call to its exit; the lock; and the current device and modes.
#include "tensor/frame/thread.h"

#include "tensor/frame/handle.h"

#include <frit/realize.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t run_ended = PTHREAD_COND_INITIALIZER;
static pthread_once_t started = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;
static _Thread_local thread state;

static char default_device[32];
static atomic_bool eager;

thread *lock_holder;

static void lock_mutex(void) { pthread_mutex_lock(&mutex); }

void lock(thread *t) {
    lock_mutex();
    lock_holder = t;
}

void unlock(void) { pthread_mutex_unlock(&mutex); }

void wait_for_a_run(void) {
    thread *t = lock_holder;
    pthread_cond_wait(&run_ended, &mutex);
    lock_holder = t;
}

void announce_run(void) { pthread_cond_broadcast(&run_ended); }

static void after_fork_in_child(void) {
    pthread_cond_init(&run_ended, NULL);
    unlock();
}

static void end_scopes_and_writes(thread *t) {
    OPERATION_OR((void)0);
    scopes_end_to(NULL);
    while (!ring_is_empty(&t->writes)) // Whoever reads them next realizes them.
        ring_remove(t->writes.next);
    while (!ring_is_empty(&t->unread))
        ring_remove(t->unread.next);
}

static void on_thread_exit(void *pointer) {
    thread *t = pointer;
    end_scopes_and_writes(t);
    free(t->temporaries);
    free(t->scratch);
    *t = (thread){0};
}

static void start_process(void) {
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    pthread_atfork(lock_mutex, unlock, after_fork_in_child);
    const char *name = getenv("FRIT_DEVICE");
    (void)snprintf(default_device, sizeof default_device, "%s", name && *name ? name : "cpu");
    const char *mode = getenv("FRIT_EAGER");
    eager = mode && *mode && strcmp(mode, "0") != 0 && strcasecmp(mode, "false") != 0 &&
            strcasecmp(mode, "off") != 0 && strcasecmp(mode, "no") != 0;
}

thread *this_thread(void) {
    thread *t = &state;
    if (!t->writes.next) {
        pthread_once(&started, start_process);
        ring_init(&t->writes);
        ring_init(&t->unread);
        if (has_exit_key)
            pthread_setspecific(exit_key, t);
    }
    return t;
}

void frit_set_eager(bool on) {
    this_thread();
    eager = on;
}

bool frit_is_eager(void) {
    this_thread();
    return eager;
}

bool grad_mode(void) { return !this_thread()->modes.no_grad; }
void set_grad_mode(bool enabled) { this_thread()->modes.no_grad = !enabled; }

static frit_status parse_device(const char *name, frit_device *result) {
    const char *digits = strncmp(name, "cuda:", 5) == 0 ? name + 5 : "";
    size_t length = strspn(digits, "0123456789");
    if (strcmp(name, "cpu") == 0)
        *result = (frit_device){FRIT_CPU, -1};
    else if (strcmp(name, "reference") == 0)
        *result = (frit_device){FRIT_REFERENCE, -1};
    else if (strcmp(name, "cuda") == 0)
        *result = (frit_device){FRIT_CUDA, -1};
    else if (length > 0 && length < 10 && !digits[length])
        *result = (frit_device){FRIT_CUDA, (int)strtol(digits, NULL, 10)};
    else
        return fail(FRIT_ERROR_DEVICE,
                    "no device \"%.64s\": expected cpu, cuda, cuda:N or reference", name);
    return FRIT_OK;
}

frit_status frit_device_parse(const char *name, frit_device *result) {
    STATUS_OPERATION();
    REQUIRE(name && result, "the name and the result must not be NULL");
    require_ok(parse_device(name, result));
    return FRIT_OK;
}

device device_from_public(frit_device d) {
    const modes *m = &this_thread()->modes;
    device found = HOST;
    if (d.type == FRIT_CUDA && d.index >= -1) {
        int current = m->has_device && m->device.kind == DEVICE_CUDA ? m->device.index : 0;
        found = (device){DEVICE_CUDA, d.index < 0 ? current : d.index};
    } else if ((d.type == FRIT_CPU || d.type == FRIT_REFERENCE) && d.index >= -1 && d.index <= 0) {
        found.kind = d.type == FRIT_CPU ? DEVICE_CPU : DEVICE_REFERENCE;
    } else {
        refuse(FRIT_ERROR_DEVICE,
               "no device has type %d and index %d: expected cpu, cuda or "
               "reference",
               (int)d.type, d.index);
    }
    require_ok(device_open(found));
    return found;
}

frit_device device_to_public(device d) {
    if (d.kind == DEVICE_CUDA)
        return (frit_device){FRIT_CUDA, d.index};
    return (frit_device){d.kind == DEVICE_CPU ? FRIT_CPU : FRIT_REFERENCE, -1};
}

device_text device_label(device d) {
    device_text label;
    if (d.kind == DEVICE_CUDA)
        (void)snprintf(label.text, sizeof label.text, "cuda:%d", d.index);
    else
        (void)snprintf(label.text, sizeof label.text, d.kind == DEVICE_CPU ? "cpu" : "reference");
    return label;
}

device current_device(void) {
    modes *m = &this_thread()->modes;
    if (!m->has_device) {
        frit_device named = {FRIT_CPU, -1};
        if (parse_device(default_device, &named) != FRIT_OK)
            refuse(FRIT_ERROR_DEVICE, "FRIT_DEVICE: %s", error_message());
        m->device = device_from_public(named);
        m->has_device = true;
    }
    return m->device;
}

static frit_device unusable_default(void) {
    frit_device named = {FRIT_CPU, -1};
    failure_status();
    parse_device(default_device, &named);
    return named;
}

frit_device frit_get_device(void) {
    OPERATION_OR(unusable_default());
    return device_to_public(current_device());
}

frit_status frit_set_device(frit_device d) {
    STATUS_OPERATION();
    modes *m = &this_thread()->modes;
    m->device = device_from_public(d);
    m->has_device = true;
    return FRIT_OK;
}
