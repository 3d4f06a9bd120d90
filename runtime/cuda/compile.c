// NVRTC runs in this process and recurses deeply, so each build gets a thread with a large stack.
// That also lets builds run side by side. A thread cannot be killed, so one that outlasts the time
// limit or is interrupted is asked to stop and then left behind, with all that it needs.
#include "runtime/cuda/compile.h"

#include "base/integer.h"
#include "codegen/cuda/cuda.h"
#include "codegen/source/prelude.h"
#include "runtime/cuda/libraries.h"
#include "runtime/host/quota.h"
#include "runtime/host/settings.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STACK_BYTES = 64 << 20, GLANCE_NANOSECONDS = 20000000 };

// The last two keep NVRTC from changing the host's stack limit and from keeping a second cache.
// Older versions do not know them.
static const char *const flags[] = {"--std=c++17", "--fmad=false", "--modify-stack-limit=false",
                                    "--no-cache"};
enum { OPTIONAL_FLAGS = 2 };

// On the heap, and freed by whichever of the caller and the thread lets go last.
typedef struct compilation {
    atomic_int references;
    atomic_bool abandoned;
    bool needs_joining;
    pthread_t thread;
    int64_t deadline;
    nvrtcProgram program;
    nvrtcResult result;
    char architecture[48];
    char source[];
} compilation;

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

static void destroy_program(compilation *c) {
    if (c->program)
        nvrtc.nvrtcDestroyProgram(&c->program);
    c->program = NULL;
}

static void release(compilation *c) {
    if (--c->references > 0)
        return;
    destroy_program(c);
    free(c);
}

static void abandon(void *context) {
    compilation *c = context;
    c->abandoned = true;
    if (c->needs_joining)
        pthread_detach(c->thread);
    release(c);
}

static int is_abandoned(void *context, void *reserved) {
    (void)reserved;
    return ((compilation *)context)->abandoned;
}

static nvrtcResult compile_with(compilation *c, int flag_count) {
    const char *options[1 + COUNT_OF(flags)] = {c->architecture};
    memcpy(options + 1, flags, sizeof flags);
    destroy_program(c);
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&c->program, c->source, "frit.cu", 0, NULL, NULL);
    if (result != NVRTC_SUCCESS)
        return result;
    if (nvrtc.nvrtcSetFlowCallback)
        nvrtc.nvrtcSetFlowCallback(c->program, is_abandoned, c);
    return nvrtc.nvrtcCompileProgram(c->program, 1 + flag_count, options);
}

static void *compile_on_thread(void *context) {
    compilation *c = context;
    c->result = NVRTC_ERROR_INVALID_OPTION;
    for (int dropped = 0; c->result == NVRTC_ERROR_INVALID_OPTION && dropped <= OPTIONAL_FLAGS;
         dropped++)
        c->result = compile_with(c, COUNT_OF(flags) - dropped);
    release(c);
    return NULL;
}

static compilation *start(arena *a, const char *source, const char *architecture) {
    size_t bytes = strlen(source) + 1;
    compilation *c = calloc(1, sizeof *c + bytes);
    if (!c)
        arena_fail(a, FRIT_ERROR_MEMORY, "out of memory");
    c->references = 1;
    arena_defer(a, abandon, c);
    memcpy(c->source, source, bytes);
    strncpy(c->architecture, architecture, sizeof c->architecture - 1);
    c->deadline = clock_now() + frit_get_compile_timeout() * 1000000;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    c->references++;
    c->needs_joining = pthread_create(&c->thread, &attributes, compile_on_thread, c) == 0;
    pthread_attr_destroy(&attributes);
    if (!c->needs_joining) {
        c->references--;
        arena_fail(a, FRIT_ERROR_MEMORY, "no thread can be started to run NVRTC");
    }
    return c;
}

static bool ends_soon(compilation *c) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + GLANCE_NANOSECONDS;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_timedjoin_np(c->thread, NULL, &until) == 0;
}

static void await(arena *a, compilation *c) {
    while (!ends_soon(c)) {
        arena_require(a, interrupt_check());
        if (clock_now() > c->deadline)
            arena_fail(a, FRIT_ERROR_COMPILER,
                       "NVRTC was stopped after %" PRId64
                       " ms; FRIT_COMPILE_TIMEOUT_MS sets that limit",
                       frit_get_compile_timeout());
    }
    c->needs_joining = false;
}

static void require_success(arena *a, const compilation *c, nvrtcResult result) {
    if (result == NVRTC_SUCCESS)
        return;
    if (result == NVRTC_ERROR_OUT_OF_MEMORY)
        arena_fail(a, FRIT_ERROR_MEMORY, "out of memory while running NVRTC");
    size_t size = 0;
    nvrtc.nvrtcGetProgramLogSize(c->program, &size);
    char *log = NEW_ARRAY(a, char, size + 1);
    nvrtc.nvrtcGetProgramLog(c->program, log);
    arena_fail(a, FRIT_ERROR_COMPILER, "NVRTC failed with error %u: %s", result, log);
}

static void take_image(arena *a, compilation *c, build *b) {
    await(a, c);
    require_success(a, c, c->result);
    bool machine_code = strstr(c->architecture, "=sm_") != NULL;
    (machine_code ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(c->program, &b->image_bytes);
    char *image = NEW_ARRAY(a, char, b->image_bytes);
    require_success(a, c,
                    (machine_code ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(c->program, image));
    b->image = image;
    destroy_program(c);
}

void nvrtc_compile(arena *a, const target *t, build *builds, int count) {
    arena_require(a, nvrtc_load());
    compilation **started = NEW_ARRAY(a, compilation *, count);
    const char *architecture = architecture_flag(a, t);
    int at_once = processor_count();
    for (int i = 0; i < count + at_once; i++) {
        if (i >= at_once)
            take_image(a, started[i - at_once], &builds[i - at_once]);
        if (i < count)
            started[i] = start(a, builds[i].source, architecture);
    }
}
