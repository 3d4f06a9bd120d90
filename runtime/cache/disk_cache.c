// An entry is one file: a header, the keys of its kernels, and their image. It is written under a
// private name and then given one hard link for each key, so readers need no lock, and a kernel is
// found again whichever kernels it was compiled with.
#include "runtime/cache/disk_cache.h"

#include "base/integer.h"
#include "runtime/host/file.h"
#include "runtime/host/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    KEY_DIGITS = 32,
    MAX_ENTRY_BYTES = 1 << 28,
    ABANDONED_SECONDS = 600, // a partial file of this age has lost its writer
};

static const char format[8] = "fritkc2";
static const char entry_suffix[] = ".kernel", partial_suffix[] = ".partial";
static const char inner_name[] = "frit-private";

typedef struct header {
    digest checksum; // of all that follows it
    char format[sizeof format];
    uint64_t maker, key_count;
    digest keys[];
} header;

typedef struct file_name {
    char text[KEY_DIGITS + 16];
} file_name;

static file_name name_of(digest key, const char *suffix) {
    file_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "%s", key.high64,
                   key.low64, suffix);
    return name;
}

static bool is_named(const char *name, const char *suffix) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strcmp(name + KEY_DIGITS, suffix) == 0;
}

static digest checksum_of(const header *h, size_t bytes) {
    return XXH3_128bits(h->format, bytes - sizeof h->checksum);
}

// Whoever can write an entry can run code in this process.
static bool is_private(int descriptor, struct stat *about) {
    return fstat(descriptor, about) == 0 && about->st_uid == geteuid() &&
           !(about->st_mode & (S_IWGRP | S_IWOTH));
}

static bool make_directories(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0700) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

static int open_directory(arena *a, int parent, const char *path, int flags) {
    int directory = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    if (directory >= 0)
        arena_close_later(a, directory);
    return directory;
}

// Without a cache every run compiles again, and its user would be left to wonder why.
static int refuse(const char *path, const char *reason) {
    static const char *_Atomic told; // a setting's string has one address for good
    if (atomic_exchange(&told, path) != path)
        (void)fprintf(stderr,
                      "frit: not using the kernel cache %s: %s. Set FRIT_CACHE_DIR to a directory "
                      "of your own, or to \"\" for no cache.\n",
                      path, reason);
    return -1;
}

// Under a umask of 002 the user's own directories can be written by their group. The entries then
// go in a private directory inside, which the group can move away but cannot write.
static int open_inner(arena *a, int outer, const char *path) {
    mkdirat(outer, inner_name, 0700);
    int inner = open_directory(a, outer, inner_name, O_NOFOLLOW);
    struct stat about;
    return is_private(inner, &about)
               ? inner
               : refuse(path, arena_printf(a,
                                           "its group can write it, and %s inside it is not a "
                                           "directory that only you can write",
                                           inner_name));
}

int disk_cache_open(arena *a) {
    const char *path = frit_get_cache_dir();
    if (!*path)
        return -1;
    if (access(path, F_OK) != 0 && !make_directories((char *)arena_printf(a, "%s/", path)))
        return refuse(path, strerror(errno));
    int directory = open_directory(a, AT_FDCWD, path, 0);
    struct stat about;
    if (directory < 0 || fstat(directory, &about) != 0)
        return refuse(path, strerror(errno));
    if (about.st_uid != geteuid())
        return refuse(path, "another user owns it");
    if (about.st_mode & S_IWOTH)
        return refuse(path, "every user can write it");
    return about.st_mode & S_IWGRP ? open_inner(a, directory, path) : directory;
}

// The contents of a trusted file, which is marked as just used; or NULL.
static const header *read_entry(arena *a, int directory, const char *name, size_t bytes) {
    header *h = arena_alloc(a, bytes, 1);
    int descriptor = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat about;
    bool read = is_private(descriptor, &about) && read_all(descriptor, h, bytes);
    futimens(descriptor, NULL);
    close(descriptor);
    return read ? h : NULL;
}

static bool unpack(const header *h, size_t bytes, digest key, build *b) {
    if (!h || bytes < sizeof *h || !XXH128_isEqual(h->checksum, checksum_of(h, bytes)) ||
        memcmp(h->format, format, sizeof format) != 0 ||
        h->key_count > (bytes - sizeof *h) / sizeof key)
        return false;
    b->image = h->keys + h->key_count;
    b->image_bytes = bytes - sizeof *h - h->key_count * sizeof key;
    for (uint64_t i = 0; i < h->key_count; i++)
        if (XXH128_isEqual(h->keys[i], key))
            return true;
    return false;
}

