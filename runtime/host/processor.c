// Kernels are built for one of a few named instruction sets and never for "this processor", so the
// name of the set is all that a cached kernel needs to say about where it can run.
#include "runtime/host/processor.h"

#include "base/integer.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

// Best first.
static const host_target targets[] = {
    {"avx512", ISA_AVX512, 64, 32},       {"avx2", ISA_AVX2, 32, 16},
    {"neon", ISA_NEON, 16, 32},           {"baseline", ISA_BASELINE, 16, 16},
    {"baseline32", ISA_BASELINE, 32, 16}, {"baseline64", ISA_BASELINE, 64, 32},
};

static bool can_run(instruction_set isa) {
    switch (isa) {
#if defined(__x86_64__)
    case ISA_AVX512:
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    case ISA_AVX2: // every processor with these two has F16C
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#elif defined(__aarch64__)
    case ISA_NEON:
#endif
    case ISA_BASELINE: return true;
    default: return false;
    }
}

frit_status host_target_named(const char *name, const host_target **result) {
    bool native = strcmp(name, "native") == 0;
    for (const host_target *h = targets; h < targets + COUNT_OF(targets); h++) {
        if (native ? !can_run(h->isa) : strcmp(name, h->name) != 0)
            continue;
        if (!can_run(h->isa))
            return fail(FRIT_ERROR_DEVICE, "this processor cannot run %s kernels", name);
        *result = h;
        return FRIT_OK;
    }
    return fail(FRIT_ERROR_ARGUMENT,
                "unknown CPU target \"%s\": expected native, avx512, avx2, neon or baseline", name);
}

static int64_t cache_bytes(int name, int64_t usual) {
    long bytes = sysconf(name);
    return bytes > 0 ? bytes : usual;
}

static bool streams_slowly(void) {
#if defined(__x86_64__)
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

bool host_has_byte_dot(instruction_set isa) {
#if defined(__x86_64__)
    return isa == ISA_AVX512 && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    return isa == ISA_NEON && getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    (void)isa;
    return false;
#endif
}

bool host_has_byte_tiles(instruction_set isa) {
#if defined(__x86_64__)
    enum { UNKNOWN = -1, AMX_INT8 = 25 };
    static _Atomic int known = UNKNOWN; // Asking is slow in a virtual machine.
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (known == UNKNOWN)
        known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && d >> AMX_INT8 & 1;
    return known && host_has_byte_dot(isa);
#else
    (void)isa;
    return false;
#endif
}

target host_describe(const host_target *h) {
    return (target){
        .isa = h->isa,
        .vector_bytes = h->vector_bytes,
        .vector_registers = h->vector_registers,
        .l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
        .l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
        .slow_streaming = streams_slowly(),
    };
}
