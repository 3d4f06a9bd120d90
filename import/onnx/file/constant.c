// Every encoding is first brought to that of `raw_data`: little-endian, with elements of under a
// byte packed from the low bits up. Most weights are already so, and are copied just once.
#include "import/onnx/file/constant.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <frit/frit.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct stored {
    arena *arena;  // the model's
    arena scratch; // freed once the tensor is made
    wire message;
    const model_folder *folder;
    onnx_constant *made;
    int64_t count;
    wire raw;
    int64_vec listed; // the bits of each entry of a typed field
    bool is_external;
    const char *location, *offset, *length;
} stored;

element checked_element(arena *a, int64_t code) {
    if (code < 0 || code >= ELEMENT_COUNT)
        MALFORMED_MODEL(a, "the type of elements numbered %lld is unknown", (long long)code);
    return (element)code;
}

static void unmap(void *file) {
    const wire *w = file;
    munmap((void *)w->at, wire_length(*w));
}

wire map_file(arena *owner, const char *path, const char *what) {
    wire *file = NEW(owner, wire);
    struct stat about;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        MALFORMED_MODEL(owner, "cannot open %s: %m", what);
    bool is_file = fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode);
    void *bytes = is_file && about.st_size
                      ? mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : NULL;
    int cause = errno;
    close(descriptor);
    errno = cause;
    if (!is_file)
        MALFORMED_MODEL(owner, "%s is not a regular file", what);
    if (bytes == MAP_FAILED)
        MALFORMED_MODEL(owner, "cannot read %s: %m", what);
    *file = (wire){owner, bytes, bytes ? (uint8_t *)bytes + about.st_size : NULL};
    if (bytes)
        arena_defer(owner, unmap, file);
    static const char pointer[] = "version https://git-lfs";
    if (wire_length(*file) >= strlen(pointer) && memcmp(bytes, pointer, strlen(pointer)) == 0)
        MALFORMED_MODEL(owner,
                        "%s is a Git LFS pointer, not the data that it points to: fetch that with "
                        "`git lfs pull`",
                        what);
    return *file;
}

// External data.

// The path is judged as it is written, since a download cache makes every file a symbolic link.
static bool stays_inside(const char *path) {
    int depth = 0;
    for (const char *part = path; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            depth = -1; // Even "a/.." may leave, if a is a link.
        part += length;
    }
    return *path && *path != '/' && depth >= 0;
}

static uint64_t external_number(stored *t, const char *digits, uint64_t otherwise) {
    if (!digits)
        return otherwise;
    if (!*digits || strlen(digits) > 18 || digits[strspn(digits, "0123456789")])
        MALFORMED_MODEL(&t->scratch, "\"%s\" is no offset or length", digits);
    return strtoull(digits, NULL, 10);
}

static wire external_bytes(stored *t, uint64_t needed) {
    arena *a = &t->scratch;
    if (!t->location || !stays_inside(t->location))
        MALFORMED_MODEL(a, "its external data \"%s\" is not inside the model's folder",
                        t->location ? t->location : "");
    const char *what = arena_printf(a, "its external data \"%s\"", t->location);
    if (!t->folder->path)
        MALFORMED_MODEL(a, "%s cannot be found, since the model has no folder", what);
    wire file = map_file(a, arena_printf(a, "%s/%s", t->folder->path, t->location), what);
    uint64_t offset = external_number(t, t->offset, 0);
    uint64_t length = external_number(t, t->length, needed);
    if (offset + length > wire_length(file))
        MALFORMED_MODEL(a, "%s is truncated: it has %zu bytes, and needs %llu", what,
                        wire_length(file), (unsigned long long)(offset + length));
    return length ? (wire){a, file.at + offset, file.at + offset + length} : (wire){a};
}

static void parse_external_entry(stored *t, wire entry) {
    const char *key = "", *value = "";
    for (wire_field f; wire_next(&entry, &f);)
        if (f.number <= 2)
            *(f.number == 1 ? &key : &value) = wire_string(&f);
    if (strcmp(key, "location") == 0)
        t->location = value;
    else if (strcmp(key, "offset") == 0)
        t->offset = value;
    else if (strcmp(key, "length") == 0)
        t->length = value;
}

// Elements.

