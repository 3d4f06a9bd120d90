// Kernels become a shared object in a temporary directory, which is read into memory and removed.
// Images are only ever loaded from memory: so what runs is what was checksummed, no file system has
// to allow execution, and nothing that later happens to a file can reach running code.
#include "runtime/cpu/compiler.h"

#include "base/integer.h"
#include "codegen/c/c.h"
#include "runtime/cpu/threads.h"
#include "runtime/host/command.h"
#include "runtime/host/file.h"
#include "runtime/host/process.h"
#include "runtime/host/quota.h"
#include "runtime/host/settings.h"

#include <dirent.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef VEC(const char *) string_vec;

static const char *compiler_path(arena *a) {
    const char *name = frit_get_compiler(), *path = command_find(a, name);
    if (!path)
        arena_fail(a, FRIT_ERROR_COMPILER,
                   "cannot find the C compiler \"%s\": install gcc or clang, name one (without "
                   "flags) in FRIT_CC, or use FRIT_COMPILE=adaptive",
                   name);
    return path;
}

// The command line without its files. Kernels find memcpy and its kin in the host.
static string_vec command_line(arena *a, const char *compiler, const target *t) {
    static const char *const shared_object[] = {"-shared", "-fPIC", "-nostdlib", "-pipe",
                                                "-Wl,-z,noseparate-code"};
    string_vec words = {0};
    vec_push(a, &words, compiler);
    for (const char *const *flag = c_flags(t); *flag; flag++)
        vec_push(a, &words, *flag);
    for (int i = 0; i < COUNT_OF(shared_object); i++)
        vec_push(a, &words, shared_object[i]);
    return words;
}

digest compiler_identify(arena *a, const target *t) {
    string_vec words = command_line(a, "", t);
    text identity = {.arena = a};
    text_printf(&identity, "%d %d", KERNEL_ABI_VERSION, t->isa);
    vec_each (word, &words)
        text_printf(&identity, " %s", *word);
    return XXH3_128bits(identity.data, identity.length);
}

// A compiler is known by its file, because asking for its version would be most of a warm start.
uint64_t compiler_maker(arena *a) {
    const char *path = command_find(a, frit_get_compiler());
    struct stat about;
    if (!path || stat(path, &about) != 0)
        return 0;
    const int64_t version[] = {about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
    return XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(version, sizeof version)) | 1;
}

// Lists the directory into the stack, since this also runs when there is no memory.
static void remove_directory(void *path) {
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size = 0;
         (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;)
        for (char *at = entries; at < entries + size; at += ((struct dirent64 *)at)->d_reclen)
            unlinkat(directory, ((struct dirent64 *)at)->d_name, 0);
    close(directory);
    rmdir(path);
}

static const char *temporary_directory(arena *a) {
    const char *parent = secure_getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *path = (char *)arena_printf(a, "%s%s/frit-XXXXXX", *parent == '/' ? "" : "./", parent);
    if (!mkdtemp(path))
        arena_fail(a, FRIT_ERROR_COMPILER,
                   "cannot make a directory for the compiler in %s (TMPDIR): %m", parent);
    arena_defer(a, remove_directory, path);
    return path;
}

static void write_source(arena *a, const char *path, const char *source) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    frit_status status =
        descriptor >= 0 && write_all(descriptor, source, strlen(source))
            ? FRIT_OK
            : fail(FRIT_ERROR_COMPILER, "cannot write %s for the compiler: %m", path);
    close(descriptor);
    arena_require(a, status);
}

// The section headers come last, so an image that has them all was not cut short.
static bool is_whole(const void *image, size_t bytes) {
    const Elf64_Ehdr *header = image;
    return bytes >= sizeof *header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_shoff <= bytes &&
           (size_t)header->e_shnum * header->e_shentsize <= bytes - header->e_shoff;
}

