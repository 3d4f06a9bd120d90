// Any chain (passes/fuse/chain.c) whose sums all run along the columns, such as either half of
// attention's gradient. A block takes a strip of rows, and passes along the columns a tile at a
// time. A sum that needs the result of another takes another pass, which computes the tiles again.
#include "base/integer.h"
#include "passes/cuda/product.h"
#include "passes/fuse/hidden.h"

// What the kernel has for one stage.
typedef struct link {
    const stage *stage;
    enum { OPENS, MAPS, SUMS, CLOSES, ROW, AFTER } role;
    int pass;        // the first in which it can run
    uint64_t passes; // a bit for each that needs it
    // A contraction's variable past the columns, and the tiles that have its rows and its columns.
    space last;
    tile left, right;
    patch own;
    const array *registers;
    expr_vec totals; // of a sum, for each of the thread's rows
} link;

typedef struct chain {
    const group *group;
    int count, passes;
    link *links;
    frit_dtype dtype;
    space batch, rows, columns;
    chain_masks masks;
    // The rest is set for emitting.
    int tile_rows, tile_columns;
    thread *thread;
    point *corner;   // has the batch
    const expr *row; // the strip's first
    patch sheet;
} chain;

static bool reads(const stage *s, const array *a) { return s->array != a && stage_address(s, a); }
static bool is_product(const link *l) { return l->role == OPENS || l->role == CLOSES; }

static point *row_point(const chain *c, int i) {
    pool *p = c->thread->pool;
    point *at = point_new(c->corner->flow, c->corner);
    point_place(at, &c->rows, i_add(p, c->row, patch_row(p, &c->sheet, i)), 1, 0);
    return at;
}

// Its `kept` is that of the column alone.
static point *point_in(const chain *c, const patch *own, const space *s, const expr *first, int i,
                       int column) {
    point *at = row_point(c, i);
    at->kept = x_true(c->thread->pool);
    patch_place(at, own, s, first, column);
    return at;
}

static const expr *in_registers(pool *p, const link *l, int i, int column) {
    return x_at(p, l->registers, i_const(p, patch_register(&l->own, i, column)));
}

static void fill_tile(const chain *c, const tile *t, const expr *line, const expr *depth) {
    fetched f = tile_fetch(c->corner, t, line, depth);
    tile_put(c->thread, t, &f, i_const(c->thread->pool, 0));
}

// Whether the masks can be relied on before the pass has run.
static bool can_skip(const chain *c, int pass) {
    expr_vec all = expr_list(c->thread->pool, &c->masks.provided, 1);
    for (int k = 0; k < c->count; k++)
        vec_each (e, &all)
            if ((*e)->kind == X_LOAD && (*e)->array == c->links[k].stage->array &&
                c->links[k].pass >= pass + (c->links[k].role == ROW))
                return false;
    return c->masks.visible.count > 0;
}

// Whether any thread has an element of the tile that counts. It has a barrier in any case.
static const expr *tile_counts(const chain *c, int pass, const expr *number, const expr *first) {
    thread *t = c->thread;
    pool *p = t->pool;
    if (!can_skip(c, pass)) {
        thread_barrier(t);
        return x_true(p);
    }
    const expr *visible = x_true(p), *any = x_bool(p, false);
    vec_each (condition, &c->masks.visible)
        visible = x_and(p, visible, *condition);
    const expr *counts = x_binary(p, OP_OR, visible, x_unary(p, OP_NOT, c->masks.provided));
    for (int i = 0; i < patch_rows(&c->sheet); i++)
        for (int column = 0; column < patch_columns(&c->sheet); column++)
            any = x_binary(
                p, OP_OR, any,
                point_value(point_in(c, &c->sheet, &c->columns, first, i, column), counts));
    return any_in_block(t, any, number);
}

