// The life of values, memories and variables. Chains of values can be millions long, so freeing
// and walking them follow links kept in the values instead of recursing.
#include "tensor/record/value.h"

#include "base/integer.h"
#include "ir/graph/callee.h"
#include "tensor/context/free_list.h"
#include "tensor/context/thread.h"

#include <stdlib.h>
#include <string.h>

enum { DEEP = 8 };

static uint64_t last_serial, last_walk;
static uint64_t leaves_lost; // variables and inputs that have lost their last handle
static memory *released;

// Whether `v` is a mere view or a small constant. Such values stay pending from one call to the
// next, and would make the place where work is cut depend on the calls before.
static bool is_idle(const value *v) { return v->depth == 0 || (v->depth < DEEP && v->extent <= 1); }

static void measure(value *v) {
    v->measured = ++lock_holder->clock;
    v->extent = v->kind == VALUE_NODE && v->op != OP_RANDOM ? 1 : type_count(&v->type);
    if (v->kind == VALUE_MARK)
        v->extent = 1;
    int64_t sum = 0;
    for (int i = 0; i < v->arity; i++) {
        if (value_is_pending(v->in[i])) {
            if (!is_idle(v->in[i]))
                v->measured = min64(v->measured, v->in[i]->measured);
            v->depth = (uint8_t)max64(v->depth, v->in[i]->depth);
            if (v->in[i]->risk != RISK_NONE)
                v->risk = RISK_UNTESTED;
        }
        v->extent = max64(v->extent, v->in[i]->extent);
        sum = min64(sum + v->in[i]->extent, MAX_ELEMENTS);
    }
    bool only_moves = v->op == OP_VIEW || value_is_alias(v);
    v->depth += v->arity && v->depth < DEEP && (!only_moves || v->depth);
    if (v->op == OP_CAT)
        v->extent = sum;
}

value *value_new(const node *n, value_kind kind, value *const *operands) {
    bool has_map = n->op == OP_VIEW || n->op == OP_UPDATE;
    size_t map_bytes = has_map ? (size_t)n->map_rank * sizeof(view_axis) : 0;
    size_t size = sizeof(value) + (size_t)n->arity * sizeof(value *) + map_bytes;
    value *v = free_list_take(size);
    if (!v)
        return NULL;
    v->node = *n;
    v->size = size;
    v->in = (value **)(v + 1);
    v->kind = kind;
    v->references = 1;
    v->serial = ++last_serial;
    for (int i = 0; i < n->arity; i++)
        v->in[i] = value_retain(operands[i]);
    if (has_map)
        v->node.map = map_bytes ? memcpy(v->in + n->arity, n->map, map_bytes) : NULL;
    if (n->op == OP_CHECK || n->op == OP_CALL)
        v->risk = RISK_UNTESTED;
    if (n->op == OP_CALL)
        callee_retain(n->callee);
    measure(v);
    value_inherit(v);
    return v;
}

value *value_stored(const type *t, memory *m, int64_t offset) {
    value *v = value_new(&(node){.type = *t}, VALUE_DATA, NULL);
    if (v)
        value_place(v, m, offset);
    return v;
}

void value_place(value *v, memory *m, int64_t offset) {
    memory *old = v->memory;
    v->memory = memory_retain(m);
    v->offset = offset;
    v->state = VALUE_STORED;
    if (old)
        memory_release(old);
}

// Turns `v` into plain data, and puts the operands that die of it in front of `dead`.
static value *cut_operands(value *v, value *dead) {
    for (int i = 0; i < v->arity; i++) {
        if (--v->in[i]->references == 0) {
            v->in[i]->next = dead;
            dead = v->in[i];
        }
    }
    if (v->op == OP_CALL)
        callee_release(v->node.callee);
    if (v->variable) {
        if (v->variable->latest == v)
            v->variable->latest = NULL;
        variable_release(v->variable);
        v->variable = NULL;
    }
    v->kind = VALUE_DATA;
    v->op = OP_PARAM;
    v->arity = 0;
    return dead;
}

static void free_values(value *dead) {
    while (dead) {
        value *v = dead;
        dead = cut_operands(v, v->next);
        memory_release(v->memory);
        free_list_give(v, v->size);
    }
}

void value_release(value *v) {
    if (v && --v->references == 0) {
        v->next = NULL;
        free_values(v);
    }
}

void value_prune(value *v) {
    if (v->memory && v->kind != VALUE_SCALAR && !value_keeps_graph(v))
        free_values(cut_operands(v, NULL));
}

value *value_underlying(value *v) {
    while (!v->memory && value_is_alias(v))
        v = v->in[0];
    return v;
}

bool value_computes(const value *v) {
    return value_is_pending(v) && v->arity && !value_is_alias(v) && v->op != OP_VIEW &&
           v->op != OP_CALL;
}

