// Calling a compiled function. Where an argument's own memory will do, the program gets its address
// and nothing else happens. A strided argument is copied first. A result that cannot go straight to
// its place, because something else still sees that memory, becomes the new value of its storage.
//
// A result for only a part of such a storage is written back like any in-place operation, which can
// fail. So that a call changes all of its state or none, every result then goes that way.
#include "tensor/compiled/function.h"

#include "runtime/host/process.h"
#include "tensor/compiled/sized_call.h"
#include "tensor/ops/generator.h"
#include "tensor/realize/realize.h"
#include "tensor/realize/result.h"
#include "tensor/record/complex.h"
#include "tensor/record/open_body.h"
#include "tensor/storage/borrow.h"
#include "tensor/storage/history.h"
#include "tensor/storage/trace.h"
#include "tensor/transform/snapshot.h"

#include <string.h>

typedef struct binding {
    const tensor *tensor; // NULL for a new result, and for the generator
    memory *memory;       // with a reference, once it has been chosen
    value *fresh;         // the result, if it is not written directly
} binding;

typedef struct call {
    claim claim; // first, so that a claim is a call
    frit_function *function;
    program *program;       // the operation holds it
    provisions *provisions; // NULL if the program has no preparation
    int param_count, result_count;
    binding *params, *results;
    void **arguments, **destinations;
    const type *types; // of the parameters and then the results
    int64_t *sizes;    // the dynamic ones, or NULL
    int64_t key[2];
    uint64_t draws; // taken from the generator by a run that has not succeeded
    bool holds_memory;
    bool overwrites;  // some result goes straight to its place
    bool writes_back; // then none does
} call;

static const type *result_type(const call *c, int i) { return &c->types[c->param_count + i]; }

// `port` counts the inputs and then the results.
static const tensor *checked_argument(const frit_function *f, frit_tensor handle, const type *real,
                                      const char *name, int port) {
    const tensor *t = dense_of(handle);
    const type *wanted = f->is_complex[port] ? (type[]){complex_type(real)} : real;
    if (port < f->input_count && t->storage->value->weak && !t->layout.type.rank && !wanted->rank &&
        tensor_is_complex(t) <= f->is_complex[port])
        return tensor_new(pairs_of(record_cast(tensor_read(t), wanted->dtype)));
    REQUIRE(type_equal(&t->layout.type, wanted), "\"%s\" must be %s, but is %s", name,
            type_name(wanted).text, type_name(&t->layout.type).text);
    if (!device_equal(t->storage->device, f->device))
        refuse(FRIT_ERROR_DEVICE, "\"%s\" must be on %s, but is on %s", name,
               device_label(f->device).text, device_label(t->storage->device).text);
    return tensor_is_complex(t) ? tensor_copy((tensor[]){tensor_pairs(t)}) : t;
}

static void withdraw(claim *claimed) {
    const call *c = (const call *)claimed;
    for (binding *p = c->params; p < c->results + c->result_count; p++)
        if (p->memory)
            p->memory->readers--;
}

static void release_memory(call *c) {
    for (binding *p = c->params; p < c->results + c->result_count; p++)
        memory_release(p->memory);
    c->holds_memory = false;
}

// Ends the call, once it has run or failed.
static void let_go(void *context) {
    call *c = context;
    if (c->holds_memory)
        release_memory(c);
    if (c->draws && random_generator.counter == (uint64_t)c->key[1] + c->draws)
        random_generator.counter -= c->draws; // No other thread has drawn since.
}

static bool any_storage_twice(const call *c) {
    bool twice = false;
    for (int pass = 0; pass < 2; pass++) {
        for (const binding *p = c->params; p < c->results; p++) {
            if (!p->tensor)
                continue;
            twice |= pass == 0 && p->tensor->storage->listed;
            p->tensor->storage->listed = pass == 0;
        }
    }
    return twice;
}

static bool writes_shared_storage(const call *c) {
    for (int i = c->function->output_count; i < c->result_count; i++)
        if (storage_is_shared(c->results[i].tensor->storage))
            return true;
    return false;
}