static int64_t set_shape(arena *a, onnx_constant *c, const int64_vec *dims) {
    if (dims->count > FRIT_MAX_RANK)
        arena_fail(a, FRIT_ERROR_LIMIT, "it has %d dimensions, and the limit is %d", dims->count,
                   FRIT_MAX_RANK);
    int64_t count = 1, spanned = 1;
    vec_each (size, dims) {
        if (*size < 0 || __builtin_mul_overflow(spanned, *size ? *size : 1, &spanned) ||
            spanned > (int64_t)1 << 55)
            MALFORMED_MODEL(a, "it cannot have a size of %lld", (long long)*size);
        count *= c->shape.at[c->shape.count++] = *size;
    }
    return count;
}

static void parse_fields(stored *t) {
    arena *a = t->message.arena = &t->scratch;
    int64_vec dims = {0};
    int64_t type = 0;
    for (wire_field f; wire_next(&t->message, &f);) {
        switch (f.number) {
        case 1: wire_repeated(a, &f, WIRE_VARINT, &dims); break;
        case 2: type = wire_int(&f); break;
        case 4: wire_repeated(a, &f, WIRE_FIXED32, &t->listed); break;
        case 5:
        case 7:
        case 11: wire_repeated(a, &f, WIRE_VARINT, &t->listed); break;
        case 9: t->raw = wire_bytes(&f); break;
        case 10: wire_repeated(a, &f, WIRE_FIXED64, &t->listed); break;
        case 13: parse_external_entry(t, wire_bytes(&f)); break;
        case 14: t->is_external = wire_int(&f) == 1; break;
        default: break;
        }
    }
    t->made->type = checked_element(a, type);
    t->count = set_shape(a, t->made, &dims);
}

static void put_bits(uint8_t *bytes, uint64_t at, int width, uint64_t bits) {
    if (width >= 8)
        memcpy(bytes + at / 8, &bits, (size_t)width / 8);
    for (int i = 0; width < 8 && i < width; i++)
        bytes[(at + i) / 8] |= (bits >> i & 1) << (at + i) % 8;
}

static uint64_t code_at(wire raw, int width, int64_t index) {
    uint64_t at = (uint64_t)index * width, bits = 0;
    memcpy(&bits, raw.at + at / 8, (at % 8 + width + 7) / 8);
    return width < 8 ? bits >> at % 8 & ((1U << width) - 1) : bits;
}

static void find_raw_bytes(stored *t) {
    int bits = element_forms[t->made->type].bits;
    uint64_t needed = ((uint64_t)t->count * bits + 7) / 8;
    if (t->is_external) {
        t->raw = external_bytes(t, needed);
    } else if (t->listed.count) {
        int width = 8 % bits == 0 ? 8 : bits; // An entry holds a byte of those that divide one.
        size_t length = ((size_t)t->listed.count * width + 7) / 8;
        uint8_t *bytes = arena_alloc(&t->scratch, length, 1);
        for (int i = 0; i < t->listed.count; i++)
            put_bits(bytes, (uint64_t)i * width, width, (uint64_t)t->listed.at[i]);
        t->raw = (wire){&t->scratch, bytes, bytes + length};
    }
    if (wire_length(t->raw) != needed)
        MALFORMED_MODEL(&t->scratch, "it has %zu bytes, but its shape needs %llu",
                        wire_length(t->raw), (unsigned long long)needed);
}

static number number_at(const stored *t, int64_t index) {
    element e = t->made->type;
    uint64_t code = code_at(t->raw, element_forms[e].bits, index);
    return element_is_float(e) ? (number){.real = element_decode(e, code)}
                               : (number){.whole = element_wrap(e, code)};
}

static const void *widened_elements(stored *t) {
    size_t size = (size_t)frit_dtype_size(element_forms[t->made->type].dtype);
    char *elements = arena_alloc(&t->scratch, (size_t)t->count, size);
    for (int64_t i = 0; i < t->count; i++) {
        number n = number_at(t, i);
        if (element_is_float(t->made->type))
            ((float *)elements)[i] = (float)n.real;
        else
            memcpy(elements + i * size, &n.whole, size);
    }
    return elements;
}

static void keep_tensor(arena *a, onnx_constant *c, frit_tensor t) {
    arena_require(a, frit_check(t));
    frit_assign(&c->tensor, t);
    frit_release(t);
    arena_require(a, frit_check(c->tensor));
}

