// Settings of the whole process. Each starts from an environment variable, read when frit first
// needs any of them; a value that makes no sense there is an error of the first computation.
// Any thread may change a setting at any time.
#ifndef FRIT_SETTINGS_H
#define FRIT_SETTINGS_H

#include <frit/types.h>

/// The C compiler that builds kernels: a path or a name to find on PATH, of gcc or clang. It is
/// run without a shell and cannot carry flags. NULL restores the default: `FRIT_CC`, or `cc`.
FRIT_API frit_status frit_set_compiler(const char *compiler);
/// The string lasts as long as the process, like those of the other settings.
FRIT_API const char *frit_get_compiler(void);

/// When CPU kernels that no cache has are compiled. The results are the same in every case.
/// - "adaptive": each is interpreted until compiling it would have been cheaper, and for good if
///   there is no compiler.
/// - "always": before they run, so that timings are steady. A compiled function made earlier
///   catches up at its next call. Having no compiler is an error.
/// - "never": frit starts no compiler.
///
/// NULL restores the default: `FRIT_COMPILE`, or "adaptive".
FRIT_API frit_status frit_set_compile_policy(const char *name);
/// One of those three names.
FRIT_API const char *frit_get_compile_policy(void);

/// How long one compiler run may take before it is killed. Default: `FRIT_COMPILE_TIMEOUT_MS`, or
/// two minutes.
FRIT_API frit_status frit_set_compile_timeout(int64_t milliseconds);
/// In milliseconds.
FRIT_API int64_t frit_get_compile_timeout(void);

/// Where compiled kernels are kept between runs; "" keeps none. A directory that another user
/// owns, or that every user can write, is refused with one line on standard error. NULL restores
/// the default: `FRIT_CACHE_DIR`, `$XDG_CACHE_HOME/frit` or `$HOME/.cache/frit`.
FRIT_API frit_status frit_set_cache_dir(const char *path);
/// The directory as it was given, whether or not it is usable.
FRIT_API const char *frit_get_cache_dir(void);

/// The most bytes that the cache directory holds; the kernels unused for longest go first.
/// Default: `FRIT_CACHE_LIMIT`, which may end in K, M or G, or 256M.
FRIT_API frit_status frit_set_cache_limit(int64_t bytes);
/// In bytes.
FRIT_API int64_t frit_get_cache_limit(void);

/// The most kernels that stay loaded, beyond those that compiled functions and cached plans hold.
/// Default: `FRIT_KERNEL_LIMIT`, or 1024.
FRIT_API frit_status frit_set_kernel_limit(int64_t kernels);
/// In kernels.
FRIT_API int64_t frit_get_kernel_limit(void);

/// A function that is compiled from now on keeps packed copies of its weights only if those weights
/// take at most this many bytes. Results do not depend on it. Default: `FRIT_PACKING_LIMIT`, or an
/// eighth of the machine's memory.
FRIT_API frit_status frit_set_packing_limit(int64_t bytes);
/// In bytes.
FRIT_API int64_t frit_get_packing_limit(void);

/// The most threads that one kernel uses. Results do not depend on it. Default: `FRIT_NUM_THREADS`,
/// or 0. With 0 it is `OMP_NUM_THREADS`, or else the processors that the process's affinity and CPU
/// quota allow; a host that uses OpenMP can also change it with `omp_set_num_threads`.
FRIT_API frit_status frit_set_num_threads(int threads);
/// At least 1.
FRIT_API int frit_get_num_threads(void);

/// The vector instructions of CPU kernels: "native", "avx512", "avx2", "neon" or "baseline". One
/// that this processor lacks is an error. "baseline32" and "baseline64" run anywhere, slowly, with
/// vectors of that many bytes. Compiled functions keep the kernels they have. NULL restores the
/// default: `FRIT_CPU_TARGET`, or "native".
FRIT_API frit_status frit_set_cpu_target(const char *name);
/// The target in use, so never "native".
FRIT_API const char *frit_get_cpu_target(void);

/// What frit prints to standard error; each level adds to the one before. 0: nothing. 1: the time
/// of each plan, compiler run and kernel. 2: each new plan's simplified graph and steps. 3: its
/// loop IR. 4: its source. Default: `FRIT_DEBUG`, or 0.
FRIT_API frit_status frit_set_debug(int level);
/// From 0 to 4.
FRIT_API int frit_get_debug(void);

/// Has `should_stop(context)` called between kernels and while waiting for the compiler, on the
/// thread that asked for the result, at most every few milliseconds. If it returns true the
/// computation fails with FRIT_ERROR_INTERRUPTED and stays pending, so nothing is lost. It must not
/// call frit. NULL removes it.
FRIT_API void frit_set_interrupt(bool (*should_stop)(void *context), void *context);

/// Gives back the freed memory that frit keeps for reuse, on every device, and unloads the kernels
/// that nothing holds. The cache directory is untouched.
FRIT_API void frit_empty_cache(void);

#endif
