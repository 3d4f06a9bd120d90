// What holds for files of every format: independence, mapping, names, and being told apart.
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_TEST(name) TEST_IN(MODE_REFERENCE, file, name)

static const struct {
    const char *file, *format, *tensor;
    bool compress;
} kinds[] = {
    {"a.npy", "npy", ""},
    {"a.safetensors", "safetensors", "w"},
    {"a.npz", "npz", "w"},
    {"b.NPZ", "npz", "w", true},
};

enum { KINDS = sizeof kinds / sizeof *kinds };

static frit_status save_kind(int kind, frit_tensor t) {
    return frit_save(sandbox_path(kinds[kind].file), &(frit_named){"w", t}, 1,
                     &(frit_save_options){.compress = kinds[kind].compress});
}

static frit_file *open_kind(int kind, bool mmap) {
    frit_file *file = NULL;
    EXPECT_OK(frit_file_open(sandbox_path(kinds[kind].file), &(frit_file_options){mmap}, &file));
    return file;
}

static frit_tensor load_kind(int kind, bool mmap) {
    frit_file *file = open_kind(kind, mmap);
    frit_tensor t = frit_file_get(file, kinds[kind].tensor);
    frit_file_close(file);
    return t;
}

static frit_status open_status(const char *path) {
    frit_file *file = NULL;
    frit_status status = frit_file_open(path, NULL, &file);
    frit_file_close(file);
    return status;
}

MODES_TEST(file, loaded_tensor_outlives_a_rewrite_in_place) {
    frit_tensor original = counting(FRIT_DIMS(100000), FRIT_F32);
    for (int kind = 0; kind < KINDS; kind++) {
        EXPECT_OK(save_kind(kind, original));
        frit_tensor loaded = load_kind(kind, false);
        cr_assert_eq(truncate(sandbox_path(kinds[kind].file), 0), 0);
        EXPECT_SAME(loaded, original, 0);
    }
}

