// safetensors files: what is saved comes back, and a header that does not fit its data is refused.
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <unistd.h>

#define FILE_TEST(name) TEST_IN(MODE_REFERENCE, safetensors, name)
#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

// Data byte i is i modulo 251.
static const char *file_with(const char *header, size_t size) {
    uint64_t length = strlen(header);
    char *bytes = malloc(sizeof length + length + size + 1);
    memcpy(bytes, &length, sizeof length);
    char *data = stpcpy(bytes + sizeof length, header);
    for (size_t i = 0; i < size; i++)
        data[i] = (char)(i % 251);
    const char *path = sandbox_file("model", bytes, sizeof length + length + size);
    free(bytes);
    return path;
}

static frit_safetensors *opened(const char *path) {
    frit_safetensors *file = NULL;
    EXPECT_OK(frit_safetensors_open(path, &file));
    return file;
}

static frit_status open_status(const char *path) {
    frit_safetensors *file = NULL;
    frit_status status = frit_safetensors_open(path, &file);
    cr_expect_eq(file != NULL, status == FRIT_OK);
    frit_safetensors_close(file);
    return status;
}

MODES_TEST(safetensors, every_dtype_name_and_metadata_comes_back) {
    const char *names[] = {"bool", "a \"b\"", "c\\d", "é\n", "",
                           "e/f",  "f16",     "bf16", "f32", "f64"};
    frit_named tensors[10];
    for (int i = 0; i < 10; i++)
        tensors[i] =
            (frit_named){names[i], counting(i == 3 ? FRIT_NO_DIMS : FRIT_DIMS(3, i == 8 ? 0 : 5),
                                            (frit_dtype)i)};
    tensors[9].tensor = frit_transpose(tensors[9].tensor, 0, 1);
    EXPECT_OK(frit_save_safetensors(sandbox_path("model"), tensors, 10,
                                    (const char *[]){"step", "note"},
                                    (const char *[]){"7", "{\"é\"}"}, 2));
    frit_safetensors *file = opened(sandbox_path("model"));
    cr_expect_eq(frit_safetensors_count(file), 10);
    cr_expect_str_eq(frit_safetensors_name(file, 0), "e/f");
    cr_expect(!frit_safetensors_name(file, 10) && !frit_safetensors_name(file, -1));
    cr_expect_str_eq(frit_safetensors_metadata_key(file, 0), "note");
    cr_expect_str_eq(frit_safetensors_metadata(file, "note"), "{\"é\"}");
    cr_expect(!frit_safetensors_metadata_key(file, 2) &&
              !frit_safetensors_metadata(file, "absent"));
    frit_tensor loaded[10];
    for (int i = 0; i < 10; i++)
        loaded[i] = frit_safetensors_get(file, names[i]);
    frit_safetensors_close(file);
    for (int i = 0; i < 10; i++)
        EXPECT_SAME(loaded[i], tensors[i].tensor, 0);
}

FILE_TEST(file_may_hold_no_tensors) {
    EXPECT_OK(frit_save_safetensors(sandbox_path("model"), NULL, 0, NULL, NULL, 0));
    EXPECT_OK(open_status(sandbox_path("model")));
    EXPECT_OK(open_status(file_with("{\"__metadata__\":null}  ", 0)));
}

FILE_TEST(missing_misshapen_and_unsupported_tensors_are_named) {
    frit_safetensors *file = opened(file_with(
        "{" ENTRY("w", "I16", "1,2", "3,7") "," ENTRY("q", "F8_E4M3", "2", "0,2") "," ENTRY(
            "deep", "U8", "1,1,1,1,1,1,1,1,1,1,1,1,1", "2,3") "}",
        7));
    cr_expect(frit_safetensors_contains(file, "q") && !frit_safetensors_contains(file, "b"));
    EXPECT_VALUES(frit_safetensors_expect(file, "w", FRIT_DIMS(-1, 2)), 0x403, 0x605);
    EXPECT_ERROR(frit_safetensors_expect(file, "w", FRIT_DIMS(2, 1)), FRIT_ERROR_FILE,
                 "model: tensor \"w\" is i16[1, 2], expected i16[2, 1]");
    EXPECT_ERROR(frit_safetensors_get(file, "b"), FRIT_ERROR_FILE, "model has no tensor \"b\"");
    EXPECT_ERROR(frit_safetensors_get(file, "q"), FRIT_ERROR_FILE, "\"q\" is of dtype F8_E4M3");
    EXPECT_ERROR(frit_safetensors_get(file, "deep"), FRIT_ERROR_FILE, "more than 12 dimensions");
    EXPECT_ERROR(frit_safetensors_get(NULL, "w"), FRIT_ERROR_ARGUMENT, "NULL");
    frit_safetensors_close(file);
}

