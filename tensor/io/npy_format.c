// A .npy file is a magic string, a version, a header length, a Python dictionary and the elements:
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
// The dictionary is read by hand, as far as an array of numbers needs, and never evaluated.
#include "tensor/io/npy_format.h"

#include "base/integer.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAGIC_BYTES = 6,
    LENGTH_AT = 8,
    PREFIX_BYTES = 12, // enough for the length in any version
    MAX_DICTIONARY_BYTES = 1 << 20,
    DATA_ALIGNMENT = 64,
    MOST_QUOTED = 40
};

static const char magic[] = "\x93NUMPY";

static const char *const codes[TENSOR_DTYPE_COUNT] = {
    [FRIT_BOOL] = "b1", [FRIT_U8] = "u1",  [FRIT_I8] = "i1",    [FRIT_I16] = "i2",
    [FRIT_I32] = "i4",  [FRIT_I64] = "i8", [FRIT_F16] = "f2",   [FRIT_F32] = "f4",
    [FRIT_F64] = "f8",  [FRIT_C64] = "c8", [FRIT_C128] = "c16",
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

static _Noreturn void give_up(scanner *s, stored_array *array, frit_status status,
                              const char *why) {
    array->unsupported = why;
    arena_fail(s->arena, status, "%s", why);
}

static void read_dtype(scanner *s, stored_array *array) {
    if (scan_peek(s) == '[')
        give_up(s, array, FRIT_ERROR_FILE, "arrays of records are not supported");
    const char *descr = read_string(s);
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    if (*code == 'O')
        give_up(s, array, FRIT_ERROR_FILE,
                "an array of objects is a pickle, which is never loaded");
    array->big_endian = *descr == '>';
    for (frit_dtype dtype = 0; dtype < (int)TENSOR_DTYPE_COUNT; dtype++) {
        array->type.dtype = dtype;
        if (codes[dtype] && strcmp(strcmp(code, "?") == 0 ? "b1" : code, codes[dtype]) == 0)
            return;
    }
    give_up(s, array, FRIT_ERROR_FILE, arena_printf(s->arena, "frit has no dtype for '%s'", descr));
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
            give_up(s, array, FRIT_ERROR_LIMIT,
                    arena_printf(s->arena, "the array has more than %d dimensions", MAX_RANK));
        t->dims[t->rank] = scan_size(s);
        scan_accept(s, "L"); // Python 2's long integers
        if (!count_within_limit(&count, t->dims[t->rank++]))
            arena_fail(s->arena, FRIT_ERROR_LIMIT, "the array has more than 2^56 elements");
    }
}

static void read_dictionary(scanner *s, stored_array *array) {
    static const array_field fields[ARRAY_FIELDS] = {
        {"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};
    array_reading r = {fields, array};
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
}

static scanner take_header(arena *a, reader *r, int64_t size) {
    char bytes[PREFIX_BYTES] = {0};
    reader_take(r, bytes, min64(size, PREFIX_BYTES));
    if (memcmp(bytes, magic, min64(size, MAGIC_BYTES)) != 0)
        MALFORMED(a, "not a .npy file: it does not start with \\x93NUMPY");
    if (size < PREFIX_BYTES)
        MALFORMED(a, "the file is truncated before its header");
    int major = (uint8_t)bytes[MAGIC_BYTES], minor = (uint8_t)bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        MALFORMED(a, "unknown .npy version %d.%d", major, minor);
    int length_bytes = major == 1 ? 2 : 4;
    int64_t start = LENGTH_AT + length_bytes,
            length = (int64_t)read_little_endian(bytes + LENGTH_AT, length_bytes);
    if (length > size - start)
        MALFORMED(a, "the file is truncated inside its header of %" PRId64 " bytes", length);
    if (length > MAX_DICTIONARY_BYTES)
        arena_fail(a, FRIT_ERROR_LIMIT, "the header has %" PRId64 " bytes: the limit is %d", length,
                   MAX_DICTIONARY_BYTES);
    int64_t rest = max64(start + length - PREFIX_BYTES, 0);
    char *header = memcpy(arena_alloc(a, PREFIX_BYTES + rest, 1), bytes, PREFIX_BYTES);
    reader_take(r, header + PREFIX_BYTES, rest);
    return (scanner){a, "header", header, header + start, header + start + length};
}

void npy_read_header(arena *a, reader *r, stored_array *array) {
    reader_start(r, array->stretch);
    scanner s = take_header(a, r, array->stretch.bytes);
    read_dictionary(&s, array);
    int64_t needed = type_bytes(&array->type), present = array->stretch.bytes - (s.end - s.start);
    if (present != needed)
        MALFORMED(a, "the file %s: %s needs %" PRId64 " bytes of data, and there are %" PRId64,
                  present < needed ? "is truncated" : "has trailing bytes",
                  type_name(&array->type).text, needed, present);
}

static void print_header(text *out, const type *t) {
    if (!codes[t->dtype])
        arena_fail(out->arena, FRIT_ERROR_ARGUMENT,
                   "NumPy has no %s: cast to f32, or save as safetensors", dtype_name(t->dtype));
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

void npy_write(arena *a, const saving *s, const stored_array *array) {
    text header = {.arena = a};
    print_header(&header, &array->type);
    writer_put_text(s->writer, &header);
    s->put_elements(s, array);
}

static bool recognises(const signature *start) {
    return memcmp(start->bytes, magic, MAGIC_BYTES) == 0;
}

static void read_file(arena *a, const contents *c, catalogue *found) {
    stored_array array = {.name = "", .contents = c, .stretch = plain_stretch(0, c->size)};
    npy_read_header(a, reader_new(a, c), &array);
    vec_push(a, &found->arrays, array);
}

static void write_file(arena *a, const saving *s) {
    if (s->catalogue.arrays.count != 1 || s->catalogue.metadata.count)
        arena_fail(a, FRIT_ERROR_ARGUMENT,
                   "a .npy file holds one tensor and no metadata: use .npz or .safetensors");
    npy_write(a, s, s->catalogue.arrays.at);
}

const file_format npy_format = {"npy", ".npy", recognises, read_file, write_file};
