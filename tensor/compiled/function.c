// Compiling a trace. Whatever in it has no operands to go on becomes a parameter: an input, a
// storage from outside, data made while tracing, or the random generator. Whichever of those was
// written becomes an extra output that replaces it.
#include "tensor/compiled/function.h"

#include "ir/graph/build.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/read.h"
#include "tensor/realize/realize.h"
#include "tensor/record/complex.h"
#include "tensor/record/computed_sizes.h"
#include "tensor/record/padded.h"
#include "tensor/storage/trace.h"

#include <stdlib.h>
#include <string.h>

typedef struct compiler {
    arena *arena; // the operation's
    trace *trace;
    graph *graph;
    map refs; // by value
    int input_count;
    const char **output_names;
    bool *is_complex;
    VEC(const storage *) inputs;
    VEC(function_param) params;
    VEC(type) types;
    value_vec outputs;
    int_vec replaces;
    frit_function *function;
} compiler;

static ref known_ref(const compiler *c, const value *v) {
    const map_value *found = map_find(&c->refs, (uintptr_t)v);
    return found ? (ref)found->number : NO_REF;
}

static void set_ref(compiler *c, const value *v, ref r) {
    map_slot(c->arena, &c->refs, (uintptr_t)v)->number = r;
}

static void add_param(compiler *c, const value *v, const type *t, function_param param) {
    bool by_value = param.role != PARAM_INPUT && param.role != PARAM_CAPTURED;
    ref given = graph_param(c->graph, (type[]){type_padded(t)}, by_value);
    set_ref(c, v, g_reshape(c->graph, given, (type[]){type_padded(&v->type)}));
    vec_push(c->arena, &c->types, *t);
    vec_push(c->arena, &c->params, param);
}

static void add_captured(compiler *c, const value *v, const tensor *t) {
    claim_device(t->storage->device);
    const char *name = arena_printf(c->arena, "captured%d", c->params.count - c->input_count);
    add_param(c, v, &v->type,
              (function_param){.role = PARAM_CAPTURED, .name = name, .captured = *t});
}

// The last parameter stands for `local`, and is state if the trace has written that.
static void add_state(compiler *c, const storage *local) {
    vec_last(&c->params).use = local->use;
    if (local->value == local->initial)
        return;
    const type *t = &vec_last(&c->types);
    vec_push(c->arena, &c->outputs, record_reshape(local->value, t->rank, t->dims));
    vec_push(c->arena, &c->replaces, c->params.count - 1);
}

static const char *name_of(compiler *c, const frit_named *list, int i, const char *kind) {
    return list[i].name ? list[i].name : arena_printf(c->arena, "%s%d", kind, i);
}

static void add_input(compiler *c, const frit_named *inputs, int i) {
    const tensor *t = dense_of(inputs[i].tensor);
    const char *name = name_of(c, inputs, i, "input");
    const storage *local = trace_storage(t->storage);
    const variable *leaf = tensor_leaf(t);
    REQUIRE((leaf || local == t->storage) && local->initial,
            "the input \"%s\" is neither from frit_input nor a variable", name);
    REQUIRE(tensor_is_whole(t), "the input \"%s\" is a view: make it with frit_input", name);
    REQUIRE(known_ref(c, local->initial) == NO_REF, "the input \"%s\" is listed twice", name);
    claim_device(local->device);
    c->is_complex[i] = tensor_is_complex(t);
    add_param(c, local->initial, (type[]){pairs_type(&t->layout.type)},
              (function_param){
                  .role = PARAM_INPUT, .name = name, .is_variable = leaf && !leaf->is_input});
    vec_push(c->arena, &c->inputs, local);
    add_state(c, local);
}

static void add_shadow(compiler *c, const shadow *s) {
    tensor t = tensor_over(s->real, &s->local->initial->type);
    add_captured(c, s->local->initial, &t);
    add_state(c, s->local);
}

// The compiler of the walk in progress, whose callback has no context.
static const compiler *walking;

static bool is_inside(const value *v) {
    return value_is_pending(v) && known_ref(walking, v) == NO_REF;
}

static void add_unknown(compiler *c, value *v, const map *shadows) {
    const map_value *found = map_find(shadows, (uintptr_t)v);
    REQUIRE(found, "a tensor comes from a trace that has ended");
    add_shadow(c, found->constant);
}