// Outside code may have given two storages the same addresses.
static bool tensors_meet(const tensor *a, const tensor *b) {
    if (a->storage == b->storage)
        return layouts_meet(&a->layout, &b->layout);
    if (!a->storage->home || !b->storage->home)
        return false;
    const buffer *first = a->storage->home->buffer;
    const buffer *second = b->storage->home->buffer;
    if ((uintptr_t)second->data < (uintptr_t)first->data)
        return tensors_meet(b, a);
    int64_t distance = (int64_t)((uintptr_t)second->data - (uintptr_t)first->data);
    int size = dtype_size(a->layout.type.dtype);
    layout moved = b->layout;
    moved.offset += distance / size;
    return distance < (int64_t)first->bytes &&
           (size != dtype_size(moved.type.dtype) || layouts_meet(&a->layout, &moved));
}

// The graph takes its parameters to be apart, so a write to one would not show in a later use of
// another that it overlaps.
static void require_writes_apart(const call *c) {
    const function_param *params = c->function->params;
    for (int r = c->function->output_count; r < c->result_count; r++) {
        int w = c->function->replaces[r];
        const tensor *written = c->params[w].tensor;
        for (int i = 0; i < c->param_count; i++) {
            const tensor *t = c->params[i].tensor;
            REQUIRE(i == w || !t || params[i].use.last_access < params[w].use.first_write ||
                        !tensors_meet(t, written),
                    "the function uses \"%s\" after it writes \"%s\", and they overlap: pass a "
                    "clone, or trace it with one tensor for both",
                    params[i].name, params[w].name);
        }
    }
}

static call *call_new(frit_function *f, const frit_tensor *inputs, int input_count,
                      const frit_tensor *outputs, int output_count) {
    report_unreported();
    REQUIRE(f, "the function is NULL");
    REQUIRE(input_count == f->input_count && output_count == f->output_count,
            "the function has %d inputs and %d outputs, but got %d and %d", f->input_count,
            f->output_count, input_count, output_count);
    REQUIRE((inputs || !input_count) && (outputs || !output_count), "a list of tensors is NULL");
    claim_device(f->device);
    arena *a = operation_arena();
    int params = f->graph->params.count;
    int count = params + f->graph->outputs.count;
    call *c = NEW(a, call);
    *c = (call){.function = f,
                .param_count = params,
                .result_count = count - params,
                .params = NEW_ARRAY(a, binding, count),
                .arguments = NEW_ARRAY(a, void *, count)};
    c->sizes = f->dims ? sizes_of_arguments(f, inputs) : NULL;
    c->types = f->dims ? actual_types(f, c->sizes) : f->types;
    c->results = c->params + params;
    c->destinations = c->arguments + params;
    for (int i = 0; i < params; i++) {
        const function_param *p = &f->params[i];
        if (p->role == PARAM_INPUT)
            c->params[i].tensor = checked_argument(f, inputs[i], &c->types[i], p->name, i);
        else if (p->role == PARAM_CAPTURED)
            c->params[i].tensor = &p->captured;
    }
    for (int i = output_count; i < c->result_count; i++) {
        c->results[i].tensor = c->params[f->replaces[i]].tensor;
        require_writable(c->results[i].tensor);
    }
    if (output_count < c->result_count && (any_storage_twice(c) || writes_shared_storage(c)))
        require_writes_apart(c);
    return c;
}

// Then the call is a training step, of which nobody wants the history.
static bool updates_a_variable(const call *c) {
    const frit_function *f = c->function;
    for (int i = f->output_count; i < c->result_count; i++)
        if (c->results[i].tensor->variable || f->params[f->replaces[i]].use.read_as_count)
            return true;
    return false;
}

// Whether running the program would lose a graph that a trace or a transform needs.
static bool must_record(const call *c) {
    const frit_function *f = c->function;
    bool differentiates = grad_mode() && !updates_a_variable(c);
    if (is_describing() || (differentiates && f->differentiable))
        return true;
    for (int i = 0; i < c->param_count + c->result_count; i++) {
        const tensor *t = c->params[i].tensor;
        if (!t)
            continue;
        if (t->storage->dynamic_view || t->storage->packed)
            return true;
        value_judge(t->storage->value);
        const value *v = t->storage->value;
        bool has_history =
            i < f->input_count ? tensor_has_history(t) : i < c->param_count && value_keeps_graph(v);
        if (i < f->input_count && f->params[i].is_variable && t->variable)
            has_history = false; // The trace has shown whether any result keeps it.
        if ((v->traced && i < f->input_count) || (differentiates && has_history))
            return true;
    }
    return false;
}

