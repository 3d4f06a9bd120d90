// The model, its loss and its optimiser. Nothing here runs anything until a number is read, so the
// same functions serve a compiled step and a plain loop.
#include "network.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static frit_tensor random_weights(frit_dims shape, int fan_in) {
    double bound = 1 / sqrt(fan_in);
    return frit_variable(frit_uniform_(frit_empty(shape, FRIT_F32), -bound, bound));
}

network network_new(void) {
    network net;
    net.parameters[0] = random_weights(FRIT_DIMS(HIDDEN, FASHION_PIXELS), FASHION_PIXELS);
    net.parameters[1] = random_weights(FRIT_DIMS(HIDDEN), FASHION_PIXELS);
    net.parameters[2] = random_weights(FRIT_DIMS(FASHION_CLASSES, HIDDEN), HIDDEN);
    net.parameters[3] = random_weights(FRIT_DIMS(FASHION_CLASSES), HIDDEN);
    for (int i = 0; i < PARAMETERS; i++) {
        net.exp_avg[i] = frit_zeros_like(net.parameters[i]);
        net.exp_avg_sq[i] = frit_zeros_like(net.parameters[i]);
    }
    net.steps = frit_zeros(FRIT_NO_DIMS, FRIT_I64);
    return net;
}

static frit_tensor logits(const network *net, frit_tensor images) {
    const frit_tensor *p = net->parameters;
    frit_tensor pixels = frit_mul(frit_cast(images, FRIT_F32), frit_scalar(1.0 / 255));
    return frit_linear(frit_relu(frit_linear(pixels, p[0], p[1])), p[2], p[3]);
}

frit_tensor network_gradients(const network *net, fashion_set batch, frit_tensor *gradients) {
    frit_tensor loss = frit_cross_entropy(logits(net, batch.images), batch.labels, NULL);
    frit_grad(loss, net->parameters, PARAMETERS, gradients);
    return frit_detach(loss);
}

void network_update(const network *net, const frit_tensor *gradients, frit_tensor learning_rate) {
    frit_add_(net->steps, frit_scalar_int(1));
    for (int i = 0; i < PARAMETERS; i++)
        frit_adamw_(net->parameters[i], gradients[i], net->exp_avg[i], net->exp_avg_sq[i],
                    net->steps, learning_rate, NULL);
}

frit_status network_accuracy(const network *net, fashion_set set, double *accuracy) {
    frit_scope scope = frit_scope_begin();
    frit_set_grad_enabled(false);
    frit_tensor guesses = frit_argmax(logits(net, set.images), FRIT_DIMS(1), false);
    frit_tensor right = frit_cast(frit_eq(guesses, set.labels), FRIT_F32);
    frit_status status = frit_item(frit_mean(right, FRIT_NO_DIMS, false), accuracy);
    frit_scope_end(scope);
    return status;
}

frit_status network_save(const network *net, const char *path) {
    const char *names[PARAMETERS] = {"fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"};
    frit_named named[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++)
        named[i] = (frit_named){names[i], net->parameters[i]};
    return frit_save_safetensors(path, named, PARAMETERS, NULL, NULL, 0);
}

fashion_set pick_rows(fashion_set set, frit_tensor rows) {
    return (fashion_set){frit_index_select(set.images, 0, rows),
                         frit_index_select(set.labels, 0, rows)};
}

static bool parse_count(const char *text, int64_t *count) {
    char *end;
    *count = strtoll(text, &end, 10);
    return *end == '\0' && *count > 0;
}

static bool parse_option(const char *name, const char *value, training_options *options) {
    if (strcmp(name, "--epochs") == 0)
        return parse_count(value, &options->epochs);
    if (strcmp(name, "--steps") == 0)
        return parse_count(value, &options->steps);
    if (strcmp(name, "--data") == 0)
        options->data = value;
    else if (strcmp(name, "--save") == 0)
        options->save = value;
    else
        return false;
    return true;
}

bool parse_options(int argc, char **argv, training_options *options) {
    *options = (training_options){.epochs = 5, .steps = INT64_MAX, .data = FASHION_DIRECTORY};
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc || !parse_option(argv[i], argv[i + 1], options)) {
            fprintf(stderr,
                    "usage: %s [--epochs N] [--steps PER_EPOCH] [--data DIRECTORY] "
                    "[--save FILE.safetensors]\n",
                    argv[0]);
            return false;
        }
    }
    return true;
}
