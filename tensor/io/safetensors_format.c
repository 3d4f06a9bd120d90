// A safetensors file is a header length, a JSON object with an entry for each tensor, and the data:
//
//     {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"k": "v"}}
//
// The tensors must cover the data exactly, so that no byte of a file can mean two things or none.
#include "tensor/io/file_format.h"

#include "base/integer.h"
#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, DATA_ALIGNMENT = 64 };

static const char metadata_key[] = "__metadata__";

static const char *const dtype_names[TENSOR_DTYPE_COUNT] = {
    [FRIT_BOOL] = "BOOL", [FRIT_U8] = "U8",   [FRIT_I8] = "I8",   [FRIT_I16] = "I16",
    [FRIT_I32] = "I32",   [FRIT_I64] = "I64", [FRIT_F16] = "F16", [FRIT_BF16] = "BF16",
    [FRIT_F32] = "F32",   [FRIT_F64] = "F64", [FRIT_C64] = "C64",
};

static bool recognises(const signature *start) {
    return read_little_endian(start->bytes, LENGTH_BYTES) <= MAX_HEADER_BYTES &&
           start->bytes[LENGTH_BYTES] && strchr("{ \t\r\n", start->bytes[LENGTH_BYTES]);
}

static scanner take_header(arena *a, const contents *c) {
    if (c->size < LENGTH_BYTES)
        MALFORMED(a, "the file is truncated before its header");
    uint64_t length = read_little_endian(contents_copy(a, c, 0, LENGTH_BYTES), LENGTH_BYTES);
    if (length > MAX_HEADER_BYTES)
        MALFORMED(a,
                  "not a safetensors file: its header would have %" PRIu64
                  " bytes, and the limit is %d",
                  length, MAX_HEADER_BYTES);
    int64_t end = LENGTH_BYTES + (int64_t)length;
    if (end > c->size)
        MALFORMED(a, "the file is truncated inside its header of %" PRIu64 " bytes", length);
    const char *bytes = contents_copy(a, c, 0, end);
    return (scanner){a, "header", bytes, bytes + LENGTH_BYTES, bytes + end};
}

static void read_dtype(scanner *s, stored_array *array) {
    const char *name = scan_json_string(s);
    int dtype = 0;
    while (dtype < TENSOR_DTYPE_COUNT &&
           (!dtype_names[dtype] || strcmp(name, dtype_names[dtype]) != 0))
        dtype++;
    if (dtype < TENSOR_DTYPE_COUNT)
        array->type.dtype = dtype;
    else
        array->unsupported = arena_printf(
            s->arena, "tensor \"%s\" is of dtype %s, which frit lacks", array->name, name);
}

static void read_shape(scanner *s, stored_array *array) {
    int64_t count = 1;
    each_json_item (s, "[", "]") {
        int64_t size = scan_size(s);
        if (!count_within_limit(&count, size))
            arena_fail(s->arena, FRIT_ERROR_LIMIT, "tensor \"%s\" has more than 2^56 elements",
                       array->name);
        if (array->type.rank < MAX_RANK)
            array->type.dims[array->type.rank++] = size;
        else if (!array->unsupported)
            array->unsupported = arena_printf(s->arena, "tensor \"%s\" has more than %d dimensions",
                                              array->name, MAX_RANK);
    }
}

// They count from the start of the data.
static void read_offsets(scanner *s, stored_array *array) {
    scan_expect(s, "[");
    int64_t offset = scan_size(s);
    scan_expect(s, ",");
    array->stretch = plain_stretch(offset, scan_size(s) - offset);
    scan_expect(s, "]");
    if (array->stretch.bytes < 0)
        MALFORMED(s->arena, "tensor \"%s\" has data_offsets that are out of order", array->name);
}

static stored_array read_entry(scanner *s, const char *name) {
    static const array_field fields[ARRAY_FIELDS] = {
        {"dtype", read_dtype}, {"shape", read_shape}, {"data_offsets", read_offsets}};
    stored_array array = {.name = name};
    array_reading r = {fields, &array};
    each_json_item (s, "{", "}")
        if (!read_field(s, &r, scan_json_key(s)))
            skip_json_value(s);
    if (missing_field(&r))
        MALFORMED(s->arena, "tensor \"%s\" has no %s", name, missing_field(&r));
    const type *t = &array.type;
    if (!array.unsupported && array.stretch.bytes != type_bytes(t))
        MALFORMED(s->arena,
                  "tensor \"%s\" is %s, which needs %" PRId64
                  " bytes, but its offsets span %" PRId64,
                  name, type_name(t).text, type_bytes(t), array.stretch.bytes);
    return array;
}

