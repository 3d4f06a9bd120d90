// Broadcast and all-reduce. Neighbouring tensors are joined into buckets, so that a model of many
// small tensors costs few messages. Joining and splitting are ordinary lazy operations: a pending
// gradient is computed straight into its bucket, and the optimiser reads the sum from there.
#include "group.h"

#include <frit/frit.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_MESSAGE = 1 << 27 }; // in elements, since MPI counts with an int

typedef struct collective {
    frit_mpi_group *group;
    enum { BROADCAST, ALL_REDUCE } kind;
    int argument; // the root, or the reduction
    const frit_tensor *tensors;
    int count;

    frit_device device; // of the tensors
    bool by_nccl;
    frit_tensor *buckets;
    void **addresses; // by bucket
    int bucket_count;
    int *bucket_of; // by tensor; -1 for one that is undefined or empty
} collective;

static bool is_float(frit_dtype dtype) { return dtype >= FRIT_F16; }

// Writing no elements changes nothing, but is refused if the caller's memory is read-only.
static frit_status check_writable(frit_tensor t, int i) {
    for (int axis = 0; frit_numel(t) > 0 && axis < frit_sizes(t).count; axis++)
        if (frit_size(t, axis) > 1 && frit_strides(t).at[axis] == 0)
            return failure(FRIT_ERROR_ARGUMENT, "tensor %d is expanded: clone it first", i);
    if (!frit_is_shared(t))
        return FRIT_OK;
    frit_tensor none = frit_narrow(frit_sizes(t).count ? t : frit_unsqueeze(t, 0), 0, 0, 0);
    return from_frit(frit_check(frit_zero_(none)));
}

static frit_status check_tensor(const collective *c, int i) {
    frit_tensor t = c->tensors[i];
    frit_device device = frit_device_of(t);
    if (frit_layout_of(t) != FRIT_STRIDED)
        return failure(FRIT_ERROR_ARGUMENT, "tensor %d is sparse", i);
    if (device.type != c->device.type || device.index != c->device.index)
        return failure(FRIT_ERROR_ARGUMENT, "tensor %d is not on the device of those before it", i);
    if (c->kind == ALL_REDUCE && c->argument == FRIT_MPI_MEAN && !is_float(frit_dtype_of(t)))
        return failure(FRIT_ERROR_ARGUMENT, "tensor %d is %s, and a mean needs floats", i,
                       frit_dtype_name(frit_dtype_of(t)));
    return check_writable(t, i);
}

static frit_status check_arguments(collective *c) {
    if (c->count < 0 || (c->count > 0 && !c->tensors))
        return failure(FRIT_ERROR_ARGUMENT, "the list of tensors is NULL or has a negative count");
    if (c->kind == BROADCAST && (c->argument < 0 || c->argument >= c->group->size))
        return failure(FRIT_ERROR_ARGUMENT, "the root is %d, but there are %d ranks", c->argument,
                       c->group->size);
    if (c->kind == ALL_REDUCE && c->argument != FRIT_MPI_SUM && c->argument != FRIT_MPI_MEAN)
        return failure(FRIT_ERROR_ARGUMENT, "there is no reduction %d", c->argument);
    bool first = true;
    for (int i = 0; i < c->count; i++) {
        TRY(from_frit(frit_check(c->tensors[i])));
        if (!frit_defined(c->tensors[i]))
            continue;
        c->device = first ? frit_device_of(c->tensors[i]) : c->device;
        first = false;
        TRY(check_tensor(c, i));
    }
    const nccl_link *nccl = c->group->nccl;
    if (c->device.type == FRIT_CUDA && nccl && nccl_gpu(nccl) != c->device.index)
        return failure(FRIT_ERROR_ARGUMENT, "the tensors are on GPU %d, but the group uses GPU %d",
                       c->device.index, nccl_gpu(nccl));
    return FRIT_OK;
}

// What the ranks must agree on, in words, so that it serves in an error too.
typedef struct description {
    char text[64 + 22 * FRIT_MAX_RANK];
} description;

