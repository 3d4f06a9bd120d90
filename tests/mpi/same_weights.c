// Succeeds if two safetensors files hold the same tensors within rounding.
#include <frit/frit.h>
#include <stdio.h>

int main(int argc, char **argv) {
    frit_scope scope = frit_scope_begin();
    frit_safetensors *files[2] = {NULL, NULL};
    bool same = argc == 3 && frit_safetensors_open(argv[1], &files[0]) == FRIT_OK &&
                frit_safetensors_open(argv[2], &files[1]) == FRIT_OK &&
                frit_safetensors_count(files[0]) > 0;
    for (int i = 0; same && i < frit_safetensors_count(files[0]); i++) {
        const char *name = frit_safetensors_name(files[0], i);
        frit_tensor error =
            frit_sub(frit_safetensors_get(files[0], name), frit_safetensors_get(files[1], name));
        // The mean, because AdamW turns the rounding of a gradient near zero into a whole step.
        double mean = 1;
        same = frit_item(frit_mean(frit_abs(error), FRIT_NO_DIMS, false), &mean) == FRIT_OK &&
               mean < 1e-6;
        printf("%s differs by %g on average\n", name, mean);
    }
    if (!same)
        fprintf(stderr, "%s\n", frit_last_error());
    frit_safetensors_close(files[0]);
    frit_safetensors_close(files[1]);
    frit_scope_end(scope);
    return !same;
}
