// An array that is smaller than its capacity is copied, row by row, to or from one that is not.
// Nothing touches the padding, so that costs what the actual size does.
#include "tensor/compiled/sized_call.h"

#include "tensor/frame/operation.h"
#include "tensor/record/padded.h"

#include <frit/size.h>
#include <string.h>

static void require_accepted(const size_table *t, const int64_t *sizes) {
    for (const size_dim *d = t->dims; d < t->dims + t->dim_count; d++)
        REQUIRE(sizes[d - t->dims] >= d->range.low && sizes[d - t->dims] <= d->range.high,
                "\"%s\" must be from %lld to %lld, but is %lld", d->name, (long long)d->range.low,
                (long long)d->range.high, (long long)sizes[d - t->dims]);
    for (const size_condition *c = t->conditions; c < t->conditions + t->condition_count; c++) {
        if (size_condition_holds(t, c, sizes))
            continue;
        text why = {.arena = operation_arena()};
        size_condition_print(&why, t, c, NULL);
        for (int i = 0; i < t->dim_count; i++)
            text_printf(&why, "%s%s is %lld", i ? ", " : ", but ", t->dims[i].name,
                        (long long)sizes[i]);
        refuse(FRIT_ERROR_ARGUMENT, "%s was traced for %s", c->who, text_string(&why));
    }
}

bool frit_function_accepts(const frit_function *f, const int64_t *sizes, int count) {
    OPERATION_OR((failure_status(), false));
    REQUIRE(f && (sizes || !count), "the function or the list of sizes is NULL");
    int wanted = f->dims ? f->dims->dim_count : 0;
    REQUIRE(count == wanted, "the function has %d dynamic sizes, but got %d", wanted, count);
    if (count)
        require_accepted(f->dims, sizes);
    return true;
}

int64_t *sizes_of_arguments(const frit_function *f, const frit_tensor *inputs) {
    int64_t *sizes = NEW_ARRAY(operation_arena(), int64_t, f->dims->dim_count);
    for (int i = 0; i < f->graph->params.count; i++) {
        const function_param *p = &f->params[i];
        if (p->role != PARAM_SIZE)
            continue;
        const type *given = &dense_of(inputs[p->input])->layout.type, *wanted = &f->types[p->input];
        REQUIRE(given->rank + f->is_complex[p->input] == wanted->rank,
                "\"%s\" must be %s, but is %s", f->params[p->input].name,
                sized_type_name(operation_arena(), f->dims, wanted, NULL), type_name(given).text);
        sizes[p->dim] = given->dims[p->axis];
    }
    require_accepted(f->dims, sizes);
    return sizes;
}

const type *actual_types(const frit_function *f, const int64_t *sizes) {
    int count = f->graph->params.count + f->graph->outputs.count;
    type *types = arena_copy(operation_arena(), f->types, count, sizeof *types);
    for (type *t = types; t < types + count; t++)
        each_bit (axis, type_dynamic_axes(t))
            t->dims[axis] = size_evaluate(f->dims, t->dims[axis], sizes);
    return types;
}

value *fitted_to(value *v, const type *t) {
    for (int axis = 0; axis < t->rank; axis++)
        v = resized(v, axis, t->dims[axis]);
    return v;
}

typedef struct move {
    device device;
    const type *actual;
    type room;
    bool pads; // rather than the other way
} move;

// Moves the part whose positions before `axis` are chosen. The sizes are in bytes.
static void move_part(arena *a, const move *m, int axis, char *dense, int64_t dense_size,
                      char *padded, int64_t padded_size) {
    int64_t count = m->actual->dims[axis], room = m->room.dims[axis];
    if (dense_size / count == padded_size / room) {
        arena_require(a, device_copy(m->device, m->pads ? padded : dense, m->device,
                                     m->pads ? dense : padded, dense_size));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        move_part(a, m, axis + 1, dense + i * (dense_size / count), dense_size / count,
                  padded + i * (padded_size / room), padded_size / room);
}

static void move_array(arena *a, const move *m, void *dense, void *padded) {
    if (dense != padded && type_count(m->actual))
        move_part(a, m, 0, dense, type_bytes(m->actual), padded, type_bytes(&m->room));
}

static void release_buffer(void *b) { buffer_release(b); }

static void *padded_array(arena *a, device d, const type *room) {
    buffer *b = NULL;
    arena_require(a, buffer_new(d, type_bytes(room), &b));
    arena_defer(a, release_buffer, b);
    if (d.kind == DEVICE_REFERENCE) // As a float this is NaN, which shows up a missing mask.
        memset(b->data, room->dtype == FRIT_BOOL ? 1 : 0xff, (size_t)type_bytes(room));
    return b->data;
}

void run_padded(arena *a, const frit_function *f, program *p, const type *types,
                void *const *params, void *const *outputs) {
    int given = f->graph->params.count, output_count = f->graph->outputs.count;
    void **in = arena_copy(a, params, p->param_count, sizeof *in);
    void **out = arena_copy(a, outputs, output_count, sizeof *out);
    for (int i = 0; i < given; i++) {
        move m = {f->device, &types[i], type_padded(&f->types[i]), true};
        if (!type_same_shape(m.actual, &m.room))
            in[i] = padded_array(a, f->device, &m.room);
        move_array(a, &m, params[i], in[i]);
    }
    for (int i = 0; i < output_count; i++) {
        type room = type_padded(&f->types[given + i]);
        if (f->replaces[i] >= 0 && program_in_place(p, i))
            out[i] = in[f->replaces[i]];
        else if (!type_same_shape(&types[given + i], &room))
            out[i] = padded_array(a, f->device, &room);
    }
    arena_require(a, program_run(p, in, out));
    for (int i = 0; i < output_count; i++)
        move_array(a, &(move){f->device, &types[given + i], type_padded(&f->types[given + i])},
                   outputs[i], out[i]);
}