static void decode(arena *a, void *context) {
    stored *t = context;
    onnx_constant *c = t->made;
    parse_fields(t);
    const element_form *form = &element_forms[c->type];
    if (!form->bits)
        return; // The check for what is supported reports it.
    find_raw_bytes(t);
    bool may_be_weight = c->is_initializer && c->shape.count && element_is_float(c->type);
    if (t->count <= MOST_KNOWN) {
        number *known = (number *)c->known;
        for (int i = 0; i < t->count; i++)
            known[i] = number_at(t, i);
        if (!may_be_weight)
            return;
    }
    bool is_as_stored = !form->is_widened && c->type != ELEMENT_BOOL;
    const void *elements = is_as_stored ? t->raw.at : widened_elements(t);
    keep_tensor(a, c, frit_from_data(elements, c->shape, form->dtype));
}

static void release_tensor(void *c) { frit_reset(&((onnx_constant *)c)->tensor); }

onnx_constant *constant_parse(wire message, const model_folder *folder, bool is_initializer) {
    arena *a = message.arena;
    onnx_constant *c = NEW(a, onnx_constant);
    number known[MOST_KNOWN];
    *c = (onnx_constant){"", .is_initializer = is_initializer, .weight = -1};
    arena_defer(a, release_tensor, c);
    wire fields = message;
    for (wire_field f; wire_next(&fields, &f);)
        c->name = f.number == 8 ? wire_string(&f) : c->name;
    stored t = {a, .message = message, .folder = folder, .made = c};
    c->known = known;
    frit_status status = arena_try(&t.scratch, decode, &t);
    c->known = NULL;
    arena_free(&t.scratch);
    if (status != FRIT_OK)
        arena_fail(a, status, "the tensor \"%s\": %s", c->name, error_message());
    if (t.count <= MOST_KNOWN && element_forms[c->type].bits)
        c->known = arena_copy(a, known, (size_t)t.count, sizeof *known);
    return c;
}

// Sparse tensors are made dense, when they are first used.

static frit_tensor tensor_of_constant(const onnx_constant *c) {
    if (frit_defined(c->tensor) || !c->known)
        return c->tensor;
    int64_t whole[MOST_KNOWN], count = 1;
    double real[MOST_KNOWN];
    for (int i = 0; i < c->shape.count; i++)
        count *= c->shape.at[i];
    for (int i = 0; i < count; i++) {
        whole[i] = c->known[i].whole;
        real[i] = c->known[i].real;
    }
    return frit_cast(element_is_float(c->type) ? frit_from_data(real, c->shape, FRIT_F64)
                                               : frit_from_data(whole, c->shape, FRIT_I64),
                     element_forms[c->type].dtype);
}

onnx_constant *constant_parse_sparse(wire message, const model_folder *folder,
                                     bool is_initializer) {
    arena *a = message.arena;
    onnx_constant *parts[2] = {NULL, NULL};
    int64_vec dims = {0};
    for (wire_field f; wire_next(&message, &f);) {
        if (f.number <= 2)
            parts[f.number - 1] = constant_parse(wire_bytes(&f), folder, false);
        else if (f.number == 3)
            wire_repeated(a, &f, WIRE_VARINT, &dims);
    }
    if (!parts[0] || !parts[1] || parts[1]->type != ELEMENT_I64)
        MALFORMED_MODEL(a, "a sparse tensor lacks its values or its indices");
    onnx_constant *c = NEW(a, onnx_constant);
    *c = (onnx_constant){parts[0]->name, parts[0]->type, .is_initializer = is_initializer, -1};
    arena_defer(a, release_tensor, c);
    int64_t count = set_shape(a, c, &dims);
    if (!element_forms[c->type].bits)
        return c;
    frit_tensor at = tensor_of_constant(parts[1]);
    if (parts[1]->shape.count == 2) { // It has coordinates, not positions.
        frit_dims strides = c->shape;
        for (int64_t i = strides.count - 1, stride = 1; i >= 0; stride *= c->shape.at[i--])
            strides.at[i] = stride;
        at = frit_mv(at, frit_from_data(strides.at, FRIT_DIMS(strides.count), FRIT_I64));
    }
    frit_tensor zeros = frit_zeros(FRIT_DIMS(count), element_forms[c->type].dtype);
    frit_tensor dense = frit_index_copy(zeros, 0, at, tensor_of_constant(parts[0]));
    keep_tensor(a, c, frit_reshape(dense, c->shape));
    return c;
}
