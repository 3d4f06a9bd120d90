// Printing loads and stores. The shape of the index and of the guard choose among the prelude's
// accesses: the processor's masked instructions where it has them, and lane by lane where not.
#include "codegen/c/emitter.h"

#include "base/integer.h"

static bool has_scalar_part(const expr *index) {
    if (index->kind != X_AFFINE)
        return !index->varying && !x_is(index, 0);
    for (int i = 0; i < index->arity; i++)
        if (!index->in[i]->varying)
            return true;
    return index->value.i != 0;
}

access c_access(emitter *m, const array *a, const expr *index, const expr *guard) {
    const map_value *found = map_find(&m->arrays, (uint64_t)a->id);
    if (!found)
        arena_fail(m->arena, FRIT_ERROR_INTERNAL, "kernel %s does not list an array",
                   m->kernel->name);
    array_name *name = found->pointer;
    name->used = true;
    access at = {.dtype = a->dtype, .array = name->text, .index = "0"};
    at.at_start = !index || !has_scalar_part(index);
    if (!at.at_start) {
        const operand *bound = index->varying ? NULL : c_bound(m, index);
        at.index = bound ? bound->text : c_scalar_part(m, index);
    }
    if (index && index->varying) {
        access_shape shape = shape_of_access(index);
        at.stride = shape.stride;
        at.offsets = shape.offsets;
    }
    if (guard && !x_is(guard, true)) {
        operand holds = c_value(m, guard);
        at.guard = arena_copy(m->arena, &holds, 1, sizeof holds);
    }
    return at;
}

const char *c_address(emitter *m, const access *at) {
    if (at->at_start)
        return at->array;
    return arena_printf(m->arena, "&%s[%s]", at->array, at->index);
}

static frit_dtype stored(frit_dtype d) { return d == FRIT_BOOL ? FRIT_U8 : d; }

static bool fills_register(const emitter *m, const access *at) {
    return c_is_x86(m->target) && m->lanes * dtype_size(at->dtype) >= 16;
}

static bool is_run(const access *at) { return !at->offsets && abs64(at->stride) == 1; }

static bool has_masked_move(const emitter *m, const access *at) {
    return fills_register(m, at) && (m->target->isa == ISA_AVX512 || dtype_size(at->dtype) >= 4);
}

// The instruction takes offsets that are as wide as the elements.
static bool has_gather(const emitter *m, const access *at) {
    int size = dtype_size(at->dtype);
    if (!fills_register(m, at) || size < 4)
        return false;
    int64_t limit = INT32_MAX / 2;
    return size == 8 ||
           (abs64(at->stride) < limit / m->lanes &&
            (!at->offsets || (at->offsets->low > -limit && at->offsets->high < limit)));
}

static const char *stride_of(emitter *m, const access *at) {
    if (abs64(at->stride) > 1)
        return c_hole(m, at->stride);
    return at->stride == 1 ? "1" : at->stride ? "-1" : "0";
}

// The lowest address of a run, which is its last lane's if it goes backwards.
static const char *run_address(emitter *m, const access *at) {
    const char *first = c_address(m, at);
    return at->stride == 1 ? first : arena_printf(m->arena, "%s - %d", first, m->lanes - 1);
}

static operand in_run_order(emitter *m, const access *at, operand a) {
    return at->stride == 1 ? a : c_call(m, "reverse", 1, &a);
}

static operand mask_of(emitter *m, const access *at) {
    bool masked = at->guard && at->guard->varying;
    operand holds = masked ? *at->guard : c_constant(m, FRIT_BOOL, (scalar){.i = 1});
    return c_mask(m, holds, c_mask_for(at->dtype));
}

static operand offsets_of(emitter *m, const access *at) {
    return c_named(m, c_value(m, at->offsets));
}

