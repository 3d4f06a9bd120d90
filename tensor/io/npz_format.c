// A .npz file is a zip archive with a member NAME.npy for each array. NumPy has no metadata, so
// frit keeps that in one more member, as JSON.
#include "tensor/io/lookalike.h"
#include "tensor/io/npy_format.h"
#include "tensor/io/zip.h"

#include <string.h>

static const char suffix[] = ".npy", metadata_name[] = "__metadata__.json";

static bool recognises(const signature *start) { return zip_recognises(start->bytes); }

static bool ends_with(const char *name, const char *end) {
    size_t length = strlen(name);
    return length >= strlen(end) && strcmp(name + length - strlen(end), end) == 0;
}

typedef struct member_reading {
    reader *reader;
    stored_array array;
} member_reading;

static void read_header(arena *a, void *context) {
    member_reading *m = context;
    npy_read_header(a, m->reader, &m->array);
}

static stored_array read_array(arena *a, const contents *c, reader *r, const zip_member *member) {
    member_reading m = {r, {.name = member->name, .contents = c, .stretch = member->stretch}};
    stored_array *array = &m.array;
    if (ends_with(member->name, suffix)) {
        array->name =
            arena_printf(a, "%.*s", (int)(strlen(member->name) - strlen(suffix)), member->name);
        frit_status status = arena_try(a, read_header, &m);
        if (status != FRIT_OK && !array->unsupported)
            arena_fail(a, status, "%s: %s", member->name, error_message());
    } else {
        array->unsupported = "it is not a .npy array";
    }
    if (array->unsupported)
        array->unsupported = arena_printf(a, "tensor \"%s\": %s", array->name, array->unsupported);
    return *array;
}

static void read_metadata(arena *a, reader *r, stretch json, named_items *metadata) {
    require_header_fits(a, "metadata", json.bytes);
    char *bytes = arena_alloc(a, json.bytes, 1);
    reader_start(r, json);
    reader_take(r, bytes, json.bytes);
    scanner s = {a, "metadata", bytes, bytes, bytes + json.bytes};
    scan_metadata(&s, metadata);
    scan_end(&s);
}

static void refuse_other_archives(arena *a, const zip_members *members) {
    bool ours = members->count == 0;
    vec_each (member, members) {
        if (ends_with(member->name, "/data.pkl"))
            refuse_pytorch_pickle(a);
        ours |= ends_with(member->name, suffix) || strcmp(member->name, metadata_name) == 0;
    }
    if (!ours)
        MALFORMED(a, "the file is a zip archive with no .npy arrays in it: unpack it first");
}

static void read_file(arena *a, const contents *c, catalogue *found) {
    zip_members members = zip_read(a, c);
    refuse_other_archives(a, &members);
    reader *r = reader_new(a, c);
    vec_each (member, &members) {
        if (strcmp(member->name, metadata_name) == 0)
            read_metadata(a, r, member->stretch, &found->metadata);
        else if (!ends_with(member->name, "/")) // a folder
            vec_push(a, &found->arrays, read_array(a, c, r, member));
    }
}

static void write_file(arena *a, const saving *s) {
    zip_members members = {0};
    vec_each (array, &s->catalogue.arrays) {
        zip_start_member(a, s->writer, &members, arena_printf(a, "%s%s", array->name, suffix),
                         s->compress);
        npy_write(a, s, array);
        zip_finish_member(a, s->writer, &members);
    }
    if (s->catalogue.metadata.count) {
        text json = {.arena = a};
        print_metadata(&json, &s->catalogue.metadata);
        require_header_fits(a, "metadata", (int64_t)json.length);
        zip_start_member(a, s->writer, &members, metadata_name, s->compress);
        writer_put_text(s->writer, &json);
        zip_finish_member(a, s->writer, &members);
    }
    zip_write_directory(a, s->writer, &members);
}

const file_format npz_format = {"npz",     ".npz",     recognises,
                                read_file, write_file, .compresses = true};