static value *read_param(const tensor *t, const trace_use *use) {
    value *v = tensor_read(t);
    storage *local = trace_storage(t->storage);
    for (int i = use->read_as_count - 1; i >= 0 && grad_mode(); i--) {
        if (local != t->storage)
            trace_note_read(local, use->read_as[i]);
        v = read_through(use->read_as[i], &t->layout, v);
    }
    return v;
}

static value *recorded_argument(const call *c, int i, value *const key[2]) {
    const frit_function *f = c->function;
    const function_param *p = &f->params[i];
    if (p->role == PARAM_SIZE)
        return record_scalar(FRIT_I64, (scalar){.i = c->sizes[p->dim]});
    if (!c->params[i].tensor)
        return key[p->role == PARAM_COUNTER];
    value *v = read_param(c->params[i].tensor, &p->use);
    REQUIRE(!f->dims || p->role == PARAM_INPUT || p->use.read_as_count || !value_is_tracked(v),
            "a function with dynamic sizes has no derivative by a captured tensor that is not a "
            "variable: make that an input");
    return f->dims ? fitted_to(v, type_at(f->graph, f->graph->params.at[i])) : v;
}

// Records the function's graph instead of running it, and returns the values of its results.
static value **record_call(const call *c) {
    const frit_function *f = c->function;
    value **params = NEW_ARRAY(operation_arena(), value *, c->param_count + c->result_count);
    value *key[2] = {NULL, NULL};
    if (f->draws)
        record_random_key(f->draws, key);
    for (int i = 0; i < c->param_count; i++)
        params[i] = recorded_argument(c, i, key);
    value **values = params + c->param_count;
    instantiate(NULL, f->graph, params, values);
    bool is_step = updates_a_variable(c);
    for (int i = 0; i < c->result_count; i++) {
        values[i] = f->dims ? fitted_to(values[i], result_type(c, i)) : values[i];
        bool has_history = i < f->output_count || (!is_step && f->replaces[i] < f->input_count);
        if (c->results[i].tensor)
            tensor_write(c->results[i].tensor,
                         has_history ? values[i] : record_stop_gradient(values[i]));
    }
    return values;
}

// Commits the writes to those of the results that were not written directly.
static void commit_results(const call *c, bool only_shared) {
    storage **written = NULL;
    int count = 0;
    for (int i = 0; i < c->result_count; i++) {
        storage *s = c->results[i].tensor ? c->results[i].tensor->storage : NULL;
        if (!s || !s->settled || (only_shared && !storage_is_shared(s)))
            continue;
        written = written ? written : NEW_ARRAY(operation_arena(), storage *, c->result_count);
        written[count++] = s;
    }
    if (count)
        realize_storages(written, count);
}

// Leaves every argument realized, and every parameter contiguous.
static void realize_arguments(call *c) {
    int count = c->param_count + c->result_count;
    bool ready = true;
    for (int i = 0; i < count; i++) {
        const tensor *t = c->params[i].tensor;
        if (t && i < c->param_count && !layout_is_contiguous(&t->layout))
            t = c->params[i].tensor = tensor_new(record_stop_gradient(tensor_read(t)));
        ready &= !t || (t->storage->value->memory && !t->storage->settled);
    }
    if (ready)
        return;
    storage **storages = NEW_ARRAY(operation_arena(), storage *, count);
    int found = 0;
    for (int i = 0; i < count; i++)
        if (c->params[i].tensor)
            storages[found++] = c->params[i].tensor->storage;
    realize_storages(storages, found);
}

static void *take_memory(binding *p) {
    const value *v = p->tensor->storage->value;
    const layout *l = &p->tensor->layout;
    require_intact(v);
    storage_await_use(p->tensor->storage);
    p->memory = memory_retain(v->memory);
    return value_data(v) + (type_count(&l->type) ? l->offset * dtype_size(l->type.dtype) : 0);
}

// Outside code may have given two storages the same addresses.
static bool overlaps_another(const call *c, const memory *m) {
    uintptr_t start = (uintptr_t)m->buffer->data;
    for (int i = 0; i < c->param_count + c->result_count; i++) {
        const memory *other = c->params[i].memory;
        uintptr_t at = other ? (uintptr_t)other->buffer->data : 0;
        if (other && other != m && at < start + m->buffer->bytes &&
            start < at + other->buffer->bytes)
            return true;
    }
    return false;
}

