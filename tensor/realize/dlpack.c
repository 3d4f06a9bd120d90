// DLPack. Exporting lends a storage until the consumer's deleter gives it back; importing is
// frit_from_blob with the producer's deleter.
#include "tensor/realize/dlpack.h"

#include "base/integer.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/share.h"

#include <frit/pointer.h>
#include <frit/view.h>
#include <stdlib.h>
#include <string.h>

static const dl_dtype dl_dtypes[] = {
    [FRIT_BOOL] = {DL_BOOL, 8, 1},    [FRIT_U8] = {DL_UINT, 8, 1},
    [FRIT_I8] = {DL_INT, 8, 1},       [FRIT_I16] = {DL_INT, 16, 1},
    [FRIT_I32] = {DL_INT, 32, 1},     [FRIT_I64] = {DL_INT, 64, 1},
    [FRIT_F16] = {DL_FLOAT, 16, 1},   [FRIT_BF16] = {DL_BFLOAT, 16, 1},
    [FRIT_F32] = {DL_FLOAT, 32, 1},   [FRIT_F64] = {DL_FLOAT, 64, 1},
    [FRIT_C64] = {DL_COMPLEX, 64, 1}, [FRIT_C128] = {DL_COMPLEX, 128, 1},
};

// Exporting.

// The consumer is given one of the two descriptions. Their shape and strides point into `lent`.
typedef struct loan {
    dl_versioned versioned;
    dl_legacy legacy;
    tensor lent;
} loan;

static void end_loan(loan *l) {
    OPERATION_OR();
    tensor_unlend(&l->lent);
    tensor_release(&l->lent);
    free(l);
}

static void end_versioned_loan(dl_versioned *managed) { end_loan(managed->context); }
static void end_legacy_loan(dl_legacy *managed) { end_loan(managed->context); }

static loan *begin_loan(frit_tensor t) {
    tensor lent = *tensor_unpacked(dense_of(t));
    frit_device place = device_to_public(tensor_device(&lent));
    void *data = tensor_lend(&lent);
    loan *l = malloc(sizeof *l);
    if (!l) {
        tensor_unlend(&lent);
        refuse(FRIT_ERROR_MEMORY, "out of memory");
    }
    tensor_retain(&lent);
    l->lent = lent;
    dl_tensor description = {
        .data = data,
        .device_type = place.type == FRIT_CUDA ? DL_CUDA : DL_CPU,
        .device_index = place.type == FRIT_CUDA ? place.index : 0,
        .rank = lent.layout.type.rank,
        .dtype = dl_dtypes[lent.layout.type.dtype],
        .shape = l->lent.layout.type.dims,
        .strides = l->lent.layout.strides,
    };
    uint64_t flags = tensor_is_read_only(dense_of(t)) ? DL_READ_ONLY : 0;
    flags |= tensor_is_packed(dense_of(t)) ? DL_IS_COPIED : 0;
    l->versioned = (dl_versioned){DL_MAJOR, DL_MINOR, l, end_versioned_loan, flags, description};
    l->legacy = (dl_legacy){description, l, end_legacy_loan};
    return l;
}

frit_status frit_to_dlpack(frit_tensor t, dl_versioned **result) {
    STATUS_OPERATION();
    REQUIRE(result, "the result pointer is NULL");
    *result = NULL;
    *result = &begin_loan(t)->versioned;
    return FRIT_OK;
}

frit_status frit_to_dlpack_copy(frit_tensor t, frit_device target, dl_versioned **result) {
    STATUS_OPERATION();
    REQUIRE(result, "the result pointer is NULL");
    *result = NULL;
    bool stays = device_equal(tensor_device(dense_of(t)), device_from_public(target));
    frit_tensor copy = stays ? frit_clone(t) : frit_to_device(t, target);
    switch_device(device_from_public(target));
    *result = &begin_loan(copy)->versioned;
    (*result)->flags |= DL_IS_COPIED;
    return FRIT_OK;
}

frit_status frit_to_dlpack_legacy(frit_tensor t, dl_legacy **result) {
    STATUS_OPERATION();
    REQUIRE(result, "the result pointer is NULL");
    *result = NULL;
    REQUIRE(!tensor_is_read_only(dense_of(t)) || tensor_is_packed(dense_of(t)),
            "only DLPack 1.0 and later can lend read-only data");
    *result = &begin_loan(t)->legacy;
    return FRIT_OK;
}

// Importing.