static operand gather_instruction(emitter *m, const access *at, operand result) {
    operand lanes = {.dtype = c_mask_for(at->dtype), .varying = true};
    const char *index_type = c_type(m, lanes);
    text sum = {.arena = m->arena};
    if (at->offsets)
        text_put(&sum, c_wrapped(m, c_convert(m, c_value(m, at->offsets), lanes.dtype)));
    if (at->stride || !at->offsets)
        text_printf(&sum, "%slane_%s * (%s)%s", at->offsets ? " + " : "", index_type,
                    dtype_name(lanes.dtype), stride_of(m, at));
    return c_term(m, result, "gather_masked_%s(%s, %s, %s)", c_type(m, result), c_address(m, at),
                  sum.data, mask_of(m, at).text);
}

static operand load_masked(emitter *m, const access *at, operand result) {
    const char *vector = c_type(m, result), *address = c_address(m, at);
    if (is_run(at) && has_masked_move(m, at))
        return in_run_order(m, at,
                            c_term(m, result, "load_masked_%s(%s, %s)", vector, run_address(m, at),
                                   in_run_order(m, at, mask_of(m, at)).text));
    const char *mask = mask_of(m, at).text;
    if (!at->offsets && at->stride == 2 && has_masked_move(m, at))
        return c_term(m, result, "load_alternate_masked_%s(%s, %s)", vector, address, mask);
    if (has_gather(m, at))
        return gather_instruction(m, at, result);
    if (!at->offsets)
        return c_term(m, result, "load_where_%s(%s, %s, %s)", vector, address, stride_of(m, at),
                      mask);
    operand offsets = offsets_of(m, at);
    return c_term(m, result, "load_lanes_%s(%s, %s, offsets_%s(%s), %s)", vector, address,
                  stride_of(m, at), c_type(m, offsets), offsets.text, mask);
}

static operand load_whole(emitter *m, const access *at, operand result) {
    const char *vector = c_type(m, result), *address = c_address(m, at);
    if (is_run(at))
        return in_run_order(m, at, c_term(m, result, "load_%s(%s)", vector, run_address(m, at)));
    if (!at->offsets)
        return c_term(m, result, "load_strided_%s(%s, %s)", vector, address, stride_of(m, at));
    if (m->target->isa == ISA_AVX512 && has_gather(m, at)) // on AVX2, single loads are as fast
        return gather_instruction(m, at, result);
    return c_term(m, result, "gather_%s(%s, %s, %s)", vector, address, stride_of(m, at),
                  offsets_of(m, at).text);
}

operand c_load_vector(emitter *m, const access *at) {
    operand result = {.dtype = stored(at->dtype), .varying = true};
    if (at->guard && at->guard->varying)
        return load_masked(m, at, result);
    result = load_whole(m, at, result);
    if (!at->guard)
        return result;
    return c_compound(m, result, "%s ? %s : (%s){0}", c_wrapped(m, *at->guard), result.text,
                      c_type(m, result));
}

static operand load_scalar(emitter *m, const access *at, bool by_value) {
    operand result = {.dtype = stored(at->dtype), .text = at->array, .is_name = true};
    if (!by_value)
        result = c_term(m, result, "%s[%s]", at->array, at->index);
    if (!at->guard)
        return result;
    return c_compound(m, result, "%s ? %s : 0", c_wrapped(m, *at->guard), result.text);
}

// One element under a varying guard is read once, if any lane wants it.
static operand load_shared(emitter *m, access at, bool by_value) {
    operand wanted = c_named(m, *at.guard);
    operand any = c_call(m, "any", 1, &wanted);
    at.guard = &any;
    operand element = load_scalar(m, &at, by_value);
    return c_apply(m, OP_WHERE,
                   (operand[]){wanted, element, c_constant(m, element.dtype, (scalar){0})});
}