// Whether the memory of `t`, which this call refers to `known` times, may simply be overwritten.
static bool may_overwrite(const call *c, const tensor *t, int known) {
    const storage *s = t->storage;
    const value *v = s->value;
    return layout_is_contiguous(&t->layout) && v->references == 1 && v->kind == VALUE_DATA &&
           !value_is_tracked(v) && storage_owns_memory(s, v, known) &&
           !(s->home && overlaps_another(c, v->memory));
}

// Gives result `i` the memory of the tensor that it is for, if that may be overwritten.
static void place_directly(call *c, int i) {
    const frit_function *f = c->function;
    binding *p = &c->results[i];
    int param = f->replaces[i];
    bool in_place = param >= 0 && program_in_place(c->program, i);
    bool is_own_param = in_place && c->params[param].tensor == p->tensor;
    if ((param < 0 || is_own_param) && may_overwrite(c, p->tensor, in_place)) {
        c->destinations[i] = take_memory(p);
        p->memory->overwrites++;
        c->overwrites = true;
        return;
    }
    const storage *s = p->tensor->storage;
    c->writes_back |=
        !tensor_is_whole(p->tensor) || storage_is_shared(s) || value_is_tracked(s->value);
}

static void place_in_new_memory(call *c, int i) {
    const frit_function *f = c->function;
    binding *p = &c->results[i];
    int param = f->replaces[i];
    bool in_place = param >= 0 && program_in_place(c->program, i);
    if (p->memory)
        memory_release(p->memory);
    p->memory = NULL;
    const type *t = result_type(c, i);
    require_ok(
        in_place ? memory_copy(f->device, f->device, c->arguments[param], type_bytes(t), &p->memory)
                 : memory_allocate(f->device, type_bytes(t), &p->memory));
    p->fresh = own(value_stored(t, p->memory, 0));
    count_memory(type_bytes(t));
    c->destinations[i] = p->memory->buffer->data;
    if (in_place)
        c->arguments[param] = c->destinations[i];
}

static void run_program(arena *a, void *context) {
    const call *c = context;
    void **params = c->arguments;
    if (c->provisions) {
        const preparation *p = c->provisions->preparation;
        params = NEW_ARRAY(a, void *, p->total);
        memcpy(params, c->arguments, (size_t)c->param_count * sizeof *params);
        arena_require(a, preparation_run(a, p, params, c->provisions->values));
    }
    if (c->overwrites && !c->writes_back)
        forks_postpone();
    if (c->sizes)
        run_padded(a, c->function, c->program, c->types, params, c->destinations);
    else
        arena_require(a, program_run(c->program, params, c->destinations));
}

// An operation of its own, so that it leaves no reference to the old values. Those would have to be
// copied before their memory is written.
static frit_status record_writes(const call *c) {
    STATUS_OPERATION();
    for (int i = 0; i < c->result_count; i++)
        if (c->results[i].tensor)
            tensor_write(c->results[i].tensor, c->results[i].fresh);
    return FRIT_OK;
}

static void write_back(arena *a, void *c) {
    (void)a;
    pass_on(record_writes(c));
    commit_results(c, false);
}

// The storages have no other pending writes, since the arguments were realized.
static void write_back_all_or_none(call *c) {
    frit_status status = arena_try(operation_arena(), write_back, c);
    for (int i = 0; status != FRIT_OK && i < c->result_count; i++)
        if (c->results[i].tensor && c->results[i].tensor->storage->settled)
            storage_roll_back(c->results[i].tensor->storage);
    require_ok(status);
}

// A call's right to the storages that it writes, which lasts until its operation ends.
typedef struct turn {
    claim claim; // first, so that a claim is a turn
    storage_vec written;
} turn;

static void give_up_turn(claim *claimed) {
    vec_each (s, &((turn *)claimed)->written)
        (*s)->updater = NULL;
}

static void end_turn(void *t) { claim_end(&((turn *)t)->claim); }

static bool meets_an_update(const call *c) {
    for (const binding *p = c->params; p < c->results + c->result_count; p++)
        if (p->tensor && p->tensor->storage->updater && p->tensor->storage->updater != lock_holder)
            return true;
    return false;
}

// Kernels run without the lock, so two calls that updated one tensor at once would lose an update.
static void take_turn(const call *c) {
    while (meets_an_update(c))
        wait_for_a_run();
    if (c->result_count == c->function->output_count)
        return;
    arena *a = operation_arena();
    turn *t = NEW(a, turn);
    for (int i = c->function->output_count; i < c->result_count; i++)
        vec_push(a, &t->written, storage_own(storage_retain(c->results[i].tensor->storage)));
    claim_begin(&t->claim, give_up_turn);
    arena_defer(a, end_turn, t);
    vec_each (s, &t->written)
        (*s)->updater = lock_holder;
}

