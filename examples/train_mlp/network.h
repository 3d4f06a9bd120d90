// A 784-256-10 ReLU network for Fashion-MNIST, and what training it takes.
#pragma once

#include "fashion_mnist.h"

enum { HIDDEN = 256, PARAMETERS = 4, BATCH = 128 };

typedef struct network {
    frit_tensor parameters[PARAMETERS]; // fc1.weight, fc1.bias, fc2.weight, fc2.bias
    frit_tensor exp_avg[PARAMETERS], exp_avg_sq[PARAMETERS], steps; // AdamW's state
} network;

// With random weights, in the current scope.
network network_new(void);
// The mean loss on a batch, and its gradient for each parameter.
frit_tensor network_gradients(const network *net, fashion_set batch, frit_tensor *gradients);
// One step of AdamW, in place.
void network_update(const network *net, const frit_tensor *gradients, frit_tensor learning_rate);
// The share of `set` that it classifies correctly.
frit_status network_accuracy(const network *net, fashion_set set, double *accuracy);
frit_status network_save(const network *net, const char *path);

// The examples of `set` whose numbers are in `rows`.
fashion_set pick_rows(fashion_set set, frit_tensor rows);

typedef struct training_options {
    int64_t epochs;
    int64_t steps; // the most in one epoch
    const char *data, *save;
} training_options;

// Says how to call the program and returns false if the arguments are wrong.
bool parse_options(int argc, char **argv, training_options *options);
