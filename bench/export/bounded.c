// Times an export with a bounded size beside one made for each exact size. The target is a ratio of
// at most 1.15, for sizes from 16 up.
#include "loaded.h"
#include "workloads.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ARRAYS = 24, WIDTH = 256, HEADS = 4 };
static const int64_t bounds[] = {64, 512, 4096}, sizes[] = {16, 23, 64, 200, 1000, 4000};

// A model as it is being traced. Its weights are inputs too, after the data.
typedef struct tracing {
    frit_named inputs[MOST_ARRAYS];
    int count;
    char names[MOST_ARRAYS][8];
} tracing;

static frit_tensor input(tracing *t, frit_dims shape) {
    int i = t->count++;
    snprintf(t->names[i], sizeof t->names[i], "x%d", i);
    t->inputs[i] = (frit_named){t->names[i], frit_input(frit_empty(shape, FRIT_F32))};
    return t->inputs[i].tensor;
}

static frit_tensor dense(tracing *t, frit_tensor x, int64_t from, int64_t to) {
    frit_tensor weight = input(t, FRIT_DIMS(to, from));
    return frit_linear(x, weight, input(t, FRIT_DIMS(to)));
}

static frit_tensor mlp(tracing *t, int64_t batch) {
    frit_tensor x = input(t, FRIT_DIMS(batch, 784));
    x = frit_relu(dense(t, x, 784, 512));
    x = frit_relu(dense(t, x, 512, 256));
    return frit_softmax(dense(t, x, 256, 10), 1);
}

static frit_tensor normalised(tracing *t, frit_tensor x) {
    frit_tensor weight = input(t, FRIT_DIMS(WIDTH));
    return frit_layer_norm(x, FRIT_DIMS(WIDTH), weight, input(t, FRIT_DIMS(WIDTH)), 1e-5);
}

static frit_tensor transformer_layer(tracing *t, int64_t length) {
    frit_tensor x = input(t, FRIT_DIMS(length, WIDTH)), parts[3];
    frit_tensor all = dense(t, normalised(t, x), WIDTH, 3 * (int64_t)WIDTH);
    all = frit_reshape(all, FRIT_DIMS(length, 3, HEADS, WIDTH / HEADS));
    for (int i = 0; i < 3; i++)
        parts[i] = frit_transpose(frit_select(all, 1, i), 0, 1);
    frit_tensor mixed = frit_scaled_dot_product_attention(
        parts[0], parts[1], parts[2], &(frit_attention_options){.is_causal = true});
    mixed = frit_reshape(frit_transpose(mixed, 0, 1), FRIT_DIMS(length, WIDTH));
    x = frit_add(x, dense(t, mixed, WIDTH, WIDTH));
    frit_tensor hidden = frit_gelu(dense(t, normalised(t, x), WIDTH, 4 * (int64_t)WIDTH));
    return frit_add(x, dense(t, hidden, 4 * (int64_t)WIDTH, WIDTH));
}

static frit_tensor pooled_convolution(tracing *t, frit_tensor x, int64_t from, int64_t to) {
    frit_tensor weight = input(t, FRIT_DIMS(to, from, 3, 3)), bias = input(t, FRIT_DIMS(to));
    x = frit_conv2d(x, weight, bias, &(frit_conv_options){.padding = FRIT_DIMS(1)});
    return frit_max_pool2d(frit_relu(x), FRIT_DIMS(2), NULL);
}

static frit_tensor convolutional_net(tracing *t, int64_t batch) {
    frit_tensor x = input(t, FRIT_DIMS(batch, 1, 28, 28));
    x = pooled_convolution(t, pooled_convolution(t, x, 1, 16), 16, 32);
    return dense(t, frit_flatten(x, 1, 3), 1568, 10);
}

typedef struct model {
    const char *name;
    frit_tensor (*trace)(tracing *t, int64_t size);
} model;

