// A user's generator program: it exports x + 1.
#include <frit/frit.h>

int main(int argc, char **argv) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(frit_zeros(FRIT_DIMS(1), FRIT_I32))};
    frit_named y = {"y", frit_add(x.tensor, frit_scalar_int(1))};
    frit_function *f = NULL;
    bool failed =
        argc != 2 || frit_compile(&x, 1, &y, 1, &f) || frit_export(f, "shift", argv[1], NULL);
    frit_function_free(f);
    frit_scope_end(trace);
    return failed;
}
