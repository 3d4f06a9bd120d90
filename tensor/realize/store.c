// What needs no kernel, and which graphs are run in pieces.
#include "tensor/realize/store.h"

#include "ir/graph/view.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/pieces.h"
#include "tensor/realize/run.h"
#include "tensor/storage/borrow.h"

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

void realize_roots(value **roots, int count, device d, const storage_vec *writes) {
    for (bool may_repeat = true, may_be_huge = true;;) {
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
        bool huge = w.count > MAX_JOB_VALUES && may_be_huge;
        const job *j = huge ? NULL : job_new(&w, d, roots, count, writes->at, writes->count);
        if (j && !j->output_count)
            continue;
        if (may_repeat && w.count >= SHORTEST_REPETITION) {
            may_repeat = false;
            if (j && job_run_if_planned(j)) // then it was found to repeat nothing
                return;
            if (run_repetitions(&w, d, roots, count, writes))
                continue;
        }
        if (j) {
            job_run(j);
            return;
        }
        may_be_huge = false;
        run_all_but_last_piece(&w, d);
    }
}

void realize_value(value *v) { realize_roots(&v, 1, operation_device(), &(storage_vec){0}); }
