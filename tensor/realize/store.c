// What needs no kernel, and how a huge graph is cut into pieces.
#include "tensor/realize/store.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/run.h"
#include "tensor/storage/borrow.h"

enum { PIECE_VALUES = MAX_JOB_VALUES / 4 };

const value *uniform_source(const value *v) {
    while (value_is_pending(v) &&
           (value_is_alias(v) ||
            (v->op == OP_VIEW && view_in_range(v->node.map, &v->in[0]->type, &v->type))))
        v = v->in[0];
    bool uniform =
        v->kind == VALUE_SCALAR || (!v->memory && (v->op == OP_CONST || v->op == OP_EMPTY));
    return uniform ? v : NULL;
}

static void fill(value *v, const value *source, device d) {
    memory *m = NULL;
    require_ok(memory_allocate(d, type_bytes(&v->type), &m));
    count_memory(type_bytes(&v->type));
    frit_status status = FRIT_OK;
    if (source && source->op != OP_EMPTY && type_count(&v->type)) {
        scalar element;
        scalar_store(v->type.dtype, &element, source->node.value);
        status = device_fill(d, m->buffer->data, &element, dtype_size(v->type.dtype),
                             type_count(&v->type));
    }
    if (status == FRIT_OK)
        value_store(v, m, 0);
    memory_release(m);
    require_ok(status);
}

// Stores `v` if that takes no kernel. Returns whether it is stored.
static bool store_directly(value *v, device d) {
    if (v->state == VALUE_COMPUTING)
        return false;
    value *under = value_underlying(v);
    if (under->state == VALUE_BORROWED)
        require_ok(value_secure(under));
    require_intact(under);
    if (v->memory)
        return true;
    const value *source = uniform_source(v);
    if (source || (!type_count(&v->type) && !v->traced))
        fill(v, source, d);
    else if (under->memory)
        value_store(v, under->memory, under->offset);
    return v->memory;
}

// An operation of its own, so that its arena is freed before the next piece.
static frit_status run_piece(const value_vec *roots, device d) {
    STATUS_OPERATION();
    walk w = walk_pending(roots->at, roots->count);
    const job *j = job_new(&w, d, roots->at, roots->count, NULL, 0);
    if (j->output_count)
        job_run(j);
    return FRIT_OK;
}

static bool is_storable(const value *v) {
    return value_is_worth_storing(v) || (value_computes(v) && type_count(&v->type) < HUGE_ELEMENTS);
}

// Stores, piece by piece, what later pieces of the walk need of earlier ones.
static void run_all_but_last_piece(const walk *w, device d) {
    arena *a = operation_arena();
    value **order = NEW_ARRAY(a, value *, w->count);
    int *last_use = NEW_ARRAY(a, int, w->count); // the piece
    each_value (v, w)
        order[v->position] = v;
    int piece_count = (w->count - 1) / PIECE_VALUES;
    value_vec *pieces = NEW_ARRAY(a, value_vec, piece_count + 1);
    for (int at = w->count - 1; at >= 0; at--) {
        value *v = order[at];
        int needed_in = (int)max64(last_use[at], at / PIECE_VALUES);
        if (needed_in > at / PIECE_VALUES && is_storable(v)) {
            needed_in = at / PIECE_VALUES;
            vec_push(a, &pieces[needed_in], v);
        }
        for (int i = 0; value_is_pending(v) && i < v->arity; i++)
            last_use[v->in[i]->position] = (int)max64(last_use[v->in[i]->position], needed_in);
    }
    for (int p = 0; p < piece_count; p++)
        vec_each (v, &pieces[p])
            value_retain(*v);
    frit_status status = FRIT_OK;
    for (int p = 0; p < piece_count; p++) {
        if (status == FRIT_OK)
            status = run_piece(&pieces[p], d);
        vec_each (v, &pieces[p])
            value_release(*v);
    }
    pass_on(status);
}

void realize_roots(value **roots, int count, device d, const storage_vec *writes) {
    for (bool cut = false;; cut = true) {
        int pending = 0;
        for (int i = 0; i < count; i++) {
            value_judge(roots[i]);
            if (!store_directly(roots[i], d))
                roots[pending++] = roots[i];
        }
        count = pending;
        if (!count)
            return;
        walk w = walk_pending(roots, count);
        if (w.count > MAX_JOB_VALUES && !cut) {
            run_all_but_last_piece(&w, d);
            continue;
        }
        const job *j = job_new(&w, d, roots, count, writes->at, writes->count);
        if (j->output_count) {
            job_run(j);
            return;
        }
    }
}

void realize_value(value *v) { realize_roots(&v, 1, operation_device(), &(storage_vec){0}); }