// Runs the stages at one element. A sum's new total goes to `totals`, by link.
static void run_element(const chain *c, int pass, const expr *first, int i, int column,
                        const expr **totals) {
    thread *t = c->thread;
    pool *p = t->pool;
    point *at = point_in(c, &c->sheet, &c->columns, first, i, column);
    for (int k = 0; k < c->count; k++) {
        const link *l = &c->links[k];
        const stage *s = l->stage;
        const result *r = &s->results.at[0];
        if (!(l->passes & BIT(pass)))
            continue;
        // A result may take the memory of an operand, so only its last pass stores it.
        const expr *stores = x_bool(p, l->passes >> pass == 1);
        if (l->role == OPENS) {
            point_write(at, s, r->index, in_registers(p, l, i, column), stores);
        } else if (l->role == MAPS) {
            point_run(at, s, stores);
        } else if (l->role == SUMS) {
            const expr *term = r->factor ? x_binary(p, OP_MUL, r->value, r->factor) : r->value;
            totals[k] = x_binary(p, s->combine, totals[k] ? totals[k] : l->totals.at[i],
                                 x_where(p, at->kept, point_value(at, term),
                                         x_identity(p, s->combine, term->dtype)));
        } else if (l->role == CLOSES) {
            const expr *factor = r->value == l->right.value ? r->factor : r->value;
            thread_store(t, l->left.shared,
                         tile_index(p, &l->left, i_const(p, 0), patch_row(p, &c->sheet, i),
                                    patch_column(p, &c->sheet, column)),
                         x_where(p, at->kept, point_value(at, factor), x_number(p, c->dtype, 0)),
                         x_true(p));
        }
    }
}

static void multiply_all(const chain *c, int pass, unsigned role) {
    thread_barrier(c->thread);
    for (const link *l = c->links; l < c->links + c->count; l++)
        if (l->role == role && l->passes & BIT(pass))
            patch_multiply(c->thread, &l->own, l->registers, &l->left, &l->right,
                           i_const(c->thread->pool, 0));
}

static void add_tile(const chain *c, int pass, const expr *first) {
    thread *t = c->thread;
    pool *p = t->pool;
    const expr *zero = i_const(p, 0);
    for (const link *l = c->links; l < c->links + c->count; l++) {
        if (!is_product(l) || !(l->passes & BIT(pass)))
            continue;
        fill_tile(c, &l->right, l->role == OPENS ? first : zero, l->role == OPENS ? zero : first);
        for (int i = 0; l->role == OPENS && i < l->registers->count; i++)
            thread_store(t, l->registers, i_const(p, i), x_number(p, c->dtype, 0), x_true(p));
    }
    multiply_all(c, pass, OPENS);
    thread_block(t, "The tile's elements, computed again");
    expr_vec locals = {0}, values = {0};
    for (int i = 0; i < patch_rows(&c->sheet); i++) {
        const expr **totals = NEW_ARRAY(p->arena, const expr *, c->count);
        for (int column = 0; column < patch_columns(&c->sheet); column++)
            run_element(c, pass, first, i, column, totals);
        for (int k = 0; k < c->count; k++)
            if (totals[k]) {
                vec_push(p->arena, &locals, c->links[k].totals.at[i]);
                vec_push(p->arena, &values, totals[k]);
            }
    }
    thread_flush(t);
    thread_assign(t, locals.at, values.at, locals.count);
    thread_close(t);
    multiply_all(c, pass, CLOSES);
}

// Gives each of the thread's rows the sums of pass `done`, and what follows from those.
static void finish_rows(const chain *c, int done) {
    thread *t = c->thread;
    pool *p = t->pool;
    const expr *leader = x_binary(
        p, OP_EQ, i_digit(p, t->index, c->sheet.sharer_stride, c->sheet.sharers), i_const(p, 0));
    for (int i = 0; i < patch_rows(&c->sheet); i++)
        for (const link *l = c->links; l < c->links + c->count; l++) {
            const stage *s = l->stage;
            if (l->role == SUMS && l->pass == done)
                point_write(row_point(c, i), s, s->results.at[0].index,
                            thread_fold(t, s->combine, l->totals.at[i], c->sheet.sharers,
                                        c->sheet.sharer_stride),
                            leader);
            else if (l->role == ROW && l->pass == done + 1)
                point_run(row_point(c, i), s, leader);
        }
}