// Item -1 is the call, and the others are its tensors.
static description describe(const collective *c, int item) {
    description d = {"undefined"};
    if (item < 0 && c->kind == BROADCAST) {
        snprintf(d.text, sizeof d.text, "a broadcast of %d tensors from rank %d", c->count,
                 c->argument);
    } else if (item < 0) {
        snprintf(d.text, sizeof d.text, "a %s of %d tensors",
                 c->argument == FRIT_MPI_MEAN ? "mean" : "sum", c->count);
    } else if (frit_defined(c->tensors[item])) {
        frit_tensor t = c->tensors[item];
        frit_dims shape = frit_sizes(t);
        char *end = d.text + sprintf(d.text, "%s[", frit_dtype_name(frit_dtype_of(t)));
        for (int a = 0; a < shape.count; a++)
            end += sprintf(end, a ? ", %lld" : "%lld", (long long)shape.at[a]);
        sprintf(end, frit_is_cuda(t) ? "] on a GPU" : "]");
    }
    return d;
}

static uint64_t hash_items(const collective *c, int first, int end) {
    uint64_t hash = 0xcbf29ce484222325U; // FNV-1a
    for (int item = first; item < end; item++) {
        description d = describe(c, item);
        for (const char *letter = d.text; *letter; letter++)
            hash = (hash ^ (uint8_t)*letter) * 0x100000001b3U;
    }
    return hash;
}

// One comparison if the ranks agree, and one for each item up to the culprit if they do not.
static frit_status agree_on_shapes(const collective *c) {
    bool equal;
    TRY(all_equal(c->group, hash_items(c, -1, c->count), &equal));
    for (int item = -1; !equal && item < c->count; item++) {
        bool same;
        TRY(all_equal(c->group, hash_items(c, item, item + 1), &same));
        if (!same && item < 0)
            return failure(FRIT_ERROR_ARGUMENT,
                           "the ranks disagree on the call: on rank %d it is %s", c->group->rank,
                           describe(c, item).text);
        if (!same)
            return failure(FRIT_ERROR_ARGUMENT,
                           "the ranks disagree on tensor %d: on rank %d it is %s", item,
                           c->group->rank, describe(c, item).text);
    }
    return FRIT_OK;
}

static frit_status choose_transport(collective *c) {
    frit_mpi_group *group = c->group;
    if (c->device.type != FRIT_CUDA || group->options.through_host)
        return FRIT_OK;
    if (!group->nccl)
        TRY(nccl_open(group, c->device.index, &group->nccl));
    c->by_nccl = group->nccl;
    group->options.through_host = !c->by_nccl;
    return FRIT_OK;
}

static frit_dtype dtype_sent(const collective *c, frit_tensor t) {
    frit_dtype own = frit_dtype_of(t);
    if (c->kind == BROADCAST || own == FRIT_F64)
        return own;
    return is_float(own) ? FRIT_F32 : FRIT_I64;
}

static void add_bucket(collective *c, const frit_tensor *parts, int count) {
    frit_tensor bucket = frit_cat(parts, count, 0);
    if (c->device.type == FRIT_CUDA && !c->by_nccl)
        bucket = frit_to_device(bucket, (frit_device){FRIT_CPU, -1});
    c->buckets[c->bucket_count++] = bucket;
}

static frit_status fill_buckets(collective *c) {
    c->buckets = calloc(2 * (size_t)c->count + 1, sizeof *c->buckets);
    c->bucket_of = calloc((size_t)c->count + 1, sizeof *c->bucket_of);
    c->addresses = calloc((size_t)c->count + 1, sizeof *c->addresses);
    if (!c->buckets || !c->bucket_of || !c->addresses)
        return failure(FRIT_ERROR_MEMORY, "out of memory");
    frit_tensor *parts = c->buckets + c->count; // those of the bucket that is being filled
    int part_count = 0;
    int64_t bytes = 0;
    for (int i = 0; i < c->count; i++) {
        frit_tensor t = c->tensors[i];
        c->bucket_of[i] = -1;
        if (frit_numel(t) == 0)
            continue;
        frit_tensor part = frit_reshape(frit_cast(t, dtype_sent(c, t)), FRIT_DIMS(-1));
        int64_t size = frit_numel(part) * frit_element_size(part);
        if (part_count > 0 && (frit_dtype_of(part) != frit_dtype_of(parts[0]) ||
                               size > c->group->options.bucket_bytes - bytes)) {
            add_bucket(c, parts, part_count);
            part_count = 0;
            bytes = 0;
        }
        parts[part_count++] = part;
        bytes += size;
        c->bucket_of[i] = c->bucket_count;
    }
    if (part_count > 0)
        add_bucket(c, parts, part_count);
    TRY(from_frit(frit_realize_all(c->buckets, c->bucket_count)));
    if (c->device.type == FRIT_CUDA) // A deferred check may have failed.
        TRY(from_frit(frit_cuda_synchronize(c->device.index)));
    for (int b = 0; b < c->bucket_count; b++)
        if (!(c->addresses[b] = frit_device_ptr(c->buckets[b])))
            return from_frit(FRIT_ERROR_MEMORY);
    return FRIT_OK;
}

