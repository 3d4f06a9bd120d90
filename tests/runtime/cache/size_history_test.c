// The history tells which sizes have changed, for the holes of kernels.
#include "runtime/cache/size_history.h"

#include <criterion/criterion.h>

static int changed_holes(uint64_t template_hash, int64_t first, int64_t second) {
    bool changed[2] = {0};
    size_history_note_holes(template_hash, (int64_t[]){first, second}, 2, changed);
    return changed[0] + 2 * changed[1];
}

Test(size_history, hole_that_has_changed_once_stays_changed_and_no_other_does) {
    cr_expect_eq(changed_holes(1, 10, 20), 0);
    cr_expect_eq(changed_holes(1, 10, 20), 0);
    cr_expect_eq(changed_holes(1, 10, 21), 2);
    cr_expect_eq(changed_holes(1, 10, 20), 2);
    cr_expect_eq(changed_holes(2, 11, 22), 0);
}

Test(size_history, template_in_use_outlasts_a_flood_of_others) {
    changed_holes(1, 10, 20);
    changed_holes(2, 10, 20);
    for (uint64_t other = 3; other < 100000; other++) {
        changed_holes(other, 0, 0);
        changed_holes(1, 10, 20);
    }
    cr_expect_eq(changed_holes(1, 11, 20), 1);
    cr_expect_eq(changed_holes(2, 11, 20), 0);
}