FILE_TEST(file_rewritten_between_opening_and_reading_is_an_error) {
    for (int kind = 0; kind < KINDS; kind++) {
        const char *path = sandbox_path(kinds[kind].file);
        EXPECT_OK(save_kind(kind, F32S(1, 2)));
        frit_file *replaced = open_kind(kind, false);
        EXPECT_OK(save_kind(kind, F32S(3, 4)));
        frit_file *rewritten = open_kind(kind, false);
        cr_assert_eq(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
        EXPECT_VALUES(frit_file_get(replaced, kinds[kind].tensor), 1, 2);
        EXPECT_ERROR(frit_file_get(rewritten, kinds[kind].tensor), FRIT_ERROR_FILE, "rewritten");
        frit_file_close(replaced);
        frit_file_close(rewritten);
    }
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, file, only_a_caller_who_asks_gets_a_mapping) {
    frit_tensor original = counting(FRIT_DIMS(100000), FRIT_F32);
    for (int i = 0; i < 2 * KINDS; i++) {
        int kind = i / 2, descriptors = count_descriptors();
        bool mmap = i % 2;
        EXPECT_OK(save_kind(kind, original));
        frit_scope scope = frit_scope_begin();
        frit_tensor kept = load_kind(kind, mmap), written = load_kind(kind, mmap);
        cr_expect_eq(count_descriptors(), descriptors);
        cr_expect_eq(count_mappings(sandbox_path(kinds[kind].file)) > 0,
                     mmap && !kinds[kind].compress && frit_get_device().type != FRIT_CUDA);
        EXPECT_OK(frit_realize(frit_add_(written, written)));
        EXPECT_SAME(load_kind(kind, false), original, 0);
        EXPECT_OK(save_kind(kind, written));
        EXPECT_SAME(kept, original, 0);
        frit_scope_end(scope);
        cr_expect_eq(count_mappings(sandbox_path(kinds[kind].file)), 0);
    }
}

FILE_TEST(format_follows_the_extension_and_is_known_under_any_name) {
    for (int kind = 0; kind < KINDS; kind++) {
        EXPECT_OK(save_kind(kind, F32S(1, 2)));
        cr_assert_eq(rename(sandbox_path(kinds[kind].file), sandbox_path("model.pt")), 0);
        frit_file *file = NULL;
        EXPECT_OK(frit_file_open(sandbox_path("model.pt"), NULL, &file));
        cr_expect_str_eq(frit_file_format(file), kinds[kind].format);
        EXPECT_VALUES(frit_file_get(file, kinds[kind].tensor), 1, 2);
        frit_file_close(file);
    }
}

FILE_TEST(name_that_promises_another_format_is_refused) {
    frit_named w[] = {{"w", F32S(1)}, {"b", F32S(2)}};
    const char *names[] = {"a.pt", "a.PTH", "a.bin", "a.ckpt", "a.gguf", "a.json", "a.npy.gz"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        EXPECT_FAILURE(frit_save(sandbox_path(names[i]), w, 1, NULL), FRIT_ERROR_ARGUMENT,
                       "does not write");
        EXPECT_FAILURE(frit_check_save_extension(names[i]), FRIT_ERROR_ARGUMENT, names[i]);
    }
    EXPECT_FAILURE(frit_save_npy(sandbox_path("a.npz"), w->tensor), FRIT_ERROR_ARGUMENT,
                   "would be .npy");
    EXPECT_FAILURE(frit_save_safetensors(sandbox_path("a.npy"), w, 1, NULL, NULL, 0),
                   FRIT_ERROR_ARGUMENT, "would be .safetensors");
    EXPECT_FAILURE(frit_save(sandbox_path("a.npy"), w, 2, NULL), FRIT_ERROR_ARGUMENT, "one tensor");
    EXPECT_FAILURE(frit_save(sandbox_path("a"), w, 2, &(frit_save_options){.compress = true}),
                   FRIT_ERROR_ARGUMENT, "use .npz");
    cr_expect_eq(count_files(sandbox_path("*")) + count_files(sandbox_path(".frit*")), 0);
    EXPECT_OK(frit_check_save_extension("run.pt/step.100"));
}

FILE_TEST(full_disk_leaves_the_old_file_and_nothing_else) {
    frit_tensor large = frit_rand(FRIT_DIMS(1000), FRIT_F32);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    (void)signal(SIGXFSZ, SIG_IGN);
    for (int kind = 0; kind < KINDS; kind++) {
        EXPECT_OK(save_kind(kind, F32S(1, 2)));
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
        frit_status status = save_kind(kind, large);
        setrlimit(RLIMIT_FSIZE, &before);
        cr_expect(status == FRIT_ERROR_FILE && frit_last_errno() == EFBIG);
        EXPECT_VALUES(load_kind(kind, false), 1, 2);
    }
    cr_expect_eq(count_files(sandbox_path(".frit*")), 0);
}

FILE_TEST(errno_is_that_of_the_last_failure) {
    EXPECT_FAILURE(open_status(sandbox_path("absent")), FRIT_ERROR_FILE, "absent");
    cr_expect_eq(frit_last_errno(), ENOENT);
    EXPECT_FAILURE(open_status(sandbox_path("")), FRIT_ERROR_FILE, "directory");
    cr_expect_eq(frit_last_errno(), EISDIR);
    EXPECT_FAILURE(open_status(sandbox_file("empty", "", 0)), FRIT_ERROR_FILE, "empty");
    cr_expect_eq(frit_last_errno(), 0);
}

FILE_TEST(files_that_are_not_tensors_say_what_they_are) {
    const char *cases[][2] = {
        {"version https://git-lfs.example/spec/v1\noid sha256:00\nsize 9\n", "`git lfs pull`"},
        {"\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "PyTorch pickle"},
        {"\x80\4}.", "Python pickle"},
        {"<!doctype html>", "web page"},
        {"{\"n_layer\": 12}", "no weight_map"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *path = sandbox_file("model.safetensors", cases[i][0], strlen(cases[i][0]));
        EXPECT_FAILURE(open_status(path), FRIT_ERROR_FILE, cases[i][1]);
    }
}

// .npz

MODES_TEST(file, npz_keeps_names_order_and_metadata) {
    frit_named tensors[] = {{"z/é", frit_transpose(counting(FRIT_DIMS(2, 3), FRIT_I16), 0, 1)},
                            {"a.npy", counting(FRIT_DIMS(0, 2), FRIT_F64)},
                            {"", counting(FRIT_NO_DIMS, FRIT_BOOL)}};
    const char *strings[] = {"a \"b\"\n"};
    for (int compress = 0; compress < 2; compress++) {
        EXPECT_OK(frit_save(sandbox_path("a.npz"), tensors, 3,
                            &(frit_save_options){strings, strings, 1, compress}));
        frit_file *file = open_kind(2, false);
        cr_expect_eq(frit_file_count(file), 3);
        cr_expect_str_eq(frit_file_metadata(file, strings[0]), strings[0]);
        for (int i = 0; i < 3; i++)
            EXPECT_SAME(frit_file_get(file, frit_file_name(file, i)), tensors[i].tensor, 0);
        frit_file_close(file);
    }
}

FILE_TEST(npz_with_any_byte_changed_is_an_error_or_has_the_same_values) {
    for (int kind = 2; kind < KINDS; kind++) {
        EXPECT_OK(save_kind(kind, F32S(1, 2)));
        int descriptor = open(sandbox_path(kinds[kind].file), O_RDWR), refused = 0;
        char byte = 0;
        for (int at = 0; pread(descriptor, &byte, 1, at) == 1; at++) {
            cr_assert_eq(pwrite(descriptor, &(char){(char)(byte ^ 4)}, 1, at), 1);
            frit_file *file = NULL;
            frit_file_open(sandbox_path(kinds[kind].file), NULL, &file);
            frit_tensor t = frit_file_get(file, "w");
            if (frit_check(t) == FRIT_OK)
                EXPECT_VALUES(t, 1, 2);
            else
                refused++;
            frit_file_close(file);
            cr_assert_eq(pwrite(descriptor, &byte, 1, at), 1);
        }
        cr_expect_gt(refused, 100);
        for (off_t size = lseek(descriptor, -1, SEEK_END); size > 0; size--) {
            cr_assert_eq(ftruncate(descriptor, size), 0);
            EXPECT_FAILURE(open_status(sandbox_path(kinds[kind].file)), FRIT_ERROR_FILE,
                           "truncated");
        }
        close(descriptor);
    }
}

// Sharded checkpoints.

static const char *index_of(const char *json) {
    return sandbox_file("snapshot/model.safetensors.index.json", json, strlen(json));
}

// As in the Hugging Face cache, each shard is a link out of its folder.
static void make_shards(void) {
    cr_assert_eq(mkdir(sandbox_path("snapshot"), 0777), 0);
    EXPECT_OK(
        frit_save(sandbox_path("blob1"), (frit_named[]){{"a", F32S(1)}, {"c", F32S(3)}}, 2, NULL));
    EXPECT_OK(frit_save(sandbox_path("blob2"), &(frit_named){"b", I64S(2)}, 1, NULL));
    cr_assert_eq(symlink("../blob1", sandbox_path("snapshot/one")), 0);
    cr_assert_eq(symlink("../blob2", sandbox_path("snapshot/two..")), 0);
}

FILE_TEST(index_opens_its_shards_through_links) {
    make_shards();
    const char *index =
        index_of("\xef\xbb\xbf{\r\n \"metadata\": {\"total_size\": 9007199254740993},"
                 "\"weight_map\": {\"c\": \"one\", \"b\": \"two..\", \"a\": \"one\"}}");
    cr_assert_eq(rename(index, sandbox_path("blob3")), 0);
    cr_assert_eq(symlink("../blob3", index), 0);
    int descriptors = count_descriptors();
    frit_file *file = NULL;
    EXPECT_OK(frit_file_open(index, NULL, &file));
    cr_expect_eq(count_descriptors(), descriptors + 3);
    cr_expect_str_eq(frit_file_name(file, 0), "c");
    cr_expect_str_eq(frit_file_metadata(file, "total_size"), "9007199254740993");
    EXPECT_VALUES(frit_file_get(file, "a"), 1);
    EXPECT_VALUES(frit_file_get(file, "b"), 2);
    EXPECT_VALUES(frit_file_get(file, "c"), 3);
    frit_file_close(file);
    cr_expect_eq(count_descriptors(), descriptors);
}

FILE_TEST(index_that_does_not_fit_its_folder_is_refused) {
    make_shards();
    const char *cases[][2] = {
        {"\"a\": \"../blob1\"", "outside the index's folder"},
        {"\"a\": \"x/../../blob1\"", "outside"},
        {"\"a\": \"\\u002e./blob1\"", "outside"},
        {"\"a\": \"/blob1\"", "outside"},
        {"\"a\": \"three\"", "snapshot/three: cannot open"},
        {"\"b\": \"one\"", "puts tensor \"b\" in"},
        {"\"a\": \"one\", \"a\": \"one\"", "duplicate key \"a\""},
        {"\"a\": \"model.safetensors.index.json\"", "another index"},
        {"\"a\": 1", "the index is malformed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char json[128];
        (void)snprintf(json, sizeof json, "{\"weight_map\": {%s}}", cases[i][0]);
        EXPECT_FAILURE(open_status(index_of(json)), FRIT_ERROR_FILE, cases[i][1]);
    }
    const char *index = index_of("{\"weight_map\": {}}");
    cr_assert_eq(truncate(index, 100000001), 0);
    EXPECT_FAILURE(open_status(index), FRIT_ERROR_LIMIT, "the limit is 100000000");
}

MODES_TEST(file, saved_random_state_repeats_the_draws) {
    frit_manual_seed(UINT64_MAX);
    frit_rand(FRIT_DIMS(3), FRIT_F32);
    EXPECT_OK(save_kind(1, frit_get_rng_state()));
    frit_tensor next = frit_rand(FRIT_DIMS(8), FRIT_F32);
    frit_manual_seed(1);
    EXPECT_OK(frit_set_rng_state(load_kind(1, false)));
    EXPECT_SAME(frit_rand(FRIT_DIMS(8), FRIT_F32), next, 0);
    EXPECT_FAILURE(frit_set_rng_state(F32S(1, 2)), FRIT_ERROR_ARGUMENT, "not f32[2]");
    frit_scope trace = frit_trace_begin();
    EXPECT_ERROR(frit_get_rng_state(), FRIT_ERROR_ARGUMENT, "outside a compiled function");
    frit_scope_end(trace);
}
