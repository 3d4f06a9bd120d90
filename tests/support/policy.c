// The tests are there to check compiled kernels, so those that want the interpreter say so.
#include <stdlib.h>

__attribute__((constructor)) static void compile_unless_told_otherwise(void) {
    setenv("FRIT_COMPILE", "always", 0);
}
