// .npy files, as NumPy and others write them, and as they get damaged.
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_TEST(name) TEST_IN(MODE_REFERENCE, npy, name)
#define HEADER(descr, order, shape)                                                                \
    "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static const char *npy_file(int version, const char *header, const void *data, size_t size) {
    size_t start = version == 1 ? 10 : 12, length = strlen(header);
    char *bytes = calloc(1, start + length + size + 1);
    (void)sprintf(bytes, "\x93NUMPY%c%c%c%c", version, 0, (int)length % 256, (int)length / 256);
    memcpy(stpcpy(bytes + start, header), data, size);
    const char *path = sandbox_file("a.npy", bytes, start + length + size);
    free(bytes);
    return path;
}

static frit_tensor load(const char *header, const void *data, size_t size) {
    return frit_load_npy(npy_file(1, header, data, size));
}

MODES_TEST(npy, saved_tensors_load_equal_in_every_dtype_and_shape) {
    const frit_dims shapes[] = {FRIT_NO_DIMS, FRIT_DIMS(5), FRIT_DIMS(2, 0, 3), FRIT_DIMS(2, 3, 4)};
    for (frit_dtype dtype = FRIT_BOOL; dtype <= FRIT_F64; dtype++)
        for (int i = 0; i < 4 && dtype != FRIT_BF16; i++) {
            frit_tensor t = counting(shapes[i], dtype);
            EXPECT_OK(frit_save_npy(sandbox_path("a.npy"), t));
            EXPECT_SAME(frit_load_npy(sandbox_path("a.npy")), t, 0);
        }
    EXPECT_FAILURE(frit_save_npy(sandbox_path("a.npy"), VECTOR(FRIT_BF16, 1)), FRIT_ERROR_ARGUMENT,
                   "has no bf16");
}

MODES_TEST(npy, pending_and_strided_tensors_are_saved_row_major) {
    frit_tensor t = frit_transpose(frit_neg(counting(FRIT_DIMS(2, 3), FRIT_I16)), 0, 1);
    EXPECT_OK(frit_save_npy(sandbox_path("a.npy"), t));
    const char *bytes = file_text(sandbox_path("a.npy"));
    cr_expect_arr_eq(
        bytes, "\x93NUMPY\1\0\x76\0{'descr': '<i2', 'fortran_order': False, 'shape': (3, 2), } ",
        70);
    cr_expect_eq(bytes[127], '\n');
    cr_expect_arr_eq(bytes + 128, ((int16_t[]){0, -3, -1, -4, -2, -5}), 12);
}

FILE_TEST(tensor_larger_than_a_piece_is_saved_whole) {
    frit_tensor t = frit_transpose(counting(FRIT_DIMS(3, 2, 400001), FRIT_I32), 0, 1);
    EXPECT_OK(frit_save_npy(sandbox_path("a.npy"), t));
    EXPECT_SAME(frit_load_npy(sandbox_path("a.npy")), t, 0);
}

FILE_TEST(every_version_and_spelling_loads) {
    const int16_t data[] = {1, 2, 3, 4, 5, 6};
    const char *headers[] = {
        HEADER("'<i2'", "False", "(2, 3)"),
        HEADER("u'=i2'", "False", "(2L, 3L,)"),
        "{\"shape\":(2,3),\"fortran_order\":False,\"descr\":\"i2\"}",
        " {\t'fortran_order' : False ,\r\n 'shape' : ( 2 , 3 ) , 'descr' : '<i2' }   \r\n",
    };
    for (int i = 0; i < 12; i++) {
        frit_tensor t = frit_load_npy(npy_file(1 + i % 3, headers[i / 3], data, sizeof data));
        EXPECT_SHAPE(t, 2, 3);
        EXPECT_VALUES(t, 1, 2, 3, 4, 5, 6);
    }
}

FILE_TEST(fortran_order_is_a_view_with_its_strides) {
    frit_tensor t = load(HEADER("'|u1'", "True", "(2, 3, 2)"), "\0\1\2\3\4\5\6\7\10\11\12\13", 12);
    EXPECT_DIMS(frit_strides(t), 1, 2, 6);
    EXPECT_VALUES(t, 0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11);
}

FILE_TEST(big_endian_numbers_and_odd_bools_are_mended) {
    EXPECT_VALUES(load(HEADER("'>i2'", "False", "(2,)"), "\1\2\xff\xfe", 4), 258, -2);
    EXPECT_VALUES(load(HEADER("'>f4'", "False", "()"), "\x3f\xc0\0\0", 4), 1.5);
    EXPECT_VALUES(load(HEADER("'>f8'", "False", "(1,)"), "\xc0\4\0\0\0\0\0\0", 8), -2.5);
    EXPECT_VALUES(frit_cast(load(HEADER("'|b1'", "False", "(3,)"), "\0\2\xff", 3), FRIT_U8), 0, 1,
                  1);
}