// Planning lets other threads in, so the arguments may have to be realized again after it.
static void choose_program(call *c) {
    frit_function *f = c->function;
    take_turn(c);
    realize_arguments(c);
    if (f->weights.all.count && weights_watch(&f->weights, program_latest(f->program))) {
        function_replan(f);
        realize_arguments(c);
    }
    if (f->weights.all.count) // then another thread may replace the program
        program_hold(operation_arena(), program_retain(f->program));
    c->program = program_latest(f->program);
}

static void bind_memory(call *c) {
    frit_function *f = c->function;
    choose_program(c);
    if (c->program->preparation)
        c->provisions =
            provisions_find(c->program->preparation, weights_versions(&f->weights), &f->kept);
    else if (f->kept.count)
        kept_values_free(&f->kept);
    arena_defer(operation_arena(), let_go, c);
    c->holds_memory = true;
    for (int i = 0; i < c->param_count; i++)
        c->arguments[i] = c->params[i].tensor ? take_memory(&c->params[i])
                          : f->params[i].role == PARAM_SIZE
                              ? &c->sizes[f->params[i].dim]
                              : &c->key[f->params[i].role == PARAM_COUNTER];
    for (int i = 0; i < c->result_count; i++)
        if (c->results[i].tensor)
            place_directly(c, i);
    for (int i = 0; i < c->result_count; i++)
        if (!c->results[i].memory || c->writes_back)
            place_in_new_memory(c, i);
}

static void run(call *c) {
    const frit_function *f = c->function;
    c->key[0] = (int64_t)random_generator.seed;
    c->key[1] = (int64_t)random_generator.counter;
    random_generator.counter += f->draws;
    for (int i = 0; i < c->param_count + c->result_count; i++)
        if (c->params[i].memory)
            c->params[i].memory->readers++;
    c->draws = f->draws;
    claim_begin(&c->claim, withdraw);
    frit_status status = try_unlocked(run_program, c);
    claim_end(&c->claim);
    require_ok(status);
    release_memory(c);
    if (c->provisions && !c->provisions->complete)
        provisions_keep(c->provisions, &c->function->kept);
    if (c->writes_back)
        write_back_all_or_none(c);
    for (int i = 0; !c->writes_back && i < c->result_count; i++)
        if (c->results[i].tensor && c->results[i].fresh)
            storage_set(c->results[i].tensor->storage, c->results[i].fresh);
    c->draws = 0;
}

frit_status frit_call(frit_function *f, const frit_tensor *inputs, int input_count,
                      frit_tensor *outputs, int output_count) {
    OPERATION_OR(failure_in_each(outputs, output_count));
    call *c = call_new(f, inputs, input_count, outputs, output_count);
    if (output_count)
        require_scope();
    if (must_record(c)) {
        value **values = record_call(c);
        commit_results(c, true);
        for (int i = 0; i < output_count; i++)
            values[i] = f->is_complex[input_count + i] ? as_complex(values[i]) : values[i];
        results(values, output_count, outputs);
        return FRIT_OK;
    }
    function_compile(f);
    bind_memory(c);
    // The handles come first, so that a lack of them cannot be found after state has changed.
    for (int i = 0; i < output_count; i++)
        outputs[i] = publish_storage(storage_own(storage_new(c->results[i].fresh)),
                                     f->is_complex[input_count + i]);
    run(c);
    return FRIT_OK;
}

frit_status frit_call_into(frit_function *f, const frit_tensor *inputs, int input_count,
                           const frit_tensor *outputs, int output_count) {
    STATUS_OPERATION();
    call *c = call_new(f, inputs, input_count, outputs, output_count);
    for (int i = 0; i < output_count; i++) {
        const tensor *t =
            checked_argument(f, outputs[i], result_type(c, i), f->output_names[i], input_count + i);
        REQUIRE(!t->variable || !grad_mode(), "cannot write into a variable outside no-grad mode");
        require_writable(t);
        c->results[i].tensor = t;
    }
    if (must_record(c)) {
        record_call(c);
        commit_results(c, true);
    } else {
        function_compile(f);
        bind_memory(c);
        run(c);
    }
    return FRIT_OK;
}
