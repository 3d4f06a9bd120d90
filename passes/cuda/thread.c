// Joining accesses needs no analysis: expressions are interned, so the neighbour of an access is
// found by building its index and looking that up.
#include "passes/cuda/thread.h"

#include "base/integer.h"

#include <inttypes.h>

static stmt *append(thread *t, const stmt *s) {
    arena *a = t->pool->arena;
    stmt *copy = arena_copy(a, s, 1, sizeof *s);
    vec_push(a, &vec_last(&t->scopes).stmt->body, copy);
    return copy;
}

static void append_gpu(thread *t, stmt s, gpu_stmt g) {
    s.kind = S_GPU;
    s.gpu = arena_copy(t->pool->arena, &g, 1, sizeof g);
    append(t, &s);
}

thread *thread_new(pool *p, int threads, int64_t blocks, bool keep_tails) {
    arena *a = p->arena;
    if (blocks > INT32_MAX)
        arena_fail(a, FRIT_ERROR_LIMIT, "a kernel needs %" PRId64 " blocks, too many for a GPU",
                   blocks);
    thread *t = NEW(a, thread);
    *t = (thread){.pool = p, .kernel = NEW(a, kernel), .launch = NEW(a, gpu_launch)};
    t->block = i_var(p, VAR_BLOCK, blocks + keep_tails);
    t->index = i_var(p, VAR_THREAD, threads);
    *t->launch = (gpu_launch){.block = t->block, .thread = t->index, .threads = threads};
    *t->kernel = (kernel){.tasks = blocks, .lanes = 1, .gpu = t->launch, .body = NEW(a, stmt)};
    vec_push(a, &t->scopes, (thread_scope){t->kernel->body, ++t->serials});
    return t;
}

kernel *thread_finish(thread *t) {
    thread_flush(t);
    kernel_collect(t->pool->arena, t->kernel);
    return t->kernel;
}

array *thread_shared(thread *t, frit_dtype dtype, int64_t count) {
    return array_new(t->pool, SPACE_SCRATCH, dtype, count);
}

array *thread_registers(thread *t, frit_dtype dtype, int64_t count) {
    array *made = array_new(t->pool, SPACE_REGISTERS, dtype, count);
    vec_push(t->pool->arena, &t->launch->registers, made);
    return made;
}

scope_mark thread_mark(const thread *t) {
    return (scope_mark){t->scopes.count - 1, vec_last(&t->scopes).serial};
}

bool thread_within(const thread *t, scope_mark mark) {
    return mark.depth < t->scopes.count && t->scopes.at[mark.depth].serial == mark.serial;
}

static int64_t constant_term(const expr *index) {
    return index->kind == X_AFFINE || index->kind == X_CONST ? index->value.i : 0;
}

// The expression whose S_LET makes `e` available.
static const expr *named_part(pool *p, const expr *e) {
    return e->kind == X_AFFINE ? i_offset(p, e, -e->value.i) : e;
}

static bool is_placed(const thread *t, const expr *e) {
    const map_value *at = e->kind <= X_LOCAL ? NULL : map_find(&t->placed, (uint64_t)e->id);
    return e->kind <= X_LOCAL ||
           (at && thread_within(t, (scope_mark){(int)(at->number >> 32), (int32_t)at->number}));
}

static void set_placed(thread *t, const expr *e) {
    scope_mark mark = thread_mark(t);
    map_slot(t->pool->arena, &t->placed, (uint64_t)e->id)->number =
        (int64_t)mark.depth << 32 | mark.serial;
}

// The index into a tile is printed term by term.
static int index_parts(const thread *t, const array *a, const expr *const *index,
                       const expr *const **parts) {
    bool in_place = (*index)->kind == X_AFFINE && gpu_is_tile(t->launch, a);
    *parts = in_place ? (*index)->in : index;
    return in_place ? (*index)->arity : 1;
}

static const expr *need_at(const thread *t, const expr *e, int i) {
    if (e->kind != X_LOAD)
        return i < e->arity ? named_part(t->pool, e->in[i]) : NULL;
    const expr *const *parts;
    int count = index_parts(t, e->array, e->in, &parts);
    return i < count ? named_part(t->pool, parts[i]) : i == count ? e->in[1] : NULL;
}

// What is missing under `root`, operands first, and not in `seen` yet.
static void list_missing(thread *t, const expr *root, map *seen, expr_vec *list) {
    typedef struct {
        const expr *e;
        int next;
    } frame;
    arena *a = t->pool->arena;
    frame room[32];
    VEC(frame) stack = {room, 0, COUNT_OF(room)};
    for (const expr *e = named_part(t->pool, root);;) {
        if (e && !is_placed(t, e) && map_slot(a, seen, (uint64_t)e->id)->number++ == 0)
            vec_push(a, &stack, (frame){e, 0});
        if (!stack.count)
            return;
        frame *top = &vec_last(&stack);
        if (!(e = need_at(t, top->e, top->next++)))
            vec_push(a, list, stack.at[--stack.count].e);
    }
}

