// Running other programs from inside a host that may be doing anything with signals and children.
#pragma once

#include "base/text.h"

#include <sys/types.h>

enum { COMMAND_OUTPUT_BYTES = 1200 };

typedef struct command {
    const char *const *arguments; // the program's path first, and NULL last
    // Results. A host that ignores SIGCHLD or reaps every child hides the status, which is then 0.
    int status;                        // as waitpid gives it
    char output[COMMAND_OUTPUT_BYTES]; // the start of its standard output and error
    // While it runs.
    pid_t process;
    int pipe;
    int64_t deadline;
} command;

// The path of the program `name`, as a shell would find it, or NULL.
const char *command_find(arena *a, const char *name);

// Runs the commands, as many at once as processor_count says, with TMPDIR set to `directory`. Fails
// through the arena, having killed the rest, if one cannot start, outlasts the compile timeout, or
// the host interrupts.
void commands_run(arena *a, command *commands, int count, const char *directory);
