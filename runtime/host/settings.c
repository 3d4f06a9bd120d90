// Settings are atomics, so reading one never waits. Strings are kept for good, one copy of each, so
// a reader never sees one freed.
#include "runtime/host/settings.h"

#include "base/integer.h"
#include "runtime/host/openmp.h"
#include "runtime/host/process.h"
#include "runtime/host/processor.h"
#include "runtime/host/quota.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

typedef struct number_setting {
    const char *variable, *setter;
    int64_t low, high;
    _Atomic int64_t value;
    atomic_bool senseless; // in the environment, and not set since
} number_setting;

enum {
    DEFAULT_TIMEOUT_MILLISECONDS = 120000,
    DEFAULT_CACHE_BYTES = 256 << 20,
    DEFAULT_IDLE_KERNELS = 1024,
    DEFAULT_PACKING_SHARE = 8, // of the machine's memory
    MOST_THREADS = 1024,
    SPIN_NANOSECONDS = 5000000, // long enough to span what a Python loop does between two kernels
};

enum { COMPILE_TIMEOUT, CACHE_LIMIT, KERNEL_LIMIT, PACKING_LIMIT, NUM_THREADS, DEBUG_LEVEL };

static number_setting numbers[] = {
    [COMPILE_TIMEOUT] = {"FRIT_COMPILE_TIMEOUT_MS", "frit_set_compile_timeout", 1, INT_MAX,
                         DEFAULT_TIMEOUT_MILLISECONDS, false},
    [CACHE_LIMIT] = {"FRIT_CACHE_LIMIT", "frit_set_cache_limit", 0, INT64_MAX, DEFAULT_CACHE_BYTES,
                     false},
    [KERNEL_LIMIT] = {"FRIT_KERNEL_LIMIT", "frit_set_kernel_limit", 0, INT_MAX,
                      DEFAULT_IDLE_KERNELS, false},
    [PACKING_LIMIT] = {"FRIT_PACKING_LIMIT", "frit_set_packing_limit", 0, INT64_MAX, 0, false},
    [NUM_THREADS] = {"FRIT_NUM_THREADS", "frit_set_num_threads", 0, MOST_THREADS, 0, false},
    [DEBUG_LEVEL] = {"FRIT_DEBUG", "frit_set_debug", 0, DEBUG_SOURCE, 0, false},
};

typedef struct path_setting {
    char initial[PATH_MAX + 1]; // a longer one is cut to a length that no system call accepts
    const char *_Atomic chosen;
} path_setting;

static path_setting compiler_path, cache_path;

static struct {
    char initial[32];
    const host_target *_Atomic chosen;
    atomic_bool senseless;
} cpu_target;

static const char *const policy_names[] = {"adaptive", "always", "never"};

static struct {
    char initial[32];
    _Atomic compile_policy chosen;
    atomic_bool senseless;
} policy;

static struct {
    bool (*_Atomic should_stop)(void *context);
    void *context;
} interrupt;

// frit's own threads follow the OpenMP variables that programs set for every numerical library.
static struct {
    int requested; // by OMP_NUM_THREADS, or 0
    int processors;
    int64_t spin_nanoseconds;
} thread_defaults;

static atomic_int epoch;

static const char *variable_or(const char *name, const char *otherwise) {
    const char *value = secure_getenv(name);
    return value && *value ? value : otherwise;
}

static void read_number(number_setting *s) {
    static const char units[] = "KMG";
    const char *digits = variable_or(s->variable, NULL);
    if (!digits)
        return;
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(digits, &end, 10);
    bool sound = end != digits && !errno;
    const char *unit = *end ? strchr(units, *end & ~0x20) : NULL;
    if (unit && *unit) {
        sound &= !__builtin_mul_overflow(value, (int64_t)1024 << 10 * (unit - units), &value);
        end++;
    }
    if (sound && !*end && value >= s->low && value <= s->high)
        s->value = value;
    else
        s->senseless = true;
}

static void read_cache_path(char *path, size_t size) {
    const char *given = secure_getenv("FRIT_CACHE_DIR");
    const char *caches = variable_or("XDG_CACHE_HOME", ""), *user = variable_or("HOME", "");
    if (given)
        (void)snprintf(path, size, "%s", given);
    else if (*caches == '/')
        (void)snprintf(path, size, "%s/frit", caches);
    else if (*user == '/')
        (void)snprintf(path, size, "%s/.cache/frit", user);
}

