// Which format a file has. Reading goes by the first bytes, since files get renamed. Saving goes by
// the extension, since that is what other programs will go by.
#include "tensor/io/format.h"

#include "base/integer.h"
#include "tensor/io/lookalike.h"

#include <string.h>

// A safetensors file starts with a length, which could look like anything, so it is tried first.
static const file_format *const formats[] = {&safetensors_format, &npy_format, &npz_format,
                                             &gguf_format, &sharded_format};

// Extensions that promise other programs something which frit does not write.
static const char *const foreign_extensions[] = {
    ".pt",   ".pth",   ".bin", ".ckpt",   ".pkl",     ".pickle", ".joblib",  ".onnx", ".h5",
    ".hdf5", ".keras", ".pb",  ".tflite", ".msgpack", ".mat",    ".parquet", ".csv",  ".tsv",
    ".txt",  ".zip",   ".tar", ".gz",     ".bz2",     ".xz",     ".zst",
};

static bool has_extension(const char *path, const char *extension) {
    size_t length = strlen(path), ending = strlen(extension);
    return length >= ending && strcasecmp(path + length - ending, extension) == 0;
}

static const file_format *format_of_name(const char *path, const file_format *otherwise) {
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (has_extension(path, formats[i]->extension))
            return formats[i];
    return otherwise;
}

const file_format *format_of_contents(arena *a, const contents *c, const file_format *expected) {
    if (c->size == 0)
        MALFORMED(a, "the file is empty");
    signature start = {0};
    contents_read(a, c, 0, start.bytes, min64(c->size, sizeof start.bytes - 1));
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(&start))
            return formats[i];
    refuse_lookalikes(a, &start);
    return expected ? expected : format_of_name(c->path, &safetensors_format);
}

static catalogue read_part(arena *a, const char *path) {
    const contents *c = contents_open(a, path);
    const file_format *format = format_of_contents(a, c, NULL);
    if (format->read_index)
        MALFORMED(a, "a shard cannot be another index");
    return format_read(a, format, c);
}

catalogue format_read(arena *a, const file_format *format, const contents *c) {
    catalogue found = {0};
    if (format->read_index)
        format->read_index(a, c, read_part, &found);
    else
        format->read(a, c, &found);
    const char *twice = catalogue_sort(a, &found);
    if (twice)
        MALFORMED(a, "the file has a duplicate key \"%s\"", twice);
    return found;
}

const file_format *format_to_save(arena *a, const char *path, const file_format *asked) {
    const file_format *named = format_of_name(path, asked ? asked : &safetensors_format);
    const char *foreign = named->write ? NULL : named->extension;
    for (int i = 0; i < COUNT_OF(foreign_extensions); i++)
        if (has_extension(path, foreign_extensions[i]))
            foreign = foreign_extensions[i];
    if (foreign)
        arena_fail(a, FRIT_ERROR_ARGUMENT, "%s: frit does not write %s files: end the name in %s",
                   path, foreign, asked ? asked->extension : ".safetensors, .npz or .npy");
    if (asked && named != asked)
        arena_fail(a, FRIT_ERROR_ARGUMENT, "%s: the name says %s, but the file would be %s", path,
                   named->extension, asked->extension);
    return named;
}