static int in_data_order(const void *a, const void *b) {
    const stored_array *left = a, *right = b;
    if (left->stretch.offset != right->stretch.offset)
        return left->stretch.offset < right->stretch.offset ? -1 : 1;
    if (left->stretch.bytes != right->stretch.bytes)
        return left->stretch.bytes < right->stretch.bytes ? -1 : 1;
    return strcmp(left->name, right->name);
}

// Checks that the arrays cover the data, and makes their offsets count from the start of the file.
static void place_arrays(arena *a, const contents *c, int64_t start, catalogue *found) {
    if (found->arrays.count)
        qsort(found->arrays.at, found->arrays.count, sizeof *found->arrays.at, in_data_order);
    int64_t covered = 0, present = c->size - start;
    vec_each (array, &found->arrays) {
        if (array->stretch.offset != covered)
            MALFORMED(a, "tensor \"%s\" %s", array->name,
                      array->stretch.offset < covered ? "overlaps the one before it"
                                                      : "has a hole before it");
        covered += array->stretch.bytes;
        if (covered > present)
            MALFORMED(a,
                      "the file is truncated: tensor \"%s\" ends at byte %" PRId64
                      " of the data, and there are %" PRId64,
                      array->name, covered, present);
        array->contents = c;
        array->stretch.offset += start;
    }
    if (covered < present)
        MALFORMED(a, "the file has %" PRId64 " trailing bytes that belong to no tensor",
                  present - covered);
}

static void read_file(arena *a, const contents *c, catalogue *found) {
    scanner s = take_header(a, c);
    int metadata_count = 0;
    each_json_item (&s, "{", "}") {
        const char *name = scan_json_key(&s);
        if (strcmp(name, metadata_key) != 0)
            vec_push(a, &found->arrays, read_entry(&s, name));
        else if (metadata_count++ == 0)
            scan_metadata(&s, &found->metadata);
        else
            MALFORMED(a, "the header has a duplicate key \"%s\"", name);
    }
    scan_end(&s);
    place_arrays(a, c, s.end - s.start, found);
}

static void print_entry(text *out, const stored_array *array, int64_t offset) {
    const type *t = &array->type;
    if (strcmp(array->name, metadata_key) == 0)
        arena_fail(out->arena, FRIT_ERROR_ARGUMENT, "a tensor cannot be called %s", metadata_key);
    if (!dtype_names[t->dtype])
        arena_fail(out->arena, FRIT_ERROR_ARGUMENT,
                   "safetensors has no %s: cast \"%s\" to c64, or save as .npz",
                   dtype_name(t->dtype), array->name);
    put_json_string(out, array->name);
    text_printf(out, ":{\"dtype\":\"%s\",\"shape\":[", dtype_names[t->dtype]);
    for (int i = 0; i < t->rank; i++)
        text_printf(out, "%s%" PRId64, i ? "," : "", t->dims[i]);
    text_printf(out, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", offset,
                offset + type_bytes(t));
}

static void print_header(text *out, const catalogue *c, const stored_array *const *order) {
    text_put(out, "{");
    if (c->metadata.count) {
        text_printf(out, "\"%s\":", metadata_key);
        print_metadata(out, &c->metadata);
    }
    int64_t offset = 0;
    for (int i = 0; i < c->arrays.count; i++) {
        text_put(out, i || c->metadata.count ? "," : "");
        print_entry(out, order[i], offset);
        offset += type_bytes(&order[i]->type);
    }
    text_put(out, "}");
    while ((LENGTH_BYTES + out->length) % DATA_ALIGNMENT)
        text_put(out, " ");
    require_header_fits(out->arena, "header", (int64_t)out->length);
}

static void write_file(arena *a, const saving *s) {
    const catalogue *c = &s->catalogue;
    const stored_array **order = NEW_ARRAY(a, const stored_array *, c->arrays.count);
    int count = 0;
    for (int size = dtype_size(FRIT_C128); size > 0;
         size /= 2) // Widest first, which aligns every tensor.
        vec_each (array, &c->arrays)
            if (dtype_size(array->type.dtype) == size)
                order[count++] = array;
    text length = {.arena = a}, header = {.arena = a};
    print_header(&header, c, order);
    append_little_endian(&length, header.length, LENGTH_BYTES);
    writer_put_text(s->writer, &length);
    writer_put_text(s->writer, &header);
    for (int i = 0; i < count; i++)
        s->put_elements(s, order[i]);
}

const file_format safetensors_format = {"safetensors", ".safetensors", recognises, read_file,
                                        write_file};