static void read_cpu_target(void) {
    const host_target *h = NULL;
    (void)snprintf(cpu_target.initial, sizeof cpu_target.initial, "%s",
                   variable_or("FRIT_CPU_TARGET", "native"));
    cpu_target.senseless = host_target_named(cpu_target.initial, &h) != FRIT_OK;
    if (!h)
        host_target_named("native", &h);
    cpu_target.chosen = h;
}

static frit_status choose_policy(const char *setter, const char *name) {
    for (int i = 0; i < COUNT_OF(policy_names); i++) {
        if (strcmp(name, policy_names[i]) != 0)
            continue;
        policy.senseless = false;
        policy.chosen = (compile_policy)i;
        return FRIT_OK;
    }
    return fail(FRIT_ERROR_ARGUMENT, "%s: expected adaptive, always or never, got \"%s\"", setter,
                name);
}

static void read_policy(void) {
    (void)snprintf(policy.initial, sizeof policy.initial, "%s",
                   variable_or("FRIT_COMPILE", policy_names[COMPILE_ADAPTIVE]));
    policy.senseless = choose_policy("FRIT_COMPILE", policy.initial) != FRIT_OK;
}

static void read_thread_defaults(void) {
    int64_t requested = strtoll(variable_or("OMP_NUM_THREADS", ""), NULL, 10);
    const char *policy = variable_or("OMP_WAIT_POLICY", "");
    thread_defaults.requested = (int)max64(min64(requested, MOST_THREADS), 0);
    thread_defaults.processors = processor_count();
    thread_defaults.spin_nanoseconds = strcasecmp(policy, "passive") == 0  ? 0
                                       : strcasecmp(policy, "active") == 0 ? INT64_MAX
                                                                           : SPIN_NANOSECONDS;
    openmp_search();
}

