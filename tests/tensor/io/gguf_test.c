// GGUF files and quantised tensors through the C API. The gguf package judges every type, in
// tests/python/test_quantized.py.
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#define FILE_TEST(name) TEST_IN(MODE_REFERENCE, gguf, name)

enum { U32 = 4, STRING = 8, ARRAY = 9, Q8_0 = 8, ROWS = 17 };

typedef struct writing {
    char bytes[1024];
    size_t size;
} writing;

static void put(writing *w, uint64_t number, size_t size) {
    memcpy(w->bytes + w->size, &number, size);
    w->size += size;
}

static void put_string(writing *w, const char *string, size_t length) {
    put(w, length, 8);
    memcpy(w->bytes + w->size, string, length);
    w->size += length;
}

// Element j of row i of "w" is (j - i) / 2.
static frit_file *open_example(void) {
    writing w = {"GGUF", 4};
    put(&w, 3, 4), put(&w, 1, 8), put(&w, 2, 8);
    put_string(&w, "layers", 6), put(&w, U32, 4), put(&w, 30, 4);
    put_string(&w, "tokens", 6), put(&w, ARRAY, 4), put(&w, STRING, 4), put(&w, 2, 8);
    put_string(&w, "the", 3), put_string(&w, "a\0b", 3);
    put_string(&w, "w", 1), put(&w, 2, 4), put(&w, 32, 8), put(&w, ROWS, 8);
    put(&w, Q8_0, 4), put(&w, 0, 8);
    w.size += -w.size % 32;
    for (int i = 0; i < ROWS; i++) {
        put(&w, 0x3800, 2);
        for (int j = 0; j < 32; j++)
            put(&w, (uint64_t)(j - i), 1);
    }
    frit_file *file = NULL;
    EXPECT_OK(frit_file_open(sandbox_file("model", w.bytes, w.size), NULL, &file));
    return file;
}

FILE_TEST(metadata_has_numbers_and_arrays) {
    frit_file *file = open_example();
    cr_expect_str_eq(frit_file_format(file), "gguf");
    cr_expect_str_eq(frit_file_metadata(file, "layers"), "30");
    cr_expect_eq(frit_file_metadata_number(file, "layers", -1), 30);
    cr_expect_eq(frit_file_metadata_number(file, "tokens", -1), -1);
    cr_expect_eq(frit_file_metadata_count(file, "tokens"), 2);
    cr_expect_eq(frit_file_metadata_count(file, "layers"), -1);
    int64_t length = 0;
    cr_expect_str_eq(frit_file_metadata_item(file, "tokens", 0, NULL), "the");
    cr_expect_eq(memcmp(frit_file_metadata_item(file, "tokens", 1, &length), "a\0b", 4), 0);
    cr_expect_eq(length, 3);
    cr_expect_null(frit_file_metadata_item(file, "tokens", 2, NULL));
    frit_file_close(file);
}

FILE_TEST(a_quantised_tensor_outlives_its_file_and_is_read_only) {
    frit_file *file = open_example();
    frit_tensor w = frit_file_expect(file, "w", FRIT_DIMS(ROWS, 32));
    frit_file_close(file);
    EXPECT_VALUES(frit_narrow(frit_select(w, 0, 16), 0, 15, 3), -0.5, 0, 0.5);
    cr_expect_eq(((const float *)frit_const_data_ptr(w))[35], 1);
    cr_expect_str_eq(frit_quantization(w), "q8_0");
    cr_expect_null(frit_data_ptr(w));
    cr_expect(strstr(frit_last_error(), "quantised"));
    cr_expect_null(frit_quantization(frit_clone(w)));
}

TEST_IN(MODE_FUSED | MODE_EAGER, gguf, a_product_decodes_its_weight) {
    frit_file *file = open_example();
    frit_tensor sums = frit_mv(frit_file_get(file, "w"), frit_ones(FRIT_DIMS(32), FRIT_F32));
    frit_file_close(file);
    EXPECT_VALUES(frit_narrow(sums, 0, 14, 3), 24, 8, -8);
}
