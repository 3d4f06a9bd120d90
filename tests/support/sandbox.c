// Temporary files, child processes, and what Linux says about this one.
#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static char directory[] = "/tmp/frit-test-XXXXXX";
static bool made, removing;

static int visit(const char *path, const struct stat *about, int kind, struct FTW *position) {
    (void)about, (void)kind, (void)position;
    return removing ? remove(path) : lchown(path, NOBODY, NOBODY);
}

static void remove_sandbox(void) {
    removing = true;
    nftw(directory, visit, 8, FTW_DEPTH | FTW_PHYS);
}

const char *sandbox_path(const char *name) {
    static char paths[16][PATH_MAX];
    static int turn;
    if (!made) {
        cr_assert(mkdtemp(directory));
        made = atexit(remove_sandbox) == 0;
    }
    char *path = paths[turn++ % 16];
    (void)snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

const char *sandbox_file(const char *name, const void *bytes, size_t size) {
    const char *path = sandbox_path(name);
    FILE *file = fopen(path, "w");
    cr_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    return path;
}

const char *sandbox_script(const char *name, const char *body) {
    char script[1024];
    const char *path =
        sandbox_file(name, script, snprintf(script, sizeof script, "#!/bin/sh\n%s\n", body));
    cr_assert_eq(chmod(path, 0755), 0);
    return path;
}

const char *file_text(const char *path) {
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        (void)fclose(file);
    return text;
}

int count_files(const char *pattern) {
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

int count_descriptors(void) { return count_files("/proc/self/fd/*"); }

int count_mappings(const char *word) {
    int count = 0;
    for (const char *at = file_text("/proc/self/maps"); at && (at = strstr(at, word)); count++)
        at = strchr(at, '\n');
    return count;
}

int64_t resident_bytes(void) {
    return strtoll(strchr(file_text("/proc/self/statm"), ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

pid_t child_start(bool (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!body());
    }
    return child;
}

bool child_succeeded(pid_t child) {
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

bool drop_privileges(void) {
    return geteuid() != 0 ||
           (nftw(directory, visit, 8, FTW_PHYS) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}