static void finish_products(const chain *c) {
    pool *p = c->thread->pool;
    for (const link *l = c->links; l < c->links + c->count; l++)
        for (int i = 0; (l->role == CLOSES || l->role == AFTER) && i < patch_rows(&c->sheet); i++)
            for (int column = 0; column < patch_columns(&l->own); column++) {
                point *at = point_in(c, &l->own, &l->last, i_const(p, 0), i, column);
                if (l->role == AFTER)
                    point_run(at, l->stage, x_true(p));
                else
                    point_write(at, l->stage, l->stage->results.at[0].index,
                                in_registers(p, l, i, column), x_true(p));
            }
}

static int padded_width(const link *l) {
    return (int)max64(SMALLEST_TILE, power_of_two_over(l->last.count));
}

static void start_link(const chain *c, link *l) {
    thread *t = c->thread;
    pool *p = t->pool;
    int width = padded_width(l);
    for (int i = 0; l->role == SUMS && i < patch_rows(&c->sheet); i++) {
        const expr *start = x_identity(p, l->stage->combine, l->stage->array->dtype);
        vec_push(p->arena, &l->totals, thread_variable(t, start));
    }
    if (!is_product(l) && l->role != AFTER)
        return;
    l->own = l->role == OPENS ? c->sheet : patch_for_fma(t, c->tile_rows, width, c->dtype);
    if (l->role == AFTER)
        return;
    l->registers = thread_registers(t, c->dtype, patch_rows(&l->own) * patch_columns(&l->own));
    if (l->role == OPENS) {
        l->left = (tile){l->left.value, &c->rows, &l->last, c->tile_rows, width};
        l->right = (tile){l->right.value, &c->columns, &l->last, c->tile_columns, width};
        tile_arrange(p, l->stage, &l->left);
    } else {
        l->left = (tile){.lines = c->tile_rows, .depth = c->tile_columns};
        l->right = (tile){l->right.value, &l->last, &c->columns, width, c->tile_columns};
    }
    tile_arrange(p, l->stage, &l->right);
    tile_allocate(t, &l->left, c->dtype, false, 1);
    tile_allocate(t, &l->right, c->dtype, false, 1);
    if (l->role == OPENS)
        fill_tile(c, &l->left, c->row, i_const(p, 0));
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *s) {
    pool *p = list->pool;
    chain *c = arena_copy(p->arena, form, 1, sizeof *c);
    c->links = arena_copy(p->arena, c->links, (size_t)c->count, sizeof(link));
    c->tile_rows = s->attention.rows;
    c->tile_columns = s->attention.columns;
    thread *t = c->thread =
        thread_new(p, BLOCK_THREADS, c->batch.count * ceil_div(c->rows.count, c->tile_rows), false);
    t->launch->fixed_tiles = true;
    t->launch->resident = s->attention.resident;
    c->corner = point_new(flow_new(t, c->group, NULL), NULL);
    point_place(c->corner, &c->batch, i_mod(p, t->block, c->batch.count), 1, 0);
    c->row = i_scale(p, i_div(p, t->block, c->batch.count), c->tile_rows);
    c->sheet = patch_for_fma(t, c->tile_rows, c->tile_columns, c->dtype);
    for (link *l = c->links; l < c->links + c->count; l++)
        start_link(c, l);
    finish_rows(c, -1);
    for (int pass = 0; pass < c->passes; pass++) {
        const expr *number = thread_count(t, ceil_div(c->columns.count, c->tile_columns));
        const expr *first = i_scale(p, number, c->tile_columns);
        thread_if(t, tile_counts(c, pass, number, first));
        add_tile(c, pass, first);
        thread_close(t);
        thread_close(t);
        finish_rows(c, pass);
    }
    finish_products(c);
    kernel *made = thread_finish(t);
    if (!c->corner->flow->missed)
        vec_push(p->arena, &list->kernels, made);
    return !c->corner->flow->missed;
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p;
    const chain *c = form;
    int size = dtype_size(c->dtype), padding = GPU_VECTOR_BYTES / size;
    for (int i = 0; i < COUNT_OF(CHAIN_TILES); i++) {
        int rows = CHAIN_TILES[i][0], columns = CHAIN_TILES[i][1];
        int64_t shared = 0, sums = 0;
        for (const link *l = c->links; l < c->links + c->count; l++) {
            int64_t depth = l->role == OPENS ? padded_width(l) : columns,
                    lines = l->role == OPENS ? columns : padded_width(l);
            shared += is_product(l) ? depth * (rows + lines + 2 * padding) * size + 128 : 0;
            sums += is_product(l) ? rows * lines * size / BLOCK_THREADS : 0;
        }
        bool shares = shared + 512 <= ROOM_FOR_TWO_BLOCKS;
        s->attention = (multiplier_shape){.rows = rows, .columns = columns, .resident = 1};
        if (shared + 512 <= t->l1_bytes && sums <= 2 * (int64_t)FMA_SUM_BYTES &&
            (shares || i == COUNT_OF(CHAIN_TILES) - 1))
            return true;
    }
    return false;
}