bool value_is_worth_storing(const value *v) {
    return value_computes(v) && type_count(&v->type) <= v->extent;
}

static bool has_history(const value *v) { return value_is_tracked(v) || v->traced; }

void value_inherit(value *v) {
    const variable *leaf = v->variable && v->variable->handles ? v->variable : NULL;
    value_history history = HISTORY_NONE;
    if (leaf)
        history = leaf->is_input ? HISTORY_INPUTS : HISTORY_VARIABLES;
    v->traced = v->kind == VALUE_UNKNOWN || (leaf && leaf->is_input);
    v->judged = leaves_lost;
    for (int i = 0; i < v->arity; i++) {
        const value *operand = v->in[i];
        if (operand->history > history)
            history = value_requires_grad(operand) ? HISTORY_VARIABLES : HISTORY_INPUTS;
        v->traced |= operand->traced;
        if (has_history(operand) && operand->judged < v->judged)
            v->judged = operand->judged;
    }
    if (v->history == HISTORY_SPENT)
        return;
    bool differentiable =
        v->op == OP_CALL || (v->op != OP_STOP_GRADIENT && dtype_is_float(v->type.dtype));
    v->history = differentiable ? history : HISTORY_NONE;
}

static bool may_have_lost_history(const value *v) {
    return has_history(v) && v->judged != leaves_lost;
}

void value_judge(value *v) {
    if (!may_have_lost_history(v))
        return;
    walk w = walk_begin();
    walk_add(&w, v, may_have_lost_history);
    // Pruning frees only what came earlier, and never what a later value still refers to.
    each_value (u, &w) {
        if (may_have_lost_history(u)) {
            value_inherit(u);
            value_prune(u);
        }
    }
}

walk walk_begin(void) { return (walk){.id = ++last_walk}; }

// While a value is open, `link` is the value that reached it and `position` its next operand.
static void open_value(const walk *w, value *v, value *parent, bool (*descend)(const value *v)) {
    v->visit = w->id;
    v->link = parent;
    v->position = descend(v) ? 0 : v->arity;
}

void walk_add(walk *w, value *root, bool (*descend)(const value *v)) {
    if (root->visit == w->id)
        return;
    open_value(w, root, NULL, descend);
    for (value *v = root; v;) {
        if (v->position < v->arity) {
            value *operand = v->in[v->position++];
            if (operand->visit != w->id) {
                open_value(w, operand, v, descend);
                v = operand;
            }
            continue;
        }
        value *parent = v->link;
        v->link = NULL;
        v->position = w->count++;
        *(w->last ? &w->last->link : &w->first) = v;
        w->last = v;
        v = parent;
    }
}

memory *memory_new(buffer *b) {
    memory *m = malloc(sizeof *m);
    if (m)
        *m = (memory){.references = 1, .buffer = b, .read_only = b->wrapped};
    else
        buffer_release(b);
    return m;
}

frit_status memory_allocate(device d, int64_t bytes, memory **result) {
    buffer *b = NULL;
    TRY(buffer_new(d, bytes, &b));
    *result = memory_new(b);
    return *result ? FRIT_OK : fail_memory();
}

frit_status memory_copy(device d, device from, const void *data, int64_t bytes, memory **result) {
    memory *m = NULL;
    TRY(memory_allocate(d, bytes, &m));
    frit_status status = bytes ? device_copy(d, m->buffer->data, from, data, bytes) : FRIT_OK;
    if (status == FRIT_OK)
        *result = m;
    else
        memory_release(m);
    return status;
}

void memory_release(memory *m) {
    if (!m || --m->references > 0)
        return;
    free(m->note);
    if (m->buffer && m->buffer->wrapped) {
        m->next_released = released;
        released = m;
        return;
    }
    buffer_release(m->buffer);
    free(m);
}

memory *memory_take_released(void) {
    memory *list = released;
    released = NULL;
    return list;
}

void memory_free_released(memory *list) {
    while (list) {
        memory *m = list;
        list = m->next_released;
        buffer_release(m->buffer);
        free(m);
    }
}

uint64_t serial_new(void) { return ++last_serial; }

variable *variable_new(const type *t, bool is_input) {
    variable *v = malloc(sizeof *v);
    if (v)
        *v = (variable){.is_input = is_input, .type = *t, .serial = ++last_serial};
    return v;
}

void variable_release(variable *v) {
    if (v && --v->references == 0)
        free(v);
}

void variable_hold(variable *v) {
    if (v)
        variable_retain(v)->handles++;
}

void variable_drop(variable *v) {
    if (v && --v->handles == 0)
        leaves_lost++;
    variable_release(v);
}

static void drop_variable(void *v) { variable_drop(v); }

void variable_hold_in(arena *a, variable *v) {
    variable_hold(v);
    arena_defer(a, drop_variable, v);
}