static void add_value(compiler *c, value *v, const map *shadows) {
    if (v->kind == VALUE_SCALAR) {
        set_ref(c, v, g_const(c->graph, &v->type, v->node.value));
    } else if (v->kind == VALUE_UNKNOWN) {
        add_unknown(c, v, shadows);
    } else if (v->memory) {
        require_intact(v);
        claim_device(v->memory->buffer->device);
        add_captured(c, v, tensor_new(v));
    } else if (v->kind == VALUE_MARK) {
        set_ref(c, v, known_ref(c, v->in[0]));
    } else {
        ref *in = NEW_ARRAY(c->arena, ref, v->arity);
        for (int i = 0; i < v->arity; i++)
            in[i] = known_ref(c, v->in[i]);
        node n = v->node;
        n.in = in;
        set_ref(c, v, graph_add(c->graph, &n));
    }
}

static void add_generator(compiler *c) {
    if (!c->trace->draws)
        return;
    const value *seed = trace_random_base(0);
    const value *counter = trace_random_base(1);
    add_param(c, seed, &seed->type, (function_param){.role = PARAM_SEED, .name = "seed"});
    add_param(c, counter, &counter->type,
              (function_param){.role = PARAM_COUNTER, .name = "counter"});
}

static void add_size(compiler *c, int dim) {
    const size_dim *d = &c->trace->sizes->table.dims[dim];
    const value *given = c->trace->sizes->dims[dim];
    for (int i = 0; i < c->input_count; i++) {
        for (int axis = 0; axis < c->types.at[i].rank; axis++) {
            if (c->types.at[i].dims[axis] != d->size)
                continue;
            add_param(
                c, given, &given->type,
                (function_param){
                    .role = PARAM_SIZE, .name = d->name, .dim = dim, .input = i, .axis = axis});
            return;
        }
    }
    refuse(FRIT_ERROR_ARGUMENT, "no input has an axis of the size \"%s\"", d->name);
}

// Whether the graph holds what `input` was made from, or a larger tensor of which that is a view.
static bool example_is_captured(const compiler *c, const value *input) {
    for (const value *v = input; value_is_pending(v) && (value_is_alias(v) || v->op == OP_VIEW);) {
        v = v->in[0];
        if (known_ref(c, v) != NO_REF)
            return !v->variable || !v->variable->is_input;
    }
    return false;
}

// Such a function would ignore its argument, and go on reading the example.
static void require_no_example_for_input(const compiler *c, const walk *used) {
    for (int i = 0; i < c->input_count; i++) {
        const storage *s = c->inputs.at[i];
        REQUIRE(!s->input || s->initial->visit == used->id || s->value != s->initial ||
                    !example_is_captured(c, s->initial),
                "the input \"%s\" is not used, but its example is: compute from the tensor that "
                "frit_input returned",
                c->params.at[i].name);
    }
}

static void build_graph(compiler *c) {
    // State comes first, in the order of capture. The rest is added only if it is needed.
    map shadows = {0};
    VEC(const shadow *) written = {0};
    for (const shadow *s = c->trace->shadows; s; s = s->next_in_trace) {
        map_slot(c->arena, &shadows, (uintptr_t)s->local->initial)->constant = s;
        if (s->local->value != s->local->initial && known_ref(c, s->local->initial) == NO_REF)
            vec_push(c->arena, &written, s);
    }
    while (written.count)
        add_shadow(c, written.at[--written.count]);
    add_generator(c);
    for (int dim = 0; c->trace->sizes && dim < supplied_count(c->trace->sizes); dim++)
        add_size(c, dim);
    const value_vec given = c->outputs;
    c->outputs.at = NEW_ARRAY(c->arena, value *, given.capacity);
    for (int i = 0; i < given.count; i++)
        c->outputs.at[i] =
            trimmed(if_sizes_hold(padded(given.at[i])), &given.at[i]->type, UINT64_MAX);
    walking = c;
    walk w = walk_begin();
    vec_each (v, &c->outputs)
        walk_add(&w, *v, is_inside);
    value_vec order = {0};
    each_value (v, &w)
        if (known_ref(c, v) == NO_REF)
            vec_push(c->arena, &order, v);
    vec_each (v, &order)
        add_value(c, *v, &shadows);
    require_no_example_for_input(c, &w);
    vec_each (v, &c->outputs)
        graph_output(c->graph, known_ref(c, *v));
    vec_each (v, &given)
        vec_push(c->arena, &c->types, (*v)->type);
    vec_each (t, &c->types)
        each_bit (axis, type_dynamic_axes(t))
            REQUIRE(!size_is_computed(t->dims[axis]),
                    "an input or a result has a size that is computed: pad it to its bound");
}

