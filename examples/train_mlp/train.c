// Trains the network with the whole step as one compiled function: picking the batch, the forward
// pass, the gradients and AdamW. It takes the numbers of a batch's rows and a learning rate, and
// updates the weights and the optimiser's state in place.
#include "network.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static frit_status compile_step(const network *net, fashion_set train, frit_function **step) {
    frit_scope trace = frit_trace_begin();
    frit_named inputs[] = {{"rows", frit_input(frit_zeros(FRIT_DIMS(BATCH), FRIT_I64))},
                           {"learning_rate", frit_input(frit_zeros(FRIT_NO_DIMS, FRIT_F32))}};
    frit_tensor gradients[PARAMETERS];
    frit_named loss = {"loss",
                       network_gradients(net, pick_rows(train, inputs[0].tensor), gradients)};
    network_update(net, gradients, inputs[1].tensor);
    frit_status status = frit_compile(inputs, 2, &loss, 1, step);
    frit_scope_end(trace);
    return status;
}

static frit_status train_epoch(frit_function *step, int64_t examples, int64_t steps,
                               double *mean_loss) {
    frit_scope epoch = frit_scope_begin();
    frit_tensor order = frit_randperm(examples, FRIT_I64);
    frit_tensor rate = frit_full(FRIT_NO_DIMS, 1e-3, FRIT_F32);
    frit_status status = frit_realize(order);
    double sum = 0;
    for (int64_t i = 0; i < steps && status == FRIT_OK; i++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor loss;
        frit_call(step, (frit_tensor[]){frit_narrow(order, 0, i * BATCH, BATCH), rate}, 2, &loss,
                  1);
        double value = 0;
        status = frit_item(loss, &value); // A failed call shows here too.
        frit_scope_end(scope);
        sum += value;
        *mean_loss = sum / (double)(i + 1);
        if (i % 20 == 0 && isatty(STDERR_FILENO))
            fprintf(stderr, "step %lld/%lld  loss %.4f\r", (long long)i + 1, (long long)steps,
                    *mean_loss);
    }
    frit_scope_end(epoch);
    return status;
}

static frit_status run(const training_options *options, fashion_set train, fashion_set test) {
    frit_manual_seed(0);
    network net = network_new();
    int64_t examples = frit_size(train.labels, 0);
    int64_t steps = examples / BATCH < options->steps ? examples / BATCH : options->steps;
    frit_function *step = NULL;
    frit_status status = compile_step(&net, train, &step);
    for (int64_t epoch = 1; epoch <= options->epochs && status == FRIT_OK; epoch++) {
        double start = seconds();
        double loss = 0, accuracy = 0;
        status = train_epoch(step, examples, steps, &loss);
        double elapsed = seconds() - start;
        if (status == FRIT_OK)
            status = network_accuracy(&net, test, &accuracy);
        if (status == FRIT_OK)
            printf("epoch %lld  loss %.4f  test accuracy %.2f%%  %.2f s  %.1f MB in tensors\n",
                   (long long)epoch, loss, 100 * accuracy, elapsed,
                   (double)frit_counter_value(FRIT_COUNTER_LIVE_BYTES) / 1e6);
        fflush(stdout);
    }
    frit_function_free(step);
    return status == FRIT_OK && options->save ? network_save(&net, options->save) : status;
}

int main(int argc, char **argv) {
    training_options options;
    if (!parse_options(argc, argv, &options))
        return 2;
    frit_scope scope = frit_scope_begin();
    fashion_set train, test;
    bool done =
        fashion_load(options.data, "train", &train) && fashion_load(options.data, "t10k", &test);
    if (done && run(&options, train, test) != FRIT_OK) {
        fprintf(stderr, "%s\n", frit_last_error());
        done = false;
    }
    frit_scope_end(scope);
    return !done;
}
