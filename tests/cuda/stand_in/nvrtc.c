// Compiling. The source goes through the real NVRTC, which must accept it, and then through the
// host's C++ compiler, unchanged but for its PTX wrappers, whose twins are in cuda_on_cpu.hh.
#include "internal.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct _nvrtcProgram {
    char *source, *log, *image;
    size_t image_bytes;
    int (*cancels)(void *payload, void *reserved);
    void *payload;
};

static char *read_whole(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    fseek(file, 0, SEEK_END);
    *bytes = (size_t)ftell(file);
    rewind(file);
    char *contents = calloc(1, *bytes + 1);
    *bytes = contents ? fread(contents, 1, *bytes, file) : 0;
    fclose(file);
    return contents;
}

// Leaves out each function named ptx_*, and gives each kernel an entry unless the source launches
// them itself.
static void write_for_cpu(FILE *out, const char *source) {
    static const char runtime[] = "#include <cuda_runtime.h>";
    bool skipping = false;
    for (const char *line = source, *end; *line; line = end + (*end != 0)) {
        end = strchrnul(line, '\n');
        const char *name = memmem(line, (size_t)(end - line), " ptx_", 5);
        skipping |= strncmp(line, "DEVICE ", 7) == 0 && name && name < strchr(line, '(');
        if (strncmp(line, runtime, strlen(runtime)) == 0)
            fputs("#include \"cuda_runtime.hh\"\n", out);
        else
            fprintf(out, "%.*s\n", skipping ? 0 : (int)(end - line), line);
        skipping &= *line != '}';
    }
    if (strstr(source, runtime))
        return;
    for (const char *at = source; (at = strstr(at, "\nKERNEL void __launch_bounds__(")); at++) {
        const char *name = strchr(at, ')') + 2;
        fprintf(out, "ENTRY(%.*s, %ld)\n", (int)strcspn(name, "("), name,
                strtol(strchr(at, '(') + 1, NULL, 10));
    }
}

static bool run_compiler(const char *input, const char *includes, const char *output,
                         const char *log) {
    const char *arguments[] = {HOST_COMPILER,
                               "-xc++",
                               "-std=c++17",
                               "-O0",
                               "-w",
                               "-pipe",
                               "-fPIC",
                               "-shared",
                               "-nostdlib",
                               "-s",
                               "-ffp-contract=off",
                               "-fno-exceptions",
                               "-fno-asynchronous-unwind-tables",
                               "-fno-gnu-unique",
                               "-Wl,-Bsymbolic",
                               "-fsanitize=thread",
                               "--param=tsan-instrument-func-entry-exit=0",
                               "-include",
                               "cuda_on_cpu.hh",
                               "-I",
                               STAND_IN_DIRECTORY,
                               "-I",
                               includes,
                               input,
                               "-o",
                               output,
                               NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, arguments[0], &actions, NULL, (char **)arguments, environ) == 0)
        while (waitpid(child, &status, 0) < 0 && kill(child, 0) == 0)
            continue;
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

char *stand_in_compile(const char *source, const char *include_directory, const char *path) {
    char input[4096], log[4096];
    snprintf(input, sizeof input, "%s.cc", path);
    snprintf(log, sizeof log, "%s.log", path);
    FILE *file = fopen(input, "w");
    if (!file)
        return strdup("the stand-in cannot write its source");
    write_for_cpu(file, source);
    fclose(file);
    size_t bytes;
    char *complaints =
        run_compiler(input, include_directory, path, log) ? NULL : read_whole(log, &bytes);
    unlink(input);
    unlink(log);
    return complaints;
}

#define REAL(library, function) ((__typeof__(function) *)dlsym(library, #function))

static nvrtcResult compile_for_gpu(nvrtcProgram program, int count, const char *const *options) {
    void *library = dlopen(REAL_NVRTC, RTLD_NOW);
    dlopen(REAL_NVRTC_BUILTINS, RTLD_NOW); // NVRTC would look only on the loader's path.
    nvrtcProgram real;
    if (!library ||
        REAL(library, nvrtcCreateProgram)(&real, program->source, "frit.cu", 0, NULL, NULL))
        return NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
    nvrtcResult result = REAL(library, nvrtcCompileProgram)(real, count, options);
    size_t bytes = 0;
    REAL(library, nvrtcGetProgramLogSize)(real, &bytes);
    if (result != NVRTC_SUCCESS && (program->log = calloc(1, bytes + 1)))
        REAL(library, nvrtcGetProgramLog)(real, program->log);
    REAL(library, nvrtcDestroyProgram)(&real);
    return result;
}

nvrtcResult nvrtcSetFlowCallback(nvrtcProgram program, int (*callback)(void *, void *),
                                 void *payload) {
    program->cancels = callback;
    program->payload = payload;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    for (; stand_in.nvrtc_hangs; usleep(1000))
        if (program->cancels && program->cancels(program->payload, NULL)) {
            stand_in.nvrtc_hangs = false;
            return NVRTC_ERROR_COMPILATION;
        }
    nvrtcResult result =
        getenv("STAND_IN_SKIPS_NVRTC") ? NVRTC_SUCCESS : compile_for_gpu(program, count, options);
    char path[] = "/tmp/frit-image-XXXXXX";
    if (result != NVRTC_SUCCESS || close(mkstemp(path)))
        return result ? result : NVRTC_ERROR_INTERNAL_ERROR;
    if (!(program->log = stand_in_compile(program->source, STAND_IN_DIRECTORY, path)))
        program->image = read_whole(path, &program->image_bytes);
    unlink(path);
    return program->image_bytes ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = CUDA_VERSION / 1000;
    *minor = CUDA_VERSION % 1000 / 10;
    return NVRTC_SUCCESS;
}

static const int architectures[] = {75, 80, 86, 89, 90};

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = sizeof architectures / sizeof *architectures;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *list) {
    memcpy(list, architectures, sizeof architectures);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names) {
    if (!name || header_count || headers || header_names)
        return NVRTC_ERROR_INVALID_INPUT;
    *program = calloc(1, sizeof **program);
    return *program && ((*program)->source = strdup(source)) ? NVRTC_SUCCESS
                                                             : NVRTC_ERROR_OUT_OF_MEMORY;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    free((*program)->source);
    free((*program)->log);
    free((*program)->image);
    free(*program);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
    *bytes = program->log ? strlen(program->log) + 1 : 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    strcpy(log, program->log ? program->log : "");
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) {
    *bytes = program->image_bytes;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
    memcpy(image, program->image, program->image_bytes);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *bytes) {
    return nvrtcGetCUBINSize(program, bytes);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image) { return nvrtcGetCUBIN(program, image); }
