// A .npy file is a magic string, a version, a header length, a Python dictionary and the elements:
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
// The dictionary is read by hand, as far as an array of numbers needs, and never evaluated.
#include "tensor/io/format.h"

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

static const char *read_string(scanner *s) {
    scan_accept(s, "u");
    char quote = scan_peek(s);
    if (quote != '\'' && quote != '"')
        scan_expected(s, "a string");
    const char *first = ++s->at;
    while (s->at < s->end && *s->at != quote && *s->at >= ' ' && *s->at <= '~')
        s->at++;
    int length = (int)min64(s->at - first, MOST_QUOTED);
    scan_expect(s, (char[]){quote, '\0'});
    return arena_printf(s->arena, "%.*s", length, first);
}

static void read_dtype(scanner *s, stored_array *array) {
    if (scan_peek(s) == '[')
        MALFORMED(s->arena, "arrays of records are not supported");
    const char *descr = read_string(s);
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    if (*code == 'O')
        MALFORMED(s->arena, "an array of objects is a pickle, which is never loaded");
    array->big_endian = *descr == '>';
    for (frit_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        array->type.dtype = dtype;
        if (codes[dtype] && strcmp(strcmp(code, "?") == 0 ? "b1" : code, codes[dtype]) == 0)
            return;
    }
    MALFORMED(s->arena, "frit has no dtype for '%s'", descr);
}

static void read_order(scanner *s, stored_array *array) {
    array->column_major = scan_accept(s, "True");
    if (!array->column_major && !scan_accept(s, "False"))
        scan_expected(s, "True or False");
}

// After an item: whether another may follow before `closer`.
static bool continues(scanner *s, const char *closer) {
    if (scan_accept(s, ","))
        return !scan_accept(s, closer);
    scan_expect(s, closer);
    return false;
}

static void read_shape(scanner *s, stored_array *array) {
    type *t = &array->type;
    int64_t count = 1;
    scan_expect(s, "(");
    for (bool more = !scan_accept(s, ")"); more; more = continues(s, ")")) {
        if (t->rank == MAX_RANK)
            arena_fail(s->arena, FRIT_ERROR_LIMIT, "the array has more than %d dimensions",
                       MAX_RANK);
        t->dims[t->rank] = scan_size(s);
        scan_accept(s, "L"); // Python 2's long integers
        if (!count_within_limit(&count, t->dims[t->rank++]))
            arena_fail(s->arena, FRIT_ERROR_LIMIT, "the array has more than 2^56 elements");
    }
}

static stored_array read_dictionary(scanner *s) {
    static const array_field fields[ARRAY_FIELDS] = {
        {"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};
    array_reading r = {.fields = fields};
    scan_expect(s, "{");
    for (bool more = !scan_accept(s, "}"); more; more = continues(s, "}")) {
        const char *key = read_string(s);
        scan_expect(s, ":");
        if (!read_field(s, &r, key))
            MALFORMED(s->arena, "the header has an unknown key '%s'", key);
    }
    scan_end(s);
    if (missing_field(&r))
        MALFORMED(s->arena, "the header has no '%s'", missing_field(&r));
    return r.array;
}

static scanner find_header(arena *a, const char *bytes, int64_t size) {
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
    return (scanner){a, bytes, bytes + start, bytes + start + length};
}

stored_array npy_parse(arena *a, const char *bytes, int64_t size) {
    scanner s = find_header(a, bytes, size);
    stored_array array = read_dictionary(&s);
    array.offset = s.end - bytes;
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
