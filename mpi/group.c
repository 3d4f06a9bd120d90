// Opening groups, and failing together. A rank that returned early would leave the others waiting
// in a collective for ever, so no rank acts on a failure before all have heard of it.
#include "group.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MESSAGE_CAPACITY = 2048, DEFAULT_BUCKET_BYTES = 25 << 20 };

static _Thread_local char message[MESSAGE_CAPACITY];
static _Thread_local const char *blamed;

const char *frit_mpi_last_error(void) { return message; }
void blame(const char *function) { blamed = function; }

frit_status failure(frit_status status, const char *format, ...) {
    int used = snprintf(message, sizeof message, "%s: ", blamed);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
    return status;
}

frit_status from_frit(frit_status status) {
    return status == FRIT_OK ? FRIT_OK : failure(status, "%s", frit_last_error());
}

frit_status from_mpi(int code) {
    if (code == MPI_SUCCESS)
        return FRIT_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return failure(FRIT_ERROR_DEVICE, "%s", text);
}

frit_status share_status(const frit_mpi_group *group, frit_status status) {
    int first = status == FRIT_OK ? group->size : group->rank;
    TRY(from_mpi(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, group->communicator)));
    if (first == group->size)
        return FRIT_OK;
    struct {
        frit_status status;
        char message[MESSAGE_CAPACITY];
    } report = {status, ""};
    snprintf(report.message, sizeof report.message, "%s", message);
    TRY(from_mpi(MPI_Bcast(&report, sizeof report, MPI_BYTE, first, group->communicator)));
    return first == group->rank
               ? status
               : failure(report.status, "rank %d failed: %s", first, report.message);
}

frit_status all_equal(const frit_mpi_group *group, uint64_t value, bool *equal) {
    uint64_t seen[] = {value, ~value}; // the bits that some rank has set, and that some has clear
    TRY(from_mpi(MPI_Allreduce(MPI_IN_PLACE, seen, 2, MPI_UINT64_T, MPI_BOR, group->communicator)));
    *equal = !(seen[0] & seen[1]);
    return FRIT_OK;
}

// frit's own threads never call MPI, so the main thread may do so at any level.
frit_status check_thread(void) {
    int initialized, finalized, level, is_main;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (!initialized || finalized)
        return failure(FRIT_ERROR_ARGUMENT, "call it between MPI_Init and MPI_Finalize");
    TRY(from_mpi(MPI_Query_thread(&level)));
    TRY(from_mpi(MPI_Is_thread_main(&is_main)));
    if (is_main || level >= MPI_THREAD_SERIALIZED)
        return FRIT_OK;
    return failure(FRIT_ERROR_ARGUMENT,
                   "MPI provides %s, so only the thread that initialized it may call it; ask "
                   "MPI_Init_thread for MPI_THREAD_SERIALIZED",
                   level == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED");
}

static frit_status check_communicator(MPI_Comm communicator) {
    int between_groups;
    TRY(check_thread());
    if (communicator == MPI_COMM_NULL)
        return failure(FRIT_ERROR_ARGUMENT, "the communicator is MPI_COMM_NULL");
    TRY(from_mpi(MPI_Comm_test_inter(communicator, &between_groups)));
    return between_groups ? failure(FRIT_ERROR_ARGUMENT, "an inter-communicator cannot be used")
                          : FRIT_OK;
}

static frit_status agree_on_group(const frit_mpi_group *g, bool allocated, bool has_place) {
    frit_status status = FRIT_OK;
    if (!has_place)
        status = failure(FRIT_ERROR_ARGUMENT, "the place for the group is NULL");
    else if (g->options.bucket_bytes < 0)
        status = failure(FRIT_ERROR_ARGUMENT, "bucket_bytes is negative");
    else if (!allocated)
        status = failure(FRIT_ERROR_MEMORY, "out of memory");
    TRY(share_status(g, status));
    bool equal;
    TRY(all_equal(g, 2 * (uint64_t)g->options.bucket_bytes + g->options.through_host, &equal));
    return equal ? FRIT_OK : failure(FRIT_ERROR_ARGUMENT, "the ranks give different options");
}

frit_status frit_mpi_open(MPI_Comm communicator, const frit_mpi_options *options,
                          frit_mpi_group **group) {
    blame(__func__);
    if (group)
        *group = NULL;
    TRY(check_communicator(communicator));
    frit_mpi_group g = {.options = options ? *options : (frit_mpi_options){0}};
    if (g.options.bucket_bytes == 0)
        g.options.bucket_bytes = DEFAULT_BUCKET_BYTES;
    TRY(from_mpi(MPI_Comm_dup(communicator, &g.communicator)));
    MPI_Comm_set_errhandler(g.communicator, MPI_ERRORS_RETURN);
    MPI_Comm_rank(g.communicator, &g.rank);
    MPI_Comm_size(g.communicator, &g.size);

    frit_mpi_group *made = malloc(sizeof *made);
    frit_status status = agree_on_group(&g, made, group);
    if (status != FRIT_OK) {
        MPI_Comm_free(&g.communicator);
        free(made);
        return status;
    }
    *made = g;
    *group = made;
    return FRIT_OK;
}

void frit_mpi_close(frit_mpi_group *group) {
    if (!group)
        return;
    blame(__func__);
    nccl_close(group->nccl);
    if (check_thread() == FRIT_OK)
        MPI_Comm_free(&group->communicator);
    free(group);
}
