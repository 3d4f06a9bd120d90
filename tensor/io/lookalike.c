// A file of another kind is told by its first bytes.
#include "tensor/io/lookalike.h"

#include "base/integer.h"

#include <string.h>

static const struct {
    const char *start, *kind;
} lookalikes[] = {
    {"version https:",
     "a Git LFS pointer, not the data that it points to: fetch that with `git lfs pull`"},
    {"\x1f\x8b\x08", "compressed with gzip: unpack it first"},
    {"<!DOCTYPE", "a web page: download the file itself, not the page that shows it"},
    {"<!doctype", "a web page: download the file itself, not the page that shows it"},
    {"\x89HDF", "in the HDF5 format, which frit does not read"},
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

void refuse_lookalikes(arena *a, const signature *start) {
    refuse_pickles(a, start);
    for (int i = 0; i < COUNT_OF(lookalikes); i++)
        if (starts_with(start->bytes, lookalikes[i].start))
            MALFORMED(a, "the file is %s", lookalikes[i].kind);
}