FILE_TEST(bad_headers_name_the_file_and_the_cause) {
    const char *cases[][2] = {
        {HEADER("'|O'", "False", "(1,)"), "a.npy: an array of objects is a pickle"},
        {HEADER("'<u8'", "False", "(1,)"), "no dtype for '<u8'"},
        {HEADER("[('a', '<f4')]", "False", "(1,)"), "records"},
        {HEADER("'<f4'", "0", "(1,)"), "expected True or False at byte 44"},
        {HEADER("'<f4'", "False", "(-1,)"), "not negative"},
        {HEADER("'<f4'", "False", "(1000000000000,)"), "is truncated: f32[1000000000000] needs"},
        {HEADER("'<f2'", "False", "(1,)"), "has trailing bytes"},
        {HEADER("'<f4'", "False", "(1,)") "x", "expected its end"},
        {"{'descr': '<f4', 'shape': (1,)}", "has no 'fortran_order'"},
        {"{'descr': '<f4', 'descr': '<f4'}", "duplicate key \"descr\""},
        {"{'kind': 1}", "unknown key 'kind'"},
        {"{'descr': '<f4", "malformed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_ERROR(load(cases[i][0], "abcd", 4), FRIT_ERROR_FILE, cases[i][1]);
    EXPECT_ERROR(load(HEADER("'<f4'", "False", "(4294967296, 0, 4294967296)"), "", 0),
                 FRIT_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(load(HEADER("'<f4'", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1)"), "abcd", 4),
                 FRIT_ERROR_LIMIT, "12 dimensions");
    EXPECT_ERROR(frit_load_npy(npy_file(4, "{}", "", 0)), FRIT_ERROR_FILE, "version 4.0");
}

FILE_TEST(file_cut_anywhere_is_an_error) {
    EXPECT_OK(frit_save_npy(sandbox_path("a.npy"), F32S(1, 2)));
    for (int size = 128 + 7; size >= 0; size--) {
        cr_assert_eq(truncate(sandbox_path("a.npy"), size), 0);
        EXPECT_ERROR(frit_load_npy(sandbox_path("a.npy")), FRIT_ERROR_FILE,
                     size ? "truncated" : "empty");
    }
}

FILE_TEST(other_things_are_told_apart) {
    EXPECT_ERROR(frit_load_npy(sandbox_path("absent")), FRIT_ERROR_FILE,
                 "absent: cannot open the file: No such");
    EXPECT_ERROR(frit_load_npy(sandbox_path("")), FRIT_ERROR_FILE, "directory");
    EXPECT_ERROR(frit_load_npy(sandbox_file("a.npz", "PK\3\4....", 8)), FRIT_ERROR_FILE,
                 "zip archive");
    EXPECT_ERROR(frit_load_npy(sandbox_file("a.csv", "1,2,3", 5)), FRIT_ERROR_FILE,
                 "not a .npy file");
    EXPECT_ERROR(frit_load_npy(NULL), FRIT_ERROR_ARGUMENT, "NULL");
}

FILE_TEST(pipes_are_written_and_read) {
    int ends[2];
    char names[2][32];
    cr_assert_eq(pipe(ends), 0);
    for (int i = 0; i < 2; i++)
        (void)snprintf(names[i], sizeof names[i], "/proc/self/fd/%d", ends[i]);
    EXPECT_OK(frit_save_npy(names[1], F32S(1, 2)));
    close(ends[1]);
    EXPECT_VALUES(frit_load_npy(names[0]), 1, 2);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, npy, writes_reach_neither_the_file_nor_a_second_load) {
    const char *path = sandbox_path("a.npy");
    frit_tensor original = counting(FRIT_DIMS(100000), FRIT_F32);
    EXPECT_OK(frit_save_npy(path, original));
    frit_tensor doubled = frit_load_npy(path), poked = frit_load_npy(path),
                kept = frit_load_npy(path);
    cr_expect_not(frit_is_shared(kept));
    EXPECT_OK(frit_realize(frit_add_(doubled, doubled)));
    if (frit_is_cpu(poked))
        *(float *)frit_data_ptr(poked) = -1;
    EXPECT_SAME(frit_load_npy(path), original, 0);
    EXPECT_OK(frit_save_npy(path, doubled));
    EXPECT_SAME(kept, original, 0);
    EXPECT_VALUES(frit_select(frit_load_npy(path), 0, -1), 199998);
}

FILE_TEST(failed_save_leaves_the_old_file_and_nothing_else) {
    EXPECT_OK(frit_save_npy(sandbox_path("a.npy"), F32S(1, 2)));
    EXPECT_FAILURE(frit_save_npy(sandbox_path("a.npy"), frit_gather(F32S(1), 0, I64S(5))),
                   FRIT_ERROR_INDEX, "5");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    (void)signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
    frit_status status = frit_save_npy(sandbox_path("a.npy"), counting(FRIT_DIMS(1000), FRIT_F32));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_FAILURE(status, FRIT_ERROR_FILE, "a.npy: File too large");
    EXPECT_VALUES(frit_load_npy(sandbox_path("a.npy")), 1, 2);
    cr_expect_eq(count_files(sandbox_path(".frit*")), 0);
}

FILE_TEST(saving_keeps_links_and_permissions) {
    cr_assert_eq(chmod(sandbox_file("real", "", 0), 0640), 0);
    cr_assert_eq(symlink("real", sandbox_path("link")), 0);
    EXPECT_OK(frit_save_npy(sandbox_path("link"), F32S(3)));
    EXPECT_VALUES(frit_load_npy(sandbox_path("real")), 3);
    struct stat about;
    cr_expect(stat(sandbox_path("real"), &about) == 0 && (about.st_mode & 0777) == 0640);
}
