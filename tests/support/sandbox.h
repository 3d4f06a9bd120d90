// For tests that touch files and processes. Each test is a process of its own.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// A path inside a directory that is removed when the test ends. The last 16 results stay valid.
const char *sandbox_path(const char *name);
// Writes a file there, and returns its path.
const char *sandbox_file(const char *name, const void *bytes, size_t size);
const char *sandbox_script(const char *name, const char *body);
// The start of a file, as a string that lasts until the next call.
const char *file_text(const char *path);

// The files that match a shell pattern.
int count_files(const char *pattern);
int count_descriptors(void);
// Those whose line in /proc/self/maps contains `word`.
int count_mappings(const char *word);
int64_t resident_bytes(void);

// Runs `body` in a forked process, which succeeds if it returns true within a minute.
pid_t child_start(bool (*body)(void));
bool child_succeeded(pid_t child);
static inline bool in_child(bool (*body)(void)) { return child_succeeded(child_start(body)); }
// Makes permissions bind, as they do not for root: hands the sandbox to nobody, and becomes nobody.
bool drop_privileges(void);
