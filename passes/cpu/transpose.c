// A load that is contiguous along another variable than the lanes' would take an instruction for
// each lane. Transposing square blocks in registers, into scratch, takes a few for each vector. A
// store of that kind goes to scratch, and is then copied by such loads.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/nest.h"

int transposable_along(const machine *m, const nest *n, const expr *load, int lane) {
    const expr *index = load->in[0];
    int64_t bytes = dtype_size(load->dtype), stride = i_stride(index, lane);
    if (!x_is(load->in[1], 1) || stride <= 1 || n->begin || (bytes < 4 && !n->widens_loads) ||
        nest_extent(n, lane) < m->lanes)
        return -1;
    int along = -1;
    each_bit (v, index->vars & n->vars) {
        if (i_stride(index, v) == IRREGULAR)
            return -1;
        bytes = min64(bytes * n->range[v].most, INT32_MAX);
        along = i_stride(index, v) == 1 && 2 * nest_extent(n, v) >= m->lanes ? v : along;
    }
    return bytes <= m->target->l2_bytes ? along : -1;
}

// to[index] = load, where `index` is contiguous along `lane` and the load is along `along`.
static void transpose_into(machine *m, const nest *n, const expr *load, int lane, int along,
                           const array *to, const expr *index) {
    pool *p = m->pool;
    body_pass(m->body, "transpose");
    int loops = 0;
    each_bit (v, index->vars & n->vars & ~BIT(lane) & ~BIT(along)) {
        body_for(m->body, range_var(p, v, n->range[v]), i_const(p, 0), n->range[v].count, 1);
        loops++;
    }
    // The inner loop follows memory rather than scratch.
    bool reads_memory = load->array->space != SPACE_SCRATCH;
    const expr *size[2];
    for (int i = 0; i < 2; i++, loops++) {
        int v = (i == 0) == reads_memory ? lane : along;
        const expr *var = range_var(p, v, n->range[v]);
        body_for(m->body, var, i_const(p, 0), n->range[v].count, m->lanes);
        size[v == along] = range_part(m, n->range[v], var, m->lanes).count;
    }
    int64_t stride = i_stride(load->in[0], lane);
    bool prefetches = !m->general && is_far(m, load->array) && stride >= 2 * n->range[along].most;
    for (int row = 0; prefetches && row < m->lanes; row++)
        body_add(m->body,
                 &(stmt){.kind = S_PREFETCH,
                         .to = {load->array, i_offset(p, load->in[0], stride * (m->lanes + row))}});
    body_add(m->body, &(stmt){.kind = S_TRANSPOSE,
                              .to = {to, index, i_stride(index, along)},
                              .from = {load->array, load->in[0], stride},
                              .rows = size[0],
                              .columns = size[1]});
    while (loops-- >= 0)
        body_close(m->body);
}

// A copy of `load` in scratch, with elements of 4 bytes.
static const expr *widened(machine *m, const nest *n, const expr *load, int along) {
    pool *p = m->pool;
    const expr *index = range_var(p, along, n->range[along]);
    int64_t count = round_up(n->range[along].most, m->lanes);
    uint64_t vars = load->in[0]->vars & n->vars;
    each_bit (v, vars & ~BIT(along)) {
        index = i_mix(p, index, count, range_var(p, v, n->range[v]));
        count *= n->range[v].most;
    }
    array *copy = body_scratch(m->body, dtype_is_float(load->dtype) ? FRIT_F32 : FRIT_I32, count);
    nest widen = nest_of_store(p, "widen", copy, index, x_cast(p, copy->dtype, load));
    each_bit (v, vars)
        nest_loop(&widen, v, n->range[v]);
    nest_emit(m, &widen);
    return x_load(p, copy, index, load->in[1]);
}

// Scratch for the elements of `a` that `n` reaches by `address`, contiguous along `lane`.
static place turned(machine *m, const nest *n, const array *a, const expr *address, int lane) {
    pool *p = m->pool;
    const expr *index = range_var(p, lane, n->range[lane]);
    int64_t count = round_up(n->range[lane].most, m->lanes);
    count += count >= 128 ? 16 : 0; // rows a power of two apart would share cache sets
    each_bit (v, address->vars & n->vars & ~BIT(lane)) {
        index = i_mix(p, index, count, range_var(p, v, n->range[v]));
        count *= n->range[v].most;
    }
    array *scratch = body_scratch(m->body, a->dtype, count);
    scratch->low = a->low;
    scratch->high = a->high;
    return (place){.array = scratch, .index = index};
}

static const expr *transposed(machine *m, const nest *n, const expr *load, int lane, int along) {
    place copy = turned(m, n, load->array, load->in[0], lane);
    transpose_into(m, n, load, lane, along, copy.array, copy.index);
    return x_load(m->pool, copy.array, copy.index, load->in[1]);
}

bool nest_transpose_loads(machine *m, nest *n, int lane) {
    rewriter r = {.pool = m->pool};
    expr_vec exprs = nest_exprs(m->pool, n);
    const line *first = &n->lines.at[0];
    vec_each (at, &exprs) {
        const expr *e = *at;
        int along = e->kind == X_LOAD ? transposable_along(m, n, e, lane) : -1;
        if (along < 0)
            continue;
        if (n->lines.count == 1 && first->value == e && first->combine == OP_COUNT &&
            dtype_size(e->dtype) >= 4 && i_stride(first->index, lane) == 1 &&
            first->index->depth < 2) {
            transpose_into(m, n, e, lane, along, first->to, first->index);
            return false;
        }
        bool written = map_find(&m->body->written, (uint64_t)e->array->id);
        map own = {0};
        map_value *made = map_slot(m->pool->arena, n->transposed && !written ? n->transposed : &own,
                                   (uint64_t)e->id << 8 | (uint64_t)lane);
        if (!made->constant)
            made->constant =
                x_cast(m->pool, e->dtype,
                       transposed(m, n, dtype_size(e->dtype) < 4 ? widened(m, n, e, along) : e,
                                  lane, along));
        rewrite_as(&r, e, made->constant);
    }
    for (int i = 0; r.done.count && i < n->lines.count; i++) {
        line *l = &n->lines.at[i];
        l->index = rewrite(&r, l->index);
        l->value = rewrite(&r, l->value);
        l->factor = rewrite(&r, l->factor);
    }
    return true;
}

nest_vec nest_transpose_stores(machine *m, nest *n, int lane) {
    pool *p = m->pool;
    nest_vec copies = {0};
    vec_each (l, &n->lines) {
        if (!l->to || l->to->space != SPACE_MEMORY || dtype_size(l->to->dtype) < 4 ||
            l->value->kind == X_LOAD || nest_combines(n))
            continue;
        const expr *always = x_bool(p, true);
        int along = transposable_along(m, n, x_load(p, l->to, l->index, always), lane);
        if (along < 0 || nest_extent(n, along) < m->lanes)
            continue;
        place kept = turned(m, n, l->to, l->index, lane);
        nest copy = nest_of_store(p, "store across the lanes", l->to, l->index,
                                  x_load(p, kept.array, kept.index, always));
        each_bit (v, l->index->vars & n->vars)
            nest_loop(&copy, v, n->range[v]);
        vec_push(p->arena, &copies, copy);
        l->to = kept.array;
        l->index = kept.index;
        l->stream = false;
    }
    return copies;
}
