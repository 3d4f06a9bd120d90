// NVRTC runs in this process and recurses deeply, so each build gets a thread with a large stack.
// That also lets builds run side by side.
#include "runtime/cuda/compile.h"

#include "base/integer.h"
#include "codegen/cuda/cuda.h"
#include "codegen/source/prelude.h"
#include "runtime/cuda/libraries.h"
#include "runtime/host/command.h"

#include <pthread.h>
#include <string.h>

enum { STACK_BYTES = 64 << 20 };

// The last two keep NVRTC from changing the host's stack limit and from keeping a second cache.
// Older versions do not know them.
static const char *const flags[] = {"--std=c++17", "--fmad=false", "--modify-stack-limit=false",
                                    "--no-cache"};
enum { OPTIONAL_FLAGS = 2 };

typedef struct job {
    const char *source, *architecture;
    nvrtcProgram program;
    nvrtcResult result;
    pthread_t thread;
    bool started;
} job;

// Machine code if NVRTC knows the GPU; for a newer GPU, PTX that the driver finishes.
static const char *architecture_flag(arena *a, const target *t) {
    int count = 0, best = 0;
    nvrtc.nvrtcGetNumSupportedArchs(&count);
    int *known = NEW_ARRAY(a, int, count);
    nvrtc.nvrtcGetSupportedArchs(known);
    for (int i = 0; i < count; i++)
        if (known[i] <= t->gpu.architecture && known[i] > best)
            best = known[i];
    if (!best)
        arena_fail(a, FRIT_ERROR_COMPILER, "the GPU (sm_%d) is too old for the NVRTC in %s",
                   t->gpu.architecture, nvrtc_file());
    return arena_printf(a, "--gpu-architecture=%s_%d",
                        best == t->gpu.architecture ? "sm" : "compute", best);
}

digest nvrtc_identify(arena *a, const target *t) {
    arena_require(a, nvrtc_load());
    int major = 0, minor = 0;
    nvrtc.nvrtcVersion(&major, &minor);
    text identity = {.arena = a};
    text_printf(&identity, "%s %d.%d %s", nvrtc_file(), major, minor, architecture_flag(a, t));
    for (int i = 0; i < COUNT_OF(flags); i++)
        text_printf(&identity, " %s", flags[i]);
    for (const char *const *file = cuda_prelude; *file; file++)
        text_put(&identity, prelude_file(*file));
    return XXH3_128bits(identity.data, identity.length);
}

static void destroy_program(void *context) {
    job *j = context;
    if (j->program)
        nvrtc.nvrtcDestroyProgram(&j->program);
    j->program = NULL;
}

static void *run_job(void *context) {
    job *j = context;
    const char *options[1 + COUNT_OF(flags)] = {j->architecture};
    memcpy(options + 1, flags, sizeof flags);
    j->result = NVRTC_ERROR_INVALID_OPTION;
    for (int dropped = 0; j->result == NVRTC_ERROR_INVALID_OPTION && dropped <= OPTIONAL_FLAGS;
         dropped++) {
        destroy_program(j);
        j->result = nvrtc.nvrtcCreateProgram(&j->program, j->source, "frit.cu", 0, NULL, NULL);
        if (j->result == NVRTC_SUCCESS)
            j->result = nvrtc.nvrtcCompileProgram(j->program, COUNT_OF(options) - dropped, options);
    }
    return NULL;
}

static void run_jobs(job *jobs, int count) {
    int running = processor_count();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (int i = 0; i < count + running; i++) {
        if (i >= running && jobs[i - running].started)
            pthread_join(jobs[i - running].thread, NULL);
        if (i < count)
            jobs[i].started = pthread_create(&jobs[i].thread, &attributes, run_job, &jobs[i]) == 0;
    }
    pthread_attr_destroy(&attributes);
}

static _Noreturn void fail_job(arena *a, const job *j) {
    if (!j->started || j->result == NVRTC_ERROR_OUT_OF_MEMORY)
        arena_fail(a, FRIT_ERROR_MEMORY, "out of memory while running NVRTC");
    size_t size = 0;
    nvrtc.nvrtcGetProgramLogSize(j->program, &size);
    char *log = NEW_ARRAY(a, char, size + 1);
    nvrtc.nvrtcGetProgramLog(j->program, log);
    arena_fail(a, FRIT_ERROR_COMPILER, "NVRTC failed with error %u: %s", j->result, log);
}

static void take_image(arena *a, job *j, build *b) {
    if (!j->started || j->result != NVRTC_SUCCESS)
        fail_job(a, j);
    bool machine_code = strstr(j->architecture, "=sm_") != NULL;
    (machine_code ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(j->program, &b->image_bytes);
    char *image = NEW_ARRAY(a, char, b->image_bytes);
    j->result = (machine_code ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(j->program, image);
    if (j->result != NVRTC_SUCCESS)
        fail_job(a, j);
    b->image = image;
    destroy_program(j);
}

void nvrtc_compile(arena *a, const target *t, build *builds, int count) {
    arena_require(a, nvrtc_load());
    job *jobs = NEW_ARRAY(a, job, count);
    const char *architecture = architecture_flag(a, t);
    for (int i = 0; i < count; i++) {
        jobs[i] = (job){.source = builds[i].source, .architecture = architecture};
        arena_defer(a, destroy_program, &jobs[i]);
    }
    run_jobs(jobs, count);
    for (int i = 0; i < count; i++)
        take_image(a, &jobs[i], &builds[i]);
}