operand c_load(emitter *m, const expr *e) {
    access at = c_access(m, e->array, e->in[0], e->in[1]);
    bool by_value = e->array->space == SPACE_VALUE;
    operand result = e->in[0]->varying ? c_load_vector(m, &at)
                     : e->varying      ? load_shared(m, at, by_value)
                                       : load_scalar(m, &at, by_value);
    if (e->dtype == FRIT_BOOL && result.varying && m->usual_mask != FRIT_I8)
        result = c_convert(m, result, m->usual_mask);
    return c_convert(m, result, e->dtype);
}

// Such as one part of complex numbers. AVX2's masked stores are no faster than single ones.
static bool stores_alternately(const emitter *m, const access *at) {
    return !at->offsets && at->stride == 2 && m->target->isa == ISA_AVX512 &&
           has_masked_move(m, at);
}

static const char *store_masked(emitter *m, const access *at, operand value) {
    const char *vector = c_type(m, value), *address = c_address(m, at);
    operand mask = mask_of(m, at);
    if (is_run(at) && has_masked_move(m, at))
        return arena_printf(m->arena, "store_masked_%s(%s, %s, %s)", vector, run_address(m, at),
                            in_run_order(m, at, mask).text, in_run_order(m, at, value).text);
    if (stores_alternately(m, at))
        return arena_printf(m->arena, "store_alternate_masked_%s(%s, %s, %s)", vector, address,
                            mask.text, value.text);
    if (!at->offsets)
        return arena_printf(m->arena, "store_where_%s(%s, %s, %s, %s)", vector, address,
                            stride_of(m, at), mask.text, value.text);
    operand offsets = offsets_of(m, at);
    return arena_printf(m->arena, "store_lanes_%s(%s, %s, offsets_%s(%s), %s, %s)", vector, address,
                        stride_of(m, at), c_type(m, offsets), offsets.text, mask.text, value.text);
}

static const char *store_whole(emitter *m, const access *at, operand value, bool stream) {
    const char *vector = c_type(m, value), *address = c_address(m, at);
    if (is_run(at)) {
        stream &= fills_register(m, at);
        m->streams |= stream;
        return arena_printf(m->arena, "%s_%s(%s, %s)", stream ? "stream" : "store", vector,
                            run_address(m, at), in_run_order(m, at, value).text);
    }
    if (stores_alternately(m, at))
        return store_masked(m, at, value);
    if (!at->offsets)
        return arena_printf(m->arena, "store_strided_%s(%s, %s, %s)", vector, address,
                            stride_of(m, at), value.text);
    const char *offsets = offsets_of(m, at).text;
    return arena_printf(m->arena, "scatter_%s(%s, %s, %s, %s)", vector, address, stride_of(m, at),
                        offsets, c_named(m, value).text);
}

static void print_guarded(emitter *m, const operand *guard, const char *statement) {
    if (guard)
        c_line(m, "if (%s)", guard->text);
    c_line(m, "%s%s;", guard ? "    " : "", statement);
}

void c_store_vector(emitter *m, const access *at, operand value, bool stream) {
    if (at->guard && at->guard->varying)
        print_guarded(m, NULL, store_masked(m, at, value));
    else
        print_guarded(m, at->guard, store_whole(m, at, value, stream));
}

void c_store(emitter *m, const stmt *s) {
    access at = c_access(m, s->to.array, s->to.index, s->guard);
    bool varying = s->to.index->varying;
    operand value = c_convert(m, c_value(m, s->value), stored(at.dtype));
    if (s->accumulate) {
        frit_dtype wide = working_dtype(value.dtype);
        operand old = varying ? c_load_vector(m, &at) : load_scalar(m, &at, false);
        operand terms[] = {c_convert(m, old, wide), c_convert(m, value, wide)};
        value =
            c_convert(m, c_apply(m, at.dtype == FRIT_BOOL ? OP_OR : OP_ADD, terms), value.dtype);
    }
    if (varying)
        c_store_vector(m, &at, c_vector(m, value), s->stream);
    else
        print_guarded(m, at.guard,
                      arena_printf(m->arena, "%s[%s] = %s", at.array, at.index, value.text));
}