static void let_one(thread *t, const expr *e) {
    if (is_placed(t, e))
        return;
    append(t, &(stmt){.kind = S_LET, .value = e});
    set_placed(t, e);
}

// Where the aligned run of `count` elements around `index` starts, or NULL if that is not known.
static const expr *run_start(pool *p, const array *a, const expr *index, int count) {
    if (a->space == SPACE_VALUE || a->space == SPACE_REGISTERS ||
        count * dtype_size(a->dtype) < 4 || (index->kind != X_AFFINE && index->kind != X_CONST))
        return NULL;
    for (int i = 0; i < index->arity; i++)
        if (index->factor[i] % count)
            return NULL;
    return i_offset(p, index, -floor_mod(constant_term(index), count));
}

static void note_aligned(thread *t, const array *a) {
    if (a->space == SPACE_MEMORY && !gpu_needs_alignment(t->launch, a))
        vec_push(t->pool->arena, &t->launch->aligned, a);
}

static bool load_run(thread *t, const expr *load, int count, const map *wanted) {
    pool *p = t->pool;
    const expr *start = run_start(p, load->array, load->in[0], count), *run[GPU_VECTOR_BYTES];
    for (int i = 0; i < count; i++) {
        run[i] = start ? x_load(p, load->array, i_offset(p, start, i), load->in[1]) : NULL;
        if (!start || !map_find(wanted, (uint64_t)run[i]->id) || is_placed(t, run[i]))
            return false;
    }
    append_gpu(t, (stmt){.from = {load->array, start}, .guard = load->in[1]},
               (gpu_stmt){.kind = GPU_LOAD,
                          .count = count,
                          .elements = arena_copy(p->arena, run, (size_t)count, sizeof *run)});
    for (int i = 0; i < count; i++)
        set_placed(t, run[i]);
    note_aligned(t, load->array);
    return true;
}

static void let_load(thread *t, const expr *load, const map *wanted) {
    map seen = {0};
    expr_vec needs = {0};
    for (int i = 0; need_at(t, load, i); i++)
        list_missing(t, need_at(t, load, i), &seen, &needs);
    vec_each (e, &needs)
        let_one(t, *e);
    for (int count = GPU_VECTOR_BYTES / dtype_size(load->dtype); count > 1; count /= 2)
        if (load_run(t, load, count, wanted))
            return;
    let_one(t, load);
}

void thread_let(thread *t, const expr *const *roots, int count) {
    map wanted = {0};
    expr_vec list = {0};
    for (int i = 0; i < count; i++)
        list_missing(t, roots[i], &wanted, &list);
    vec_each (e, &list)
        if ((*e)->kind == X_LOAD && !is_placed(t, *e))
            let_load(t, *e, &wanted);
    vec_each (e, &list)
        let_one(t, *e);
}

void thread_atomic(thread *t, op o, const array *to, const expr *index, const expr *value,
                   const expr *guard) {
    if (!x_is(guard, 0))
        vec_push(t->pool->arena, &t->stores, (waiting_store){to, index, value, guard, o, false});
}

void thread_store(thread *t, const array *to, const expr *index, const expr *value,
                  const expr *guard) {
    thread_atomic(t, OP_COUNT, to, index, value, guard);
}

static uint64_t element_key(const array *a, const expr *index) {
    return (uint64_t)a->id << 32 | (uint32_t)index->id;
}

static bool store_run(thread *t, waiting_store *s, int count, const map *waiting) {
    pool *p = t->pool;
    const expr *start = count > 1 ? run_start(p, s->array, s->index, count) : s->index;
    waiting_store *run[GPU_VECTOR_BYTES] = {s};
    for (int i = 0; i < count && count > 1; i++) {
        const map_value *found =
            start ? map_find(waiting, element_key(s->array, i_offset(p, start, i))) : NULL;
        run[i] = found ? found->pointer : NULL;
        if (!run[i] || run[i]->done || run[i]->guard != s->guard || run[i]->atomic != s->atomic ||
            (run[i]->index == s->index && run[i] != s))
            return false;
    }
    const expr **values = NEW_ARRAY(p->arena, const expr *, count);
    for (int i = 0; i < count; i++) {
        values[i] = run[i]->value;
        run[i]->done = true;
    }
    append_gpu(
        t, (stmt){.to = {s->array, start}, .guard = s->guard, .accumulate = s->atomic != OP_COUNT},
        (gpu_stmt){.kind = GPU_STORE, .op = s->atomic, .count = count, .elements = values});
    if (count > 1)
        note_aligned(t, s->array);
    return true;
}

static void add_store(thread *t, waiting_store *s, const map *waiting) {
    if (s->atomic != OP_COUNT) {
        bool four = s->atomic == OP_ADD && s->array->dtype == FRIT_F32;
        if (!four || !store_run(t, s, 4, waiting))
            store_run(t, s, 1, waiting);
        return;
    }
    for (int count = GPU_VECTOR_BYTES / dtype_size(s->array->dtype); count > 1; count /= 2)
        if (store_run(t, s, count, waiting))
            return;
    append(
        t,
        &(stmt){.kind = S_STORE, .to = {s->array, s->index}, .value = s->value, .guard = s->guard});
}

