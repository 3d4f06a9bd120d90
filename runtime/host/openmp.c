// The loader keeps a library loaded for whoever has found a symbol in it, so a runtime that has
// been found once stays.
#include "runtime/host/openmp.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static openmp runtime;
static const openmp *_Atomic found;

static void bind_runtime(void) {
    *(void **)&runtime.parallel = dlsym(RTLD_DEFAULT, "GOMP_parallel");
    *(void **)&runtime.thread_num = dlsym(RTLD_DEFAULT, "omp_get_thread_num");
    *(void **)&runtime.in_parallel = dlsym(RTLD_DEFAULT, "omp_in_parallel");
    *(void **)&runtime.max_threads = dlsym(RTLD_DEFAULT, "omp_get_max_threads");
    if (runtime.thread_num && runtime.in_parallel && runtime.max_threads)
        found = &runtime;
}

void openmp_search(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (found || dlsym(RTLD_DEFAULT, "GOMP_parallel"))
        pthread_once(&once, bind_runtime);
    else
        dlerror(); // or the host would take this failure for its own
}

const openmp *openmp_found(void) { return found; }
