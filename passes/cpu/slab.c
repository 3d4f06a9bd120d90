// A task is one slab. Its stages run one after the other, each over its own box, cut off at the
// ends of its array. Scratch holds a box with its axes in the array's order.
#include "passes/cpu/slab.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/general.h"
#include "passes/cpu/limited.h"
#include "passes/lower/reach.h"
#include "passes/stage/limit.h"

// Where a stage's box is kept.
typedef struct kept_box {
    const array *scratch;
    int64_t strides[MAX_STAGE_VARS + MAX_RANK]; // by axis
} kept_box;

// The rows of a box that are being computed, from `start` up to `end` along `var`.
typedef struct band {
    int var;
    int64_t size; // the most, or 0 if the whole box is computed at once
    const expr *start, *end;
} band;

typedef struct slab_writer {
    machine m;
    const slab *slab;
    const expr *task_at[MAX_STAGE_VARS];
    const expr *parts_done; // not 0 once a task has added to the last stage's sums
    band bands[MOST_SLAB_STAGES];
    kept_box kept[MOST_SLAB_STAGES];
} slab_writer;

static int64_t task_count(const slab *s, int v) {
    return ceil_div(slab_last(s)->extent[v], s->size[v]);
}

static void open_tasks(slab_writer *w, const int *order) {
    pool *p = w->m.pool;
    const slab *s = w->slab;
    const stage *last = slab_last(s);
    task_grid grid = {last->var_count - __builtin_popcountll(last->along), .most = 1};
    for (int i = 0; i < grid.rank; i++) {
        int v = order[i];
        bool varies = last->limit[v] && task_count(s, v) > 1;
        grid.along[i] =
            varies ? limit_pieces(p, last->limit[v], s->size[v]) : i_const(p, task_count(s, v));
        grid.most *= task_count(s, v);
    }
    bool shared = s->parallel && grid.most > 1;
    w->m.body->kernel->tasks = shared ? grid.most : 1;
    const expr *at[MAX_STAGE_VARS], *task = i_var(p, VAR_TASK, grid.most);
    grid.shares = shared ? x_bool(p, true) : NULL;
    if (stage_limited_vars(last) || !(shared || w->m.general))
        open_task_grid(w->m.body, &grid, at);
    else if (w->m.general)
        general_task_loop(&w->m, grid.most, shared);
    else
        body_for(w->m.body, task, i_var(p, VAR_FIRST_TASK, grid.most),
                 i_var(p, VAR_END_TASK, grid.most + 1), 1);
    int64_t stride = 1;
    for (int i = grid.rank - 1; i >= 0; stride *= task_count(s, order[i--])) {
        int64_t count = task_count(s, order[i]);
        w->task_at[order[i]] = stage_limited_vars(last) ? at[i]
                               : w->m.general           ? general_origin(p, task, stride, count, 1)
                                                        : i_digit(p, task, stride, count);
    }
}

// Opens the loops over the parts of the last stage's sum, and returns how many.
static int open_parts(slab_writer *w, const int *order) {
    pool *p = w->m.pool;
    const stage *last = slab_last(w->slab);
    int open = 0;
    w->parts_done = i_const(p, 0);
    for (const int *v = order; v < order + last->var_count; v++) {
        int64_t count = task_count(w->slab, *v);
        if (!(last->along & BIT(*v)) || count == 1)
            continue;
        const expr *parts = limit_pieces(p, stage_length(p, last, *v), w->slab->size[*v]);
        w->task_at[*v] = i_var(p, VAR_ORIGIN + *v, count);
        w->parts_done = i_add(p, w->parts_done, w->task_at[*v]);
        body_for(w->m.body, w->task_at[*v], i_const(p, 0), limit_max(p, parts, i_const(p, 1)), 1);
        open++;
    }
    return open;
}

static const expr *box_start(const slab_writer *w, extent_box b) {
    const expr *start = i_const(w->m.pool, b.low);
    return b.var == NO_TASK ? start : i_mix(w->m.pool, start, b.step, w->task_at[b.var]);
}

