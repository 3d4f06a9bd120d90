// Reading and writing through views. A read is a view of the storage's value; a write records the
// old value with a part replaced, and makes that the storage's value.
#include "tensor/storage/tensor.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "tensor/record/complex.h"
#include "tensor/record/open_body.h"
#include "tensor/record/sizes.h"
#include "tensor/record/vmap_guard.h"
#include "tensor/storage/borrow.h"
#include "tensor/storage/history.h"
#include "tensor/storage/packed.h"
#include "tensor/storage/trace.h"

#include <string.h>

tensor tensor_view(const tensor *t) {
    tensor view = *t;
    if (!grad_mode() && (t->variable || value_is_tracked(t->storage->value))) {
        view.family = family_new();
        view.variable = NULL;
    }
    return view;
}

tensor tensor_pairs(const tensor *t) {
    tensor pairs = *t;
    if (!tensor_is_complex(t))
        return pairs;
    layout *l = &pairs.layout;
    l->type = pairs_type(&l->type);
    for (int axis = 0; axis < l->type.rank; axis++)
        l->strides[axis] = axis < l->type.rank - 1 ? 2 * l->strides[axis] : 1;
    l->offset *= 2;
    return pairs;
}

tensor tensor_complex(const tensor *pairs) {
    tensor t = *pairs;
    layout *l = &t.layout;
    l->type = complex_type(&l->type);
    for (int axis = 0; axis < l->type.rank; axis++)
        l->strides[axis] /= 2;
    l->offset /= 2;
    return t;
}

static value *indexed(op o, const dynamic_view *w, value *source) {
    value *operands[] = {tensor_read(&w->parent), w->index, source};
    node n = {.op = o, .arity = ops[o].arity, .type = operands[0]->type, .axis = w->axis};
    if (o == OP_GATHER)
        n.type.dims[w->axis] = w->index->type.dims[w->axis];
    return record(&n, operands);
}

static value *shaped(value *v, const type *t) { return record_reshape(v, t->rank, t->dims); }

__attribute__((cold, noinline)) static value *read_from_parent(const storage *s) {
    const dynamic_view *w = s->dynamic_view;
    return w->index ? pairs_of(indexed(OP_GATHER, w, NULL))
                    : shaped(pairs_of(tensor_read(&w->parent)), &s->value->type);
}

static inline value *current_value(const storage *s) {
    return s->dynamic_view ? read_from_parent(s) : own(value_retain(s->value));
}

static void write_to_parent(const dynamic_view *w, value *v) {
    const type *whole = &w->parent.layout.type;
    type part = w->index ? type_as(&w->index->type, whole->dtype) : *whole;
    v = complex_if(shaped(v, (type[]){pairs_type(&part)}), whole->dtype);
    tensor_write(&w->parent, w->index ? indexed(OP_SCATTER, w, v) : v);
}

void storage_refresh(storage *s) {
    if (s->dynamic_view)
        storage_set(s, current_value(s));
}

storage *storage_root(storage *s) {
    while (s->dynamic_view)
        s = s->dynamic_view->parent.storage;
    return s;
}

// A plain number is the same on every device and in every trace.
static bool is_plain_number(const storage *s) { return s->value->weak && !s->shadows; }

static value *read_shared_part(const storage *s, const layout *l) {
    int64_t low = 0;
    int64_t high = -1;
    if (type_count(&l->type))
        layout_span(l, &low, &high);
    layout part = *l;
    part.offset = high < low ? 0 : l->offset - low;
    return layout_read(&part, storage_borrow(s, low, high - low + 1));
}

// Whether a transform may still want the history of `v`, which may be NULL.
static bool has_live_history(value *v) {
    if (v)
        value_judge(v);
    return v && value_keeps_graph(v);
}

// The history that the family of `t` kept on ceasing to be the author of `s`, or NULL. That is its
// storage, or what stands for it.
__attribute__((cold)) static value *kept_history(const tensor *t, const storage *s) {
    if (t->family == s->author)
        return NULL;
    value *kept = family_history(t->family, s->trace);
    REQUIRE(kept || s == t->storage ||
                !has_live_history(family_history(t->family, t->storage->trace)),
            "cannot trace a tensor with history after another history was written into its "
            "memory: clone it first");
    if (kept)
        value_judge(kept);
    return kept && (value_is_tracked(kept) || kept->traced) ? kept : NULL;
}

