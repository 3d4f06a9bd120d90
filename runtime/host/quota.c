// A container sees every processor of its machine, but is paused once it has used its quota of
// their time. The quota belongs to a cgroup: /proc/self/cgroup says which, the mount table says
// where its directory is, and the quota of every directory above that one binds as well.
#include "runtime/host/quota.h"

#include "base/integer.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each version of cgroups has a hierarchy of its own, and a machine may mount both.
typedef struct hierarchy {
    const char *file_system, *controller;
    const char *quota_file, *period_file; // the first and the last word, in microseconds
} hierarchy;

static const hierarchy hierarchies[] = {
    {"cgroup2", "", "cpu.max", "cpu.max"},
    {"cgroup", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
};

static int64_t quota = INT_MAX;

// 0 if the file is missing, or says "max".
static int64_t read_number(const char *directory, const char *name, bool last) {
    char path[PATH_MAX], line[64];
    FILE *file = snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path
                     ? fopen(path, "re")
                     : NULL;
    if (!file)
        return 0;
    const char *word = fgets(line, sizeof line, file) ? line : "";
    (void)fclose(file);
    return strtoll(last && strchr(word, ' ') ? strchr(word, ' ') : word, NULL, 10);
}

// Walks up from `directory` to the mount point, which is its first `top` bytes.
static void read_directories(const hierarchy *h, char *directory, size_t top) {
    for (char *end = strchr(directory, '\0'); end && end >= directory + top;
         end = strrchr(directory, '/')) {
        *end = '\0';
        int64_t time = read_number(directory, h->quota_file, false);
        int64_t period = read_number(directory, h->period_file, true);
        if (time > 0 && period > 0)
            quota = min64(quota, ceil_div(time, period));
    }
}

static bool lists(char *list, const char *word) {
    for (const char *item = strsep(&list, ","); item; item = strsep(&list, ","))
        if (strcmp(item, word) == 0)
            return true;
    return false;
}

// The mount table writes spaces and backslashes as three octal digits.
static const char *unescaped(char *path) {
    for (char *at = strchr(path, '\\'); at && strlen(at) > 3; at = strchr(at + 1, '\\')) {
        *at = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return path;
}

typedef struct membership {
    const hierarchy *hierarchy;
    const char *cgroup;
} membership;

// "ID PARENT DEVICE ROOT MOUNT_POINT ... - FILE_SYSTEM SOURCE OPTIONS". ROOT is the cgroup that
// appears at the mount point, which in a container is often the container's own.
static void read_mount(char *line, const void *context) {
    const membership *m = context;
    char *fields[5], *rest = strstr(line, " - ");
    for (int i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!rest || !fields[4])
        return;
    rest += strlen(" - ");
    if (strcmp(strsep(&rest, " "), m->hierarchy->file_system) != 0 || !strsep(&rest, " ") ||
        (*m->hierarchy->controller && !lists(rest, m->hierarchy->controller)))
        return;
    const char *root = unescaped(fields[3]), *mount_point = unescaped(fields[4]);
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    char directory[PATH_MAX];
    if (strncmp(m->cgroup, root, length) != 0 || (m->cgroup[length] && m->cgroup[length] != '/'))
        return;
    (void)snprintf(directory, sizeof directory, "%s%s", mount_point, m->cgroup + length);
    read_directories(m->hierarchy, directory, strlen(mount_point));
}

static void read_lines(const char *path, void (*read_line)(char *line, const void *context),
                       const void *context) {
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        read_line(line, context);
    }
    free(line);
    (void)fclose(file);
}

// "ID:CONTROLLERS:CGROUP", with no controllers in version 2.
static void read_membership(char *line, const void *context) {
    const hierarchy *h = context;
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line && lists(controllers, h->controller))
        read_lines("/proc/self/mountinfo", read_mount, &(membership){h, line});
}

static void read_quota(void) {
    for (int i = 0; i < COUNT_OF(hierarchies); i++)
        read_lines("/proc/self/cgroup", read_membership, &hierarchies[i]);
}

int processor_quota(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    return (int)quota;
}

// The main thread's affinity stands for the process's, since the caller may be pinned.
int processor_count(void) {
    cpu_set_t allowed;
    int64_t count = sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)min64(count, processor_quota());
}
