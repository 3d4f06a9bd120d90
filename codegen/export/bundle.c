// Where an export keeps each value. Captured tensors go in files whose bytes are used where they
// lie, so that loading one is a read or a mapping. If all those that are only read are small, they
// go in the source instead.
//
// Code must never combine tensors of its own with a file from another export. So code that takes
// weights has none of its own, and the hash that a state file must match covers any that it has.
#include "codegen/export/bundle.h"

#include "base/integer.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum { LARGEST_CONSTANT = 4096, ALIGNMENT = 64 };

// A data file starts with these 64-bit words. prelude/export_files.h reads what this file writes.
enum { FILE_MAGIC, FILE_VERSION, FILE_BYTES, FILE_FINGERPRINT, FILE_CHECKSUM, HEADER_WORDS = 8 };

static uint64_t checksum_step(uint64_t sum, uint64_t word) {
    sum = (sum ^ word) * 0x9e3779b97f4a7c15U + 1;
    return sum ^ sum >> 32;
}

static void lay_out_file(bundle *b, data_file *file, port_kind kind) {
    int64_t end = HEADER_WORDS * sizeof(uint64_t);
    file->fingerprint = kind;
    for (port *s = b->params; s < b->params + b->param_count; s++) {
        if (s->kind != kind)
            continue;
        s->offset = end;
        file->bytes = end = round_up(end + type_bytes(s->type), ALIGNMENT);
        file->fingerprint =
            checksum_step(file->fingerprint, (uint64_t)s->is_prepared << 16 |
                                                 (uint64_t)s->type->dtype << 8 | s->type->rank);
        for (int axis = 0; axis < s->type->rank; axis++)
            file->fingerprint = checksum_step(file->fingerprint, (uint64_t)s->type->dims[axis]);
    }
}

static void tie_to_constants(const bundle *b, data_file *file) {
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (!b->weights.bytes && !s->is_prepared &&
            (s->kind == PORT_CONSTANT || s->kind == PORT_UNUSED))
            file->fingerprint =
                checksum_step(file->fingerprint, XXH3_64bits(s->data, (size_t)type_bytes(s->type)));
}

static void make_file(bundle *b, data_file *file, port_kind kind, const char *role) {
    file->role = role;
    lay_out_file(b, file, kind);
    if (!file->bytes)
        return;
    tie_to_constants(b, file);
    int64_t count = file->bytes / (int64_t)sizeof(uint64_t);
    uint64_t *words = file->words = NEW_ARRAY(b->arena, uint64_t, count);
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == kind)
            memcpy((char *)words + s->offset, s->data, (size_t)type_bytes(s->type));
    memcpy(&words[FILE_MAGIC], "fritdata", sizeof *words);
    words[FILE_VERSION] = 1;
    words[FILE_BYTES] = (uint64_t)file->bytes;
    words[FILE_FINGERPRINT] = file->fingerprint;
    for (int64_t i = FILE_CHECKSUM + 1; i < count; i++)
        words[FILE_CHECKSUM] = checksum_step(words[FILE_CHECKSUM], words[i]);
}

static const bool *ports_read(const bundle *b) {
    bool *is_read = NEW_ARRAY(b->arena, bool, b->param_count);
    vec_each (e, &b->editions) {
        for (int i = 0; i < e->plan->graph->params.count; i++)
            is_read[e->port_of[i]] |= e->plan->uses_param[i];
        for (int i = 0; e->block_plan && i < e->block_plan->graph->params.count; i++)
            is_read[i] |= e->block_plan->uses_param[i];
    }
    return is_read;
}

static void move_constants_to_files(bundle *b, const bool *is_read) {
    bool any_large = false;
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        any_large |= s->kind == PORT_CONSTANT && !s->written && !s->is_prepared &&
                     type_bytes(s->type) > LARGEST_CONSTANT &&
                     (!s->is_table || is_read[s - b->params]);
    for (port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_CONSTANT && (s->written || (any_large && !b->is_routine)))
            s->kind = s->written ? PORT_STATE : PORT_WEIGHTS;
}

// A tensor that has been prepared is stored only in that form, unless a kernel reads it too.
// A table that has been folded into the code is not stored at all.
static void leave_out_sources(bundle *b, const bool *is_read) {
    bool *is_source = NEW_ARRAY(b->arena, bool, b->param_count);
    vec_each (e, &b->editions)
        vec_each (r, &e->plan->recipes)
            for (int i = 0; i < r->graph->params.count; i++)
                is_source[e->port_of[r->sources[i]]] = true;
    for (int i = 0; i < b->param_count; i++)
        if ((is_source[i] || b->params[i].is_prepared || b->params[i].is_table) && !is_read[i])
            b->params[i].kind = PORT_UNUSED;
}

static void place_padded(bundle *b, port *ports, int count) {
    for (port *s = ports; s < ports + count; s++) {
        if (!port_is_padded(s))
            continue;
        s->padded_index = b->padded_count++;
        s->offset = b->padded_bytes;
        b->padded_bytes += round_up(type_bytes(s->type), ALIGNMENT);
    }
}

