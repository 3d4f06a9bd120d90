// A block joins its parent only when it closes, so an S_LET hoisted out of a loop that is still
// being written lands in front of that loop.
#include "ir/loop/body.h"

#include "base/integer.h"
#include "ir/loop/index.h"

typedef struct placement {
    int depth, serial; // of the scope
    int statement;     // if not 0, the value is good for this statement only
} placement;

// Separates the terms of a varying index into the form that access_shape describes: the terms
// that are scalar or the lane itself stay a sum, and all others become one vector of offsets, in
// i32 if they fit, since that is what a gather takes.
static const expr *legal_index(pool *p, const expr *index) {
    if (!index->varying || index->kind == X_LANE)
        return index;
    const expr *regular = index->kind == X_AFFINE ? index : i_const(p, 0);
    const expr *offsets = index->kind == X_AFFINE ? i_const(p, 0) : index;
    for (int i = 0; index->kind == X_AFFINE && i < index->arity; i++)
        if (index->in[i]->varying && index->in[i]->kind != X_LANE) {
            regular = i_mix(p, regular, -index->factor[i], index->in[i]);
            offsets = i_mix(p, offsets, index->factor[i], index->in[i]);
        }
    if (!offsets->varying)
        return index;
    if (x_within(offsets, INT32_MIN, INT32_MAX))
        offsets = x_cast(p, FRIT_I32, offsets);
    bool is_sum = regular->kind == X_AFFINE || regular->kind == X_CONST;
    int count = is_sum ? regular->arity : 1;
    const expr *in[count + 1];
    int64_t factor[count + 1];
    for (int i = 0; i <= count; i++) {
        in[i] = i == count ? offsets : is_sum ? regular->in[i] : regular;
        factor[i] = i < count && is_sum ? regular->factor[i] : 1;
    }
    return expr_intern(p, &(expr){.kind = X_AFFINE,
                                  .dtype = FRIT_I64,
                                  .value.i = is_sum ? regular->value.i : 0,
                                  .low = index->low,
                                  .high = index->high,
                                  .arity = count + 1,
                                  .in = in,
                                  .factor = factor});
}

static const expr *legalise(rewriter *r, const expr *e, const expr *const *in) {
    pool *p = r->pool;
    if (e->kind != X_LOAD)
        return NULL;
    if (in[0]->varying || !in[1]->varying)
        return x_load(p, e->array, legal_index(p, in[0]), in[1]);
    // One element for all lanes, wanted by only some of them.
    bool safe = x_within(in[0], 0, e->array->count - 1);
    const expr *any = safe ? x_bool(p, true) : x_fold(p, OP_MAX, in[1]);
    return x_where(p, in[1], x_load(p, e->array, in[0], any), x_number(p, e->dtype, 0));
}

static void open_scope(body *b, const stmt *s, bool fence) {
    arena *a = b->pool->arena;
    body_scope scope = {arena_copy(a, s, 1, sizeof *s), ++b->serials, fence};
    vec_push(a, &b->scopes, scope);
}

body *body_new(pool *p) {
    body *b = NEW(p->arena, body);
    b->pool = p;
    b->kernel = NEW(p->arena, kernel);
    b->legal = (rewriter){.pool = p, .rule = legalise};
    open_scope(b, &(stmt){.kind = S_BLOCK}, true);
    b->kernel->body = b->scopes.at[0].stmt;
    return b;
}

void body_will_write(body *b, const array *a) {
    map_slot(b->pool->arena, &b->written, (uint64_t)a->id)->number = true;
}

void body_set_changing(body *b, const array *a, bool changing) {
    map_slot(b->pool->arena, &b->changing, (uint64_t)a->id)->number = changing;
}

void body_set_simultaneous(body *b, bool simultaneous) {
    b->statements++;
    b->simultaneous = simultaneous;
}

array *body_scratch(body *b, frit_dtype dtype, int64_t count) {
    array *scratch = array_new(b->pool, SPACE_SCRATCH, dtype, count);
    body_will_write(b, scratch);
    return scratch;
}

static bool is_set(const map *arrays, const expr *e) {
    const map_value *found = e->kind == X_LOAD ? map_find(arrays, (uint64_t)e->array->id) : NULL;
    return found && found->number;
}

static bool is_leaf(const expr *e) { return e->kind <= X_LOCAL; }

// Where `e` has its value, or NULL if it has none that can be used here.
static const placement *find_placed(const body *b, const expr *e) {
    const map_value *found = map_find(&b->placed, (uint64_t)e->id);
    const placement *at = found ? found->constant : NULL;
    if (!at || at->depth >= b->scopes.count || b->scopes.at[at->depth].serial != at->serial)
        return NULL;
    bool fleeting = at->statement || is_set(&b->changing, e);
    return fleeting && at->statement != b->statements ? NULL : at;
}

// What must have a value before `e` can: its operands, with a load's index taken term by term.
static const expr *need_at(const expr *e, int i) {
    int terms = e->kind == X_LOAD && e->in[0]->kind == X_AFFINE ? e->in[0]->arity : 0;
    if (terms)
        return i < terms ? e->in[0]->in[i] : i == terms ? e->in[1] : NULL;
    return i < e->arity ? e->in[i] : NULL;
}

static void append(body *b, int depth, const stmt *s) {
    arena *a = b->pool->arena;
    stmt *copy = arena_copy(a, s, 1, sizeof *s);
    vec_push(a, &b->scopes.at[depth].stmt->body, copy);
}

static void note_width(body *b, const expr *e) {
    if (e->varying)
        b->widest = (int)max64(b->widest, dtype_size(e->dtype));
}

