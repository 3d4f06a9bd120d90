// Which format a file has. Reading goes by the first bytes, since files get renamed. Saving goes by
// the extension, since that is what other programs will go by.
#include "tensor/io/format.h"

#include "base/integer.h"

#include <string.h>

// A safetensors file starts with a length, which could look like anything, so it is tried first.
static const file_format *const formats[] = {&safetensors_format, &npy_format, &npz_format,
                                             &sharded_format};

// Extensions that promise other programs something which frit does not write.
static const char *const foreign_extensions[] = {
    ".pt",  ".pth",  ".bin",   ".ckpt", ".pkl",    ".pickle",  ".joblib", ".gguf",    ".onnx",
    ".h5",  ".hdf5", ".keras", ".pb",   ".tflite", ".msgpack", ".mat",    ".parquet", ".csv",
    ".tsv", ".txt",  ".zip",   ".tar",  ".gz",     ".bz2",     ".xz",     ".zst",
};

// Kinds of file that people mistake for ours.
static const struct {
    const char *start, *kind;
} lookalikes[] = {
    {"version https:",
     "a Git LFS pointer, not the data that it points to: fetch that with `git lfs pull`"},
    {"\x1f\x8b\x08", "compressed with gzip: unpack it first"},
    {"<!DOCTYPE", "a web page: download the file itself, not the page that shows it"},
    {"<!doctype", "a web page: download the file itself, not the page that shows it"},
    {"\x89HDF", "in the HDF5 format, which frit does not read"},
    {"GGUF", "in the GGUF format, which frit does not read"},
    {"\xff\xfe", "UTF-16 text: save it as UTF-8"},
    {"\xfe\xff", "UTF-16 text: save it as UTF-8"},
};

void refuse_pytorch_pickle(arena *a) {
    MALFORMED(a, "the file is a PyTorch pickle, which frit does not open because a pickle can run "
                 "any code. Convert it in Python: safetensors.torch.save_file(torch.load(path, "
                 "weights_only=True), \"model.safetensors\")");
}

static bool starts_with(const char *bytes, const char *start) {
    return strncmp(bytes, start, strlen(start)) == 0;
}

// A pickle starts with its protocol. The older form of torch.save then pickles a magic number.
static void refuse_pickles(arena *a, const signature *start) {
    static const char torch_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    if (start->bytes[0] != '\x80' || start->bytes[1] < 2 || start->bytes[1] > 5)
        return;
    if (memmem(start->bytes, sizeof start->bytes, torch_magic, strlen(torch_magic)))
        refuse_pytorch_pickle(a);
    MALFORMED(a, "the file is a Python pickle, which frit does not open because a pickle can run "
                 "any code. Load it in Python, and save its arrays with numpy.savez");
}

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
    refuse_pickles(a, &start);
    for (int i = 0; i < COUNT_OF(lookalikes); i++)
        if (starts_with(start.bytes, lookalikes[i].start))
            MALFORMED(a, "the file is %s", lookalikes[i].kind);
    return expected ? expected : format_of_name(c->path, &safetensors_format);
}

catalogue format_read(arena *a, const file_format *format, const contents *c) {
    catalogue found = {0};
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
