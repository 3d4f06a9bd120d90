// Trains the network on several processes: mpirun -n 2 train-mlp-parallel. Each takes a share of
// every batch, and they average their gradients, which gives what one process would compute.
#include "network.h"

#include <frit/mpi.h>
#include <stdio.h>

static int rank, ranks;

// A rank that stopped alone would leave the others waiting, so a failure ends them all.
static void require(bool ok, const char *(*describe)(void)) {
    if (ok)
        return;
    fprintf(stderr, "rank %d: %s\n", rank, describe());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static double train_step(frit_mpi_group *group, const network *net, fashion_set share) {
    frit_tensor averaged[PARAMETERS + 1]; // the gradients, and the loss with them
    averaged[PARAMETERS] = network_gradients(net, share, averaged);
    require(frit_mpi_all_reduce(group, averaged, PARAMETERS + 1, FRIT_MPI_MEAN) == FRIT_OK,
            frit_mpi_last_error);
    network_update(net, averaged, frit_scalar(1e-3));
    double loss = 0;
    require(frit_item(averaged[PARAMETERS], &loss) == FRIT_OK, frit_last_error);
    return loss;
}

static double train_epoch(frit_mpi_group *group, const network *net, fashion_set train,
                          int64_t most_steps) {
    frit_scope epoch = frit_scope_begin();
    frit_tensor order = frit_randperm(frit_size(train.labels, 0), FRIT_I64);
    require(frit_mpi_broadcast(group, &order, 1, 0) == FRIT_OK, frit_mpi_last_error);
    int64_t steps = frit_numel(order) / BATCH < most_steps ? frit_numel(order) / BATCH : most_steps;
    int64_t share = BATCH / ranks;
    double loss = 0;
    for (int64_t i = 0; i < steps; i++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor rows = frit_narrow(order, 0, i * BATCH + rank * share, share);
        loss += train_step(group, net, pick_rows(train, rows)) / (double)steps;
        frit_scope_end(scope);
    }
    frit_scope_end(epoch);
    return loss;
}

static void run(const training_options *options, fashion_set train, fashion_set test) {
    frit_mpi_group *group;
    require(frit_mpi_open(MPI_COMM_WORLD, NULL, &group) == FRIT_OK, frit_mpi_last_error);
    frit_manual_seed((uint64_t)rank);
    network net = network_new();
    require(frit_mpi_broadcast(group, net.parameters, PARAMETERS, 0) == FRIT_OK,
            frit_mpi_last_error);
    for (int64_t epoch = 1; epoch <= options->epochs; epoch++) {
        double start = MPI_Wtime();
        double loss = train_epoch(group, &net, train, options->steps);
        double elapsed = MPI_Wtime() - start;
        if (rank > 0)
            continue;
        double accuracy = 0;
        require(network_accuracy(&net, test, &accuracy) == FRIT_OK, frit_last_error);
        printf("epoch %lld  loss %.4f  test accuracy %.2f%%  %.2f s on %d ranks\n",
               (long long)epoch, loss, 100 * accuracy, elapsed, ranks);
        fflush(stdout);
    }
    if (rank == 0 && options->save)
        require(network_save(&net, options->save) == FRIT_OK, frit_last_error);
    frit_mpi_close(group);
}

int main(int argc, char **argv) {
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (threading < MPI_THREAD_FUNNELED) {
        fprintf(stderr, "this MPI does not allow a process to have threads, and frit has some\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    if (BATCH % ranks != 0) {
        fprintf(stderr, "%d ranks cannot share a batch of %d equally\n", ranks, BATCH);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    frit_scope scope = frit_scope_begin();
    training_options options;
    fashion_set train, test;
    if (parse_options(argc, argv, &options) && fashion_load(options.data, "train", &train) &&
        fashion_load(options.data, "t10k", &test))
        run(&options, train, test);
    else
        MPI_Abort(MPI_COMM_WORLD, 1);
    frit_scope_end(scope);
    MPI_Finalize();
}
