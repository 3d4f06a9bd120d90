// From lists of tensors to a function in a graph, and from nodes back to tensors.
#include "tensor/transform/recorded.h"

#include "ir/graph/build.h"
#include "passes/derive/rules.h"
#include "tensor/record/complex.h"
#include "tensor/record/padded.h"
#include "tensor/transform/passes.h"

#include <limits.h>

void require_list(const void *items, int count, const char *what) {
    REQUIRE(count >= 0, "the number of %s is negative: %d", what, count);
    REQUIRE(items || count == 0, "the list of %s is NULL", what);
}

int result_count(int64_t rows, int64_t columns) {
    return rows > 0 && columns > 0 && rows <= INT_MAX / columns ? (int)(rows * columns) : 0;
}

ref recorded_param(recorded *r, value *v) {
    snapshot *s = r->snapshot;
    v = pairs_of(v);
    // Passes add parameters of their own, which nothing that they return depends on.
    while (s->params.count < s->graph->params.count)
        vec_push(operation_arena(), &s->params, NULL);
    vec_push(operation_arena(), &s->params, v);
    return graph_param(s->graph, (type[]){type_padded(&v->type)}, false);
}

static recorded recorded_new(snapshot *s, value *const *outputs, int most_inputs) {
    graph *g = s->graph;
    recorded r = {.snapshot = s, .f = {.g = g, .output_count = g->outputs.count}};
    r.f.outputs = refs_join(g, g->outputs.at, g->outputs.count, NULL, 0);
    r.owner = NEW_ARRAY(g->arena, int, s->params.count + most_inputs);
    r.inputs = refs_new(g, most_inputs);
    r.input_types = NEW_ARRAY(g->arena, type, most_inputs);
    r.output_types = NEW_ARRAY(g->arena, type, r.f.output_count);
    for (int i = 0; i < r.f.output_count; i++)
        r.output_types[i] = outputs[i]->type;
    return r;
}

// Lists the parameters that are marks of the variables in `position`, which holds one more than the
// number of each. Marks of another type stand for random draws: see vmap_guard.c.
static ref *find_marks(recorded *r, const map *position) {
    const snapshot *s = r->snapshot;
    ref *marks = refs_new(s->graph, s->params.count + r->input_count);
    for (int p = 0; p < s->params.count; p++) {
        const value *v = s->params.at[p];
        const map_value *found =
            v->kind == VALUE_MARK ? map_find(position, (uintptr_t)v->variable) : NULL;
        if (!found || !type_equal(&v->type, &v->variable->type))
            continue;
        int input = (int)found->number - 1;
        r->input_types[input] = v->type;
        r->owner[r->f.input_count] = input;
        marks[r->f.input_count++] = s->graph->params.at[p];
        if (r->inputs[input] == NO_REF)
            r->inputs[input] = s->graph->params.at[p];
    }
    r->f.inputs = marks;
    return marks;
}

recorded recorded_function(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                           int input_count) {
    require_list(outputs, output_count, "outputs");
    require_list(inputs, input_count, "inputs");
    arena *a = operation_arena();
    value **values = NEW_ARRAY(a, value *, output_count);
    value **real = NEW_ARRAY(a, value *, output_count);
    for (int i = 0; i < output_count; i++)
        real[i] = pairs_of(values[i] = take(outputs[i]));
    variable **leaves = NEW_ARRAY(a, variable *, input_count);
    map position = {0};
    for (int j = 0; j < input_count; j++) {
        leaves[j] = tensor_leaf(dense_of(inputs[j]));
        REQUIRE(leaves[j], "input %d is neither a variable nor from frit_input", j);
        map_value *slot = map_slot(a, &position, (uintptr_t)leaves[j]);
        REQUIRE(!slot->number, "inputs %d and %d are the same", (int)slot->number - 1, j);
        slot->number = j + 1;
    }
    recorded r =
        recorded_new(snapshot_of(real, output_count, leaves, input_count), values, input_count);
    r.input_count = input_count;
    ref *marks = find_marks(&r, &position);
    for (int j = 0; j < input_count; j++) {
        if (r.inputs[j] == NO_REF) {
            r.input_types[j] = leaves[j]->type;
            r.owner[r.f.input_count] = j;
            marks[r.f.input_count++] = r.inputs[j] = recorded_param(&r, take(inputs[j]));
        }
        if (tensor_is_complex(dense_of(inputs[j])))
            r.input_types[j] = complex_type(&r.input_types[j]);
    }
    return r;
}

recorded differentiable_function(const frit_tensor *outputs, int output_count,
                                 const frit_tensor *inputs, int input_count) {
    recorded r = recorded_function(outputs, output_count, inputs, input_count);
    for (int j = 0; j < input_count; j++) {
        const type *t = type_at(r.f.g, r.inputs[j]);
        REQUIRE(dtype_is_float(t->dtype), "input %d is %s, and only floats have derivatives", j,
                type_name(t).text);
    }
    return r;
}

