// A .npy file is a magic string, a version, a header length, a Python dictionary and the elements:
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
// The dictionary is read by hand, as far as an array of numbers needs, and never evaluated.
#include "tensor/file/format.h"

#include "base/integer.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAGIC_BYTES = 6,
    LENGTH_AT = 8,
    MAX_HEADER_BYTES = 1 << 20,
    DATA_ALIGNMENT = 64,
    MOST_QUOTED = 40
};

static const char magic[] = "\x93NUMPY";

static const char *const codes[DTYPE_COUNT] = {
    [FRIT_BOOL] = "b1", [FRIT_U8] = "u1",  [FRIT_I8] = "i1",  [FRIT_I16] = "i2", [FRIT_I32] = "i4",
    [FRIT_I64] = "i8",  [FRIT_F16] = "f2", [FRIT_F32] = "f4", [FRIT_F64] = "f8",
};

typedef struct reader {
    arena *arena;
    const char *start, *at, *end;
} reader;

static char peek(reader *r) {
    while (r->at < r->end && *r->at && strchr(" \t\r\n", *r->at))
        r->at++;
    return r->at < r->end ? *r->at : '\0';
}

static bool accept(reader *r, const char *word) {
    size_t length = strlen(word);
    peek(r);
    if ((size_t)(r->end - r->at) < length || memcmp(r->at, word, length) != 0)
        return false;
    r->at += length;
    return true;
}

static _Noreturn void expected(const reader *r, const char *what) {
    MALFORMED(r->arena, "the header is malformed: expected %s at byte %td", what, r->at - r->start);
}

static void expect(reader *r, const char *word) {
    if (!accept(r, word))
        expected(r, arena_printf(r->arena, "\"%s\"", word));
}

static const char *read_string(reader *r) {
    accept(r, "u");
    char quote = peek(r);
    if (quote != '\'' && quote != '"')
        expected(r, "a string");
    const char *first = ++r->at;
    while (r->at < r->end && *r->at != quote && *r->at >= ' ' && *r->at <= '~')
        r->at++;
    int length = (int)min64(r->at - first, MOST_QUOTED);
    expect(r, (char[]){quote, '\0'});
    return arena_printf(r->arena, "%.*s", length, first);
}

static void read_dtype(reader *r, stored_array *array) {
    if (peek(r) == '[')
        MALFORMED(r->arena, "arrays of records are not supported");
    const char *descr = read_string(r);
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    if (*code == 'O')
        MALFORMED(r->arena, "an array of objects is a pickle, which is never loaded");
    array->big_endian = *descr == '>';
    for (frit_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        array->type.dtype = dtype;
        if (codes[dtype] && strcmp(strcmp(code, "?") == 0 ? "b1" : code, codes[dtype]) == 0)
            return;
    }
    MALFORMED(r->arena, "frit has no dtype for '%s'", descr);
}

static void read_order(reader *r, stored_array *array) {
    array->column_major = accept(r, "True");
    if (!array->column_major && !accept(r, "False"))
        expected(r, "True or False");
}

// Stops growing past MAX_ELEMENTS.
static int64_t read_size(reader *r) {
    if (peek(r) < '0' || peek(r) > '9')
        expected(r, "a size");
    int64_t size = 0;
    for (; r->at < r->end && *r->at >= '0' && *r->at <= '9'; r->at++)
        size = min64(size * 10 + (*r->at - '0'), MAX_ELEMENTS + 1);
    accept(r, "L"); // Python 2's long integers
    return size;
}

// After an item: whether another may follow before `closer`.
static bool continues(reader *r, const char *closer) {
    if (accept(r, ","))
        return !accept(r, closer);
    expect(r, closer);
    return false;
}

static void read_shape(reader *r, stored_array *array) {
    type *t = &array->type;
    int64_t count = 1;
    expect(r, "(");
    for (bool more = !accept(r, ")"); more; more = continues(r, ")")) {
        if (t->rank == MAX_RANK)
            arena_fail(r->arena, FRIT_ERROR_LIMIT, "the array has more than %d dimensions",
                       MAX_RANK);
        t->dims[t->rank] = read_size(r);
        if (!count_within_limit(&count, t->dims[t->rank++]))
            arena_fail(r->arena, FRIT_ERROR_LIMIT, "the array has more than 2^56 elements");
    }
}

