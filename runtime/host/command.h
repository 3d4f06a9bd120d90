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

typedef struct command_set command_set;

// Starts running the commands, `most` at a time, with TMPDIR set to `directory`. Freeing the arena
// kills those that still run. Both functions fail through the arena if a command cannot start or
// outlasts the compile timeout.
command_set *commands_start(arena *a, command *commands, int count, const char *directory,
                            int most);
// Collects those that have ended, starts others, and returns whether all are done. With `wait` it
// goes on until they are, and fails if the host interrupts.
bool commands_finish(command_set *s, bool wait);