static const model models[] = {{"mlp", mlp},
                               {"transformer_layer", transformer_layer},
                               {"convolutional_net", convolutional_net}};

// A model's export, and the shapes that it was traced for: the inputs', then the output's.
typedef struct contender {
    exported_function *run;
    int count;
    frit_dims shapes[MOST_ARRAYS];
} contender;

static const char *export_model(const model *m, int64_t size, bool bounded, contender *c) {
    frit_scope trace = frit_trace_begin();
    tracing t = {0};
    frit_named y = {"y", m->trace(&t, bounded ? frit_size_new("n", 1, size, size) : size)};
    frit_function *f = NULL;
    const char *problem = frit_compile(t.inputs, t.count, &y, 1, &f) ? frit_last_error() : NULL;
    for (int i = 0; !problem && i <= t.count; i++)
        c->shapes[c->count++] = frit_sizes(i < t.count ? t.inputs[i].tensor : y.tensor);
    frit_scope_end(trace);
    problem = problem ? problem : load_export(f, bounded, c->count, &c->run);
    frit_function_free(f);
    return problem;
}

typedef struct race {
    const contender *sides[2]; // exact, then bounded
    int64_t size;
    void *arrays[MOST_ARRAYS];
} race;

static void call(void *context, int side) {
    race *r = context;
    r->sides[side]->run(&r->size, r->arrays);
}

static const char *report(const model *m, int64_t bound, race *r) {
    const contender *exact = r->sides[0];
    frit_tensor last = FRIT_UNDEFINED;
    for (int i = 0; i < exact->count; i++) {
        last = frit_randn(exact->shapes[i], FRIT_F32);
        last = frit_mul(last, frit_scalar(i ? 0.05 : 1));
        r->arrays[i] = frit_data_ptr(last);
    }
    call(r, 0);
    frit_tensor other = frit_zeros_like(last);
    r->arrays[exact->count - 1] = frit_data_ptr(other);
    call(r, 1);
    if (!(workload_error(other, last) < 1e-4))
        return "its exports give different results";
    double seconds[2];
    time_sides(call, r, seconds);
    printf("%-20s %6d %6d %12.4f %12.4f %8.2f\n", m->name, (int)bound, (int)r->size,
           seconds[0] * 1e3, seconds[1] * 1e3, seconds[1] / seconds[0]);
    return NULL;
}

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static const char *race_model(const model *m) {
    contender bounded[COUNT_OF(bounds)] = {0};
    const char *problem = NULL;
    for (int b = 0; !problem && b < COUNT_OF(bounds); b++)
        problem = export_model(m, bounds[b], true, &bounded[b]);
    for (int s = 0; !problem && s < COUNT_OF(sizes); s++) {
        contender exact = {0};
        problem = export_model(m, sizes[s], false, &exact);
        for (int b = 0; !problem && b < COUNT_OF(bounds); b++) {
            frit_scope scope = frit_scope_begin();
            if (sizes[s] <= bounds[b])
                problem = report(m, bounds[b], &(race){{&exact, &bounded[b]}, sizes[s]});
            frit_scope_end(scope);
        }
    }
    return problem;
}

int main(int argc, char **argv) {
    char folder[] = P_tmpdir "/frit-export-XXXXXX";
    if (argc > 2 || !mkdtemp(folder) || chdir(folder) != 0) {
        fprintf(stderr, "usage: %s [PART OF A MODEL'S NAME]\n", argv[0]);
        return 2;
    }
    int failures = 0;
    printf("%-20s %6s %6s %12s %12s %8s\n", "model", "bound", "size", "exact ms", "bounded ms",
           "ratio");
    for (const model *m = models; m < models + COUNT_OF(models); m++) {
        const char *problem = argc == 2 && !strstr(m->name, argv[1]) ? NULL : race_model(m);
        if (problem)
            fprintf(stderr, "%s: %s\n", m->name, problem);
        failures += problem != NULL;
    }
    rmdir(folder);
    return failures > 0;
}