value *tensor_read(const tensor *t) {
    if (tensor_is_complex(t))
        return as_complex(tensor_read((tensor[]){tensor_pairs(t)}));
    storage *s = t->storage;
    if (is_plain_number(s) && !t->variable)
        return layout_read(&t->layout, own(value_retain(s->value)));
    claim_device(s->device);
    if (s->packed)
        return layout_read(&t->layout, packed_value(s->packed));
    s = trace_storage(t->storage);
    bool marked = t->variable && grad_mode();
    if (s->trace)
        trace_note_read(s, marked && s != t->storage ? t->variable : NULL);
    value *kept = t->family->histories && grad_mode() ? kept_history(t, s) : NULL;
    if (storage_is_shared(s) && !marked && !kept && !value_keeps_graph(s->value))
        return read_shared_part(s, &t->layout);
    value *v = storage_is_shared(s) ? storage_borrow(s, 0, -1) : current_value(s);
    if (kept)
        v = with_history_of(v, kept);
    else if (value_is_tracked(v) && (!grad_mode() || t->family != s->author))
        v = record_stop_gradient(v);
    else if (v == s->initial && !marked && (!grad_mode() || t->family != s->author))
        v = record_unary(OP_STOP_GRADIENT, v); // It may have history when the function is called.
    return marked ? read_through(t->variable, &t->layout, v) : layout_read(&t->layout, v);
}

void require_writable(const tensor *t) {
    if (lock_holder->failed_scopes) // One of them may have been a trace.
        require_ok(fail_memory());
    REQUIRE(!t->storage->packed, "a quantised tensor cannot be written: clone it first");
    REQUIRE(!t->storage->read_only, "the tensor wraps read-only memory");
    REQUIRE(!layout_overlaps(&t->layout),
            "cannot write into %s, a view in which several elements share memory: clone it first",
            type_name(&t->layout.type).text);
}

// Whether a write through `t` must leave alone a history that other reads of `s` will have.
static bool hides_from_history(const tensor *t, const storage *s) {
    if ((grad_mode() && t->family == s->author) || s->orphaned || !value_is_tracked(s->value))
        return false;
    value_judge(s->value);
    return value_is_tracked(s->value) && s->value->history != HISTORY_SPENT;
}

// Lists a write that makes `next` the value of `s`, if it or one before it may yet fail.
static void note_in_journal(storage *s, write_kind kind, const layout *l, value *source,
                            value *next) {
    if (value_risk_of(next) == RISK_NONE || is_describing()) {
        if (s->journal)
            journal_free(&s->journal);
        return;
    }
    if (s->journal) // What the journal holds is pending work too.
        next->measured = min64(next->measured, s->value->measured);
    journal_add(&s->journal, &(journal_entry){.kind = kind,
                                              .part = *l,
                                              .author = s->author,
                                              .values = {source, s->value, next}});
}

static void require_made_inside_body(const storage *s) {
    REQUIRE(!lock_holder->modes.body || !(is_outside_body(s->serial) || storage_is_shared(s)),
            "the body of a loop or a branch cannot write into a tensor from outside it: carry the "
            "tensor, or write into a clone and return that");
}

void tensor_write(const tensor *t, value *v) {
    if (tensor_is_complex(t)) {
        tensor_write((tensor[]){tensor_pairs(t)}, pairs_of(v));
        return;
    }
    require_made_inside_body(t->storage);
    claim_device(t->storage->device);
    storage *s = trace_storage(t->storage);
    require_made_inside_vmap(v, t->storage->serial);
    value *base = current_value(s);
    value *kept = t->family->histories && grad_mode() ? kept_history(t, s) : NULL;
    write_kind kind = WRITE_PLAIN;
    if (t->family != s->author && (kept || value_is_tracked(v))) {
        kind = WRITE_NEW_AUTHOR;
        base = kept ? with_history_of(base, kept) : record_stop_gradient(base);
    }
    value *next = layout_write(&t->layout, base, v);
    if (s->dynamic_view) {
        write_to_parent(s->dynamic_view, next);
        return;
    }
    if (kind == WRITE_NEW_AUTHOR) {
        bool wanted = s->author->tensors && (value_is_tracked(s->value) || s->value->traced);
        family_keep_history(s->author, s->trace, wanted ? s->value : NULL);
    } else if (hides_from_history(t, s)) {
        kind = WRITE_UNSEEN;
        next = with_history_of(next, base);
    }
    note_in_journal(s, kind, &t->layout, v, next);
    if (s->trace)
        trace_note_write(s);
    storage_write(s, next);
    if (kind == WRITE_NEW_AUTHOR)
        storage_set_author(s, t->family);
}

