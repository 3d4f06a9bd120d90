// A file is replaced by writing a new one beside it and renaming that over it, so a reader, a crash
// or a full disk sees the old contents or the new and never a mixture.
#include "runtime/host/file.h"

#include "base/map.h"
#include "runtime/host/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool read_all(int descriptor, void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t moved = read(descriptor, (char *)data + done, bytes - done);
        if (moved == 0)
            errno = ENODATA;
        if (moved <= 0 && errno != EINTR)
            return false;
        done += moved > 0 ? moved : 0;
    }
    return true;
}

bool write_all(int descriptor, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t moved = write(descriptor, (const char *)data + done, bytes - done);
        if (moved < 0 && errno != EINTR)
            return false;
        done += moved > 0 ? moved : 0;
    }
    return true;
}

static void close_descriptor(void *number) { close((int)(intptr_t)number); }

void arena_close_later(arena *a, int descriptor) {
    arena_defer(a, close_descriptor, (void *)(intptr_t)descriptor);
}

uint64_t unique_number(void) { return hash_mix(hash_mix(0, clock_now()), syscall(SYS_gettid)); }

// Closes the descriptor whatever happens, keeping the errno of the first failure.
static bool finish(int descriptor, bool written) {
    int cause = errno;
    if (close(descriptor) != 0 && written)
        return false;
    errno = cause;
    return written;
}

static bool replace(const char *path, const struct stat *old, bool (*write)(int, void *),
                    void *context) {
    const char *slash = strrchr(path, '/');
    char partial[PATH_MAX + 32];
    (void)snprintf(partial, sizeof partial, "%.*s.frit-%016" PRIx64,
                   slash ? (int)(slash + 1 - path) : 0, path, unique_number());
    int descriptor = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (descriptor < 0)
        return false;
    if (old)
        fchmod(descriptor, old->st_mode & 0777);
    if (finish(descriptor, write(descriptor, context) && fsync(descriptor) == 0) &&
        rename(partial, path) == 0)
        return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

// A pipe or a device has no old contents to protect, and must not be renamed over.
static bool stream(const char *path, bool (*write)(int, void *), void *context) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor >= 0 && finish(descriptor, write(descriptor, context));
}

static bool save(const char *path, bool (*write)(int, void *), void *context) {
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT && replace(path, NULL, write, context);
    if (!S_ISREG(old.st_mode))
        return stream(path, write, context);
    char resolved[PATH_MAX]; // a symbolic link stays, and what it points to is replaced
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 && realpath(path, resolved) &&
           replace(resolved, &old, write, context);
}

frit_status file_replace(const char *path, bool (*write)(int descriptor, void *context),
                         void *context) {
    if (save(path, write, context))
        return FRIT_OK;
    if (errno == ECANCELED)
        return FRIT_ERROR_FILE;
    return fail(errno == ENOMEM ? FRIT_ERROR_MEMORY : FRIT_ERROR_FILE, "cannot write %s: %m", path);
}