void bundle_prepare(bundle *b) {
    b->edition = vec_last(&b->editions);
    const graph *g = b->edition.plan->graph;
    char *macro = arena_copy(b->arena, b->name, strlen(b->name) + 1, 1);
    for (char *c = macro; *c; c++)
        *c = (char)(*c >= 'a' ? *c - 'a' + 'A' : *c);
    b->macro = macro;
    for (int i = 0; i < b->result_count; i++) {
        b->results[i].type = type_at(g, g->outputs.at[i]);
        b->results[i].written = true;
    }
    for (int i = b->result_count; i < g->outputs.count; i++)
        b->params[b->replaces[i]].written = true;
    vec_each (e, &b->editions)
        for (int i = 0; i < e->plan->graph->params.count; i++)
            b->params[e->port_of[i]].type = type_at(e->plan->graph, e->plan->graph->params.at[i]);
    const bool *is_read = ports_read(b);
    move_constants_to_files(b, is_read);
    leave_out_sources(b, is_read);
    place_padded(b, b->params, b->param_count);
    place_padded(b, b->results, b->result_count);
    bundle_name_ports(b);
    make_file(b, &b->weights, PORT_WEIGHTS, "weights");
    make_file(b, &b->state, PORT_STATE, "state");
}

static const char *port_address(const bundle *b, const port *s) {
    if (s->kind == PORT_SIZE)
        return arena_printf(b->arena, "&%s", s->name);
    if (port_is_padded(s))
        return arena_printf(b->arena, "padded[%d]", s->padded_index);
    if (s->kind == PORT_RANDOM)
        return arena_printf(b->arena, "&random[%" PRId64 "]", s->offset);
    if (s->kind == PORT_WEIGHTS || s->kind == PORT_STATE)
        return arena_printf(b->arena, "(char *)%s + %" PRId64, s->written ? "state" : "weights",
                            s->offset);
    return s->written ? s->name : arena_printf(b->arena, "(void *)%s", s->name);
}

// Where in `memory` the new value that is `output` goes, unless it is computed in place.
static int64_t staging_offset(const bundle *b, const plan *p, int output) {
    int64_t offset = round_up(p->workspace_bytes, ALIGNMENT);
    for (int i = b->result_count; i < output; i++)
        if (!p->in_place[i])
            offset += round_up(type_bytes(b->params[b->replaces[i]].type), ALIGNMENT);
    return offset;
}

int64_t bundle_memory_bytes(const bundle *b, const plan *p) {
    return staging_offset(b, p, p->graph->outputs.count) + b->padded_bytes;
}

const char *bundle_address(const bundle *b, const plan *p, home h) {
    if (h.kind == HOME_CURSOR)
        return arena_printf(b->arena, "cursors[%" PRId64 "]", h.at);
    if (h.kind == HOME_PARAM)
        return port_address(b, &b->params[b->edition.port_of[h.at]]);
    if (h.kind == HOME_OUTPUT && h.at < b->result_count)
        return port_address(b, &b->results[h.at]);
    if (h.kind == HOME_OUTPUT && p->in_place[h.at])
        return port_address(b, &b->params[b->replaces[h.at]]);
    int64_t offset = h.kind == HOME_OUTPUT ? staging_offset(b, p, (int)h.at) : h.at;
    return arena_printf(b->arena, "memory + %" PRId64, offset);
}

const char *bundle_failure(const bundle *b, const check *c) {
    bool is_matrix = c->kind == CHECK_SINGULAR || c->kind == CHECK_INDEFINITE;
    const char *code = c->kind == CHECK_DIVISOR ? "ZERO_DIVISION"
                       : is_matrix              ? "BAD_MATRIX"
                                                : "BAD_INDEX";
    return arena_printf(b->arena, "%s_%s", b->macro, code);
}

// As bit patterns, which keep every NaN and need no rounding.
static void print_constant(text *out, const port *s, const char *qualifiers) {
    int size = dtype_size(s->type->dtype);
    int64_t count = type_count(s->type);
    text_printf(out, "// The bits of a captured %s.\n%s uint%d_t %s[] = {", type_name(s->type).text,
                qualifiers, 8 * size, s->name);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)s->data + i * size, (size_t)size);
        text_printf(out, "%s0x%0*" PRIx64 ",", i % (size == 8 ? 4 : 8) ? " " : "\n    ", 2 * size,
                    bits);
    }
    text_put(out, count ? "\n};\n\n" : "0};\n\n");
}

void bundle_print_constants(text *out, const bundle *b, const char *qualifiers) {
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_CONSTANT && !s->is_repeat)
            print_constant(out, s, qualifiers);
}

void bundle_print_file_checks(text *out, const bundle *b) {
    for (int i = 0; i < 2; i++) {
        const data_file *file = i ? &b->state : &b->weights;
        if (!file->bytes)
            continue;
        text_printf(out, "\nint %s_check_%s(const void *file, size_t bytes) {\n", b->name,
                    file->role);
        text_printf(
            out, "    return file_is_whole(file, bytes, 0x%016" PRIx64 "u) ? 0 : %s_BAD_FILE;\n}\n",
            file->fingerprint, b->macro);
    }
    if (b->state.bytes)
        text_printf(out, "\nvoid %s_seal_state(void *file) { file_seal(file, %s_STATE_BYTES); }\n",
                    b->name, b->macro);
}
