// Pushes sets through a graph, from its seeds to its outputs. The graph is that of forward mode, so
// custom derivatives and what has no derivative are dealt with already. A recurrence is followed
// step by step. From the first step that may not be taken, each carry keeps what it had and gains
// what the step gives it, until nothing more changes.
#include "passes/sparsity/find.h"

#include "ir/graph/recurrence.h"
#include "passes/sparsity/reach.h"

#include <string.h>

// A loop with no bound is not trusted to end after this many. It may be in a branch never taken.
enum { MOST_CERTAIN_STEPS = 1 << 20 };

typedef struct cell {
    reach reach;
    reach *operands, *results; // the second is of a call
    int readers, unread;
    bool gives_integers; // a call, of which such a result is needed
} cell;

typedef struct finder {
    reach_store store;
    map cells; // by graph, so that the steps of a loop take no new memory
} finder;

static cell *cells_of(finder *f, const graph *g) {
    arena *a = f->store.arena;
    map_value *slot = map_slot(a, &f->cells, (uintptr_t)g);
    if (slot->pointer)
        return slot->pointer;
    cell *cells = slot->pointer = NEW_ARRAY(a, cell, g->nodes.count);
    vec_each (r, &g->outputs)
        cells[*r].readers++;
    for (ref r = g->nodes.count - 1; r >= 0; r--) {
        const node *n = node_at(g, r);
        if (!cells[r].readers)
            continue;
        for (int i = 0; i < n->arity; i++)
            cells[n->in[i]].readers++;
        cells[r].operands = NEW_ARRAY(a, reach, n->arity);
        if (n->op == OP_CALL)
            cells[r].results = NEW_ARRAY(a, reach, 2 * n->callee->body->outputs.count);
        if (n->op == OP_RESULT)
            cells[n->in[0]].gives_integers |= !dtype_is_float(n->type.dtype);
    }
    return cells;
}

static void release_all(finder *f, reach *list, int count) {
    for (int i = 0; i < count; i++) {
        reach_release(&f->store, list[i]);
        list[i] = (reach){0};
    }
}

static void has_read(finder *f, const graph *g, cell *cells, ref r) {
    if (--cells[r].unread > 0)
        return;
    release_all(f, &cells[r].reach, 1);
    if (cells[r].results)
        release_all(f, cells[r].results, node_at(g, r)->callee->body->outputs.count);
}

static block *row_of(finder *f, const block *rows, int64_t position, int64_t steps) {
    if (!rows)
        return NULL;
    block *row = block_new(&f->store, (int64_t)rows->bytes / steps);
    memcpy(row->data, rows->data + (size_t)position * row->bytes, row->bytes);
    return row;
}

static void stack_row(finder *f, reach *stack, reach row, int64_t position, int64_t steps) {
    if (row.sets && !stack->sets)
        stack->sets = block_new(&f->store, (int64_t)row.sets->bytes * steps);
    if (stack->known && !row.known)
        release_all(f, &(reach){.known = stack->known}, 1);
    stack->known = row.known ? stack->known : NULL;
    block *from = row.sets ? row.sets : row.known, *to = row.sets ? stack->sets : stack->known;
    if (to && from)
        memcpy(to->data + (size_t)position * from->bytes, from->data, from->bytes);
}

// Gives the carries what a step has made. Returns whether that changes any.
static bool carry_on(finder *f, reach *carries, const reach *made, int count, bool is_certain) {
    bool changed = false;
    for (int i = 0; i < count; i++) {
        reach next =
            is_certain ? reach_retain(made[i]) : reach_either(&f->store, carries[i], made[i]);
        changed = changed || !reach_equal(carries[i], next);
        reach_release(&f->store, carries[i]);
        carries[i] = next;
    }
    return changed;
}

// NOLINTBEGIN(misc-no-recursion): callees nest at most MAX_CALL_DEPTH deep.
static void follow_graph(finder *f, const graph *g, const reach *params, reach *outputs);

// `seen` has the carries and the fixed operands of `n`, and gets its rows for the step.
static void follow_step(finder *f, const node *n, const cell *cells, reach *seen, reach *made,
                        int64_t position) {
    const recurrence *form = recurrence_of(n);
    for (int i = form->carries; i < form->carries + form->rows; i++) {
        reach rows = cells[n->in[i]].reach;
        seen[i] = (reach){row_of(f, rows.sets, position, form->steps),
                          row_of(f, rows.known, position, form->steps)};
    }
    release_all(f, made, n->callee->body->outputs.count);
    follow_graph(f, n->callee->body, seen, made);
    release_all(f, seen + form->carries, form->rows);
}

