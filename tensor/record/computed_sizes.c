// Computed dims come after the supplied ones in the table, so that those keep their numbers.
#include "tensor/record/computed_sizes.h"

#include "base/text.h"
#include "ir/graph/condition.h"
#include "tensor/record/padded.h"
#include "tensor/record/record.h"

int64_t size_computed_from(value *count, int64_t most) {
    const trace_sizes *before = current_sizes();
    const char *name =
        arena_printf(operation_arena(), "count %d", before ? before->computed_count : 0);
    value *checked = record_check(count, (check){CHECK_SIZE, 0, most + 1});
    int64_t size = size_new(name, (size_range){0, most}, most);
    trace_sizes *s = current_sizes();
    value **dim = &s->dims[s->table.dim_count - 1];
    value_release(*dim);
    *dim = value_retain(checked);
    s->computed_count++;
    return size;
}

static bool involves_computed(const trace_sizes *s, int64_t size) {
    const size_formula *f = size_is_dynamic(size) ? size_find(&s->table, size) : NULL;
    for (int term = 0; f && term < f->count; term++) {
        for (int i = 0; i < f->terms[term].degree; i++) {
            const size_atom *atom = &s->table.atoms[f->terms[term].atoms[i]];
            if (atom->dim >= supplied_count(s) || involves_computed(s, atom->dividend) ||
                involves_computed(s, atom->divisor))
                return true;
        }
    }
    return false;
}

bool size_is_computed(int64_t size) {
    const trace_sizes *s = sizes_in_use ? current_sizes() : NULL;
    return s && s->computed_count && involves_computed(s, size);
}

static bool is_for_the_graph(const trace_sizes *s, const size_condition *c) {
    return involves_computed(s, c->left) || involves_computed(s, c->right);
}

value *if_sizes_hold(value *x) {
    static const op relations[] = {[SIZES_EQUAL] = OP_EQ,
                                   [SIZES_UNEQUAL] = OP_NE,
                                   [SIZES_LESS] = OP_LT,
                                   [SIZES_AT_MOST] = OP_LE};
    const trace_sizes *s = current_sizes();
    value *all = NULL;
    for (int i = 0; s && s->computed_count && i < s->table.condition_count; i++) {
        const size_condition *c = &s->table.conditions[i];
        if (!is_for_the_graph(s, c))
            continue;
        value *holds =
            record_binary(relations[c->relation], record_size(c->left), record_size(c->right));
        all = all ? record_binary(OP_AND, all, holds) : holds;
    }
    if (!all)
        return x;
    value *one = record_size(1);
    value *seen = record_where(all, one, record_const(&one->type, (scalar){.i = -SIZES_SUIT}));
    node n = {.op = OP_CHECK, .arity = 1, .type = seen->type};
    n.check = (check){CHECK_CONDITION, 1, 3, "a condition on a computed size"};
    value *passed = record_binary(OP_EQ, record(&n, &seen), one);
    return record_where(record_expand(passed, x->type.rank, x->type.dims), x,
                        record_const(&x->type, (scalar){0}));
}

const size_table *supplied_sizes(arena *a, const trace_sizes *s) {
    if (!s || !supplied_count(s))
        return NULL;
    size_table *t = (size_table *)size_table_copy(a, &s->table);
    t->dim_count = supplied_count(s);
    t->condition_count = 0;
    for (int i = 0; i < s->table.condition_count; i++)
        if (!is_for_the_graph(s, &s->table.conditions[i]))
            t->conditions[t->condition_count++] = s->table.conditions[i];
    for (size_atom *atom = t->atoms; atom < t->atoms + t->atom_count; atom++)
        if (atom->dim >= t->dim_count) // Nothing that is left reads it.
            *atom = (size_atom){-1, 0, 1};
    return t;
}
