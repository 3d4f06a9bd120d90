// From pending values to a job. Reference counts tell what is needed afterwards: a value with more
// references than the job accounts for is held by something outside it.
#include "tensor/realize/job.h"

#include "base/integer.h"
#include "ir/graph/callee.h"
#include "ir/graph/view.h"

#include <string.h>

static bool is_unclaimed(const value *v) {
    return value_is_pending(v) && v->state != VALUE_COMPUTING;
}

walk walk_pending(value *const *roots, int count) {
    for (;; wait_for_a_run()) {
        for (int i = 0; i < count; i++)
            value_judge(roots[i]);
        walk w = walk_begin();
        for (int i = 0; i < count; i++)
            walk_add(&w, roots[i], is_unclaimed);
        bool busy = false;
        each_value (v, &w) {
            require_intact(v);
            busy |= v->state == VALUE_COMPUTING;
        }
        if (!busy)
            return w;
    }
}

static entry *entry_of(const job *j, const value *v) { return &j->entries[v->position]; }

// The operands that are entries too.
static int operand_count(const value *v) { return value_is_pending(v) ? v->arity : 0; }

static bool is_held(const entry *e) { return e->value->references > e->uses; }

// A handle alone stores nothing, or every named temporary would end a kernel. But where work is
// being done for the second time, the first held value after it is kept.
static void choose_stored(job *j) {
    for (entry *e = j->entries; e < j->entries + j->count; e++) {
        value *v = e->value;
        e->repeated = v->state == VALUE_DISCARDED;
        for (int i = 0; i < operand_count(v); i++)
            e->repeated |= entry_of(j, v->in[i])->repeated;
        if (e->repeated && is_held(e) && value_is_worth_storing(v))
            e->stored = true;
        e->repeated &= !e->stored;
    }
}

// A stopped gradient that outlives the job takes the memory of its operand and lets go of it. Else
// each step of a loop that rebinds detached weights would keep the history of the one before.
static void store_stopped_gradients(job *j) {
    for (entry *e = j->entries; e < j->entries + j->count; e++) {
        value *v = e->value;
        if (v->op == OP_STOP_GRADIENT && e->survives && value_is_pending(v) && !v->traced) {
            const value *under = value_underlying(v);
            e->shares |=
                entry_of(j, under)->stored || (under->memory && under->state != VALUE_BORROWED);
        }
    }
}

static void find_survivors(job *j) {
    for (entry *e = j->entries + j->count; e-- > j->entries;) {
        const value *v = e->value;
        e->survives |= is_held(e);
        if (e->survives && (!(e->stored || e->shares) || value_keeps_graph(v)))
            for (int i = 0; i < operand_count(v); i++)
                entry_of(j, v->in[i])->survives = true;
    }
}

static bool in_job(const job *j, const value *v) {
    return v && v->position < j->count && entry_of(j, v)->value == v;
}

// What a storage keeps for undoing its writes ends with the job.
static void count_uses_by_writes(const job *j, const storage *s) {
    if (in_job(j, s->settled))
        entry_of(j, s->settled)->uses++;
    for (const journal_entry *e = s->journal; e; e = e->earlier)
        for (int i = 0; i < COUNT_OF(e->values); i++)
            if (in_job(j, e->values[i]))
                entry_of(j, e->values[i])->uses++;
}

// The old value of `s`, if its new one may take its memory.
static entry *replaceable(const job *j, const storage *s) {
    if (!in_job(j, s->settled) || !value_is_pending(s->value))
        return NULL;
    entry *old = entry_of(j, s->settled);
    return !old->survives && storage_owns_memory(s, old->value, 0) ? old : NULL;
}

// A view of part of a stored value becomes a pointer to that part, so that the next minibatch finds
// the same plan. What is overwritten must stay one parameter, for the planner to see every read.
static value *viewed_by(const job *j, const value *v) {
    if (v->op != OP_VIEW || !value_is_pending(v) || !type_count(&v->type))
        return NULL;
    value *base = value_underlying(v->in[0]);
    if (!base->memory || base->kind == VALUE_SCALAR || entry_of(j, base)->replaced ||
        !view_in_range(v->node.map, &v->in[0]->type, &v->type))
        return NULL;
    layout l = layout_of_view(v);
    int64_t low = 0;
    int64_t high = 0;
    layout_span(&l, &low, &high);
    return high - low + 1 < type_count(&base->type) ? base : NULL;
}

static void find_live(job *j) {
    for (entry *e = j->entries + j->count; e-- > j->entries;) {
        e->live |= e->stored;
        e->viewed = e->live ? viewed_by(j, e->value) : NULL;
        for (int i = 0; e->live && !e->viewed && i < operand_count(e->value); i++)
            entry_of(j, e->value->in[i])->live = true;
    }
}

// Marks and stopped gradients mean nothing to a run.
static bool is_transparent(const value *v) {
    return value_is_pending(v) && (v->kind == VALUE_MARK || v->op == OP_STOP_GRADIENT);
}

static parameter parameter_for(const entry *e) {
    if (!e->viewed)
        return (parameter){e->value->type, e->value, 0};
    layout l = layout_of_view(e->value);
    int64_t low = 0;
    int64_t high = 0;
    layout_span(&l, &low, &high);
    type t = layout_is_contiguous(&l) ? l.type : (type){l.type.dtype, 1, {high - low + 1}};
    return (parameter){t, e->viewed, low * dtype_size(t.dtype)};
}

static bool is_parameter(const entry *e) { return e->viewed || !value_is_pending(e->value); }

static bool only_moves(op o) {
    return o == OP_CONST || o == OP_EMPTY || (ops[o].rule == RULE_MOVE && o != OP_CAT);
}

