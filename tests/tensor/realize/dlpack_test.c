// DLPack: who owns the memory when, and producers that are odd or wrong.
#include "tensor/realize/dlpack.h"

#include <criterion/criterion.h>
#include <frit/frit.h>
#include <string.h>

static frit_scope scope;
static int deletions;

static void begin(void) {
    scope = frit_scope_begin();
    frit_set_device((frit_device){FRIT_REFERENCE, -1});
}

static void end(void) { frit_scope_end(scope); }

TestSuite(dlpack, .init = begin, .fini = end);

static void count_deletion(dl_versioned *managed) { deletions += managed != NULL; }

static dl_versioned vector_of_floats(void *data, int64_t *length) {
    dl_tensor t = {data, DL_CPU, 0, 1, {DL_FLOAT, 32, 1}, length, NULL, 0};
    return (dl_versioned){DL_MAJOR, 0, NULL, count_deletion, 0, t};
}

static void expect_floats(frit_tensor t, float first, float second) {
    float values[2];
    cr_assert_eq(frit_read(t, values, 2, FRIT_F32), FRIT_OK, "%s", frit_last_error());
    cr_assert(values[0] == first && values[1] == second, "%g %g", values[0], values[1]);
}

Test(dlpack, export_describes_the_view_and_outlives_its_handles) {
    frit_scope inner = frit_scope_begin();
    frit_tensor matrix = frit_view(frit_arange_int(0, 6, 1, FRIT_I16), FRIT_DIMS(2, 3));
    dl_versioned *managed;
    cr_assert_eq(frit_to_dlpack(frit_select(matrix, 1, 2), &managed), FRIT_OK);
    frit_scope_end(inner);
    dl_tensor *t = &managed->tensor;
    cr_assert(t->rank == 1 && t->shape[0] == 2 && t->strides[0] == 3);
    cr_assert(t->dtype.code == DL_INT && t->dtype.bits == 16 && t->device_type == DL_CPU);
    cr_assert_eq(((int16_t *)t->data)[3], 5);
    managed->deleter(managed);
}

Test(dlpack, storage_is_shared_until_the_last_consumer_lets_go) {
    frit_tensor x = frit_ones(FRIT_DIMS(2), FRIT_F32), earlier = frit_neg(x);
    dl_versioned *first;
    dl_legacy *second;
    cr_assert(frit_to_dlpack(x, &first) == FRIT_OK && frit_to_dlpack_legacy(x, &second) == FRIT_OK);
    ((float *)first->tensor.data)[0] = 7;
    first->deleter(first);
    cr_assert(frit_is_shared(x));
    frit_tensor again = frit_from_dlpack_legacy(second);
    expect_floats(again, 7, 1);
    frit_release(again);
    cr_assert_not(frit_is_shared(x));
    expect_floats(x, 7, 1);
    expect_floats(earlier, -1, -1);
}

Test(dlpack, import_honours_offset_and_negative_strides_and_deletes_once) {
    float data[] = {1, 2, 3};
    dl_versioned managed = vector_of_floats(data, (int64_t[]){2});
    managed.tensor.strides = (int64_t[]){-2};
    managed.tensor.byte_offset = 2 * sizeof(float);
    frit_tensor x = frit_from_dlpack(&managed);
    expect_floats(x, 3, 1);
    cr_assert_eq(deletions, 0);
    frit_release(x);
    cr_assert_eq(deletions, 1);
}

Test(dlpack, unaligned_memory_is_copied_and_read_only) {
    _Alignas(float) char bytes[9];
    memcpy(bytes + 1, (float[]){4, 5}, 8);
    dl_versioned managed = vector_of_floats(bytes + 1, (int64_t[]){2});
    frit_tensor x = frit_from_dlpack(&managed);
    cr_assert_eq(deletions, 1);
    expect_floats(x, 4, 5);
    cr_assert_eq(frit_check(frit_zero_(x)), FRIT_ERROR_ARGUMENT);
}

Test(dlpack, read_only_flag_travels_and_the_legacy_form_refuses_it) {
    dl_versioned managed = vector_of_floats((float[]){1, 2}, (int64_t[]){2}), *again;
    managed.flags = DL_READ_ONLY;
    managed.deleter = NULL;
    frit_tensor x = frit_from_dlpack(&managed);
    dl_legacy *legacy;
    cr_assert(frit_to_dlpack_legacy(x, &legacy) == FRIT_ERROR_ARGUMENT && !legacy);
    cr_assert(frit_to_dlpack(x, &again) == FRIT_OK && again->flags == DL_READ_ONLY);
    again->deleter(again);
    frit_release(x);
}

Test(dlpack, refused_tensors_are_deleted_and_the_cause_is_named) {
    dl_versioned good = vector_of_floats((float[]){1, 2}, (int64_t[]){2});
    dl_versioned bad[] = {good, good, good, good, good, good};
    const char *causes[] = {"version", "lanes", "device type", "rank", "-2", "shape"};
    bad[0].major = 2;
    bad[1].tensor.dtype.lanes = 4;
    bad[2].tensor.device_type = 7;
    bad[3].tensor.rank = FRIT_MAX_RANK + 1;
    bad[4].tensor.shape = (int64_t[]){-2};
    bad[5].tensor.shape = NULL;
    for (int i = 0; i < 6; i++) {
        cr_assert_neq(frit_check(frit_from_dlpack(&bad[i])), FRIT_OK);
        cr_assert(strstr(frit_last_error(), causes[i]), "%s", frit_last_error());
        cr_assert_eq(deletions, i + 1);
    }
    cr_assert_neq(frit_check(frit_from_dlpack(NULL)), FRIT_OK);
}

Test(dlpack, a_copy_is_marked_and_shared_by_neither_side) {
    frit_tensor x = frit_ones(FRIT_DIMS(2), FRIT_F32);
    dl_versioned *managed;
    cr_assert_eq(frit_to_dlpack_copy(x, frit_device_of(x), &managed), FRIT_OK);
    cr_assert_eq(managed->flags, DL_IS_COPIED);
    *(float *)managed->tensor.data = 5;
    frit_tensor copy = frit_from_dlpack(managed);
    cr_assert(!frit_is_shared(x) && !frit_is_shared(copy));
    expect_floats(x, 1, 1);
    expect_floats(copy, 5, 1);
}