// Whether it has history from a variable, of which backward has released no part.
static bool can_be_differentiated(value *v) {
    if (!value_requires_grad(v))
        return false;
    walk w = walk_begin();
    walk_add(&w, v, value_is_tracked);
    each_value (below, &w)
        if (below->history == HISTORY_SPENT)
            return false;
    return true;
}

static const char *copy_name(arena *a, const char *name) { return arena_printf(a, "%s", name); }

static void release_captured(void *t) { tensor_release(t); }

static void keep_variables(arena *a, trace_use *use) {
    use->read_as = arena_copy(a, use->read_as, use->read_as_count, sizeof *use->read_as);
    for (int i = 0; i < use->read_as_count; i++)
        variable_hold_in(a, use->read_as[i]);
}

// What is read through a variable is being differentiated, and so is about to change.
static void find_weights(arena *a, frit_function *f) {
    int count = f->weights.param_count = f->graph->params.count;
    bool *written = NEW_ARRAY(a, bool, count);
    for (int i = f->output_count; i < f->graph->outputs.count; i++)
        written[f->replaces[i]] = true;
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        const function_param *p = &f->params[i];
        if (p->role != PARAM_CAPTURED || written[i])
            continue;
        vec_push(a, &f->weights.all, (weight){i, p->captured.storage, !p->use.read_as_count});
        bytes += type_bytes(&f->types[i]);
    }
    weights_begin(a, &f->weights, bytes);
}

// Moves what the function keeps into its own arena.
static void keep(arena *a, void *context) {
    const compiler *c = context;
    frit_function *f = c->function;
    f->graph = graph_copy(a, c->graph);
    f->replaces = arena_copy(a, c->replaces.at, c->replaces.count, sizeof(int));
    f->params = arena_copy(a, c->params.at, c->params.count, sizeof(function_param));
    f->types = arena_copy(a, c->types.at, c->types.count, sizeof(type));
    f->is_complex = arena_copy(a, c->is_complex, f->input_count + f->output_count, sizeof(bool));
    f->dims = supplied_sizes(a, c->trace->sizes);
    f->output_names = NEW_ARRAY(a, const char *, f->output_count);
    for (int i = 0; i < f->output_count; i++)
        f->output_names[i] = copy_name(a, c->output_names[i]);
    for (function_param *p = f->params; p < f->params + c->params.count; p++) {
        p->name = copy_name(a, p->name);
        keep_variables(a, &p->use);
        if (p->role == PARAM_CAPTURED) {
            tensor_retain(&p->captured);
            arena_defer(a, release_captured, &p->captured);
        }
    }
    find_weights(a, f);
}

typedef struct program_request {
    const frit_function *function;
    const weight_kind *weights;
    program *program;
} program_request;

static void make_program(arena *a, void *context) {
    program_request *r = context;
    const frit_function *f = r->function;
    arena_require(a, program_with_weights(f->graph, f->device, f->replaces, f->sizes, r->weights,
                                          &r->program));
}

void function_replan(frit_function *f) {
    program_request r = {f, weights_for_plan(&f->weights, false)};
    unlocked(make_program, &r);
    program_release(f->program);
    f->program = r.program;
}

void function_compile(frit_function *f) {
    if (f->program)
        return;
    program_request r = {f, weights_for_plan(&f->weights, false)};
    unlocked(make_program, &r);
    if (f->program) // Another thread was faster.
        program_release(r.program);
    else
        f->program = r.program;
}

static void free_function(frit_function *f) {
    if (!f)
        return;
    kept_values_free(&f->kept);
    program_release(f->program);
    arena_free(&f->arena);
    free(f);
}

static void free_unfinished(void *c) { free_function(((compiler *)c)->function); }

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void require_distinct_names(const compiler *c, int output_count) {
    int count = c->input_count + output_count;
    const char **names = NEW_ARRAY(c->arena, const char *, count);
    for (int i = 0; i < count; i++)
        names[i] = i < c->input_count ? c->params.at[i].name : c->output_names[i - c->input_count];
    qsort(names, (size_t)count, sizeof *names, compare_names);
    for (int i = 1; i < count; i++)
        REQUIRE(strcmp(names[i - 1], names[i]) != 0, "the name \"%s\" is used twice", names[i]);
}

