// A program that calls an export and does not link frit.
#include "shift.h"

#include <stdio.h>

int main(void) {
    static char workspace[SHIFT_WORKSPACE_BYTES];
    int32_t x = 40, y = 0;
    int status = shift(&x, &y, workspace);
    printf("%d\n", (int)y);
    return status;
}