recorded gradient_function(frit_tensor loss, const frit_tensor *inputs, int input_count) {
    recorded r = differentiable_function(&loss, 1, inputs, input_count);
    r.f.outputs = per_input(&r, run_pass(PASS_REVERSE, &r.f, loss_seed(&r), 0));
    r.f.output_count = input_count;
    r.output_types = r.input_types;
    return r;
}

recorded function_of_variables(value *loss) {
    snapshot *s = snapshot_of_variables((value *[]){pairs_of(loss)}, 1);
    recorded r = recorded_new(s, &loss, s->params.count);
    map position = {0};
    vec_each (param, &s->params) {
        variable *v = (*param)->kind == VALUE_MARK ? (*param)->variable : NULL;
        if (v && !v->is_input && value_requires_grad(*param) && !map_find(&position, (uintptr_t)v))
            map_slot(operation_arena(), &position, (uintptr_t)v)->number = ++r.input_count;
    }
    find_marks(&r, &position);
    return r;
}

value *recorded_mark(const recorded *r, int input) {
    return r->snapshot->params.at[node_at(r->f.g, r->inputs[input])->param.index];
}

ref recorded_seed(recorded *r, frit_tensor seed, const type *t, int index) {
    if (!is_given(seed))
        return NO_REF;
    value *v = take(seed);
    REQUIRE(shapes_agree(&v->type, t), "seed %d is %s, but must have the shape of %s", index,
            type_name(&v->type).text, type_name(t).text);
    REQUIRE(dtype_is_float(t->dtype), "seed %d belongs to %s, and only floats have derivatives",
            index, type_name(t).text);
    REQUIRE(dtype_is_complex(t->dtype) || !value_is_complex(v),
            "seed %d is complex, but belongs to %s", index, type_name(t).text);
    return recorded_param(r, padded_like(record_cast(v, t->dtype), t));
}

ref *output_seeds(recorded *r, const frit_tensor *seeds) {
    int count = r->f.output_count;
    require_list(seeds, count, "seeds");
    ref *nodes = refs_new(r->f.g, count);
    for (int i = 0; i < count; i++)
        nodes[i] = recorded_seed(r, seeds[i], &r->output_types[i], i);
    return nodes;
}

ref *loss_seed(const recorded *r) {
    const type *t = r->output_types;
    REQUIRE(count_of(t) == 1, "the loss must be a scalar, but is %s: sum it, or give a seed",
            type_name(t).text);
    REQUIRE(dtype_is_float(t->dtype), "the loss is %s, and only floats have derivatives",
            type_name(t).text);
    REQUIRE(!dtype_is_complex(t->dtype), "the loss must be real, but is %s: give a seed",
            type_name(t).text);
    ref *seed = refs_new(r->f.g, 1);
    *seed = g_number(r->f.g, t, 1);
    return seed;
}

ref *per_mark(const recorded *r, const ref *by_input) {
    ref *by_mark = refs_new(r->f.g, r->f.input_count);
    for (int k = 0; k < r->f.input_count; k++)
        by_mark[k] = by_input[r->owner[k]];
    return by_mark;
}

ref *per_input(const recorded *r, const ref *by_mark) {
    ref *sums = refs_new(r->f.g, r->input_count);
    for (int k = 0; k < r->f.input_count; k++)
        sums[r->owner[k]] = tangent_add(r->f.g, sums[r->owner[k]], by_mark[k]);
    fill_zeros(r->f.g, sums, r->inputs, r->input_count);
    return sums;
}

value **recorded_values(recorded *r, const ref *nodes, const type *shapes, int count) {
    snapshot *s = r->snapshot;
    graph *g = s->graph;
    while (s->params.count < g->params.count)
        vec_push(g->arena, &s->params, NULL);
    g->outputs.count = 0;
    for (int i = 0; i < count; i++)
        graph_output(g, nodes[i]);
    value **values = NEW_ARRAY(g->arena, value *, count);
    instantiate(s, g, s->params.at, values);
    for (int i = 0; i < count && shapes; i++) {
        type real = pairs_type(&shapes[i]);
        if (type_is_dynamic(&real))
            values[i] = with_sizes(masked_for_gradient(values[i], &real, UINT64_MAX), &real);
        values[i] = complex_if(values[i], shapes[i].dtype);
    }
    return values;
}

frit_status recorded_results(recorded *r, const ref *nodes, const type *shapes, int count,
                             frit_tensor *handles) {
    require_list(handles, count, "results");
    results(recorded_values(r, nodes, shapes, count), count, handles);
    return FRIT_OK;
}