static stored_array read_dictionary(reader *r) {
    static const struct {
        const char *key;
        void (*read)(reader *r, stored_array *array);
    } fields[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};
    bool seen[COUNT_OF(fields)] = {0};
    stored_array array = {0};
    expect(r, "{");
    for (bool more = !accept(r, "}"); more; more = continues(r, "}")) {
        const char *key = read_string(r);
        int field = 0;
        while (field < COUNT_OF(fields) && strcmp(key, fields[field].key) != 0)
            field++;
        if (field == COUNT_OF(fields) || seen[field])
            MALFORMED(r->arena, "the header has an unknown or repeated key '%s'", key);
        seen[field] = true;
        expect(r, ":");
        fields[field].read(r, &array);
    }
    peek(r);
    if (r->at < r->end)
        expected(r, "its end");
    for (int field = 0; field < COUNT_OF(fields); field++)
        if (!seen[field])
            MALFORMED(r->arena, "the header has no '%s'", fields[field].key);
    return array;
}

static reader find_header(arena *a, const char *bytes, int64_t size) {
    refuse_lookalikes(a, bytes, size);
    if (memcmp(bytes, magic, min64(size, MAGIC_BYTES)) != 0)
        MALFORMED(a, "not a .npy file: it does not start with \\x93NUMPY");
    if (size < LENGTH_AT + 4)
        MALFORMED(a, "the file is truncated before its header");
    int major = (uint8_t)bytes[MAGIC_BYTES], minor = (uint8_t)bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        MALFORMED(a, "unknown .npy version %d.%d", major, minor);
    int length_bytes = major == 1 ? 2 : 4;
    int64_t start = LENGTH_AT + length_bytes,
            length = (int64_t)read_little_endian(bytes + LENGTH_AT, length_bytes);
    if (length > size - start)
        MALFORMED(a, "the file is truncated inside its header of %" PRId64 " bytes", length);
    if (length > MAX_HEADER_BYTES)
        arena_fail(a, FRIT_ERROR_LIMIT, "the header has %" PRId64 " bytes: the limit is %d", length,
                   MAX_HEADER_BYTES);
    return (reader){a, bytes, bytes + start, bytes + start + length};
}

stored_array npy_parse(arena *a, const char *bytes, int64_t size) {
    reader r = find_header(a, bytes, size);
    stored_array array = read_dictionary(&r);
    array.offset = r.end - bytes;
    array.bytes = type_bytes(&array.type);
    int64_t present = size - array.offset;
    if (present != array.bytes)
        MALFORMED(a, "the file %s: %s needs %" PRId64 " bytes of data, and there are %" PRId64,
                  present < array.bytes ? "is truncated" : "has trailing bytes",
                  type_name(&array.type).text, array.bytes, present);
    return array;
}

void npy_print_header(text *out, const type *t) {
    if (!codes[t->dtype])
        arena_fail(out->arena, FRIT_ERROR_ARGUMENT,
                   "the .npy format has no %s: cast to f32, or save as safetensors",
                   dtype_name(t->dtype));
    text dictionary = {.arena = out->arena};
    text_printf(&dictionary, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_size(t->dtype) == 1 ? '|' : '<', codes[t->dtype]);
    for (int i = 0; i < t->rank; i++)
        text_printf(&dictionary, "%s%" PRId64, i ? ", " : "", t->dims[i]);
    text_put(&dictionary, t->rank == 1 ? ",), }" : "), }");
    int64_t start = LENGTH_AT + 2,
            length = round_up(start + (int64_t)dictionary.length + 1, DATA_ALIGNMENT) - start;
    text_put(out, magic);
    append_little_endian(out, 1, 2);
    append_little_endian(out, length, 2);
    text_printf(out, "%-*s\n", (int)length - 1, dictionary.data);
}
