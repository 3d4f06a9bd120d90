// Loading NVIDIA's libraries. The driver has one name. The toolkit's libraries have a major version
// in theirs, and the newest that the driver can serve is looked for first.
#include "runtime/cuda/libraries.h"

#include "base/integer.h"
#include "runtime/cuda/toolkit.h"

#include <dlfcn.h>
#include <frit/cuda.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_TOOLKIT = 12, NEWEST_TOOLKIT = 14 };

struct driver_table driver;
struct nvrtc_table nvrtc;
struct cublas_table cublas;

typedef struct library {
    pthread_once_t once;
    frit_status status;
    char problem[ERROR_CAPACITY];
} library;

static library driver_library = {.once = PTHREAD_ONCE_INIT};
static library nvrtc_library = {.once = PTHREAD_ONCE_INIT};
static library cublas_library = {.once = PTHREAD_ONCE_INIT};
static int driver_major = NEWEST_TOOLKIT;

typedef struct binding {
    const char *symbol;
    void **function;
} binding;

static frit_status bind_all(void *handle, const char *what, const binding *list, int count) {
    for (int i = 0; i < count; i++)
        if (!(*list[i].function = dlsym(handle, list[i].symbol)))
            return fail(FRIT_ERROR_DEVICE, "%s is too old: it lacks %s, and frit needs CUDA %d",
                        what, list[i].symbol, OLDEST_TOOLKIT);
    return FRIT_OK;
}

static frit_status open_toolkit(const char *name, const char *what, const char *variable,
                                void **handle) {
    const char *file = chosen_path(variable);
    if (file && !(*handle = dlopen(file, RTLD_NOW)))
        return fail(FRIT_ERROR_COMPILER, "no %s: %s names %s", what, variable, dlerror());
    driver_load(); // for its version, if there is one
    for (int major = driver_major; major >= OLDEST_TOOLKIT && !*handle; major--) {
        char versioned[NAME_MAX];
        snprintf(versioned, sizeof versioned, "lib%s.so.%d", name, major);
        *handle = frit_cuda_open_library(versioned);
    }
    if (!*handle)
        return fail(FRIT_ERROR_COMPILER,
                    "no %s: lib%s.so of CUDA %d to %d was not found; install it with the CUDA "
                    "Toolkit, pip or conda, or name the file in %s",
                    what, name, OLDEST_TOOLKIT, driver_major, variable);
    return FRIT_OK;
}

static frit_status open_driver(void) {
    const char *file = chosen_path("FRIT_CUDA_DRIVER");
    void *handle = dlopen(file ? file : "libcuda.so.1", RTLD_NOW);
    if (!handle)
        return fail(FRIT_ERROR_DEVICE, "no CUDA driver: %s", dlerror());
#define BINDING(symbol, parameters) {#symbol, (void **)&driver.symbol},
    static const binding list[] = {DRIVER_FUNCTIONS(BINDING)};
#undef BINDING
    TRY(bind_all(handle, "the CUDA driver", list, COUNT_OF(list)));
    CUresult result = driver.cuInit(0);
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return fail(FRIT_ERROR_DEVICE, "no CUDA driver: the libcuda found is the toolkit's stub");
    if (result == CUDA_ERROR_NO_DEVICE)
        return fail(FRIT_ERROR_DEVICE, "no CUDA GPU: the driver is installed but sees none");
    TRY(driver_status(result, "cuInit"));
    int version;
    TRY(DRIVER(cuDriverGetVersion, &version));
    driver_major = version / 1000;
    return FRIT_OK;
}

static frit_status open_nvrtc(void) {
    void *handle = NULL;
    TRY(open_toolkit("nvrtc", "NVRTC", "FRIT_NVRTC", &handle));
#define BINDING(symbol, parameters) {#symbol, (void **)&nvrtc.symbol},
    static const binding list[] = {NVRTC_FUNCTIONS(BINDING)};
#undef BINDING
    TRY(bind_all(handle, "NVRTC", list, COUNT_OF(list)));
#define BIND(symbol, parameters) *(void **)&nvrtc.symbol = dlsym(handle, #symbol);
    OPTIONAL_NVRTC_FUNCTIONS(BIND)
#undef BIND
    // NVRTC opens this by name alone, which fails off the loader's path unless it is loaded
    // already.
    int major = 0, minor = 0;
    char builtins[PATH_MAX];
    const char *file = nvrtc_file(), *name = strrchr(file, '/');
    nvrtc.nvrtcVersion(&major, &minor);
    snprintf(builtins, sizeof builtins, "%.*slibnvrtc-builtins.so.%d.%d",
             name ? (int)(name + 1 - file) : 0, file, major, minor);
    dlopen(builtins, RTLD_NOW);
    return FRIT_OK;
}

static frit_status open_cublas(void) {
    void *handle = NULL;
    TRY(open_toolkit("cublasLt", "cuBLASLt", "FRIT_CUBLASLT", &handle));
#define BINDING(symbol, parameters) {#symbol, (void **)&cublas.symbol},
    static const binding list[] = {CUBLASLT_FUNCTIONS(BINDING)};
#undef BINDING
    return bind_all(handle, "cuBLASLt", list, COUNT_OF(list));
}

static void remember(library *l, frit_status status) {
    l->status = status;
    snprintf(l->problem, sizeof l->problem, "%s", error_message());
}

static void try_driver(void) { remember(&driver_library, open_driver()); }
static void try_nvrtc(void) { remember(&nvrtc_library, open_nvrtc()); }
static void try_cublas(void) { remember(&cublas_library, open_cublas()); }

static frit_status load(library *l, void (*attempt)(void)) {
    pthread_once(&l->once, attempt);
    return l->status == FRIT_OK ? FRIT_OK : fail(l->status, "%s", l->problem);
}

frit_status driver_load(void) { return load(&driver_library, try_driver); }
frit_status nvrtc_load(void) { return load(&nvrtc_library, try_nvrtc); }
frit_status cublas_load(void) { return load(&cublas_library, try_cublas); }

const char *nvrtc_file(void) {
    Dl_info info;
    return dladdr((void *)nvrtc.nvrtcVersion, &info) ? info.dli_fname : "";
}

frit_status driver_status(CUresult result, const char *function) {
    if (result == CUDA_SUCCESS)
        return FRIT_OK;
    const char *description = NULL;
    driver.cuGetErrorString(result, &description);
    return fail(result == CUDA_ERROR_OUT_OF_MEMORY ? FRIT_ERROR_MEMORY : FRIT_ERROR_DEVICE,
                "the CUDA driver failed in %s: %s (error %u)", function,
                description ? description : "unknown error", result);
}
