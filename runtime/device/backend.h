// What a kind of device supplies: memory, a toolchain for the kernel cache, and a way to run steps.
// Planning, size generalisation, caching, counters and profiling are shared. `index` is a GPU's.
#pragma once

#include "codegen/source/source.h"
#include "passes/plan/plan.h"
#include "runtime/device/kind.h"
#include "runtime/host/profiler.h"

#include <xxhash.h>

typedef XXH128_hash_t digest;

// One compiler run: a translation unit of one or more kernels in, a binary image out.
typedef struct build {
    const char *source;
    uint64_t maker;    // from toolchain.maker
    const void *image; // in the arena
    size_t image_bytes;
} build;

// Those that take an arena or a text run inside arena_try, and fail through it.
typedef struct toolchain {
    kernel_source *(*emit)(arena *a, const kernel *k, const target *t);
    // Appends a whole translation unit around the text of some filled `sources`.
    void (*unit)(text *out, const target *t, const char *kernels, const source_vec *sources);
    // A hash of all but the source that decides an image, such as flags and target.
    digest (*identify)(arena *a, const target *t);
    // Fills in each image, in parallel if it can. The caller counts and times the runs.
    void (*compile)(arena *a, const target *t, build *builds, int count);
    frit_status (*load)(int index, const void *image, size_t bytes, void **module);
    frit_status (*find)(int index, void *module, const char *symbol, void **entry);
    void (*unload)(int index, void *module);

    // The rest is NULL for a device whose kernels cannot be interpreted.
    kernel_source *(*copy)(arena *a, const kernel_source *source);
    // A hash of the compiler, or 0 if there is none. It is not part of `identify`, so that a
    // machine without a compiler can use what any has made.
    uint64_t (*maker)(arena *a);
    // `compile` in two parts, on that many processors. The second returns whether the images are
    // in.
    void *(*start)(arena *a, const target *t, build *builds, int count, int processors);
    bool (*finish)(void *running, bool wait);
} toolchain;

// What running a step needs besides the step itself.
typedef struct launch {
    // A kernel, from toolchain.find. On the CPU it may be NULL until `candidate` has been compiled,
    // and `code` is interpreted meanwhile: see runtime/cpu/tiers.h.
    void *_Atomic entry;
    struct candidate *candidate;
    const struct register_code *code;
    const int64_t *sizes; // the values of the holes that are arguments
    int size_count;
    int64_t tasks;
    bool even_split, counts_tasks;
    int check_count;
    const check *checks;
    activity activity;
} launch;

// A plan with its kernels loaded: see runtime/program/program.h.
typedef struct program {
    atomic_int references;
    device device;
    instruction_set isa;
    const struct backend *backend;
    arena arena; // holds all that the program points to
    step_vec steps;
    launch *launches; // by a step's number
    int launch_count, param_count, output_count, cursor_count;
    int64_t workspace_bytes, scratch_bytes;
    atomic_bool interprets; // some launch may still have no entry
    int64_t register_bytes; // the most that any needs for that
    int urgency;            // how many times over its time counts towards compiling
    const bool *in_place;
    int most_arguments;
    bool parallel;                         // of any launch
    const graph *graph;                    // on the reference device, instead of steps
    struct specialiser *specialiser;       // if its kernels are general
    const struct preparation *preparation; // NULL if it has no prepared parameters
    void *state;                           // the back end's
} program;

typedef struct backend {
    frit_status (*open)(int index);
    frit_status (*wait)(int index);
    // `bytes` is positive, and is given again on release.
    frit_status (*allocate)(int index, int64_t bytes, void **data);
    void (*release)(int index, void *data, int64_t bytes);
    void (*trim)(void); // gives back idle memory; called even if nothing was opened
    // At least one side is this back end's. Host devices have kinds other than DEVICE_CUDA.
    frit_status (*copy)(device to, void *target, device from, const void *source, int64_t bytes);
    frit_status (*fill)(int index, void *target, const void *element, int size, int64_t count);

    frit_status (*describe)(int index, target *t);
    toolchain toolchain;
    // For a target that has a library. Whether some call of `source` cannot be made, so that
    // generated kernels must take the library's place.
    bool (*library_refuses)(arena *a, int index, const plan *source);
    // May be NULL. Keeps in p->state what else it needs of `source`. Runs
    // inside arena_try on p->arena, where arena_defer can arrange for cleaning up.
    void (*prepare)(program *p, const plan *source);
    // As program_run. It counts its kernels, and its workspace as live bytes, calls
    // interrupt_check up to the first destructive step, and feeds the profiler if that is active.
    frit_status (*run)(program *p, void *const *params, void *const *outputs);
} backend;

extern const backend cpu_backend, cuda_backend;

const backend *backend_of(device d);