static frit_dtype dtype_from_dl(dl_dtype d) {
    for (int i = 0; i < COUNT_OF(dl_dtypes); i++)
        if (dl_dtypes[i].code == d.code && dl_dtypes[i].bits == d.bits && d.lanes == 1)
            return (frit_dtype)i;
    refuse(FRIT_ERROR_ARGUMENT, "frit has no dtype for DLPack's type code %d, %d bits, %d lanes",
           d.code, d.bits, d.lanes);
}

static frit_device device_from_dl(const dl_tensor *d) {
    switch (d->device_type) {
    case DL_CPU:
    case DL_CUDA_HOST:
        return (frit_device){frit_get_device().type == FRIT_REFERENCE ? FRIT_REFERENCE : FRIT_CPU,
                             -1};
    case DL_CUDA:
    case DL_CUDA_MANAGED: return (frit_device){FRIT_CUDA, d->device_index};
    default: refuse(FRIT_ERROR_DEVICE, "DLPack's device type %d is not supported", d->device_type);
    }
}

static frit_dims dims_from_dl(const int64_t *values, int count) {
    frit_dims dims = {.count = values ? count : 0};
    for (int i = 0; i < dims.count; i++)
        dims.at[i] = values[i];
    return dims;
}

// A read-only tensor over an aligned copy of all that the strides span.
static frit_tensor from_unaligned(const char *data, frit_dims shape, frit_dtype dtype,
                                  frit_blob_options options) {
    type t = checked_type(shape, dtype);
    layout l = layout_contiguous(&t);
    memcpy(l.strides, options.strides.at, options.strides.count * sizeof(int64_t));
    int64_t size = dtype_size(dtype), low = 0, high = -1;
    REQUIRE(!type_count(&t) ||
                (layout_span(&l, &low, &high) && low > -INT64_MAX / 64 && high < INT64_MAX / 64),
            "the strides overflow");
    char *copy = malloc((high - low + 1) * size + 1);
    if (!copy)
        refuse(FRIT_ERROR_MEMORY, "out of memory for an aligned copy");
    memcpy(copy, data + low * size, (high - low + 1) * size);
    options.read_only = true;
    options.deleter = free;
    options.context = copy;
    frit_tensor wrapped = frit_from_blob(copy - low * size, shape, dtype, &options);
    if (!tensor_find(wrapped))
        free(copy);
    return wrapped;
}

// Sets `*taken` if the result has taken on the duty of calling the deleter in `options`.
static frit_tensor import(const char *name, uint32_t major, const dl_tensor *d,
                          frit_blob_options options, bool *taken) {
    OPERATION();
    operation_.name = name;
    REQUIRE(d, "the DLPack tensor is NULL");
    REQUIRE(major == DL_MAJOR, "expected DLPack version 1, not %u", major);
    if (d->rank < 0 || d->rank > FRIT_MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "rank %d is not from 0 to %d", d->rank, FRIT_MAX_RANK);
    REQUIRE(d->shape || !d->rank, "the shape is NULL");
    frit_dtype dtype = dtype_from_dl(d->dtype);
    frit_dims shape = dims_from_dl(d->shape, d->rank);
    options.strides = dims_from_dl(d->strides, d->rank);
    options.device = device_from_dl(d);
    char *data = d->data ? (char *)d->data + d->byte_offset : NULL;
    bool copies =
        (uintptr_t)data % dtype_size(dtype_of_parts(dtype)) && options.device.type != FRIT_CUDA;
    frit_tensor wrapped = copies ? from_unaligned(data, shape, dtype, options)
                                 : frit_from_blob(data, shape, dtype, &options);
    *taken = !copies && tensor_find(wrapped);
    return publish(tensor_of(wrapped));
}

static void delete_versioned(void *context) {
    dl_versioned *managed = context;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static void delete_legacy(void *context) {
    dl_legacy *managed = context;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

frit_tensor frit_from_dlpack(dl_versioned *managed) {
    uint32_t major = managed ? managed->major : DL_MAJOR;
    frit_blob_options options = {.deleter = delete_versioned, .context = managed};
    options.read_only = managed && major == DL_MAJOR && managed->flags & DL_READ_ONLY;
    bool taken = false;
    frit_tensor t = import(__func__, major, managed ? &managed->tensor : NULL, options, &taken);
    if (!taken)
        delete_versioned(managed);
    // Nobody else can write a copy that was made for frit.
    return taken && managed->flags & DL_IS_COPIED ? frit_seal(t) : t;
}

frit_tensor frit_from_dlpack_legacy(dl_legacy *managed) {
    frit_blob_options options = {.deleter = delete_legacy, .context = managed};
    bool taken = false;
    frit_tensor t = import(__func__, DL_MAJOR, managed ? &managed->tensor : NULL, options, &taken);
    if (!taken)
        delete_legacy(managed);
    return t;
}