bool tensor_is_whole(const tensor *t) {
    if (tensor_is_complex(t))
        return tensor_is_whole((tensor[]){tensor_pairs(t)});
    return !t->sparse && !t->storage->dynamic_view && layout_is_contiguous(&t->layout) &&
           type_count(&t->layout.type) == type_count(&t->storage->value->type);
}

bool tensor_is_padded(const tensor *t) {
    if (!sizes_in_use || t->sparse)
        return false;
    return type_dynamic_axes(&t->layout.type) || type_dynamic_axes(&t->storage->value->type) ||
           (t->storage->dynamic_view && current_sizes());
}

variable *tensor_leaf(const tensor *t) {
    if (tensor_is_complex(t))
        return tensor_leaf((tensor[]){tensor_pairs(t)});
    if (t->variable) {
        layout whole = variable_layout(t->variable);
        return layout_equal(&whole, &t->layout) ? t->variable : NULL;
    }
    variable *v =
        tensor_is_whole(t) && t->family == &t->storage->founders ? t->storage->input : NULL;
    return v && type_equal(&v->type, &t->layout.type) ? v : NULL;
}

static void tensor_replace(tensor *t, const tensor *next) {
    tensor_retain(next);
    tensor_release(t);
    *t = *next;
}

void tensor_make_variable(tensor *t) {
    tensor next = *t;
    if (t->storage->dynamic_view || t->storage->value->weak || t->storage->packed ||
        layout_overlaps(&t->layout))
        next = *tensor_new(record_mark(record_stop_gradient(tensor_read(t)), NULL));
    storage *s = next.storage;
    if (s->trace && !s->initial) {
        storage_set(s, record_mark(s->value, NULL));
        s->initial = value_retain(s->value);
    }
    next.family = family_new();
    const layout place = tensor_pairs(&next).layout;
    next.variable = variable_new(&place.type, false);
    if (!next.variable)
        require_ok(fail_memory());
    next.variable->offset = place.offset;
    memcpy(next.variable->strides, place.strides, sizeof place.strides);
    tensor_replace(t, &next);
}

// Whether its variable can lie at `l` instead, which other views of it would not know.
static bool move_variable(variable *v, const layout *l) {
    layout old = variable_layout(v);
    if (layout_equal(&old, l))
        return true;
    if (v->handles > 1 || !type_equal(&v->type, &l->type))
        return false;
    v->offset = l->offset;
    memcpy(v->strides, l->strides, sizeof l->strides);
    return true;
}

void tensor_set_data(tensor *t, const tensor *data) {
    require_made_inside_body(t->storage);
    variable *leaf = t->variable;
    tensor next = *data;
    next.family = family_new();
    next.variable = NULL;
    tensor *made = tensor_copy(&next);
    if (leaf)
        tensor_make_variable(made);
    next = *made;
    const layout place = tensor_pairs(&next).layout;
    if (leaf && move_variable(leaf, &place)) // What was recorded from it keeps its gradient.
        next.variable = leaf;
    tensor_replace(t, &next);
}

void tensor_detach(tensor *t) {
    tensor next = *t;
    if (t->sparse) {
        next = *tensor_new_sparse(&t->layout.type, t->sparse);
        tensor_detach(&next.sparse->parts[0]);
    } else {
        next.family = family_new();
        next.variable = NULL;
    }
    tensor_replace(t, &next);
}

// The value whose history `t` has, or NULL.
static const value *history_of(const tensor *t) {
    const storage *s = trace_storage(t->storage);
    if (s->value == s->initial) // Until it is written, a shadow answers as the real storage does.
        s = t->storage;
    if (t->family != s->author)
        return t->family->histories ? kept_history(t, s) : NULL;
    value_judge(s->value);
    return s->value;
}

bool tensor_has_history(const tensor *t) {
    t = t->sparse ? t->sparse->parts : t;
    const value *v = history_of(t);
    return t->variable || (v && value_is_tracked(v));
}

bool tensor_requires_grad(const tensor *t) {
    t = t->sparse ? t->sparse->parts : t;
    const value *v = history_of(t);
    return t->variable || (v && value_requires_grad(v));
}

bool tensor_is_packed(const tensor *t) { return !t->sparse && t->storage->packed; }

const tensor *tensor_unpacked(const tensor *t) {
    return tensor_is_packed(t) ? tensor_new(tensor_read(t)) : t;
}

bool tensor_is_read_only(const tensor *t) { return t->storage->read_only; }