static void follow_recurrence(finder *f, const node *n, const cell *cells, const cell *own) {
    const recurrence *form = recurrence_of(n);
    int count = n->callee->body->outputs.count;
    reach *results = own->results, *made = results + count;
    for (int i = 0; i < count; i++) {
        type t = callee_result_type(n->callee, i);
        if (i < form->carries)
            results[i] = reach_retain(own->operands[i]);
        else if (!dtype_is_float(t.dtype))
            results[i].known = block_new(&f->store, type_bytes(&t));
    }
    bool is_certain = true, changes = true;
    for (int64_t done = 0; done < form->steps && (changes || count > form->carries); done++) {
        const block *flag = form->conditional ? results[0].known : NULL;
        if (flag && !memchr(flag->data, true, flag->bytes))
            break;
        is_certain &=
            !form->conditional || (flag && (form->steps != UNBOUNDED || done < MOST_CERTAIN_STEPS));
        int64_t position = form->reverse ? form->steps - 1 - done : done;
        if (changes) {
            memcpy(own->operands, results, (size_t)form->carries * sizeof *results);
            follow_step(f, n, cells, own->operands, made, position);
            changes = carry_on(f, results, made, form->carries, is_certain) || form->rows;
        }
        for (int i = form->carries; i < count; i++)
            stack_row(f, &results[i], is_certain ? made[i] : (reach){made[i].sets}, position,
                      form->steps);
    }
    release_all(f, made, count);
}

static void follow_call(finder *f, const node *n, const cell *cells, const cell *own) {
    bool matters = own->gives_integers;
    for (int i = 0; i < n->arity; i++)
        matters |= own->operands[i].sets != NULL;
    if (matters && recurrence_of(n))
        follow_recurrence(f, n, cells, own);
    else if (matters)
        follow_graph(f, n->callee->body, own->operands, own->results);
}

static void follow_graph(finder *f, const graph *g, const reach *params, reach *outputs) {
    cell *cells = cells_of(f, g);
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        cell *own = &cells[r];
        own->unread = own->readers;
        if (!own->readers)
            continue;
        for (int i = 0; i < n->arity; i++)
            own->operands[i] = cells[n->in[i]].reach;
        if (n->op == OP_PARAM)
            own->reach = reach_retain(params[n->param.index]);
        else if (n->op == OP_RESULT)
            own->reach = reach_retain(cells[n->in[0]].results[n->result]);
        else if (n->op == OP_CALL)
            follow_call(f, n, cells, own);
        else
            own->reach = reach_of_node(&f->store, g, n, own->operands);
        for (int i = 0; i < n->arity; i++)
            has_read(f, g, cells, n->in[i]);
    }
    for (int i = 0; i < g->outputs.count; i++) {
        outputs[i] = reach_retain(cells[g->outputs.at[i]].reach);
        has_read(f, g, cells, g->outputs.at[i]);
    }
}
// NOLINTEND(misc-no-recursion)

static int elements_of(arena *a, const graph *g, const ref *nodes, int count, const char *what) {
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        total += type_count(type_at(g, nodes[i]));
        if (total > MAX_PATTERN_SIZE)
            arena_fail(a, FRIT_ERROR_LIMIT, "the %s have more than %d elements", what,
                       MAX_PATTERN_SIZE);
    }
    return (int)total;
}

static reach *reach_of_params(finder *f, const graph *g, int first_seed, const void *const *known) {
    reach *params = NEW_ARRAY(f->store.arena, reach, g->params.count);
    for (int p = 0, column = 0; p < g->params.count; p++) {
        const type *t = type_at(g, g->params.at[p]);
        if (p < first_seed && known[p]) {
            params[p].known = block_new(&f->store, type_bytes(t));
            memcpy(params[p].known->data, known[p], params[p].known->bytes);
        } else if (p >= first_seed && type_count(t)) {
            params[p].sets = sets_new(&f->store, t);
            for (int64_t i = 0, count = type_count(t); i < count; i++)
                sets_in(params[p].sets)[i] = set_of(f->store.sets, column++);
        }
    }
    return params;
}

pattern find_pattern(arena *a, const graph *g, int seed_count, const void *const *known) {
    int first_seed = g->params.count - seed_count;
    int columns = elements_of(a, g, g->params.at + first_seed, seed_count, "inputs");
    int rows = elements_of(a, g, g->outputs.at, g->outputs.count, "outputs");
    finder f = {{a, set_store_new(a)}};
    reach *outputs = NEW_ARRAY(a, reach, g->outputs.count);
    follow_graph(&f, g, reach_of_params(&f, g, first_seed, known), outputs);

    set *of_row = NEW_ARRAY(a, set, rows);
    for (int64_t i = 0, row = 0; i < g->outputs.count; i++) {
        if (outputs[i].sets)
            memcpy(of_row + row, outputs[i].sets->data, outputs[i].sets->bytes);
        row += type_count(type_at(g, g->outputs.at[i]));
    }
    int64_t entries = 0;
    for (int row = 0; row < rows; row++)
        entries += set_size(f.store.sets, of_row[row]);
    pattern p = pattern_new(a, rows, columns, entries);
    for (int row = 0; row < rows; row++)
        p.starts[row + 1] =
            (int)(set_list(f.store.sets, of_row[row], p.column + p.starts[row]) - p.column);
    return p;
}