static void want_index(thread *t, expr_vec *roots, const array *a, const expr *const *index) {
    const expr *const *parts;
    for (int i = 0, count = index_parts(t, a, index, &parts); i < count; i++)
        vec_push(t->pool->arena, roots, parts[i]);
}

void thread_flush(thread *t) {
    arena *a = t->pool->arena;
    expr_vec roots = {0};
    map waiting = {0};
    vec_each (s, &t->stores) {
        want_index(t, &roots, s->array, &s->index);
        vec_push(a, &roots, s->value);
        vec_push(a, &roots, s->guard);
        map_slot(a, &waiting, element_key(s->array, s->index))->pointer = s;
    }
    thread_let(t, roots.at, roots.count);
    if (t->contended)
        append_gpu(t, (stmt){0}, (gpu_stmt){.kind = GPU_BARRIER});
    t->contended = false;
    vec_each (s, &t->stores)
        if (!s->done)
            add_store(t, s, &waiting);
    t->stores.count = 0;
}

void thread_barrier(thread *t) {
    thread_flush(t);
    append_gpu(t, (stmt){0}, (gpu_stmt){.kind = GPU_BARRIER});
}

static void open_block(thread *t, const stmt *s) {
    thread_flush(t);
    thread_scope opened = {append(t, s), ++t->serials};
    vec_push(t->pool->arena, &t->scopes, opened);
}

// The variable is told apart by its depth, and knows what its bounds and step allow it to be.
static const expr *open_loop(thread *t, const expr *begin, const expr *end, int64_t step,
                             bool unroll) {
    const expr *var = i_var(t->pool, t->scopes.count, max64(end->high, 1));
    thread_let(t, (const expr *[]){begin, end}, 2);
    open_block(t, &(stmt){.kind = S_FOR,
                          .target = var,
                          .begin = begin,
                          .end = end,
                          .step = step,
                          .unroll = unroll});
    return var;
}

const expr *thread_for(thread *t, const expr *begin, const expr *end, int64_t step) {
    return open_loop(t, begin, end, step, false);
}

const expr *thread_count(thread *t, int64_t count) {
    return open_loop(t, i_const(t->pool, 0), i_const(t->pool, count), 1, false);
}

const expr *thread_unroll(thread *t, int64_t count) {
    return open_loop(t, i_const(t->pool, 0), i_const(t->pool, count), 1, true);
}

void thread_block(thread *t, const char *comment) {
    open_block(t, &(stmt){.kind = S_BLOCK, .comment = comment});
}

void thread_if(thread *t, const expr *condition) {
    thread_let(t, &condition, 1);
    open_block(t, &(stmt){.kind = S_IF, .guard = condition});
}

void thread_close(thread *t) {
    thread_flush(t);
    t->scopes.count--;
}

static const expr *declare(thread *t, const expr *local, const expr *value) {
    thread_let(t, &value, 1);
    append(t, &(stmt){.kind = S_DECLARE, .target = local, .value = value});
    return local;
}

const expr *thread_variable(thread *t, const expr *value) {
    return declare(t, x_local(t->pool, t->locals++, value->dtype, false), value);
}

const expr *thread_bind(thread *t, const expr *value, int64_t extent) {
    expr name = {.kind = X_LOCAL, .dtype = FRIT_I64, .value.i = t->locals++, .high = extent - 1};
    return declare(t, expr_intern(t->pool, &name), value);
}

// A remainder's divisor would be taken for a size.
const expr *thread_parity(thread *t, const expr *var) {
    pool *p = t->pool;
    return thread_bind(t, x_binary(p, OP_AND, x_cast(p, FRIT_I32, var), x_number(p, FRIT_I32, 1)),
                       2);
}

void thread_assign(thread *t, const expr *const *locals, const expr *const *values, int count) {
    thread_let(t, values, count);
    for (int i = 0; i < count; i++)
        append(t, &(stmt){.kind = S_ASSIGN, .target = locals[i], .value = values[i]});
}

const expr *thread_fold(thread *t, op o, const expr *value, int count, int stride) {
    if (count == 1)
        return value;
    const expr *local = thread_variable(t, value);
    append_gpu(t, (stmt){.target = local},
               (gpu_stmt){.kind = GPU_FOLD, .op = o, .count = count, .stride = stride});
    return local;
}

const expr *thread_prefix_sum(thread *t, const expr *value) {
    const expr *local = thread_variable(t, value);
    append_gpu(t, (stmt){.target = local}, (gpu_stmt){.kind = GPU_PREFIX_SUM, .op = OP_ADD});
    return local;
}

void thread_mma(thread *t, const array *sums, place left, place right, int bands, int runs) {
    expr_vec roots = {0};
    want_index(t, &roots, left.array, &left.index);
    want_index(t, &roots, right.array, &right.index);
    thread_let(t, roots.at, roots.count);
    append_gpu(t, (stmt){.to = {sums, i_const(t->pool, 0)}, .from = left, .panel = right},
               (gpu_stmt){.kind = GPU_MMA, .count = bands, .runs = runs});
}
