// Variables, grad mode, and backward into a store. Backward only records: its gradients are pending
// values like any other, and so fuse with the optimiser step that reads them.
#include <frit/autograd.h>

#include "tensor/realize/copy.h"
#include "tensor/transform/passes.h"
#include "tensor/transform/recorded.h"

#include <stdlib.h>

static void require_differentiable(const tensor *t) {
    REQUIRE(!t->sparse, "a sparse tensor cannot be a variable: build it from values that are one");
    REQUIRE(dtype_is_float(t->layout.type.dtype), "a variable must be a float tensor, not %s",
            type_name(&t->layout.type).text);
}

frit_tensor frit_variable(frit_tensor t) {
    OPERATION();
    require_differentiable(tensor_of(t));
    value *v = take(t);
    tensor *made = tensor_new(record_cast(v, v->type.dtype));
    tensor_make_variable(made);
    return publish(made);
}

static bool is_variable(const tensor *t) {
    const variable *leaf = t->sparse ? NULL : tensor_leaf(t);
    return leaf && !leaf->is_input;
}

frit_tensor frit_requires_grad_(frit_tensor t, bool requires_grad) {
    IN_PLACE_OPERATION();
    tensor *target = tensor_of(t);
    if (requires_grad) {
        require_differentiable(target);
        if (!tensor_has_history(target))
            tensor_make_variable(target);
    } else if (is_variable(target)) {
        tensor_detach(target);
    } else {
        REQUIRE(!tensor_has_history(target),
                "the tensor is computed from a variable: detach it instead");
    }
    return t;
}

frit_tensor frit_set_data_(frit_tensor t, frit_tensor data) {
    IN_PLACE_OPERATION();
    tensor *target = dense_of(t);
    const tensor *source = dense_of(data);
    if (is_variable(target))
        require_differentiable(source);
    else
        REQUIRE(!tensor_has_history(target),
                "the tensor is computed from a variable: write into a detached view of it instead");
    tensor_set_data(target, source);
    return t;
}

bool frit_requires_grad(frit_tensor t) {
    OPERATION_OR(false);
    return frit_defined(t) && tensor_has_history(tensor_of(t));
}

bool frit_is_variable(frit_tensor t) {
    OPERATION_OR(false);
    return frit_defined(t) && is_variable(tensor_of(t));
}

bool frit_set_grad_enabled(bool enabled) {
    bool previous = grad_mode();
    set_grad_mode(enabled);
    return previous;
}

bool frit_is_grad_enabled(void) { return grad_mode(); }

typedef struct stored_gradient {
    variable *of;
    tensor gradient;
} stored_gradient;

struct frit_gradients {
    int count;
    stored_gradient entries[]; // sorted by the variable's address
};

static int compare_entries(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const stored_gradient *)a)->of;
    uintptr_t right = (uintptr_t)((const stored_gradient *)b)->of;
    return (left > right) - (left < right);
}

static frit_gradients *store_new(const stored_gradient *entries, int count) {
    frit_gradients *store = malloc(sizeof *store + (size_t)count * sizeof *entries);
    if (!store)
        refuse(FRIT_ERROR_MEMORY, "out of memory");
    store->count = count;
    for (int i = 0; i < count; i++) {
        store->entries[i] = entries[i];
        variable_retain(entries[i].of);
        tensor_retain(&entries[i].gradient);
    }
    qsort(store->entries, (size_t)count, sizeof *entries, compare_entries);
    return store;
}

static void release_variable(void *v) { variable_release(v); }

static variable *variable_own(variable *v) {
    arena_defer(operation_arena(), release_variable, variable_retain(v));
    return v;
}

// What backward has found so far for one variable or crossing.
typedef struct partial {
    variable *of;
    value *source; // of a crossing
    value *gradient;
    device device;
    bool followed;
} partial;

// A graph lies on one device, so backward goes from crossing to crossing, newest first.
typedef struct backward_pass {
    frit_backward_options options;
    VEC(partial) partials;
    map places; // by variable, one more than its place among them
    VEC(snapshot *) snapshots;
} backward_pass;