static void read_environment(void) {
    numbers[PACKING_LIMIT].value =
        (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / DEFAULT_PACKING_SHARE;
    for (int i = 0; i < COUNT_OF(numbers); i++)
        read_number(&numbers[i]);
    (void)snprintf(compiler_path.initial, sizeof compiler_path.initial, "%s",
                   variable_or("FRIT_CC", "cc"));
    read_cache_path(cache_path.initial, sizeof cache_path.initial);
    read_cpu_target();
    read_policy();
    read_thread_defaults();
}

static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

frit_status settings_check(void) {
    start();
    for (const number_setting *s = numbers; s < numbers + COUNT_OF(numbers); s++)
        if (s->senseless)
            return fail(FRIT_ERROR_ARGUMENT,
                        "%s is \"%s\": expected a whole number from %" PRId64 " to %" PRId64,
                        s->variable, variable_or(s->variable, ""), s->low, s->high);
    if (policy.senseless)
        return choose_policy("FRIT_COMPILE", policy.initial);
    if (!cpu_target.senseless)
        return FRIT_OK;
    const host_target *h = NULL;
    frit_status status = host_target_named(cpu_target.initial, &h);
    return fail(status, "FRIT_CPU_TARGET: %s", error_message());
}

int settings_epoch(void) { return epoch; }
void settings_advance_epoch(void) { epoch++; }

static int64_t get_number(int which) {
    start();
    return numbers[which].value;
}

static frit_status set_number(int which, int64_t value) {
    number_setting *s = &numbers[which];
    if (value < s->low || value > s->high)
        return fail(FRIT_ERROR_ARGUMENT,
                    "%s: expected from %" PRId64 " to %" PRId64 ", got %" PRId64, s->setter, s->low,
                    s->high, value);
    start();
    s->value = value;
    s->senseless = false;
    return FRIT_OK;
}

frit_status frit_set_compile_timeout(int64_t milliseconds) {
    return set_number(COMPILE_TIMEOUT, milliseconds);
}
int64_t frit_get_compile_timeout(void) { return get_number(COMPILE_TIMEOUT); }
frit_status frit_set_cache_limit(int64_t bytes) { return set_number(CACHE_LIMIT, bytes); }
int64_t frit_get_cache_limit(void) { return get_number(CACHE_LIMIT); }
frit_status frit_set_kernel_limit(int64_t kernels) { return set_number(KERNEL_LIMIT, kernels); }
int64_t frit_get_kernel_limit(void) { return get_number(KERNEL_LIMIT); }
frit_status frit_set_packing_limit(int64_t bytes) { return set_number(PACKING_LIMIT, bytes); }
int64_t frit_get_packing_limit(void) { return get_number(PACKING_LIMIT); }
frit_status frit_set_debug(int level) { return set_number(DEBUG_LEVEL, level); }
int frit_get_debug(void) { return (int)get_number(DEBUG_LEVEL); }
frit_status frit_set_num_threads(int threads) { return set_number(NUM_THREADS, threads); }

// The host's OpenMP knows of omp_set_num_threads, but not of the quota.
static int default_threads(void) {
    const openmp *host = openmp_found();
    if (!host)
        return thread_defaults.requested ? thread_defaults.requested : thread_defaults.processors;
    int threads = host->max_threads();
    return thread_defaults.requested ? threads : (int)min64(threads, processor_quota());
}

int frit_get_num_threads(void) {
    int threads = (int)get_number(NUM_THREADS);
    return threads ? threads : default_threads();
}

int64_t settings_spin_nanoseconds(void) {
    start();
    return thread_defaults.spin_nanoseconds;
}

// The lasting copy of `string`, or NULL if there is no memory for it.
static const char *intern(const char *string) {
    static struct kept {
        struct kept *next;
        char string[];
    } * all;
    lock_take(LOCK_SETTINGS);
    struct kept *k = all;
    while (k && strcmp(k->string, string) != 0)
        k = k->next;
    if (!k) {
        size_t size = strlen(string) + 1;
        k = malloc(sizeof *k + size);
        if (k) {
            memcpy(k->string, string, size);
            k->next = all;
            all = k;
        }
    }
    lock_drop(LOCK_SETTINGS);
    return k ? k->string : NULL;
}

static frit_status set_path(path_setting *s, const char *path) {
    const char *kept = path ? intern(path) : NULL;
    if (path && !kept)
        return fail_memory();
    s->chosen = kept;
    return FRIT_OK;
}

static const char *get_path(path_setting *s) {
    start();
    const char *chosen = s->chosen;
    return chosen ? chosen : s->initial;
}

frit_status frit_set_compiler(const char *compiler) {
    if (compiler && !*compiler)
        return fail(FRIT_ERROR_ARGUMENT, "frit_set_compiler: the name is empty");
    TRY(set_path(&compiler_path, compiler));
    settings_advance_epoch();
    return FRIT_OK;
}

const char *frit_get_compiler(void) { return get_path(&compiler_path); }
frit_status frit_set_cache_dir(const char *path) { return set_path(&cache_path, path); }
const char *frit_get_cache_dir(void) { return get_path(&cache_path); }

frit_status frit_set_compile_policy(const char *name) {
    compile_policy before = settings_compile_policy();
    TRY(choose_policy("frit_set_compile_policy", name ? name : policy.initial));
    if (policy.chosen != before)
        settings_advance_epoch();
    return FRIT_OK;
}

compile_policy settings_compile_policy(void) {
    start();
    return policy.chosen;
}

const char *frit_get_compile_policy(void) { return policy_names[settings_compile_policy()]; }

frit_status frit_set_cpu_target(const char *name) {
    start();
    const host_target *h = NULL;
    frit_status status = host_target_named(name ? name : cpu_target.initial, &h);
    if (status != FRIT_OK)
        return fail(status, "frit_set_cpu_target: %s", error_message());
    cpu_target.senseless = false;
    if (atomic_exchange(&cpu_target.chosen, h) != h)
        settings_advance_epoch();
    return FRIT_OK;
}

const char *frit_get_cpu_target(void) {
    start();
    const host_target *h = cpu_target.chosen;
    return h->name;
}

void frit_set_interrupt(bool (*should_stop)(void *context), void *context) {
    lock_take(LOCK_SETTINGS);
    interrupt.should_stop = should_stop;
    interrupt.context = context;
    lock_drop(LOCK_SETTINGS);
}

// Whether the coarse clock, which ticks every few milliseconds, has moved since this thread asked.
static bool clock_ticked(void) {
    static _Thread_local struct timespec last;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    bool ticked = now.tv_nsec != last.tv_nsec || now.tv_sec != last.tv_sec;
    last = now;
    return ticked;
}

frit_status interrupt_check(void) {
    if (!interrupt.should_stop || !clock_ticked())
        return FRIT_OK;
    lock_take(LOCK_SETTINGS);
    bool (*should_stop)(void *) = interrupt.should_stop;
    void *context = interrupt.context;
    lock_drop(LOCK_SETTINGS);
    // Nothing has been overwritten yet, and the host may wait here for a thread that is forking.
    bool postponing = forks_allow();
    bool stop = should_stop && should_stop(context);
    if (postponing)
        forks_postpone();
    return stop ? fail(FRIT_ERROR_INTERRUPTED, "interrupted") : FRIT_OK;
}
