// A value that depends on captured tensors is recorded a second time, from copies of those.
#include "tensor/ops/constant.h"

#include "tensor/ops/gather.h"
#include "tensor/realize/read.h"
#include "tensor/realize/realize.h"
#include "tensor/storage/trace.h"

// The storage that `unknown` stands for, if it can be assumed to stay as it is.
static storage *steady_storage(const value *unknown) {
    const trace *t = lock_holder->modes.trace;
    if (!t || dtype_is_float(unknown->type.dtype))
        return NULL;
    for (const shadow *s = t->shadows; s; s = s->next_in_trace)
        if (s->local->initial == unknown)
            return s->local->value == unknown && !s->real->value->traced ? s->real : NULL;
    return NULL;
}

static bool may_change(const assumptions *assumed, const value *v) {
    if (v->kind == VALUE_UNKNOWN)
        return !steady_storage(v);
    if (v->variable)
        return v->variable->is_input && v->variable->handles;
    return v->op == OP_RANDOM && assumed->first_draw && v->serial >= assumed->first_draw;
}

static value *copy_of_captured(assumptions *assumed, value *unknown) {
    const map_value *made = map_find(&assumed->copies, (uintptr_t)unknown);
    if (made)
        return made->pointer;
    storage *real = steady_storage(unknown);
    void *data = arena_alloc(operation_arena(), (size_t)type_bytes(&unknown->type), 1);
    realize_storages(&real, 1);
    stored_export(real->value, (layout[]){layout_contiguous(&unknown->type)}, data,
                  unknown->type.dtype);
    value *copy = record_data(&unknown->type, data), *differs = v_flatten(v_ne(unknown, copy));
    differs = v_reshape(record_reduce(OP_AMAX, differs, 1), &(type){0});
    assumed->broken = assumed->broken ? v_or(assumed->broken, differs) : differs;
    return map_slot(operation_arena(), &assumed->copies, (uintptr_t)unknown)->pointer = copy;
}

static value *image_of(const map *images, value *v) {
    const map_value *found = map_find(images, (uintptr_t)v);
    return found ? found->pointer : v;
}

static value *recorded_again(const map *images, const value *v) {
    if (v->kind == VALUE_MARK)
        return image_of(images, v->in[0]);
    value **in = NEW_ARRAY(operation_arena(), value *, v->arity);
    for (int i = 0; i < v->arity; i++)
        in[i] = image_of(images, v->in[i]);
    return own(value_new(&v->node, VALUE_NODE, in));
}

static bool shows_its_origin(const value *v) { return value_is_pending(v) || v->traced; }

void *read_constant(assumptions *assumed, value *v) {
    arena *a = operation_arena();
    value_judge(v);
    value_vec traced = {0};
    walk w = walk_begin();
    walk_add(&w, v, shows_its_origin);
    each_value (part, &w) {
        if (may_change(assumed, part) || type_is_dynamic(&part->type))
            return NULL;
        if (part->traced)
            vec_push(a, &traced, own(value_retain(part)));
    }
    map images = {0};
    vec_each (part, &traced) {
        value *image = (*part)->kind == VALUE_UNKNOWN ? copy_of_captured(assumed, *part)
                                                      : recorded_again(&images, *part);
        map_slot(a, &images, (uintptr_t)*part)->pointer = image;
    }
    return read_to_host(image_of(&images, v));
}

value *relying_on(const assumptions *assumed, value *x) {
    if (!assumed->broken)
        return x;
    return v_only_if(record_unary(OP_NOT, assumed->broken), PATTERN_IS_UNCHANGED, x);
}
