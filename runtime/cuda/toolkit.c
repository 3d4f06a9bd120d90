// Where NVIDIA's libraries are installed. The toolkit's installer, pip and conda each have places
// of their own, and none of them need be on the loader's path.
#include "runtime/cuda/toolkit.h"

#include <dlfcn.h>
#include <frit/cuda.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *chosen_path(const char *variable) {
    const char *path = secure_getenv(variable);
    return path && *path ? path : NULL;
}

// Only `folders` is a pattern. `root` may be NULL.
static void *open_under(const char *root, const char *folders, const char *file) {
    char literal[2 * PATH_MAX] = "", pattern[3 * PATH_MAX], path[2 * PATH_MAX];
    if (!root || strlen(root) >= PATH_MAX)
        return NULL;
    for (char *end = literal; *root; *end++ = *root++)
        if (strchr("\\*?[", *root))
            *end++ = '\\';
    snprintf(pattern, sizeof pattern, "%s/%s", literal, folders);
    glob_t found = {0};
    void *handle = NULL;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !handle; i++) {
        snprintf(path, sizeof path, "%s/%s", found.gl_pathv[i], file);
        handle = dlopen(path, RTLD_NOW);
    }
    globfree(&found);
    return handle;
}

static void *open_in_toolkit(const char *root, const char *file) {
    void *handle = open_under(root, "lib64", file);
    return handle ? handle : open_under(root, "lib", file);
}

// pip gives NVIDIA's libraries folders among the packages, and conda puts them with all the others.
static void *open_in_environment(const char *root, const char *file) {
    void *handle = open_under(root, "lib/python3*/site-packages/nvidia/*/lib", file);
    return handle ? handle : open_under(root, "lib", file);
}

// The same, if frit is itself a Python package, in an environment that may not be activated.
static void *open_beside_package(const char *file) {
    Dl_info self;
    char packages[PATH_MAX] = "", *end = NULL;
    if (dladdr((void *)chosen_path, &self))
        snprintf(packages, sizeof packages, "%s", self.dli_fname);
    if (!(end = strstr(packages, "-packages/frit/")))
        return NULL;
    *strchr(end, '/') = 0;
    void *handle = open_under(packages, "nvidia/*/lib", file);
    return handle ? handle : open_under(packages, "../..", file);
}

void *frit_cuda_open_library(const char *file) {
    if (!file || !*file)
        return NULL;
    void *handle = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    handle = handle ? handle : open_in_toolkit(chosen_path("CUDA_HOME"), file);
    handle = handle ? handle : open_in_toolkit(chosen_path("CUDA_PATH"), file);
    handle = handle ? handle : dlopen(file, RTLD_NOW);
    handle = handle ? handle : open_beside_package(file);
    handle = handle ? handle : open_in_environment(chosen_path("VIRTUAL_ENV"), file);
    handle = handle ? handle : open_in_environment(chosen_path("CONDA_PREFIX"), file);
    return handle ? handle : open_in_toolkit("/usr/local/cuda", file);
}
