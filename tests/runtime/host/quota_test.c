// The default counts of threads and compilers follow the CPU quota. Each case is a new process,
// which sees a machine of 64 processors whose /proc and /sys are in the sandbox.
#include "runtime/host/quota.h"
#include "tests/runtime/probe.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>

TestSuite(quota, .init = use_empty_cache);

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    bool staged = strncmp(path, "/sys/", 5) == 0 || strcmp(path, "/proc/self/cgroup") == 0 ||
                  strcmp(path, "/proc/self/mountinfo") == 0;
    return __real_fopen(staged ? sandbox_path(path + 1) : path, mode);
}

int __wrap_sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *allowed) {
    (void)process;
    CPU_ZERO_S(bytes, allowed);
    for (int i = 0; i < 64; i++)
        CPU_SET_S(i, bytes, allowed);
    return 0;
}

static void stage(const char *name, const char *contents) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s", sandbox_path(name));
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    sandbox_file(name, contents, strlen(contents));
}

static void stage_version_2(const char *quota) {
    stage("proc/self/cgroup", "0::/pods/one\n");
    stage("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda rw\n"
                                 "2 1 0:9 / /sys/cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    stage("sys/cg/pods/one/cpu.max", quota);
}

static int expected;
static bool counts_as_expected(void) {
    return processor_count() == expected && frit_get_num_threads() == expected;
}

static bool sees(int processors) {
    unsetenv("OMP_NUM_THREADS");
    unsetenv("FRIT_NUM_THREADS");
    expected = processors;
    return in_child(counts_as_expected);
}

Test(quota, is_rounded_up_to_whole_processors) {
    const struct {
        const char *text;
        int processors;
    } cases[] = {{"400000 100000\n", 4},   {"150000 100000\n", 2},
                 {"1000 100000\n", 1},     {"150000 50000\n", 3},
                 {"9900000 100000\n", 64}, {"max 100000\n", 64},
                 {"100000 0\n", 64},       {"", 64}};
    cr_expect(sees(64));
    for (int i = 0; i < 8; i++) {
        stage_version_2(cases[i].text);
        cr_expect(sees(cases[i].processors), "%s", cases[i].text);
    }
}

Test(quota, tightest_between_the_process_and_the_mount_point_binds) {
    stage_version_2("800000 100000\n");
    stage("sys/cg/pods/two/cpu.max", "100000 100000\n");
    stage("sys/cpu.max", "100000 100000\n");
    stage("sys/cg/pods/cpu.max", "500000 100000\n");
    cr_expect(sees(5));
    stage("sys/cg/cpu.max", "300000 100000\n");
    cr_expect(sees(3));
    stage("proc/self/cgroup", "0::/\n");
    cr_expect(sees(3));
}

Test(quota, version_1_is_found_where_a_container_mounts_its_own_part) {
    stage("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a:b/job\n0::/\n");
    stage("proc/self/mountinfo",
          "2 1 0:7 /docker/a:b /sys/set ro - cgroup cgroup rw,cpuset\n"
          "3 1 0:8 /docker/a /sys/set ro - cgroup cgroup rw,cpu,cpuacct\n"
          "4 1 0:8 /docker/a:b /sys/my\\040cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct\n");
    stage("sys/set/cpu.cfs_quota_us", "100000\n");
    stage("sys/set/cpu.cfs_period_us", "100000\n");
    stage("sys/my cpu/job/cpu.cfs_quota_us", "-1\n");
    stage("sys/my cpu/job/cpu.cfs_period_us", "100000\n");
    cr_expect(sees(64));
    stage("sys/my cpu/cpu.cfs_quota_us", "600000\n");
    stage("sys/my cpu/cpu.cfs_period_us", "100000\n");
    cr_expect(sees(6));
    stage("sys/my cpu/job/cpu.cfs_quota_us", "200000\n");
    cr_expect(sees(2));
}

Test(quota, gives_way_to_a_count_that_was_asked_for) {
    stage_version_2("200000 100000\n");
    unsetenv("FRIT_NUM_THREADS");
    setenv("OMP_NUM_THREADS", "7,2", 1);
    cr_expect_eq(frit_get_num_threads(), 7);
    EXPECT_OK(frit_set_num_threads(9));
    cr_expect_eq(frit_get_num_threads(), 9);
}

Test(quota, binds_the_hosts_openmp_too) {
    stage_version_2("300000 100000\n");
    unsetenv("OMP_NUM_THREADS");
    unsetenv("FRIT_NUM_THREADS");
    void *openmp = dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
    cr_assert(openmp);
    void (*set_num_threads)(int) = dlsym(openmp, "omp_set_num_threads");
    set_num_threads(64);
    cr_expect_eq(frit_get_num_threads(), 3);
    set_num_threads(2);
    cr_expect_eq(frit_get_num_threads(), 2);
}

// Six kernels, each long enough to be worth a compiler of its own.
static bool compiles_as_expected(void) {
    frit_scope_begin();
    frit_tensor all[6];
    for (int i = 0; i < 6; i++) {
        all[i] = frit_from_data((float[512]){0}, FRIT_DIMS(64 * (i + 1)), FRIT_F32);
        for (int step = 0; step < 4 + i; step++)
            all[i] = frit_sin(frit_erf(all[i]));
    }
    return frit_realize_all(all, 6) == FRIT_OK && COUNTER(COMPILES) == expected;
}

Test(quota, bounds_the_compilers_that_run_at_once) {
    frit_set_cache_dir("");
    stage_version_2("100000 100000\n");
    expected = 1;
    cr_expect(in_child(compiles_as_expected));
    stage_version_2("200000 100000\n");
    expected = 2;
    cr_expect(in_child(compiles_as_expected));
}
