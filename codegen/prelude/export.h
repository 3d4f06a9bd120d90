// What an exported function does for itself that the library does for compiled kernels.

#define KERNEL_LINKAGE static

typedef void kernel_function(void *const *, const i64 *, i64, i64, void *, kernel_fault *);

static inline char *aligned_memory(void *workspace) {
    return (char *)workspace + (0 - (uintptr_t)workspace) % 64;
}

// Whether this processor can run the code for each target. Where the compiler's flags promise
// that, it leaves out the code for the lesser ones.
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define can_run_avx512() 1
#else
#define can_run_avx512()                                                                           \
    (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&                   \
     __builtin_cpu_supports("avx512vl"))
#endif
#if defined(__AVX2__) && defined(__FMA__)
#define can_run_avx2() 1
#else
#define can_run_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#endif
#define can_run_neon() 1

// How many pieces a thread's share of a kernel's tasks is cut into.
#define EVEN_SHARES 1
#define SMALL_CHUNKS 16

// Each thread starts on a share of its own, the same in every kernel, so that its cache holds what
// it wrote before. Then it takes what pieces are left of the others' shares.
static void share_tasks(kernel_function *kernel, void *const *arguments, i64 tasks,
                        int pieces OPTIONAL, int threads OPTIONAL, void *scratch,
                        size_t scratch_stride OPTIONAL, kernel_fault *fault) {
#ifdef _OPENMP
    threads = omp_get_max_threads() < threads ? omp_get_max_threads() : threads;
    if (threads > 1 && tasks > 1 && !omp_in_parallel()) {
        enum { MOST_SHARES = 64, LINE = 16 };
        int taken[MOST_SHARES * LINE], shares = threads < MOST_SHARES ? threads : MOST_SHARES;
        i64 check = 0;
        for (int i = 0; i < shares; i++)
            taken[i * LINE] = 0;
#pragma omp parallel num_threads(threads) reduction(max : check)
        for (int i = 0, thread = omp_get_thread_num(); i < shares; i++) {
            int share = (thread + i) % shares, piece;
            while ((piece = __atomic_fetch_add(&taken[share * LINE], 1, __ATOMIC_RELAXED)) <
                   pieces) {
                i64 first = tasks * (share * pieces + piece) / (shares * pieces);
                i64 end = tasks * (share * pieces + piece + 1) / (shares * pieces);
                kernel_fault own = {0, 0};
                if (first < end)
                    kernel(arguments, 0, first, end, (char *)scratch + thread * scratch_stride,
                           &own);
                check = own.check > check ? own.check : check;
            }
        }
        if (check)
            fault->check = check;
        return;
    }
#endif
    kernel(arguments, 0, 0, tasks, scratch, fault);
}

// Asks a kernel whose loops stop at sizes that each call supplies.
static i64 tasks_with_work(kernel_function *kernel, void *const *arguments, void *scratch) {
    kernel_fault ignored = {0, 0};
    kernel(arguments, 0, 0, 0, scratch, &ignored);
    return *(i64 *)scratch;
}

// Each task is one byte.
static void copy_bytes(void *const *arguments, const i64 *sizes OPTIONAL, i64 first, i64 end,
                       void *scratch OPTIONAL, kernel_fault *fault OPTIONAL) {
    __builtin_memmove((char *)arguments[0] + first, (char *)arguments[1] + first,
                      (size_t)(end - first));
}

static void share_copy(void *to, void *from, i64 bytes, int threads) {
    share_tasks(copy_bytes, (void *[]){to, from}, bytes, EVEN_SHARES, threads, to, 0, 0);
}
