// Handing a product to cuBLASLt, when it is large and its operands are plain matrices in memory.
#include "passes/cuda/product.h"

#include "base/integer.h"
#include "passes/cuda/partition.h"

// How far `index` moves for each step through `s`, or IRREGULAR.
static int64_t stride_through(const space *s, const expr *index) {
    for (int i = 0; i + 1 < s->rank; i++) {
        int64_t inner = i_stride(index, s->var[i + 1]);
        if (inner == IRREGULAR || i_stride(index, s->var[i]) != inner * s->extent[i + 1])
            return IRREGULAR;
    }
    return s->rank ? i_stride(index, space_last(s)) : 0;
}

static bool describe(const array *a, const expr *index, const space *batch, const space *rows,
                     const space *columns, gpu_matrix *m) {
    for (int i = 0; i < index->arity; i++)
        if (index->kind != X_AFFINE || index->in[i]->kind != X_VAR)
            return false;
    int64_t row = stride_through(rows, index), column = stride_through(columns, index);
    *m = (gpu_matrix){.dtype = a->dtype,
                      .column_major = column != 1,
                      .offset = index->kind == X_AFFINE ? index->value.i : 0,
                      .leading = column == 1 ? row : column,
                      .batch_stride = stride_through(batch, index)};
    return (row == 1 || column == 1) && m->leading >= (column == 1 ? columns : rows)->count &&
           m->leading <= INT32_MAX && max64(rows->count, columns->count) <= INT32_MAX &&
           m->batch_stride >= 0 && m->batch_stride != IRREGULAR;
}

static bool describe_all(const product *m, const stage *writer, gpu_product *call) {
    const expr *left = unwidened(m->left), *right = unwidened(m->right);
    const gpu_matrix *out = &call->result;
    *call = (gpu_product){m->batch.count, m->rows.count, m->columns.count, m->depth.count};
    return describe(left->array, left->in[0], &m->batch, &m->rows, &m->depth, &call->left) &&
           describe(right->array, right->in[0], &m->batch, &m->depth, &m->columns, &call->right) &&
           describe(writer->array, writer->results.at[0].index, &m->batch, &m->rows, &m->columns,
                    &call->result) &&
           !out->column_major &&
           (out->dtype == left->dtype || out->dtype == working_dtype(left->dtype)) &&
           call->batches <= MOST_BATCHES &&
           (call->batches == 1 || out->batch_stride >= call->rows * out->leading);
}

// Makes the outermost variable of `side` count batches, in which the other operand repeats.
static bool make_batch(product *m, space *side) {
    if (m->batch.rank || side->rank < 2)
        return false;
    m->batch = (space){
        .rank = 1, .var = {side->var[0]}, .extent = {side->extent[0]}, .count = side->extent[0]};
    side->count /= side->extent[0];
    side->rank--;
    for (int i = 0; i < side->rank; i++) {
        side->var[i] = side->var[i + 1];
        side->extent[i] = side->extent[i + 1];
    }
    return true;
}

static bool is_plain(const expr *e) {
    return e->kind == X_LOAD && x_is(e->in[1], 1) && e->array->space == SPACE_MEMORY;
}

// The map that only rounds the sums to the operands' dtype, if that is all that reads them.
static const stage *rounding_stage(const group *g, frit_dtype dtype) {
    const stage *last = vec_last(&g->stages);
    const expr *value = last->results.at[0].value;
    bool rounds = g->stages.count == 2 && last->results.count == 1 && value->kind == X_OP &&
                  value->op == OP_CAST && value->dtype == dtype && value->in[0]->kind == X_LOAD &&
                  value->in[0]->array == g->stages.at[0]->array && x_is(value->in[0]->in[1], 1);
    return rounds && group_is_private(g, g->stages.at[0]->array) ? last : NULL;
}

static int add_argument(thread *t, const array *used, bool written) {
    arena *a = t->pool->arena;
    kernel *k = t->kernel;
    if (k->arguments.count && vec_last(&k->arguments).array == used)
        return k->arguments.count - 1;
    vec_push(a, &t->launch->aligned, used);
    vec_push(a, &k->arguments, (kernel_argument){used, !written, written});
    return k->arguments.count - 1;
}

typedef struct library_call {
    const group *group;
    gpu_product product;
    const array *left, *right, *result;
    bool leaves_maps; // to kernels of their own
} library_call;

static const void *match(pool *p, const group *g) {
    if (!is_tiled(g->stages.at[0]) || g->stages.at[0]->points < LARGE_PRODUCT)
        return NULL;
    product m = as_matrices(g->stages.at);
    const expr *left = unwidened(m.left), *right = unwidened(m.right);
    if (!is_plain(left) || !is_plain(right) || left->dtype != right->dtype)
        return NULL;
    const stage *rounding = rounding_stage(g, left->dtype), *writer = rounding ? rounding : m.stage;
    library_call call = {g, .left = left->array, .right = right->array, .result = writer->array,
                         .leaves_maps = !rounding && g->stages.count > 1};
    bool described = describe_all(&m, writer, &call.product) ||
                     (make_batch(&m, m.rows.rank > 1 ? &m.rows : &m.columns) &&
                      describe_all(&m, writer, &call.product));
    return described ? arena_copy(p->arena, &call, 1, sizeof call) : NULL;
}

// Storing the sums and reading them again costs little beside a deep product.
static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p, (void)s;
    const library_call *call = form;
    return t->gpu.library && (!call->leaves_maps || call->product.depth >= DEEP_PRODUCT);
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *s) {
    (void)s;
    arena *a = list->pool->arena;
    const library_call *call = form;
    gpu_product *made = arena_copy(a, &call->product, 1, sizeof *made);
    thread *t = thread_new(list->pool, 1, 1, false);
    made->tf32 = list->target->gpu.tf32 && made->left.dtype == FRIT_F32;
    made->left.argument = add_argument(t, call->left, false);
    made->right.argument = add_argument(t, call->right, false);
    made->result.argument = add_argument(t, call->result, true);
    t->launch->product = made;
    vec_push(a, &list->kernels, t->kernel);
    if (call->leaves_maps)
        add_passes(list, part_of(list->pool, call->group, 1, call->group->stages.count));
    return true;
}

const cuda_method library_method = {match, choose, emit};