// Returns false for a stage that has no place in such a kernel.
static bool find_role(pool *p, const group *g, link *l) {
    const stage *s = l->stage;
    const result *r = &s->results.at[0];
    int column = g->rank, last = s->var_count - 1;
    l->role = !group_has_columns(g, s)  ? (s->var_count == g->rank ? ROW : AFTER)
              : s->kind == STAGE_MAP    ? MAPS
              : s->kind == STAGE_REDUCE ? SUMS
              : s->along == BIT(column) ? CLOSES
                                        : OPENS;
    if (l->role == AFTER)
        l->last = space_of((stage *const *)&s, 1, BIT(last));
    if (is_product(l)) {
        bool second = r->factor->vars & BIT(l->role == OPENS ? column : last);
        l->left.value = second ? r->value : r->factor;
        l->right.value = second ? r->factor : r->value;
        l->last = space_for(p, s, l->right.value, BIT(last));
    }
    return l->last.count <= WIDEST_HEAD && (l->role != AFTER || last == column) &&
           !(s->along & first_vars(g->rank));
}

static void find_passes(chain *c) {
    for (link *l = c->links; l < c->links + c->count; l++) {
        for (const link *earlier = c->links; earlier < l; earlier++)
            if (reads(l->stage, earlier->stage->array))
                l->pass = (int)max64(l->pass, earlier->pass + (earlier->role == SUMS));
        bool is_sink = l->role == SUMS || l->role == CLOSES ||
                       (l->role <= MAPS && !group_is_private(c->group, l->stage->array));
        l->passes = is_sink ? BIT(l->pass) : 0;
        c->passes = (int)max64(c->passes, is_sink ? l->pass + 1 : 0);
    }
    for (int k = c->count - 1; k >= 0; k--)
        for (int later = k + 1; c->links[k].role <= MAPS && later < c->count; later++)
            if (reads(c->links[later].stage, c->links[k].stage->array))
                c->links[k].passes |= c->links[later].passes;
}

static const void *match(pool *p, const group *g) {
    if (!group_is_chain(g))
        return NULL;
    chain *c = NEW(p->arena, chain);
    *c = (chain){g, g->stages.count, .links = NEW_ARRAY(p->arena, link, g->stages.count)};
    uint64_t rows = first_vars(g->rank);
    const link *model = NULL;
    for (int k = 0; k < c->count; k++) {
        link *l = &c->links[k];
        l->stage = g->stages.at[k];
        if (!find_role(p, g, l) ||
            (model && is_product(l) && l->right.value->dtype != model->right.value->dtype))
            return NULL;
        rows &= is_product(l) ? ~l->right.value->vars : rows;
        model = !model && l->role == OPENS ? l : model;
    }
    if (!model || !rows)
        return NULL;
    c->dtype = model->right.value->dtype;
    c->batch = space_for(p, model->stage, model->left.value, first_vars(g->rank) & ~rows);
    c->rows = space_for(p, model->stage, model->left.value, rows);
    c->columns = space_for(p, model->stage, model->right.value, BIT(g->rank));
    c->masks = find_masks(p, g, true);
    find_passes(c);
    return c;
}

const cuda_method chain_method = {match, choose, emit};
