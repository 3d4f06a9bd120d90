// A GGUF file is a header and then the tensors' data:
//
//     "GGUF", version, tensor count, metadata count
//     for each item of metadata: key, kind, value
//     for each tensor: name, rank, sizes with the last axis first, type, offset into the data
//
// Nothing says how long the header is, so no count in it is believed beyond the bytes that remain.
#include "tensor/io/file_format.h"

#include "base/integer.h"
#include "base/json.h"
#include "tensor/io/gguf_blocks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 1 << 16,
    USUAL_ALIGNMENT = 32,
    MOST_ITEMS = 1 << 24, // in all the arrays of a file's metadata
    DEEPEST_ARRAY = 8,
};

enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, KINDS };
// The least that a value of each kind takes.
static const int kind_bytes[KINDS] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

typedef struct header {
    arena *arena;
    const contents *contents;
    int64_t position;
    const char *window; // the file's bytes from `start` up to `end`
    int64_t start, end;
    int64_t items;
} header;

// Fails unless `count` things of at least `bytes` each can follow.
static int64_t require_room(const header *h, uint64_t count, int bytes) {
    if (count > (uint64_t)(h->contents->size - h->position) / (uint64_t)bytes)
        MALFORMED(h->arena,
                  "the file is truncated or damaged: its header goes past its end, from "
                  "byte %" PRId64,
                  h->position);
    require_header_fits(h->arena, "header", h->position + (int64_t)count * bytes);
    return (int64_t)count;
}

static const char *take_bytes(header *h, uint64_t wanted) {
    int64_t count = require_room(h, wanted, 1);
    if (!h->window || h->position + count > h->end) {
        h->start = h->position;
        h->end = min64(h->start + max64(count, WINDOW_BYTES), h->contents->size);
        h->window = contents_copy(h->arena, h->contents, h->start, h->end - h->start);
    }
    h->position += count;
    return h->window + (h->position - count - h->start);
}

static uint64_t take_number(header *h, int bytes) {
    return read_little_endian(take_bytes(h, (uint64_t)bytes), bytes);
}

static metadata_value take_string(header *h) {
    uint64_t length = take_number(h, 8);
    const char *bytes = take_bytes(h, length);
    char *copy = memcpy(arena_alloc(h->arena, length + 1, 1), bytes, length);
    return (metadata_value){copy, (int64_t)length, NAN};
}

static const char *take_name(header *h) {
    metadata_value name = take_string(h);
    if ((int64_t)strlen(name.text) != name.length || !is_utf8(name.text))
        MALFORMED(h->arena, "the name before byte %" PRId64 " is not UTF-8 text", h->position);
    return name.text;
}

static int take_kind(header *h) {
    uint64_t kind = take_number(h, 4);
    if (kind >= KINDS)
        MALFORMED(h->arena, "the metadata has a value of the unknown kind %" PRIu64, kind);
    return (int)kind;
}

static metadata_value take_scalar(header *h, int kind) {
    int spare = 64 - 8 * kind_bytes[kind];
    uint64_t bits = take_number(h, kind_bytes[kind]);
    int64_t with_sign = (int64_t)(bits << spare) >> spare;
    text out = {.arena = h->arena};
    double number = (double)bits;
    if (kind == F32 || kind == F64) {
        number = scalar_load(kind == F32 ? FRIT_F32 : FRIT_F64, &bits).f;
        put_json_float(&out, number);
    } else if (kind == BOOL) {
        number = bits != 0;
        text_put(&out, bits ? "true" : "false");
    } else if (kind == I8 || kind == I16 || kind == I32 || kind == I64) {
        number = (double)with_sign;
        text_printf(&out, "%" PRId64, with_sign);
    } else {
        text_printf(&out, "%" PRIu64, bits);
    }
    return (metadata_value){out.data, (int64_t)out.length, number, true};
}

static metadata_value take_value(header *h, int kind, int depth);

static metadata_value take_array(header *h, int depth) {
    int kind = take_kind(h);
    int64_t count = require_room(h, take_number(h, 8), kind_bytes[kind]);
    h->items += count;
    if (h->items > MOST_ITEMS || depth == DEEPEST_ARRAY)
        arena_fail(h->arena, FRIT_ERROR_LIMIT,
                   "the metadata's arrays have more than %d items, or nest more than %d deep",
                   MOST_ITEMS, DEEPEST_ARRAY);
    metadata_value *items = NEW_ARRAY(h->arena, metadata_value, count + 1);
    text out = {.arena = h->arena};
    text_put(&out, "[");
    for (int64_t i = 0; i < count; i++) {
        items[i] = take_value(h, kind, depth + 1);
        text_put(&out, i ? "," : "");
        if (items[i].is_json)
            text_put(&out, items[i].text);
        else
            put_json_bytes(&out, items[i].text, (size_t)items[i].length);
    }
    text_put(&out, "]");
    return (metadata_value){out.data, (int64_t)out.length, NAN, true, items, count};
}

static metadata_value take_value(header *h, int kind, int depth) {
    return kind == ARRAY    ? take_array(h, depth)
           : kind == STRING ? take_string(h)
                            : take_scalar(h, kind);
}