typedef enum compile_mode { COMPILE_EXACT, COMPILE_GENERAL, COMPILE_LATER } compile_mode;

static void compile(const frit_named *inputs, int input_count, const frit_named *outputs,
                    int output_count, compile_mode mode, frit_function **result) {
    report_unreported();
    require_scope();
    REQUIRE(result && input_count >= 0 && output_count >= 0 && (inputs || !input_count) &&
                (outputs || !output_count),
            "expected lists of inputs and outputs, and a place for the result");
    arena *a = operation_arena();
    compiler *c = NEW(a, compiler);
    *c = (compiler){.arena = a,
                    .trace = lock_holder->modes.trace,
                    .graph = graph_new(a),
                    .input_count = input_count,
                    .output_names = NEW_ARRAY(a, const char *, output_count),
                    .is_complex = NEW_ARRAY(a, bool, (int64_t)input_count + output_count)};
    REQUIRE(c->trace, "no trace is open: call frit_trace_begin before making the inputs");
    bool differentiable = false;
    for (int i = 0; i < output_count; i++) {
        value *v = take(outputs[i].tensor);
        c->is_complex[input_count + i] = value_is_complex(v);
        v = pairs_of(v);
        differentiable = differentiable || can_be_differentiated(v);
        c->output_names[i] = name_of(c, outputs, i, "output");
        vec_push(a, &c->outputs, v);
        vec_push(a, &c->replaces, -1);
    }
    for (int i = 0; i < input_count; i++)
        add_input(c, inputs, i);
    for (int i = output_count; i < c->outputs.count; i++)
        differentiable = differentiable || can_be_differentiated(c->outputs.at[i]);
    require_distinct_names(c, output_count);
    build_graph(c);

    device d = operation_device();
    arena_defer(a, free_unfinished, c);
    frit_function *f = c->function = malloc(sizeof *f);
    if (!f)
        require_ok(fail_memory());
    *f = (frit_function){.device = d,
                         .sizes = mode == COMPILE_GENERAL && d.kind == DEVICE_CPU ? SIZES_MANY
                                                                                  : SIZES_FIXED,
                         .input_count = input_count,
                         .output_count = output_count,
                         .draws = c->trace->draws,
                         .differentiable = differentiable};
    require_ok(arena_try(&f->arena, keep, c));
    if (mode != COMPILE_LATER)
        function_compile(f);
    c->function = NULL;
    *result = f;
}

frit_status frit_compile(const frit_named *inputs, int input_count, const frit_named *outputs,
                         int output_count, frit_function **result) {
    if (result)
        *result = NULL;
    STATUS_OPERATION();
    compile(inputs, input_count, outputs, output_count, COMPILE_EXACT, result);
    return FRIT_OK;
}

frit_status frit_compile_general(const frit_named *inputs, int input_count,
                                 const frit_named *outputs, int output_count,
                                 frit_function **result) {
    if (result)
        *result = NULL;
    STATUS_OPERATION();
    compile(inputs, input_count, outputs, output_count, COMPILE_GENERAL, result);
    return FRIT_OK;
}

frit_status frit_function_new(const frit_named *inputs, int input_count, const frit_named *outputs,
                              int output_count, frit_function **result) {
    if (result)
        *result = NULL;
    STATUS_OPERATION();
    compile(inputs, input_count, outputs, output_count, COMPILE_LATER, result);
    return FRIT_OK;
}

bool frit_function_drops_history(const frit_function *f) {
    if (!f || !f->differentiable)
        return false;
    for (int i = f->output_count; i < f->graph->outputs.count; i++) {
        const function_param *written = &f->params[f->replaces[i]];
        if (written->is_variable || written->use.read_as_count)
            return true;
    }
    return false;
}

bool frit_function_writes(const frit_function *f, int input) {
    for (int i = 0; f && input >= 0 && input < f->input_count && i < f->graph->outputs.count; i++)
        if (f->replaces[i] == input)
            return true;
    return false;
}

void frit_function_free(frit_function *f) {
    OPERATION_OR((void)0);
    free_function(f);
}

void function_read_captured(const frit_function *f, int param, void *data) {
    const tensor *t = &f->params[param].captured;
    // A function may be exported from inside its own trace, and it is the real value that counts.
    realize_storages(&t->storage, 1);
    stored_export(t->storage->value, &t->layout, data, t->layout.type.dtype);
}
