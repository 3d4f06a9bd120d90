// What frit has been doing: counters that are always on, and a profiler of kernels. Both cover all
// the threads of the process.
#ifndef FRIT_PROFILE_H
#define FRIT_PROFILE_H

#include <frit/types.h>

/// A counter. Later releases may add more.
typedef enum frit_counter {
    FRIT_COUNTER_KERNELS = 0,     ///< Kernels launched.
    FRIT_COUNTER_COMPILES = 1,    ///< Compiler runs. One run may build many kernels.
    FRIT_COUNTER_PLANS = 2,       ///< Graphs planned, because the plan cache did not have them.
    FRIT_COUNTER_PLAN_HITS = 3,   ///< Graphs found in the plan cache.
    FRIT_COUNTER_MEMORY_HITS = 4, ///< Kernels that a new plan found already loaded.
    FRIT_COUNTER_DISK_HITS = 5,   ///< Kernels that a new plan found in the cache directory.
    FRIT_COUNTER_ALLOCATIONS = 6, ///< Buffers taken for tensors.
    FRIT_COUNTER_LIVE_BYTES = 7,  ///< In tensors and running plans, on all devices; not in files.
    FRIT_COUNTER_PEAK_BYTES = 8,  ///< The most live bytes at any moment.
    FRIT_COUNTER_PLAN_NS = 9, ///< Nanoseconds spent planning, and finding kernels in the caches.
    FRIT_COUNTER_PLANS_FOR_NEW_SIZES = 10, ///< Plans of a graph that had one for other sizes.
    FRIT_COUNTER_COMPILE_NS = 11,          ///< Nanoseconds of waiting for the compiler.
    FRIT_COUNTER_KERNELS_COMPILED = 12,    ///< Kernels that the compiler's runs were given.
    FRIT_COUNTER_KERNELS_RECOMPILED = 13,  ///< Of those, the ones compiled before for other sizes.
    FRIT_COUNTER_KERNELS_INTERPRETED = 14, ///< Launches that the interpreter carried out.
    FRIT_COUNTER_INTERPRET_NS = 15,        ///< Nanoseconds that those took.
} frit_counter;

/// A counter's value since the last reset, or -1 if there is no such counter.
FRIT_API int64_t frit_counter_value(frit_counter counter);
/// "kernels", "compiles", ... "interpret_ns", or NULL past the last counter.
FRIT_API const char *frit_counter_name(frit_counter counter);
/// Sets the peak to the bytes now live, and every other count of events to zero.
FRIT_API void frit_reset_counters(void);

/// Forgets the last profile and starts timing every kernel, plan and compiler run. On a GPU each
/// kernel is then waited for.
FRIT_API void frit_profile_start(void);
/// Stops timing. The profile stays until the next start.
FRIT_API void frit_profile_stop(void);
/// Adds work of your own to the profile, if one is being taken: `name` took `nanoseconds`, and has
/// just ended. It may have had kernels inside it, so it is left out of the table's total.
FRIT_API frit_status frit_profile_note(const char *name, int64_t nanoseconds);
/// A table of the profile with a row for each kernel, slowest first: calls, time, bytes and flops.
/// Planning and compiling have a row for each reason, and interpreted launches rows of their own.
/// Release `*text` with free().
FRIT_API frit_status frit_profile_table(char **text);
/// Saves the profile, up to its first million events, as a JSON trace that Perfetto opens.
FRIT_API frit_status frit_profile_save(const char *path);

#endif