// Returns the alignment of the data.
static int64_t take_metadata(header *h, int64_t count, catalogue *found) {
    double alignment = USUAL_ALIGNMENT;
    for (int64_t i = 0; i < count; i++) {
        const char *key = take_name(h);
        metadata_value *value = NEW(h->arena, metadata_value);
        *value = take_value(h, take_kind(h), 0);
        vec_push(h->arena, &found->metadata, (named_item){key, value->text});
        vec_push(h->arena, &found->typed_metadata, (named_item){key, value});
        alignment = strcmp(key, "general.alignment") == 0 ? value->number : alignment;
    }
    int exponent = 0;
    if (!(alignment >= 1 && alignment <= INT32_MAX) || frexp(alignment, &exponent) != 0.5)
        MALFORMED(h->arena, "general.alignment is not a power of two");
    return (int64_t)alignment;
}

static void take_shape(header *h, stored_array *array) {
    uint64_t rank = take_number(h, 4);
    if (rank > MAX_RANK)
        arena_fail(h->arena, FRIT_ERROR_LIMIT, "tensor \"%s\" has more than %d dimensions",
                   array->name, MAX_RANK);
    array->type.rank = (int)rank;
    int64_t count = 1;
    for (int axis = array->type.rank - 1; axis >= 0; axis--) {
        uint64_t size = take_number(h, 8);
        if (size > MAX_ELEMENTS || !count_within_limit(&count, (int64_t)size))
            arena_fail(h->arena, FRIT_ERROR_LIMIT, "tensor \"%s\" has more than 2^56 elements",
                       array->name);
        array->type.dims[axis] = (int64_t)size;
    }
}

// Returns the bytes that the array takes in the file, or 0 if frit does not know the type.
static int64_t take_type(header *h, stored_array *array) {
    uint64_t number = take_number(h, 4);
    const gguf_type *t = gguf_type_numbered(number);
    if (!t || !t->bytes) {
        array->unsupported =
            arena_printf(h->arena, "tensor \"%s\" is of type %s, which frit lacks", array->name,
                         t ? t->name : arena_printf(h->arena, "%" PRIu64, number));
        return 0;
    }
    array->type.dtype = t->dtype;
    if (!t->read)
        return type_bytes(&array->type);
    if (!array->type.rank || array->type.dims[array->type.rank - 1] % t->format.span)
        MALFORMED(h->arena, "tensor \"%s\" is %s, but rows of type %s are multiples of %d long",
                  array->name, type_name(&array->type).text, t->name, t->format.span);
    array->blocks = t;
    return type_count(&array->type) / t->format.span * t->bytes;
}

// Its offset counts from the start of the data.
static stored_array take_tensor(header *h, int64_t alignment) {
    stored_array array = {.name = take_name(h), .contents = h->contents};
    take_shape(h, &array);
    int64_t bytes = take_type(h, &array);
    uint64_t offset = take_number(h, 8);
    if (offset % (uint64_t)alignment)
        MALFORMED(h->arena, "tensor \"%s\" is not aligned to %" PRId64 " bytes", array.name,
                  alignment);
    array.stretch = plain_stretch(offset > MAX_ELEMENTS ? MAX_ELEMENTS : (int64_t)offset, bytes);
    return array;
}

static int in_data_order(const void *a, const void *b) {
    const stretch *left = &((const stored_array *)a)->stretch;
    const stretch *right = &((const stored_array *)b)->stretch;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (left->bytes > right->bytes) - (left->bytes < right->bytes);
}

// Checks that the arrays lie apart inside the file, and makes their offsets count from its start.
static void place_arrays(const header *h, int64_t start, catalogue *found) {
    int count = found->arrays.count;
    if (!count)
        return;
    vec_each (array, &found->arrays)
        array->stretch.offset += start;
    stored_array *sorted = arena_copy(h->arena, found->arrays.at, count, sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, in_data_order);
    int64_t end = start;
    for (const stored_array *array = sorted; array < sorted + count; array++) {
        if (array->stretch.offset < end)
            MALFORMED(h->arena, "tensor \"%s\" overlaps the one before it", array->name);
        end = array->stretch.offset + array->stretch.bytes;
        if (end > h->contents->size)
            MALFORMED(h->arena,
                      "the file is truncated: tensor \"%s\" ends at byte %" PRId64
                      ", and there are %" PRId64,
                      array->name, end, h->contents->size);
    }
}

static bool recognises(const signature *start) { return memcmp(start->bytes, "GGUF", 4) == 0; }

static void read_file(arena *a, const contents *c, catalogue *found) {
    header h = {a, c};
    if (memcmp(take_bytes(&h, 4), "GGUF", 4) != 0)
        MALFORMED(a, "not a GGUF file: it does not start with \"GGUF\"");
    uint64_t version = take_number(&h, 4);
    if (version && version % (1 << 24) == 0)
        MALFORMED(a, "the file is big-endian: convert it with gguf-convert-endian");
    if (version != 2 && version != 3)
        MALFORMED(a, "the file is of GGUF version %" PRIu64 ", and frit reads 2 and 3", version);
    uint64_t tensors = take_number(&h, 8);
    int64_t alignment = take_metadata(&h, require_room(&h, take_number(&h, 8), 13), found);
    for (int64_t left = require_room(&h, tensors, 24); left > 0; left--)
        vec_push(a, &found->arrays, take_tensor(&h, alignment));
    place_arrays(&h, round_up(h.position, alignment), found);
}

const file_format gguf_format = {"gguf", ".gguf", recognises, read_file};