FILE_TEST(header_that_does_not_fit_its_data_is_refused) {
    const char *cases[][2] = {
        {"{" ENTRY("a", "U8", "3", "1,4") "}", "model: tensor \"a\" has a hole before it"},
        {"{" ENTRY("a", "U8", "3", "0,3") "," ENTRY("b", "U8", "2", "2,4") "}", "\"b\" overlaps"},
        {"{" ENTRY("a", "U8", "2", "0,2") "," ENTRY("a", "U8", "2", "2,4") "}", "duplicate"},
        {"{" ENTRY("a", "U8", "3", "0,3") "}", "1 trailing bytes"},
        {"{" ENTRY("a", "U8", "9000000000000", "0,9000000000000") "}", "truncated: tensor \"a\""},
        {"{" ENTRY("a", "F32", "4", "0,4") "}", "needs 16 bytes, but its offsets span 4"},
        {"{" ENTRY("a", "U8", "-4", "0,4") "}", "negative"},
        {"{" ENTRY("a", "U8", "4.0", "0,4") "}", "whole number"},
        {"{" ENTRY("a", "U8", "4", "4,0") "}", "data_offsets"},
        {"{" ENTRY("a", "U8", "4", "0,4,4") "}", "expected \"]\""},
        {"{\"a\":{\"dtype\":\"U8\"}}", "has no shape"},
        {"{\"a\":{}}", "has no dtype"},
        {"{\"a\":{\"dtype\":\"U8\",\"dtype\":\"U8\"}}", "duplicate key \"dtype\""},
        {"{\"__metadata__\":{\"step\":7}}", "\"step\" is not a string"},
        {"{\"__metadata__\":{},\"__metadata__\":{}}", "duplicate"},
        {"[]", "expected \"{\" at byte 8"},
        {"{" ENTRY("a", "U8", "4", "0,4") ",}", "expected a string"},
        {"{" ENTRY("a", "U8", "4", "0,4") "}x", "expected its end"},
        {"{\"a\":{\"extra\":[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nests more than 32"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_FAILURE(open_status(file_with(cases[i][0], 4)), FRIT_ERROR_FILE, cases[i][1]);
    EXPECT_FAILURE(
        open_status(file_with("{" ENTRY("a", "F32", "4611686018427387904,4", "0,0") "}", 0)),
        FRIT_ERROR_LIMIT, "2^56");
    EXPECT_FAILURE(open_status(sandbox_file("model", "some other file", 15)), FRIT_ERROR_FILE,
                   "the limit is 100000000");
    EXPECT_FAILURE(open_status(sandbox_file("model", "version https://", 16)), FRIT_ERROR_FILE,
                   "Git LFS");
}

FILE_TEST(escapes_are_decoded_and_unknown_fields_are_skipped) {
    frit_safetensors *file =
        opened(file_with(" {\"\\u00e9\\u20AC\\ud83d\\ude00\\/\\t€😀\" : {\"extra\": [-1.5e3, "
                         "{\"a\": [true, false]}, null, \"}\"],\r\n"
                         "\"data_offsets\": [0, 1], \"shape\": [], \"dtype\": \"U8\"}} ",
                         1));
    cr_expect_str_eq(frit_safetensors_name(file, 0), "é€😀/\t€😀");
    frit_safetensors_close(file);
}

FILE_TEST(names_that_are_not_text_are_refused) {
    const char *names[] = {
        "\xff", "\x80",    "\xc3",    "\xc0\xaf",       "\xed\xa0\x80", "\xf4\x90\x80\x80",
        "\n",   "\\u0000", "\\ud83d", "\\ud83d\\u0041", "\\ude00",      "\\u12",
        "\\x41"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char header[128];
        (void)snprintf(header, sizeof header, "{" ENTRY("%s", "U8", "0", "0,0") "}", names[i]);
        EXPECT_FAILURE(open_status(file_with(header, 0)), FRIT_ERROR_FILE, "malformed");
    }
}

FILE_TEST(file_cut_anywhere_is_an_error) {
    static const char header[] = "{" ENTRY("a", "U8", "4", "0,4") "}";
    const char *path = file_with(header, 4);
    for (int size = 8 + sizeof header + 2; size > 0; size--) {
        cr_assert_eq(truncate(path, size), 0);
        EXPECT_FAILURE(open_status(path), FRIT_ERROR_FILE, "truncated");
    }
}

FILE_TEST(names_that_the_format_cannot_hold_are_refused_before_writing) {
    const char *cases[][3] = {{"a", "a", "\"a\" is given twice"},
                              {"a", "\xff", "UTF-8"},
                              {"a", NULL, "NULL"},
                              {"a", "__metadata__", "cannot be called"}};
    for (int i = 0; i < 4; i++) {
        frit_named tensors[] = {{cases[i][0], F32S(1)}, {cases[i][1], F32S(2)}};
        EXPECT_FAILURE(frit_save_safetensors(sandbox_path("model"), tensors, 2, NULL, NULL, 0),
                       FRIT_ERROR_ARGUMENT, cases[i][2]);
    }
    cr_expect_eq(count_files(sandbox_path("*")), 0);
}

FILE_TEST(weights_are_resident_once_whether_they_are_mapped_or_read) {
    enum { BYTES = 48 << 20 };
    const char *headers[] = {"{" ENTRY("w", "I32", "12582912", "0,50331648") "}    ",
                             "{" ENTRY("w", "I32", "12582912", "0,50331648") "} "};
    for (int i = 0; i < 3; i++) {
        bool aligned = strlen(headers[i % 2]) % 4 == 0, mmap = i < 2;
        cr_assert_eq(aligned, i % 2 == 0);
        frit_file *file = NULL;
        EXPECT_OK(
            frit_file_open(file_with(headers[i % 2], BYTES), &(frit_file_options){mmap}, &file));
        int64_t before = resident_bytes();
        frit_scope scope = frit_scope_begin();
        frit_tensor w = frit_safetensors_get(file, "w");
        int wrong = 0;
        for (int at = 0; at < BYTES; at += 4000) {
            int64_t value = 0;
            frit_item_int(frit_select(w, 0, at / 4), &value);
            wrong += (value & 0xff) != at % 251;
        }
        cr_expect_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), aligned && mmap ? 0 : BYTES);
        cr_expect_eq(wrong, 0);
        cr_expect_lt(resident_bytes() - before, BYTES + BYTES / 4);
        frit_safetensors_close(file);
        frit_scope_end(scope);
        cr_expect_eq(count_mappings(sandbox_path("model")), 0);
    }
}