static void number_entries(job *j) {
    int parameters = 0;
    int outputs = 0;
    for (const entry *e = j->entries; e < j->entries + j->count; e++) {
        parameters += e->live && is_parameter(e);
        outputs += e->stored;
    }
    j->parameters = NEW_ARRAY(j->arena, parameter, parameters);
    j->outputs = NEW_ARRAY(j->arena, value *, outputs);
    j->replaces = NEW_ARRAY(j->arena, int, outputs);
    j->only_moves = true;
    int numbers = 0;
    for (entry *e = j->entries; e < j->entries + j->count; e++) {
        value *v = e->value;
        if (!e->live)
            continue;
        e->number = is_transparent(v) ? entry_of(j, v->in[0])->number : numbers++;
        j->largest = max64(j->largest, type_count(&v->type));
        if (is_parameter(e)) {
            e->parameter = j->parameter_count++;
            j->parameters[e->parameter] = parameter_for(e);
        } else if (!is_transparent(v)) {
            j->only_moves &= only_moves(v->op);
        }
        if (e->stored) {
            e->output = j->output_count++;
            j->outputs[e->output] = v;
            j->replaces[e->output] = -1;
        }
    }
}

job *job_new(const walk *w, device d, value *const *roots, int root_count, storage *const *storages,
             int storage_count) {
    arena *a = operation_arena();
    job *j = NEW(a, job);
    *j =
        (job){.arena = a, .device = d, .entries = NEW_ARRAY(a, entry, w->count), .count = w->count};
    each_value (v, w) {
        entry_of(j, v)->value = v;
        for (int i = 0; i < operand_count(v); i++)
            entry_of(j, v->in[i])->uses++;
    }
    for (int i = 0; i < root_count; i++) {
        value *under = value_underlying(roots[i]);
        entry_of(j, under)->stored = value_is_pending(under);
        entry_of(j, roots[i])->shares = under != roots[i];
    }
    for (int i = 0; i < storage_count; i++)
        count_uses_by_writes(j, storages[i]);
    choose_stored(j);
    find_survivors(j);
    store_stopped_gradients(j);
    for (int i = 0; i < storage_count; i++) {
        entry *old = replaceable(j, storages[i]);
        if (old)
            old->replaced = true;
    }
    find_live(j);
    number_entries(j);
    for (int i = 0; i < storage_count; i++) {
        entry *old = replaceable(j, storages[i]);
        const entry *next = old ? entry_of(j, value_underlying(storages[i]->value)) : NULL;
        if (old && old->replaced && old->live && next->stored && j->replaces[next->output] < 0) {
            j->replaces[next->output] = old->parameter;
            old->replaced = false; // Two storages may have had the one value.
        }
    }
    return j;
}

// The view that a pointer entry takes of its parameter, or false if it is the parameter itself.
static bool pointer_view(const entry *e, view_axis *map, node *n) {
    layout l = layout_of_view(e->value);
    int64_t low = 0;
    int64_t high = 0;
    layout_span(&l, &low, &high);
    *map = (view_axis){.offset = l.offset - low, .divisor = 1};
    memcpy(map->step, l.strides, sizeof map->step);
    *n = (node){.op = OP_VIEW, .arity = 1, .type = l.type, .map = map, .map_rank = 1};
    return !layout_is_contiguous(&l);
}

graph *job_graph(const job *j) {
    graph *g = graph_new(j->arena);
    ref *refs = NEW_ARRAY(j->arena, ref, j->count);
    int_vec in = {0};
    for (const entry *e = j->entries; e < j->entries + j->count; e++) {
        const value *v = e->value;
        if (!e->live || is_transparent(v))
            continue;
        node n = v->node;
        view_axis map;
        in.count = 0;
        if (is_parameter(e)) {
            refs[e->number] =
                graph_param(g, &j->parameters[e->parameter].type, v->kind == VALUE_SCALAR);
            if (!e->viewed || !pointer_view(e, &map, &n))
                continue;
            vec_push(j->arena, &in, refs[e->number]);
        } else {
            for (int i = 0; i < v->arity; i++)
                vec_push(j->arena, &in, refs[entry_of(j, v->in[i])->number]);
        }
        n.in = in.at;
        refs[e->number] = graph_add(g, &n);
    }
    for (int i = 0; i < j->output_count; i++)
        graph_output(g, refs[entry_of(j, j->outputs[i])->number]);
    return g;
}

plan_key job_key(const job *j, uint64_t settings) {
    enum { STORED = OP_COUNT, BY_VALUE, POINTER };
    key_writer k;
    k.count = 0;
    key_put(&k, settings);
    key_put(&k, (uint64_t)j->output_count);
    for (int i = 0; i < j->output_count; i++)
        key_put(&k, (uint64_t)entry_of(j, j->outputs[i])->number << 32 | (uint32_t)j->replaces[i]);
    for (const entry *e = j->entries; e < j->entries + j->count; e++) {
        const value *v = e->value;
        node n;
        view_axis map;
        if (!e->live || is_transparent(v))
            continue;
        if (!is_parameter(e)) {
            key_put_node(&k, &v->node);
            for (int i = 0; i < v->arity; i++)
                key_put(&k, (uint64_t)entry_of(j, v->in[i])->number);
        } else if (e->viewed && pointer_view(e, &map, &n)) {
            key_put_head(&k, POINTER, 0, &j->parameters[e->parameter].type);
            key_put_node(&k, &n);
        } else {
            key_put_head(&k, v->kind == VALUE_SCALAR ? BY_VALUE : STORED, 0, &v->type);
        }
    }
    return key_finish(&k);
}
