// A command is spawned without a shell, in a process group of its own so that one signal ends all
// that it started. Waiting is polling its output, which closes when it ends: that needs no signal
// handler, and leaves moments to look at the clock.
#include "runtime/host/command.h"

#include "base/vec.h"
#include "runtime/host/profiler.h"
#include "runtime/host/progress.h"
#include "runtime/host/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GLANCE_MILLISECONDS = 20 };

static bool is_program(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

const char *command_find(arena *a, const char *name) {
    if (strchr(name, '/'))
        return is_program(name) ? name : NULL;
    const char *list = getenv("PATH");
    for (list = list ? list : "/usr/bin:/bin"; *list; list += *list == ':') {
        int length = (int)strcspn(list, ":");
        const char *path = arena_printf(a, "%.*s/%s", length, list, name);
        if (length && is_program(path))
            return path;
        list += length;
    }
    return NULL;
}

static bool sets(const char *entry, const char *name) {
    return strncmp(entry, name, strlen(name)) == 0;
}

// What the host preloads, such as a sanitizer or a profiler, is meant for the host.
static char *const *environment_with(arena *a, const char *directory) {
    VEC(const char *) entries = {0};
    for (char **entry = environ; entry && *entry; entry++)
        if (!sets(*entry, "TMPDIR=") && !sets(*entry, "LD_PRELOAD="))
            vec_push(a, &entries, *entry);
    vec_push(a, &entries, arena_printf(a, "TMPDIR=%s", directory));
    vec_push(a, &entries, NULL);
    return (char *const *)entries.at;
}

// Returns an errno.
static int spawn(command *c, int output, char *const *environment) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool ready =
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0;
    int error = ready ? posix_spawn(&c->process, c->arguments[0], &actions, &attributes,
                                    (char *const *)c->arguments, environment)
                      : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static frit_status start(command *c, char *const *environment) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(FRIT_ERROR_COMPILER, "cannot run %s: %m", c->arguments[0]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    int error = spawn(c, ends[1], environment);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        c->process = 0;
        errno = error;
        return fail(error == ENOMEM ? FRIT_ERROR_MEMORY : FRIT_ERROR_COMPILER, "cannot run %s: %m",
                    c->arguments[0]);
    }
    c->pipe = ends[0];
    c->deadline = clock_now() + frit_get_compile_timeout() * 1000000;
    return FRIT_OK;
}

static void close_pipe(command *c) {
    if (c->pipe >= 0)
        close(c->pipe);
    c->pipe = -1;
}

static void take_output(command *c) {
    char bytes[4096];
    ssize_t count = c->pipe >= 0 ? read(c->pipe, bytes, sizeof bytes) : -1;
    size_t room = sizeof c->output - 1 - strlen(c->output);
    if (count > 0)
        strncat(c->output, bytes, (size_t)count < room ? (size_t)count : room);
    if (count == 0)
        close_pipe(c);
}

// Collects the command if it has ended.
static bool reap(command *c, int options) {
    pid_t ended = waitpid(c->process, &c->status, options);
    if (ended == 0 || (ended < 0 && errno == EINTR))
        return false;
    take_output(c);
    close_pipe(c);
    c->process = 0;
    return true;
}

static void stop(command *c) {
    kill(-c->process, SIGKILL);
    while (!reap(c, 0)) {
    }
}

struct command_set {
    arena *arena;
    command *commands;
    int count, most, started, running;
    char *const *environment;
    struct pollfd *pipes;
};

static void stop_all(void *object) {
    const command_set *s = object;
    for (command *c = s->commands; c < s->commands + s->started; c++)
        if (c->process)
            stop(c);
}

static void start_more(command_set *s) {
    for (; s->started < s->count && s->running < s->most; s->running++)
        arena_require(s->arena, start(&s->commands[s->started++], s->environment));
}

command_set *commands_start(arena *a, command *commands, int count, const char *directory,
                            int most) {
    command_set *s = NEW(a, command_set);
    *s = (command_set){a, commands, count, most, .environment = environment_with(a, directory)};
    s->pipes = NEW_ARRAY(a, struct pollfd, count);
    arena_defer(a, stop_all, s);
    start_more(s);
    return s;
}

static void await_news(const command_set *s) {
    int watched = 0;
    for (const command *c = s->commands; c < s->commands + s->started; c++)
        if (c->process && c->pipe >= 0)
            s->pipes[watched++] = (struct pollfd){.fd = c->pipe, .events = POLLIN};
    poll(s->pipes, watched, watched < s->running ? 1 : GLANCE_MILLISECONDS);
}

static void collect(command_set *s) {
    for (command *c = s->commands; c < s->commands + s->started; c++) {
        if (!c->process)
            continue;
        take_output(c);
        if (reap(c, WNOHANG))
            s->running--;
        else if (clock_now() > c->deadline)
            arena_fail(s->arena, FRIT_ERROR_COMPILER,
                       "the compiler %s was stopped after %" PRId64
                       " ms; FRIT_COMPILE_TIMEOUT_MS sets that limit",
                       c->arguments[0], frit_get_compile_timeout());
    }
    start_more(s);
}

bool commands_finish(command_set *s, bool wait) {
    for (collect(s); wait && s->running; collect(s)) {
        progress_show("compiling kernels, %d of %d parts done", s->started - s->running, s->count);
        arena_require(s->arena, interrupt_check());
        await_news(s);
    }
    return !s->running;
}