// The part of a box that is within its array, and in `first` where that begins.
static range box_range(const slab_writer *w, const stage *s, int v, extent_box b,
                       const expr **first) {
    pool *p = w->m.pool;
    const expr *start = box_start(w, b), *end = i_offset(p, start, box_size(b));
    int64_t size = box_size(b);
    *first = limit_max(p, start, i_const(p, 0));
    bool is_inside = start->low >= 0 && end->high <= s->extent[v] && !s->limit[v];
    if (is_inside && (b.var == NO_TASK || !w->m.general))
        return s->along & BIT(v) ? range_of(p, size) : range_whole(&w->m, size);
    int64_t multiple = s->limit[v] ? 1 : gcd64(gcd64(b.step, b.low), gcd64(size, s->extent[v]));
    range r = {.most = max64(size, 2), .multiple = multiple < size ? multiple : 1};
    if (!w->m.general || s->limit[v]) {
        r.count = i_mix(p, limit_min(p, end, stage_length(p, s, v)), -1, *first);
        r.count = limit_clamp(p, r.count, 0, size);
        return r;
    }
    // Nothing may fold because of the present sizes.
    const expr *extent = general_count(&w->m, i_const(p, s->extent[v]), 2 * (s->extent[v] + size));
    const expr *count = i_mix(p, x_binary(p, OP_MIN, end, extent), -1, *first);
    r.count = x_binary(p, OP_MAX, count, i_const(p, 0));
    return r;
}

static range band_range(const slab_writer *w, const stage *s, band b, const expr **first) {
    pool *p = w->m.pool;
    *first = limit_max(p, b.start, i_const(p, 0));
    const expr *count = i_mix(p, limit_min(p, b.end, stage_length(p, s, b.var)), -1, *first);
    return (range){limit_clamp(p, count, 0, b.size), max64(b.size, 2), 1};
}

// The axis along which the map after stage `i` could take its results a few rows at a time, or
// NULL. Sets `row` to the elements in one of those.
static const slab_axis *axis_of_rows(const slab *s, int i, int64_t *row) {
    const slab_stage *member = s->stages[i];
    const slab_axis *outermost = NULL;
    int64_t count = 1;
    vec_each (axis, &member->axes) {
        int64_t size =
            axis->var < 0 ? axis->extent : box_size(s->boxes[i][axis->var]) * axis->inner;
        if (size > 1) {
            outermost = axis;
            *row = count;
        }
        count *= size;
    }
    const expr *read = outermost ? outermost->read : NULL;
    if (!read || outermost->spread || outermost->inner > 1 || outermost->var < 0 ||
        outermost == member->axes.at || (member->product.outer & BIT(outermost->var)) ||
        __builtin_popcountll(read->vars) != 1 || read->depth > 1 || read->arity > 1)
        return NULL;
    int v = next_bit(read->vars, 0);
    return i_stride(read, v) == 1 ? outermost : NULL;
}

// A short sum costs less than sending its results to L2 and back. So it takes turns with the map
// that follows, in bands that stay in L1. This opens their loop, if that pays.
static void open_bands(slab_writer *w, int i) {
    pool *p = w->m.pool;
    const slab *s = w->slab;
    const stage *own = s->stages[i]->stage;
    if (w->m.general || i + 1 == s->count || own->kind == STAGE_MAP ||
        s->stages[i + 1]->stage != s->stages[i]->reader ||
        s->stages[i]->reader->kind != STAGE_MAP || stage_count(own, own->along) > SHORT_SUM)
        return;
    int64_t row = 1;
    const slab_axis *axis = axis_of_rows(s, i, &row);
    if (!axis)
        return;
    int v = next_bit(axis->read->vars, 0);
    int64_t length = box_size(s->boxes[i + 1][v]);
    int64_t most = w->m.target->l1_bytes / 2 / (row * dtype_size(own->array->dtype));
    // Windows read the rows between two bands twice.
    if (most < (s->stages[i]->product.piece ? 1 : FEWEST_BAND_ROWS) || 2 * most > length)
        return;
    int64_t size = ceil_div(length, ceil_div(length, most));
    const expr *done = i_var(p, VAR_ROWS, length), *origin = box_start(w, s->boxes[i + 1][v]);
    body_for_pieces(w->m.body, done, i_const(p, 0), i_const(p, length), size);
    const expr *start = i_add(p, origin, done);
    const expr *end = i_add(p, origin, limit_min(p, i_offset(p, done, size), i_const(p, length)));
    const expr *shift = x_substitute(p, axis->read, v, i_const(p, 0));
    w->bands[i + 1] = (band){v, size, start, end};
    w->bands[i] = (band){axis->var, size, i_add(p, start, shift), i_add(p, end, shift)};
}