bool disk_cache_find(arena *a, int directory, digest key, build *b) {
    file_name name = name_of(key, entry_suffix);
    struct stat about;
    if (directory < 0 || fstatat(directory, name.text, &about, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    const header *h = about.st_size <= MAX_ENTRY_BYTES
                          ? read_entry(a, directory, name.text, about.st_size)
                          : NULL;
    if (unpack(h, about.st_size, key, b))
        return !b->maker || b->maker == h->maker;
    unlinkat(directory, name.text, 0);
    return false;
}

typedef struct listed {
    file_name name;
    int64_t used, bytes; // its share, if it has several names
} listed;

typedef VEC(listed) listing;

static int oldest_first(const void *a, const void *b) {
    const listed *left = a, *right = b;
    return (left->used > right->used) - (left->used < right->used);
}

static void close_stream(void *stream) { closedir(stream); }

// The cache's own files and nothing else, after removing those that a dead writer left.
static listing list_entries(arena *a, int directory) {
    listing files = {0};
    int descriptor = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fdopendir(descriptor);
    if (!stream) {
        close(descriptor);
        return files;
    }
    arena_defer(a, close_stream, stream);
    for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream)) {
        bool partial = is_named(entry->d_name, partial_suffix);
        struct stat about;
        if (!(partial || is_named(entry->d_name, entry_suffix)) ||
            fstatat(directory, entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (partial && about.st_mtime < time(NULL) - ABANDONED_SECONDS) {
            unlinkat(directory, entry->d_name, 0);
            continue;
        }
        listed file = {.used = about.st_mtime * 1000000 + about.st_mtim.tv_nsec / 1000,
                       .bytes = ceil_div(about.st_size, max64((int64_t)about.st_nlink, 1))};
        strcpy(file.name.text, entry->d_name);
        vec_push(a, &files, file);
    }
    return files;
}

// Returns the bytes left, which are well under the limit if it had been passed.
static int64_t evict(arena *a, int directory, int64_t limit) {
    listing files = list_entries(a, directory);
    int64_t total = 0;
    vec_each (file, &files)
        total += file->bytes;
    if (total <= limit)
        return total;
    qsort(files.at, files.count, sizeof *files.at, oldest_first);
    // The names of one file are neighbours now, and its space is free only when all have gone.
    for (int i = 0;
         i < files.count && (total > limit - limit / 8 || files.at[i].used == files.at[i - 1].used);
         i++) {
        unlinkat(directory, files.at[i].name.text, 0);
        total -= files.at[i].bytes;
    }
    return total;
}

// Listing a large cache takes as long as a compile, so it is done again only once this process has
// used a small part of the room that it last saw, leaving the rest to other processes.
static void keep_within_limit(arena *a, int directory, int64_t added) {
    static _Atomic int64_t allowance, allowed_limit;
    static const char *_Atomic allowed_path;
    int64_t limit = frit_get_cache_limit();
    if (atomic_fetch_sub(&allowance, added) > added && limit == allowed_limit &&
        frit_get_cache_dir() == allowed_path)
        return;
    allowance = (limit - evict(a, directory, limit)) / 16;
    allowed_limit = limit;
    allowed_path = frit_get_cache_dir();
}

static void publish(int directory, const header *h, size_t bytes) {
    file_name partial = name_of((digest){unique_number(), h->checksum.low64}, partial_suffix);
    int descriptor = openat(directory, partial.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    bool written = write_all(descriptor, h, bytes);
    if (close(descriptor) == 0 && written) {
        for (uint64_t i = 1; i < h->key_count; i++) {
            file_name name = name_of(h->keys[i], entry_suffix);
            unlinkat(directory, name.text, 0);
            linkat(directory, partial.text, directory, name.text, 0);
        }
        renameat(directory, partial.text, directory, name_of(h->keys[0], entry_suffix).text);
    }
    unlinkat(directory, partial.text, 0);
}

void disk_cache_store(arena *a, int directory, const digest *keys, int count, const build *b) {
    if (directory < 0)
        return;
    size_t bytes = sizeof(header) + count * sizeof *keys + b->image_bytes;
    header *h = arena_alloc(a, bytes, 1);
    memcpy(h->format, format, sizeof format);
    h->maker = b->maker;
    h->key_count = count;
    memcpy(h->keys, keys, count * sizeof *keys);
    memcpy(h->keys + count, b->image, b->image_bytes);
    h->checksum = checksum_of(h, bytes);
    if ((int64_t)bytes <= frit_get_cache_limit())
        publish(directory, h, bytes);
    keep_within_limit(a, directory, (int64_t)bytes);
}