static frit_status send_by_mpi(const collective *c, char *data, int64_t count, frit_dtype dtype) {
    MPI_Datatype type = dtype == FRIT_F32   ? MPI_FLOAT
                        : dtype == FRIT_F64 ? MPI_DOUBLE
                                            : MPI_UINT64_T;
    MPI_Comm ranks = c->group->communicator;
    int size = frit_dtype_size(dtype);
    for (int64_t done = 0; done < count; done += LARGEST_MESSAGE) {
        int part = count - done < LARGEST_MESSAGE ? (int)(count - done) : LARGEST_MESSAGE;
        char *at = data + done * size;
        TRY(from_mpi(c->kind == BROADCAST
                         ? MPI_Bcast(at, part * size, MPI_BYTE, c->argument, ranks)
                         : MPI_Allreduce(MPI_IN_PLACE, at, part, type, MPI_SUM, ranks)));
    }
    return FRIT_OK;
}

static frit_status send_bucket(const collective *c, frit_tensor bucket, void *data) {
    size_t count = (size_t)frit_numel(bucket);
    if (!c->by_nccl)
        return send_by_mpi(c, data, frit_numel(bucket), frit_dtype_of(bucket));
    if (c->kind == BROADCAST)
        return nccl_broadcast(c->group->nccl, data, count * frit_element_size(bucket), c->argument);
    return nccl_sum(c->group->nccl, data, count, frit_dtype_of(bucket));
}

// If one rank cannot start its part, the other ranks' GPUs would wait for it for ever.
static frit_status send_buckets(const collective *c) {
    frit_status status = FRIT_OK;
    for (int b = 0; b < c->bucket_count && status == FRIT_OK; b++)
        status = send_bucket(c, c->buckets[b], c->addresses[b]);
    if (c->by_nccl && (status = share_status(c->group, status)) != FRIT_OK) {
        nccl_abort(c->group->nccl);
        c->group->nccl = NULL;
    }
    return status;
}

static frit_status empty_buckets(const collective *c) {
    for (int b = 0; b < c->bucket_count; b++)
        c->buckets[b] = frit_to_device(frit_seal(c->buckets[b]), c->device);
    int current = -1;
    int64_t start = 0;
    for (int i = 0; i < c->count; i++) {
        if (c->bucket_of[i] < 0)
            continue;
        start = c->bucket_of[i] == current ? start : 0;
        current = c->bucket_of[i];
        frit_tensor t = c->tensors[i];
        frit_tensor part =
            frit_view(frit_narrow(c->buckets[current], 0, start, frit_numel(t)), frit_sizes(t));
        if (c->kind == ALL_REDUCE && c->argument == FRIT_MPI_MEAN)
            part = frit_div(part, frit_scalar(c->group->size));
        TRY(from_frit(frit_check(frit_copy_(t, part))));
        start += frit_numel(t);
    }
    return FRIT_OK;
}

static frit_status exchange(collective *c) {
    TRY(share_status(c->group, check_arguments(c)));
    TRY(agree_on_shapes(c));
    TRY(choose_transport(c));
    TRY(share_status(c->group, fill_buckets(c)));
    TRY(send_buckets(c));
    return share_status(c->group, empty_buckets(c));
}

static frit_status run(collective c) {
    if (!c.group)
        return failure(FRIT_ERROR_ARGUMENT, "the group is NULL");
    TRY(check_thread());
    frit_scope scope = frit_scope_begin();
    frit_set_grad_enabled(false);
    frit_status status = exchange(&c);
    free(c.buckets);
    free(c.addresses);
    free(c.bucket_of);
    frit_status ended = frit_scope_end(scope);
    return status != FRIT_OK ? status : from_frit(ended);
}

frit_status frit_mpi_broadcast(frit_mpi_group *group, const frit_tensor *tensors, int count,
                               int root) {
    blame(__func__);
    return run((collective){group, BROADCAST, root, tensors, .count = count});
}

frit_status frit_mpi_all_reduce(frit_mpi_group *group, const frit_tensor *tensors, int count,
                                frit_mpi_reduction reduction) {
    blame(__func__);
    return run((collective){group, ALL_REDUCE, (int)reduction, tensors, .count = count});
}