// Whether scratch holds just a band of stage `i` along `axis`.
static bool keeps_band(const slab_writer *w, int i, const slab_axis *axis) {
    return w->bands[i].size && w->bands[i].var == axis->var &&
           w->slab->stages[i]->stage->kind != STAGE_MAP;
}

static void keep_box(slab_writer *w, int i) {
    const slab_stage *member = w->slab->stages[i];
    const array *a = member->stage->array;
    bool is_panels = w->slab->stages[i + 1]->packing == member;
    int64_t count = 1, bytes = dtype_size(a->dtype);
    vec_each (axis, &member->axes) {
        // Neighbours that are a power of two apart would share a few sets of the cache.
        bool can_pad = count > 1 && axis[-1].is_plain && (!is_panels || axis->var < 0);
        count += can_pad && count * bytes % CROWDED_STRIDE == 0 ? CACHE_LINE / bytes : 0;
        w->kept[i].strides[axis - member->axes.at] = count;
        count *= axis->var < 0            ? axis->extent
                 : keeps_band(w, i, axis) ? w->bands[i].size
                                          : box_size(w->slab->boxes[i][axis->var]) * axis->inner;
    }
    w->kept[i].scratch = body_scratch(w->m.body, a->dtype, count);
}

// Where the element that `load` reads is, in the box of stage `i`.
static const expr *kept_index(const slab_writer *w, int i, const expr *load) {
    pool *p = w->m.pool;
    const slab_stage *member = w->slab->stages[i];
    const expr *index = i_const(p, 0);
    vec_each (axis, &member->axes) {
        const expr *at = digit_read(p, load, axis->stride, axis->extent);
        if (keeps_band(w, i, axis))
            at = i_mix(p, at, -1, w->bands[i].start);
        else if (axis->var >= 0)
            at = i_mix(p, at, -axis->inner, box_start(w, w->slab->boxes[i][axis->var]));
        index = i_mix(p, index, w->kept[i].strides[axis - member->axes.at], at);
    }
    return index;
}

static const expr *load_from_scratch(rewriter *r, const expr *e, const expr *const *in) {
    const slab_writer *w = r->context;
    for (int i = 0; e->kind == X_LOAD && i + 1 < w->slab->count; i++)
        if (w->slab->stages[i]->stage->array == e->array)
            return x_load(r->pool, w->kept[i].scratch, kept_index(w, i, x_rebuild(r->pool, e, in)),
                          in[1]);
    return NULL;
}

static boxed_stage boxed(slab_writer *w, int i) {
    pool *p = w->m.pool;
    const stage *s = w->slab->stages[i]->stage;
    bool is_kept = i + 1 < w->slab->count;
    if (is_kept)
        keep_box(w, i);
    boxed_stage b = {w->slab->stages[i], is_kept ? w->kept[i].scratch : s->array};
    b.parts_done = is_kept ? i_const(p, 0) : w->parts_done;
    const expr *vars[MAX_VARS] = {0};
    for (int v = 0; v < s->var_count; v++) {
        b.range[v] = w->bands[i].size && w->bands[i].var == v
                         ? band_range(w, s, w->bands[i], &vars[v])
                         : box_range(w, s, v, w->slab->boxes[i][v], &vars[v]);
        vars[v] = i_add(p, vars[v], range_var(p, v, b.range[v]));
    }
    rewriter to_scratch = {p, .rule = load_from_scratch, .context = w};
    rewriter to_box = {.pool = p, .vars = vars};
    vec_each (r, &s->results) {
        const expr *index =
            is_kept ? kept_index(w, i, x_load(p, s->array, r->index, x_bool(p, true))) : r->index;
        vec_push(p->arena, &b.results,
                 (result){rewrite(&to_box, index), rewrite(&to_box, rewrite(&to_scratch, r->value)),
                          rewrite(&to_box, rewrite(&to_scratch, r->factor))});
    }
    return b;
}

// What does not vary along `vars` moves out of their loops, and so out of any test around those. It
// must keep its guard.
static void keep_guards(rewriter *r, const expr *value, uint64_t vars) {
    expr_vec exprs = expr_list(r->pool, &value, 1);
    vec_each (e, &exprs)
        if (((*e)->kind == X_LOAD || (*e)->kind == X_CHECK) && !((*e)->vars & vars))
            rewrite_as(r, *e, *e);
}

