// Running compilers and their programs from a test. Criterion gives each test a process of its own,
// so a test may change the current folder.
#include "tests/codegen/toolchain.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[4096];

static bool is_installed(const char *command) {
    char probe[256];
    snprintf(probe, sizeof probe, "command -v %.*s >/dev/null", (int)strcspn(command, " "),
             command);
    return system(probe) == 0;
}

void require_toolchain(const toolchain *t) {
#if !defined(__x86_64__)
    if (t->target.isa == ISA_AVX2 || t->target.isa == ISA_AVX512)
        cr_skip_test("this is no x86 processor");
#endif
    if (!is_installed(t->compiler))
        cr_skip_test("%s is not installed", t->compiler);
    if (*t->emulator && !(is_installed(t->emulator) && is_installed(ARM_GCC)))
        cr_skip_test("%s or its C library is not installed", t->emulator);
}

bool toolchain_runs(const toolchain *t) {
#if defined(__x86_64__)
    if (t->target.isa == ISA_AVX512)
        return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    if (t->target.isa == ISA_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return t->target.isa == ISA_BASELINE || t->target.isa == ISA_NEON;
}

void enter_folder(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/frit-test-XXXXXX", parent ? parent : "/tmp");
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

void leave_folder(void) {
    if (*folder && chdir(folder) == 0)
        run_command("cd .. && rm -r %s", strrchr(folder, '/') + 1);
}

void write_file(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0, "%s", path);
}

void run_command(const char *format, ...) {
    char command[4096] = "exec 2>&1; ", output[4096];
    size_t start = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + start, sizeof command - start, format, arguments);
    va_end(arguments);
    FILE *pipe = popen(command, "r");
    cr_assert(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    while (fgetc(pipe) != EOF)
        continue;
    int status = pclose(pipe);
    cr_assert(status == 0, "status %d from %s\n%s", status, command + start, output);
}
