// The functions of an open file, under the name of the format that most programs read.
#include <frit/file.h>

frit_status frit_safetensors_open(const char *path, frit_safetensors **file) {
    return frit_file_open(path, NULL, file);
}

void frit_safetensors_close(frit_safetensors *file) { frit_file_close(file); }

int frit_safetensors_count(const frit_safetensors *file) { return frit_file_count(file); }

const char *frit_safetensors_name(const frit_safetensors *file, int index) {
    return frit_file_name(file, index);
}

bool frit_safetensors_contains(const frit_safetensors *file, const char *name) {
    return frit_file_contains(file, name);
}

frit_tensor frit_safetensors_get(const frit_safetensors *file, const char *name) {
    return frit_file_get(file, name);
}

frit_tensor frit_safetensors_expect(const frit_safetensors *file, const char *name,
                                    frit_dims shape) {
    return frit_file_expect(file, name, shape);
}

const char *frit_safetensors_metadata_key(const frit_safetensors *file, int index) {
    return frit_file_metadata_key(file, index);
}

const char *frit_safetensors_metadata(const frit_safetensors *file, const char *key) {
    return frit_file_metadata(file, key);
}
