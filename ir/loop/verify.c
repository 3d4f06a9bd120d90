// Scopes, as a C compiler would check them. A use looks only at an expression's own name, since its
// operands were checked at its S_LET, so a kernel takes one lookup for each operand in its text.
#include "ir/loop/verify.h"

#include "base/integer.h"
#include "ir/loop/gpu.h"
#include "ir/loop/index.h"

typedef struct verifier {
    pool *pool;
    const kernel *kernel;
    map in_scope;        // by name_of
    VEC(uint64_t) names; // in the order that they came into scope
    const stmt *at;
} verifier;

// C spells a variable or a local by its number alone, whatever interval it is known to lie in.
static uint64_t name_of(const verifier *v, const expr *e) {
    bool numbered = !v->kernel->gpu && (e->kind == X_VAR || e->kind == X_LOCAL);
    return numbered ? (uint64_t)e->value.i << 2 | e->kind : (uint64_t)e->id << 2;
}

static bool is_in_scope(const verifier *v, const expr *e) {
    const map_value *found = map_find(&v->in_scope, name_of(v, e));
    return found && found->number;
}

static void refuse(const verifier *v, const expr *e, const char *fault) {
    text said = {.arena = v->pool->arena};
    expr_print(&said, e);
    text_printf(&said, " %s, in: ", fault);
    stmt_print(&said, v->at);
    arena_fail(v->pool->arena, FRIT_ERROR_INTERNAL, "kernel %s: %s", v->kernel->name,
               text_string(&said));
}

static void define(verifier *v, const expr *e) {
    map_slot(v->pool->arena, &v->in_scope, name_of(v, e))->number++;
    vec_push(v->pool->arena, &v->names, name_of(v, e));
}

static void use(const verifier *v, const expr *e) {
    if (!e || e->kind == X_CONST || e->kind == X_LANE)
        return;
    if (v->kernel->gpu && e->kind == X_AFFINE)
        e = i_offset(v->pool, e, -e->value.i);
    bool is_given = e->kind == X_VAR && e->value.i >= VAR_FIRST_TASK;
    if (!is_given && !is_in_scope(v, e))
        refuse(v, e,
               e->kind == X_VAR     ? "is used outside its loop"
               : e->kind == X_LOCAL ? "is used where it is not declared"
                                    : "is used where it has no value");
}

static void use_all(const verifier *v, const expr *const *list, int count) {
    for (int i = 0; i < count; i++)
        use(v, list[i]);
}

static void use_index(const verifier *v, const array *a, const expr *index) {
    const gpu_launch *gpu = v->kernel->gpu;
    if (a && index->kind == X_AFFINE && (!gpu || gpu_is_tile(gpu, a)))
        use_all(v, index->in, index->arity);
    else
        use(v, index);
}

static void verify_let(verifier *v, const expr *e) {
    bool is_load = e->kind == X_LOAD;
    if (is_load)
        use_index(v, e->array, e->in[0]);
    use_all(v, e->in + is_load, e->arity - is_load);
    define(v, e);
}

static void verify_uses(const verifier *v, const stmt *s) {
    const expr *parts[] = {s->value, s->guard, s->begin, s->end, s->rows, s->columns, s->depth};
    use_all(v, parts, COUNT_OF(parts));
    const place *places[] = {&s->to, &s->from, &s->panel, &s->row_table, &s->term_table};
    for (int i = 0; i < COUNT_OF(places); i++)
        use_index(v, places[i]->array, places[i]->index);
    if (s->kind != S_FOR && s->kind != S_DECLARE)
        use(v, s->target);
    if (s->kind == S_GPU && s->gpu->kind == GPU_STORE)
        use_all(v, s->gpu->elements, s->gpu->count);
}

static void verify_stmt(verifier *v, const stmt *s) {
    v->at = s;
    if (s->kind == S_LET) {
        verify_let(v, s->value);
        return;
    }
    verify_uses(v, s);
    if (s->kind == S_DECLARE)
        define(v, s->target);
    for (int i = 0; s->kind == S_GPU && s->gpu->kind == GPU_LOAD && i < s->gpu->count; i++)
        define(v, s->gpu->elements[i]);

    int outer = v->names.count;
    // This would compile, but values from the outer loop would pass for the inner one's.
    if (s->kind == S_FOR && is_in_scope(v, s->target))
        refuse(v, s->target, "has a loop inside its own");
    if (s->kind == S_FOR)
        define(v, s->target);
    vec_each (inner, &s->body)
        verify_stmt(v, *inner);
    while (v->names.count > outer)
        map_find(&v->in_scope, v->names.at[--v->names.count])->number--;
}

void kernel_verify(pool *p, const kernel *k) {
    verify_stmt(&(verifier){.pool = p, .kernel = k}, k->body);
}