// Gives `e` its S_LET in the outermost scope that has all its variables and operands. A load of
// what the kernel writes stays within its pass, and what depends on a local or on an array that is
// changing lasts for one statement.
static void place_one(body *b, const expr *e) {
    int innermost = b->scopes.count - 1, depth = 0;
    bool fleeting = e->mutable || is_set(&b->changing, e);
    if (is_set(&b->written, e))
        for (depth = innermost; !b->scopes.at[depth].fence;)
            depth--;
    each_bit (v, e->vars)
        depth = (int)max64(depth, b->var_depth[v]);
    for (int i = 0; need_at(e, i); i++) {
        const placement *at = is_leaf(need_at(e, i)) ? NULL : find_placed(b, need_at(e, i));
        depth = at ? (int)max64(depth, at->depth) : depth;
        fleeting |= at && at->statement;
    }
    depth = fleeting ? innermost : depth;
    placement *at = NEW(b->pool->arena, placement);
    *at = (placement){depth, b->scopes.at[depth].serial, fleeting ? b->statements : 0};
    map_slot(b->pool->arena, &b->placed, (uint64_t)e->id)->constant = at;
    append(b, depth, &(stmt){.kind = S_LET, .value = e});
    note_width(b, e);
}

static const expr *first_unplaced(const body *b, const expr *e) {
    for (int i = 0; need_at(e, i); i++)
        if (!is_leaf(need_at(e, i)) && !find_placed(b, need_at(e, i)))
            return need_at(e, i);
    return NULL;
}

static void place_all(body *b, const expr *root) {
    const expr *room[64];
    expr_vec stack = {room, 0, COUNT_OF(room)};
    if (!is_leaf(root) && !find_placed(b, root))
        vec_push(b->pool->arena, &stack, root);
    while (stack.count) {
        const expr *missing = first_unplaced(b, vec_last(&stack));
        if (missing)
            vec_push(b->pool->arena, &stack, missing);
        else
            place_one(b, stack.at[--stack.count]);
    }
}

static const expr *prepare(body *b, const expr *e) {
    e = rewrite(&b->legal, e);
    if (e) {
        place_all(b, e);
        note_width(b, e);
    }
    return e;
}

static void prepare_place(body *b, place *at) {
    if (!at->array)
        return;
    at->index = legal_index(b->pool, rewrite(&b->legal, at->index));
    if (at->index->kind != X_AFFINE)
        place_all(b, at->index);
    for (int i = 0; at->index->kind == X_AFFINE && i < at->index->arity; i++)
        place_all(b, at->index->in[i]);
}

static stmt prepare_stmt(body *b, stmt s) {
    b->statements += !b->simultaneous;
    const expr **parts[] = {&s.value, &s.guard, &s.begin, &s.end, &s.rows, &s.columns, &s.depth};
    for (int i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = prepare(b, *parts[i]);
    prepare_place(b, &s.to);
    prepare_place(b, &s.from);
    prepare_place(b, &s.panel);
    prepare_place(b, &s.row_table);
    prepare_place(b, &s.term_table);
    if (s.kind == S_STORE && s.to.index->varying)
        b->widest = (int)max64(b->widest, dtype_size(s.to.array->dtype));
    return s;
}

const expr *body_let(body *b, const expr *e) {
    b->statements += !b->simultaneous;
    return prepare(b, e);
}

void body_add(body *b, const stmt *s) {
    stmt ready = prepare_stmt(b, *s);
    append(b, b->scopes.count - 1, &ready);
}

void body_pass(body *b, const char *comment) {
    open_scope(b, &(stmt){.kind = S_BLOCK, .comment = comment}, true);
}

void body_block(body *b, const stmt *s) {
    stmt ready = prepare_stmt(b, *s);
    open_scope(b, &ready, true);
}

void body_for(body *b, const expr *var, const expr *begin, const expr *end, int64_t step) {
    stmt loop = prepare_stmt(
        b, (stmt){.kind = S_FOR, .target = var, .begin = begin, .end = end, .step = step});
    b->var_depth[var->value.i] = b->scopes.count;
    open_scope(b, &loop, false);
}

void body_for_pieces(body *b, const expr *var, const expr *begin, const expr *end, int64_t size) {
    body_for(b, var, begin, end, size);
    vec_last(&b->scopes).stmt->step_is_size = true;
}

void body_if(body *b, const expr *condition) {
    stmt branch = prepare_stmt(b, (stmt){.kind = S_IF, .guard = condition});
    open_scope(b, &branch, false);
}

void body_close(body *b) {
    stmt *closed = b->scopes.at[--b->scopes.count].stmt;
    if (closed->kind == S_FOR)
        b->var_depth[closed->target->value.i] = 0;
    if (closed->body.count)
        vec_push(b->pool->arena, &vec_last(&b->scopes).stmt->body, closed);
}

void body_store(body *b, const array *to, const expr *index, const expr *value, const expr *guard) {
    body_add(b, &(stmt){.kind = S_STORE, .to = {to, index}, .value = value, .guard = guard});
}

const expr *body_local(body *b, const expr *value, bool varying) {
    const expr *local = x_local(b->pool, b->locals++, value->dtype, varying);
    note_width(b, local);
    body_add(b, &(stmt){.kind = S_DECLARE, .target = local, .value = value});
    return local;
}

void body_assign(body *b, const expr *local, const expr *value) {
    body_add(b, &(stmt){.kind = S_ASSIGN, .target = local, .value = value});
}

kernel *body_finish(body *b) {
    kernel_collect(b->pool->arena, b->kernel);
    return b->kernel;
}