static void add_gradients(backward_pass *b, recorded *r, const ref *seed) {
    arena *a = operation_arena();
    ref *by_mark = run_pass(PASS_REVERSE, &r->f, seed, 0);
    value **values = recorded_values(r, per_input(r, by_mark), r->input_types, r->input_count);
    vec_push(a, &b->snapshots, r->snapshot);
    for (int j = 0; j < r->input_count; j++) {
        const value *mark = recorded_mark(r, j);
        if (!mark->variable) // Another thread has released it during the pass.
            continue;
        value *gradient = b->options.create_graph ? values[j] : record_stop_gradient(values[j]);
        map_value *place = map_slot(a, &b->places, (uintptr_t)mark->variable);
        if (place->number) {
            partial *sum = &b->partials.at[place->number - 1];
            sum->gradient = record_binary(OP_ADD, sum->gradient, gradient);
        } else {
            value *source = mark->variable->is_crossing ? own(value_retain(mark->in[0])) : NULL;
            vec_push(a, &b->partials,
                     ((partial){variable_own(mark->variable), source, gradient, operation_device(),
                                false}));
            place->number = b->partials.count;
        }
    }
}

static partial *next_crossing(const backward_pass *b) {
    partial *newest = NULL;
    vec_each (p, &b->partials)
        if (p->source && !p->followed && (!newest || p->of->serial > newest->of->serial))
            newest = p;
    return newest;
}

static void follow_crossing(backward_pass *b, partial *p) {
    value *source = p->source;
    require_intact(source);
    p->followed = true;
    switch_device(p->device);
    value *gradient = value_moved(p->gradient, source->memory->buffer->device);
    recorded r = function_of_variables(source);
    add_gradients(b, &r, (ref[]){recorded_param(&r, gradient)});
}

static frit_gradients *store_gradients(const backward_pass *b) {
    stored_gradient *entries = NEW_ARRAY(operation_arena(), stored_gradient, b->partials.count);
    storage **storages = NEW_ARRAY(operation_arena(), storage *, b->partials.count);
    int count = 0;
    vec_each (p, &b->partials) {
        if (p->source)
            continue;
        switch_device(p->device);
        storages[count] = result_storage(p->gradient);
        entries[count] = (stored_gradient){p->of, tensor_over(storages[count], &p->gradient->type)};
        count++;
    }
    finish_results(storages, count);
    return store_new(entries, count);
}

frit_status frit_backward(frit_tensor loss, const frit_backward_options *options,
                          frit_gradients **gradients) {
    STATUS_OPERATION();
    REQUIRE(gradients, "the place for the store is NULL");
    *gradients = NULL;
    backward_pass b = {0};
    if (options)
        b.options = *options;
    recorded r = function_of_variables(take(loss));
    frit_tensor seed = b.options.seed;
    add_gradients(&b, &r, is_given(seed) ? output_seeds(&r, &seed) : loss_seed(&r));
    for (partial *p = next_crossing(&b); p; p = next_crossing(&b))
        follow_crossing(&b, p);
    if (!b.options.retain_graph && !b.options.create_graph)
        vec_each (s, &b.snapshots)
            snapshot_release_history(*s);
    *gradients = store_gradients(&b);
    return FRIT_OK;
}

frit_tensor frit_gradients_get(const frit_gradients *gradients, frit_tensor variable) {
    OPERATION();
    REQUIRE(gradients, "the store is NULL, as it is after a failed frit_backward");
    const tensor *t = tensor_of(variable);
    stored_gradient key = {.of = t->sparse ? NULL : tensor_leaf(t)};
    const stored_gradient *found =
        bsearch(&key, gradients->entries, (size_t)gradients->count, sizeof key, compare_entries);
    if (!found)
        return FRIT_UNDEFINED;
    return publish(tensor_is_complex(t) ? (tensor[]){tensor_complex(&found->gradient)}
                                        : &found->gradient);
}

int frit_gradients_count(const frit_gradients *gradients) {
    return gradients ? gradients->count : 0;
}

void frit_gradients_free(frit_gradients *gradients) {
    if (!gradients)
        return;
    OPERATION_OR();
    for (int i = 0; i < gradients->count; i++) {
        tensor_release(&gradients->entries[i].gradient);
        variable_release(gradients->entries[i].of);
    }
    free(gradients);
}