// The map's loops over `vars`, with `known` taken to be `answer` if it is set.
static void emit_loops(machine *m, const boxed_stage *s, uint64_t vars, const expr *known,
                       bool answer) {
    nest n = {.comment = known && !answer ? "padding" : "map"};
    rewriter settled = {.pool = m->pool};
    if (known) {
        keep_guards(&settled, s->results.at[0].value, vars);
        rewrite_as(&settled, known, x_bool(m->pool, answer));
    }
    vec_each (r, &s->results)
        vec_push(m->pool->arena, &n.lines,
                 (line){s->to, r->index, rewrite(&settled, r->value), .combine = OP_COUNT});
    each_bit (v, vars)
        nest_loop(&n, v, s->range[v]);
    nest_emit(m, &n);
}

// Whether some load of `value` is not contiguous along `lane`.
static bool reads_across(const machine *m, const expr *value, int lane) {
    expr_vec exprs = expr_list(m->pool, &value, 1);
    vec_each (e, &exprs)
        if ((*e)->kind == X_LOAD && (*e)->in[0]->vars & BIT(lane) &&
            i_stride((*e)->in[0], lane) != 1)
            return true;
    return false;
}

// Where whole runs of channels are padding or not, that is tested once for each run.
static void emit_map(machine *m, const boxed_stage *s) {
    const expr *index = s->results.at[0].index, *value = s->results.at[0].value;
    uint64_t all = stage_vars(s->member->stage), runs = 0;
    each_bit (v, all)
        runs |= i_stride(index, v) == 1 && s->range[v].most >= m->lanes ? BIT(v) : 0;
    bool pads = value->kind == X_OP && value->op == OP_WHERE && value->in[2]->kind == X_CONST;
    if (!pads || !runs || value->in[0]->vars & runs || s->results.count > 1 ||
        reads_across(m, value, next_bit(runs, 0))) {
        emit_loops(m, s, all, NULL, false);
        return;
    }
    body_pass(m->body, NULL);
    int open = open_box_loops(m, s->range, all & ~runs, index);
    for (int inside = 1; inside >= 0; inside--) {
        body_if(m->body, inside ? value->in[0] : x_unary(m->pool, OP_NOT, value->in[0]));
        emit_loops(m, s, runs, value->in[0], inside);
        body_close(m->body);
    }
    close_box_loops(m, open + 1);
}

static void print_sizes(text *out, const char *label, const stage *s, const extent_box *box) {
    text_put(out, label);
    const char *separator = " ";
    each_bit (v, stage_vars(s) & ~s->along) {
        text_printf(out, "%s%lld", separator, (long long)box_size(box[v]));
        separator = " x ";
    }
    text_put(out, "\n");
}

static void print_schedule(text *out, const void *schedule) {
    const slab *s = schedule;
    text_printf(out, "schedule: slabs, %d lanes%s\n", s->lanes, s->parallel ? ", parallel" : "");
    for (int i = 0; i < s->count; i++) {
        const slab_stage *member = s->stages[i];
        print_sizes(out,
                    member->product.piece ? "  products with panels, box"
                    : member->lane >= 0   ? "  windows, box"
                                          : "  map, box",
                    member->stage, s->boxes[i]);
    }
}

kernel *slab_kernel(pool *p, const slab *s, const target *t, bool general) {
    int order[MAX_STAGE_VARS] = {0};
    slab_task_order(s, order);
    // Only emitting shows whether all the index arithmetic fits i32.
    for (int lanes = s->lanes;; lanes /= 2) {
        body *b = body_new(p);
        slab_writer w = {{p, b, t, lanes, general}, s};
        b->kernel->lanes = lanes;
        b->kernel->general = general;
        b->kernel->schedule = s;
        b->kernel->print_schedule = print_schedule;
        body_will_write(b, slab_last(s)->array);
        open_tasks(&w, order);
        int open = 1 + open_parts(&w, order);
        for (int i = 0; i < s->count; i++) {
            bool ends_bands = w.bands[i].size;
            open_bands(&w, i);
            boxed_stage own = boxed(&w, i);
            (own.member->product.piece ? emit_panel_product
             : own.member->lane >= 0   ? emit_windows
                                       : emit_map)(&w.m, &own);
            if (ends_bands)
                body_close(b);
        }
        while (open--)
            body_close(b);
        if (b->widest * lanes <= t->vector_bytes)
            return body_finish(b);
    }
}
