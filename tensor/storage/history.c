// A variable is a part of a storage, usually the whole, and reading it marks that part.
//
// A write in no-grad mode, or through a detached tensor, changes elements and leaves their history
// alone, as in PyTorch. That is a call whose result is one operand and whose tangent is the
// other's.
#include "tensor/storage/history.h"

#include "ir/graph/callee.h"
#include "tensor/record/padded.h"

#include <string.h>

layout variable_layout(const variable *v) {
    layout l = {.type = v->type, .offset = v->offset};
    memcpy(l.strides, v->strides, sizeof l.strides);
    return l;
}

value *read_through(variable *v, const layout *l, value *base) {
    layout part = variable_layout(v);
    value *mark = record_mark(layout_read(&part, base), v);
    if (layout_equal(l, &part))
        return mark;
    layout within = *l;
    within.offset -= part.offset;
    int64_t low = 0;
    int64_t high = 0;
    layout_span(&within, &low, &high);
    if (layout_is_contiguous(&part) && low >= 0 &&
        high < type_count((type[]){type_padded(&part.type)}))
        return layout_read(&within, mark);
    return layout_read(l, layout_write(&part, base, mark));
}

enum { NEXT, OLD, OPERANDS };
enum { RESULT = OPERANDS, NEXT_TANGENT, OLD_TANGENT, RULE_PARAMS };

static graph *selection(const type *t, int count, int chosen) {
    graph *g = graph_new(operation_arena());
    for (int i = 0; i < count; i++)
        graph_param(g, t, false);
    graph_output(g, g->params.at[chosen]);
    return g;
}

static bool selects(const graph *g, int count, int chosen) {
    return g->params.count == count && g->outputs.count == 1 &&
           g->outputs.at[0] == g->params.at[chosen];
}

static bool is_unseen_write(const value *v) {
    const callee *c = v->op == OP_RESULT && v->in[0]->op == OP_CALL ? v->in[0]->node.callee : NULL;
    return c && c->derivative == DERIVE_FORWARD && selects(c->body, OPERANDS, NEXT) &&
           selects(c->rule, RULE_PARAMS, OLD_TANGENT);
}

value *with_history_of(value *next, value *old) {
    if (type_is_dynamic(&next->type))
        return with_sizes(with_history_of(padded(next), padded(old)), &next->type);
    if (is_unseen_write(old) &&
        old->history != HISTORY_SPENT) // Or a loop of such writes would keep every one.
        old = old->in[0]->in[OLD];
    const type *t = &next->type;
    callee *c = callee_new(operation_arena(), selection(t, OPERANDS, NEXT), DERIVE_FORWARD,
                           selection(t, RULE_PARAMS, OLD_TANGENT));
    value *operands[] = {record_stop_gradient(next), record_reshape(old, t->rank, t->dims)};
    value *call = record(&(node){.op = OP_CALL, .arity = OPERANDS, .callee = c}, operands);
    return record(&(node){.op = OP_RESULT, .arity = 1, .type = *t}, &call);
}
