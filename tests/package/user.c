// A user's program, in the part of C that is also C++. It prints "1 8".
#include <frit/frit.h>
#include <stdio.h>

// The library has an internal function of this name, which must not clash with the user's.
int fail(void);
int fail(void) {
    fprintf(stderr, "%s\n", frit_last_error());
    return 1;
}

int main(void) {
    frit_scope scope = frit_scope_begin();
    frit_tensor table = frit_view(frit_arange(1, 5, 1, FRIT_F32), FRIT_DIMS(2, 2));
    frit_tensor sums = frit_sum(frit_clamp(table, frit_scalar(4), FRIT_UNDEFINED), FRIT_DIMS(1), 0);
    double least, total;
    if (frit_item(frit_amin(table, FRIT_NO_DIMS, false), &least) != FRIT_OK ||
        frit_item(frit_select(sums, 0, 1), &total) != FRIT_OK)
        return fail();
    printf("%g %g\n", least, total);
    return frit_scope_end(scope) != FRIT_OK;
}
