// A file is read at offsets, straight into the memory that will keep the bytes. A pipe has no
// offsets, so it is first emptied into a file in memory.
#include "tensor/io/contents.h"

#include "base/integer.h"
#include "runtime/host/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 16 };

static int owned(arena *a, int descriptor) {
    if (descriptor < 0)
        arena_fail(a, FRIT_ERROR_FILE, "cannot open the file: %m");
    arena_close_later(a, descriptor);
    return descriptor;
}

static _Noreturn void cannot_read(arena *a) {
    arena_fail(a, FRIT_ERROR_FILE, "cannot read the file: %m");
}

static struct stat status_of(arena *a, int descriptor) {
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        cannot_read(a);
    return about;
}

static int drain(arena *a, int from) {
    int to = owned(a, memfd_create("frit", MFD_CLOEXEC));
    char *piece = arena_alloc(a, PIPE_BYTES, 1);
    for (ssize_t count = 0; (count = read(from, piece, PIPE_BYTES)) != 0;)
        if (count < 0 ? errno != EINTR : !write_all(to, piece, count))
            cannot_read(a);
    return to;
}

const contents *contents_open(arena *a, const char *path) {
    int descriptor = owned(a, open(path, O_RDONLY | O_CLOEXEC));
    mode_t mode = status_of(a, descriptor).st_mode;
    if (S_ISDIR(mode)) {
        errno = EISDIR;
        cannot_read(a);
    }
    if (S_ISFIFO(mode))
        descriptor = drain(a, descriptor);
    else if (!S_ISREG(mode))
        MALFORMED(a, "it is a device, not a file");
    struct stat about = status_of(a, descriptor);
    contents *c = NEW(a, contents);
    *c = (contents){arena_printf(a, "%s", path), descriptor, about.st_size, about.st_mtim};
    return c;
}

void contents_require_unchanged(arena *a, const contents *c) {
    struct stat now = status_of(a, c->descriptor);
    if (now.st_size != c->size || now.st_mtim.tv_sec != c->modified.tv_sec ||
        now.st_mtim.tv_nsec != c->modified.tv_nsec)
        MALFORMED(a, "the file was rewritten while it was open");
}

static void require_inside(arena *a, const contents *c, int64_t offset, int64_t bytes) {
    if (offset < 0 || bytes < 0 || bytes > c->size - offset)
        MALFORMED(a,
                  "the file is truncated: it has %" PRId64 " bytes, and %" PRId64
                  " are needed from byte %" PRId64,
                  c->size, bytes, offset);
}

void contents_read(arena *a, const contents *c, int64_t offset, void *to, int64_t bytes) {
    require_inside(a, c, offset, bytes);
    for (int64_t done = 0; done < bytes;) {
        ssize_t moved = pread(c->descriptor, (char *)to + done, bytes - done, offset + done);
        if (moved == 0)
            MALFORMED(a, "the file was rewritten while it was open");
        if (moved < 0 && errno != EINTR)
            cannot_read(a);
        done += max64(moved, 0);
    }
}

const char *contents_copy(arena *a, const contents *c, int64_t offset, int64_t bytes) {
    require_inside(a, c, offset, bytes);
    char *copy = arena_alloc(a, bytes + 1, 1);
    contents_read(a, c, offset, copy, bytes);
    return copy;
}

void concerning(arena *a, const char *subject, void (*work)(arena *a, void *context),
                void *context) {
    frit_status status = arena_try(a, work, context);
    if (status != FRIT_OK)
        arena_fail(a, status, "%s: %s", subject, error_message());
}

uint64_t read_little_endian(const char *bytes, int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    return value;
}

void append_little_endian(text *out, uint64_t value, int size) {
    for (int i = 0; i < size; i++)
        text_append(out, &(char){(char)(value >> 8 * i)}, 1);
}