static bool read_image(arena *a, const char *path, build *b) {
    struct stat about;
    if (stat(path, &about) != 0)
        return false;
    void *image = arena_alloc(a, about.st_size, 1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool read = read_all(descriptor, image, about.st_size);
    close(descriptor);
    b->image = image;
    b->image_bytes = about.st_size;
    return read && is_whole(image, about.st_size);
}

static _Noreturn void report(arena *a, const command *c) {
    const char *how = WIFSIGNALED(c->status)
                          ? arena_printf(a, "was killed by signal %d", WTERMSIG(c->status))
                      : c->status ? arena_printf(a, "failed with status %d", WEXITSTATUS(c->status))
                                  : "made no shared object";
    arena_fail(a, FRIT_ERROR_COMPILER, "the compiler %s %s%s%s", c->arguments[0], how,
               *c->output ? ":\n" : "", c->output);
}

typedef struct compilation {
    arena *arena;
    build *builds;
    int count;
    const char **objects;
    command *commands;
    command_set *running;
} compilation;

void *compiler_start(arena *a, const target *t, build *builds, int count, int processors) {
    const char *compiler = compiler_path(a), *directory = temporary_directory(a);
    command *commands = NEW_ARRAY(a, command, count);
    const char **objects = NEW_ARRAY(a, const char *, count);
    for (int i = 0; i < count; i++) {
        const char *source = arena_printf(a, "%s/kernels%d.c", directory, i);
        write_source(a, source, builds[i].source);
        objects[i] = arena_printf(a, "%s/kernels%d.so", directory, i);
        string_vec words = command_line(a, compiler, t);
        const char *rest[] = {source, "-o", objects[i], t->isa == ISA_BASELINE ? "-lm" : NULL,
                              NULL};
        for (int w = 0; w < COUNT_OF(rest); w++)
            vec_push(a, &words, rest[w]);
        commands[i].arguments = words.at;
    }
    threads_make_room();
    command_set *running = commands_start(a, commands, count, directory, processors);
    return arena_copy(a, &(compilation){a, builds, count, objects, commands, running}, 1,
                      sizeof(compilation));
}

bool compiler_finish(void *running, bool wait) {
    const compilation *c = running;
    if (!commands_finish(c->running, wait))
        return false;
    for (int i = 0; i < c->count; i++)
        if (c->commands[i].status != 0 || !read_image(c->arena, c->objects[i], &c->builds[i]))
            report(c->arena, &c->commands[i]);
    return true;
}

void compiler_compile(arena *a, const target *t, build *builds, int count) {
    compiler_finish(compiler_start(a, t, builds, count, processor_count()), true);
}

// The loader hands back any library that it has loaded under the same name, and descriptors are
// reused, so each name also spells a serial number in harmless pieces: "/" for 0 and "./" for 1.
// The process is named by number because a debugger would read /proc/self as its own.
static void name_descriptor(char name[static 256], int descriptor) {
    static _Atomic uint64_t loads;
    char process[16] = "";
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        strcpy(process, "self");
    char *end = name + sprintf(name, "/proc/%s/fd/", process);
    for (uint64_t serial = ++loads; serial; serial /= 2)
        end = stpcpy(end, serial % 2 ? "./" : "/");
    (void)sprintf(end, "%d", descriptor);
}

static frit_status load_descriptor(int descriptor, void **module) {
    char name[256];
    name_descriptor(name, descriptor);
    lock_take(LOCK_LOADER);
    *module = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    lock_drop(LOCK_LOADER);
    return *module ? FRIT_OK
                   : fail(FRIT_ERROR_COMPILER, "cannot load compiled kernels: %s", dlerror());
}

frit_status compiler_load(int index, const void *image, size_t bytes, void **module) {
    (void)index;
    int descriptor = memfd_create("frit-kernels", MFD_CLOEXEC);
    frit_status status = descriptor >= 0 && write_all(descriptor, image, bytes)
                             ? load_descriptor(descriptor, module)
                             : fail(FRIT_ERROR_COMPILER, "cannot load compiled kernels: %m");
    close(descriptor);
    return status;
}

frit_status compiler_find(int index, void *module, const char *symbol, void **entry) {
    (void)index;
    *entry = dlsym(module, symbol);
    return *entry ? FRIT_OK
                  : fail(FRIT_ERROR_COMPILER, "the compiler left out a kernel: %s", dlerror());
}

void compiler_unload(int index, void *module) {
    (void)index;
    lock_take(LOCK_LOADER);
    dlclose(module);
    lock_drop(LOCK_LOADER);
}
