// Whatever is done to the cache directory, results are right, and at worst a kernel is compiled
// again. Each probe runs in a new process, which has nothing in memory.
#include "tests/runtime/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(disk_cache, .init = use_empty_cache);

// The linker sends the library's writes here, so that those of entries can stop halfway.
static enum { SOUND, DISK_FULL, WRITER_KILLED } mishap;
ssize_t __real_write(int descriptor, const void *data, size_t bytes);
ssize_t __wrap_write(int descriptor, const void *data, size_t bytes) {
    char link[64], path[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (mishap == SOUND || readlink(link, path, sizeof path - 1) < 0 || !strstr(path, ".partial"))
        return __real_write(descriptor, data, bytes);
    __real_write(descriptor, data, bytes / 2);
    if (mishap == WRITER_KILLED)
        (void)raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

static int variant;
static bool succeeds(void) { return probe(variant) == FRIT_OK; }
static bool compiles(void) {
    return succeeds() && COUNTER(COMPILES) == 1 && COUNTER(DISK_HITS) == 0;
}
static bool hits(void) { return succeeds() && COUNTER(COMPILES) == 0 && COUNTER(DISK_HITS) == 1; }
static int entries(void) { return count_files(sandbox_path("cache/*.kernel")); }
static int partial_entries(void) { return count_files(sandbox_path("cache/*.partial")); }

static const char *only_file(const char *pattern) {
    static char path[PATH_MAX];
    glob_t found;
    cr_assert(glob(sandbox_path(pattern), 0, NULL, &found) == 0 && found.gl_pathc == 1);
    (void)snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static const char *fill_cache(void) {
    cr_assert(in_child(compiles));
    return only_file("cache/*.kernel");
}

static int64_t size_of(const char *path) {
    struct stat about;
    cr_assert_eq(stat(path, &about), 0);
    return about.st_size;
}

Test(disk_cache, second_process_runs_no_compiler) {
    frit_set_compiler(sandbox_script("cc", "echo run >>\"$0.log\"; exec cc \"$@\""));
    fill_cache();
    cr_expect(in_child(hits));
    cr_expect_str_eq(file_text(sandbox_path("cc.log")), "run\n");
}

Test(disk_cache, twelve_processes_fill_one_cache_together) {
    pid_t children[12];
    for (int i = 0; i < 12; i++) {
        variant = i % 3;
        children[i] = child_start(succeeds);
    }
    for (int i = 0; i < 12; i++)
        cr_expect(child_succeeded(children[i]));
    cr_expect_eq(entries(), 3);
    cr_expect_eq(partial_entries(), 0);
    for (variant = 0; variant < 3; variant++)
        cr_expect(in_child(hits));
}

Test(disk_cache, truncated_entry_is_compiled_again_and_replaced) {
    const char *entry = fill_cache();
    const int64_t sizes[] = {0, 20, size_of(entry) - 1};
    for (int i = 0; i < 3; i++) {
        cr_assert_eq(truncate(entry, sizes[i]), 0);
        cr_expect(in_child(compiles));
        cr_expect(in_child(hits));
    }
}

Test(disk_cache, flipped_bit_is_noticed_in_any_part_of_an_entry) {
    const char *entry = fill_cache();
    const int64_t places[] = {0, 17, 31, 40, size_of(entry) / 4, size_of(entry) - 1};
    for (int i = 0; i < 6; i++) {
        int descriptor = open(entry, O_RDWR);
        char byte = 0;
        cr_assert_eq(pread(descriptor, &byte, 1, places[i]), 1);
        cr_assert_eq(pwrite(descriptor, &(char){byte ^ 16}, 1, places[i]), 1);
        close(descriptor);
        cr_expect(in_child(compiles), "at byte %ld", (long)places[i]);
    }
    cr_expect(in_child(hits));
}

Test(disk_cache, entry_under_the_name_of_another_is_not_used) {
    cr_assert_eq(rename(fill_cache(), sandbox_path("other")), 0);
    variant = 1;
    const char *entry = fill_cache();
    cr_assert_eq(rename(sandbox_path("other"), entry), 0);
    cr_expect(in_child(compiles));
}

Test(disk_cache, killed_writer_leaves_no_entry_and_is_cleaned_up_later) {
    setenv("TMPDIR", sandbox_path(""), 1);
    mishap = WRITER_KILLED;
    cr_assert_not(in_child(succeeds));
    mishap = SOUND;
    cr_expect_eq(entries(), 0);
    cr_assert_eq(
        utimensat(AT_FDCWD, only_file("cache/*.partial"), (struct timespec[]){{1, 0}, {1, 0}}, 0),
        0);
    cr_expect(in_child(compiles));
    cr_expect_eq(partial_entries(), 0);
    cr_expect(in_child(hits));
}

Test(disk_cache, full_disk_costs_only_the_entry) {
    mishap = DISK_FULL;
    cr_expect(in_child(compiles));
    cr_expect_eq(entries() + partial_entries(), 0);
}

Test(disk_cache, kernels_for_another_processor_are_not_used) {
    fill_cache();
    EXPECT_OK(frit_set_cpu_target("baseline32"));
    cr_expect(in_child(compiles));
    EXPECT_OK(frit_set_cpu_target(NULL));
    cr_expect(in_child(hits));
}

Test(disk_cache, kernels_from_another_or_an_upgraded_compiler_are_not_used) {
    fill_cache();
    frit_set_compiler(sandbox_script("cc", "exec cc \"$@\""));
    cr_expect(in_child(compiles));
    cr_expect(in_child(hits));
    sandbox_script("cc", "exec cc \"$@\" # a later version");
    cr_expect(in_child(compiles));
}

static bool reads_but_cannot_write(void) {
    if (!drop_privileges() || chmod(frit_get_cache_dir(), 0500) != 0 || !hits())
        return false;
    bool compiled = probe(1) == FRIT_OK && COUNTER(COMPILES) == 1;
    return chmod(frit_get_cache_dir(), 0700) == 0 && compiled;
}

Test(disk_cache, read_only_directory_is_still_read) {
    fill_cache();
    cr_expect(in_child(reads_but_cannot_write));
    cr_expect_eq(entries(), 1);
}

// What noexec forbids is mapping a file of that file system as code.
Test(disk_cache, no_code_is_mapped_from_the_cache_or_the_temporary_directory) {
    setenv("TMPDIR", sandbox_path(""), 1);
    fill_cache();
    cr_expect(hits());
    EXPECT_OK(probe(1));
    cr_expect_gt(count_mappings("memfd:frit-kernels"), 0);
    cr_expect_eq(count_mappings(sandbox_path("")), 0);
}

Test(disk_cache, nothing_that_others_can_write_is_loaded) {
    const char *entry = fill_cache();
    const mode_t modes[] = {0777, 0707, 01777};
    for (int i = 0; i < 3; i++) {
        chmod(frit_get_cache_dir(), modes[i]);
        cr_expect(in_child(compiles));
    }
    chmod(frit_get_cache_dir(), 0755);
    cr_expect(in_child(hits));
    chmod(entry, 0666);
    cr_expect(in_child(compiles));
    if (geteuid() == 0 && chown(frit_get_cache_dir(), 12345, 12345) == 0)
        cr_expect(in_child(compiles));
}

Test(disk_cache, directory_made_under_umask_002_works_through_a_private_one_inside) {
    umask(002);
    cr_assert_eq(mkdir(frit_get_cache_dir(), 0777), 0);
    cr_expect(in_child(compiles));
    cr_expect(in_child(hits));
    cr_expect_eq(entries(), 0);
    struct stat about;
    cr_expect(stat(frit_get_cache_dir(), &about) == 0 && (about.st_mode & 0777) == 0775);
    cr_expect(stat(sandbox_path("cache/frit-private"), &about) == 0 && !(about.st_mode & 077));

    chmod(sandbox_path("cache/frit-private"), 0770);
    cr_expect(in_child(compiles));
    chmod(sandbox_path("cache/frit-private"), 0700);
    cr_assert_eq(rename(sandbox_path("cache/frit-private"), sandbox_path("moved")), 0);
    cr_assert_eq(symlink(sandbox_path("moved"), sandbox_path("cache/frit-private")), 0);
    cr_expect(in_child(compiles));
}

static bool compiles_twice_into_the_log(void) {
    return dup2(creat(sandbox_path("log"), 0600), STDERR_FILENO) >= 0 && probe(0) == FRIT_OK &&
           probe(1) == FRIT_OK;
}

Test(disk_cache, refusal_is_told_once_with_its_reason) {
    const char *open_to_all = sandbox_path("cache");
    cr_assert(mkdir(open_to_all, 0700) == 0 && chmod(open_to_all, 0777) == 0);
    sandbox_file("file", "", 0);
    const char *cases[][2] = {{"cache", "/cache: every user can write it"},
                              {"file/below", "/file/below: Not a directory"}};
    for (int i = 0; i < 2; i++) {
        frit_set_cache_dir(sandbox_path(cases[i][0]));
        cr_assert(in_child(compiles_twice_into_the_log));
        const char *log = file_text(sandbox_path("log"));
        cr_expect(strstr(log, cases[i][1]) && strchr(log, '\n')[1] == '\0', "%s", log);
    }
    frit_set_cache_dir("");
    cr_assert(in_child(compiles_twice_into_the_log));
    cr_expect_str_empty(file_text(sandbox_path("log")));
}

Test(disk_cache, directories_may_have_any_name_and_are_made_private) {
    frit_set_cache_dir(sandbox_path("new/my cache (2)/$(false) 'é' %s"));
    mkdir(sandbox_path("-my \"temp\" (2)"), 0700);
    cr_assert_eq(chdir(sandbox_path("")), 0);
    setenv("TMPDIR", "-my \"temp\" (2)", 1);
    cr_expect(in_child(compiles));
    cr_expect(in_child(hits));
    struct stat about;
    cr_expect(stat(frit_get_cache_dir(), &about) == 0 && (about.st_mode & 0777) == 0700);
}

Test(disk_cache, absent_or_impossible_directory_keeps_nothing) {
    const char *paths[] = {"", sandbox_file("file", "", 0)};
    for (int i = 0; i < 2; i++) {
        frit_set_cache_dir(paths[i]);
        cr_expect(in_child(compiles));
        cr_expect(in_child(compiles));
    }
}

Test(disk_cache, limit_removes_the_entries_unused_for_longest_and_no_other_file) {
    int64_t size = size_of(fill_cache());
    sandbox_file("cache/notes.kernel.txt", "mine", 4);
    frit_set_cache_limit(size * 3 - size / 4);
    for (int next = 1; next < 5; next++) {
        variant = next;
        cr_expect(in_child(compiles));
        cr_expect_eq(entries(), 2);
        usleep(20000); // longer than a tick of file times
        variant = 0;
        cr_expect(in_child(hits));
    }
    cr_expect_str_eq(file_text(sandbox_path("cache/notes.kernel.txt")), "mine");
    frit_set_cache_limit(0);
    EXPECT_OK(probe(5));
    cr_expect_eq(entries(), 0);
}

static bool compiles_two_together(void) {
    frit_scope_begin();
    frit_tensor x = frit_from_data((float[64]){0}, FRIT_DIMS(64), FRIT_F32);
    frit_tensor y = counting(FRIT_DIMS(1 << 20), FRIT_I32);
    return frit_realize_all((frit_tensor[]){frit_mul(x, x), frit_neg(y)}, 2) == FRIT_OK &&
           COUNTER(KERNELS) == 2 && COUNTER(COMPILES) == 1;
}

Test(disk_cache, kernel_is_found_apart_from_those_it_was_compiled_with) {
    cr_assert(in_child(compiles_two_together));
    cr_expect_eq(entries(), 2);
    cr_expect(in_child(hits));
}
