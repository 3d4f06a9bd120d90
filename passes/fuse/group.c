// What a group touches: the measures that fusion and tiling both go by.
#include "passes/fuse/fuse.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/stage/limit.h"

bool group_is_private(const group *g, const array *a) {
    vec_each (private_array, &g->private_arrays)
        if (*private_array == a)
            return true;
    return false;
}

bool group_has_columns(const group *g, const stage *s) {
    vec_each (a, &g->has_columns)
        if (*a == s->array)
            return true;
    return false;
}

int stage_longest_var(const stage *s, uint64_t vars) {
    int longest = -1;
    each_bit (v, vars)
        longest = longest < 0 || s->extent[v] >= s->extent[longest] ? v : longest;
    return longest;
}

const expr *stage_address(const stage *s, const array *a) {
    vec_each (use, &s->accesses)
        if (use->array == a)
            return use->index;
    return NULL;
}

const expr *stage_value_at(pool *p, const stage *s, const expr *address) {
    const expr *vars[MAX_VARS] = {0};
    for (int v = 0; v < s->var_count; v++)
        vars[v] = i_digit(p, address, i_stride(s->results.at[0].index, v), s->extent[v]);
    return rewrite(&(rewriter){.pool = p, .vars = vars}, s->results.at[0].value);
}

stage *group_writer(const group *g, const array *a) {
    vec_each (s, &g->stages)
        if ((*s)->array == a)
            return *s;
    return NULL;
}

void stage_bring_forward(pool *p, stage *s, const int *first, int count) {
    int order[MAX_STAGE_VARS];
    uint64_t rest = stage_vars(s);
    for (int i = 0; i < count; i++) {
        order[i] = first[i];
        rest &= ~BIT(first[i]);
    }
    each_bit (v, rest)
        order[count++] = v;
    stage_reorder(p, s, order);
}

uint64_t stage_grid_vars(const stage *s) {
    return stage_vars(s) & ~(s->kind == STAGE_REDUCE && !s->begin ? 0 : s->along);
}

group *group_of(pool *p, stage *s) {
    group *g = NEW(p->arena, group);
    int first[MAX_STAGE_VARS];
    each_bit (v, stage_grid_vars(s)) {
        g->extent[g->rank] = s->extent[v];
        first[g->rank++] = v;
    }
    stage_bring_forward(p, s, first, g->rank);
    vec_push(p->arena, &g->stages, s);
    return g;
}

bool group_has_limits(const group *g) {
    vec_each (s, &g->stages)
        if (stage_limited_vars(*s))
            return true;
    return false;
}

const expr *group_limit(pool *p, const group *g, int v) {
    const expr *most = NULL;
    vec_each (s, &g->stages) {
        if (!(*s)->limit[v])
            return NULL;
        most = most ? limit_max(p, most, (*s)->limit[v]) : (*s)->limit[v];
    }
    return most;
}

double group_work(const group *g) {
    double work = 0;
    vec_each (s, &g->stages)
        work += stage_work(*s);
    return work;
}

// The elements that `use` reaches from one tile.
static double reach(const group *g, const stage *s, const array_use *use, const int64_t *tile) {
    double count = 1;
    each_bit (v, use->index->vars)
        count *= (double)(v < g->rank ? tile[v] : s->extent[v]);
    if (s->begin && use->index->vars & s->along)
        each_bit (v, s->begin->vars)
            count *=
                (use->index->vars & BIT(v) ? 1 : (double)(v < g->rank ? tile[v] : s->extent[v])) /
                (double)s->extent[v];
    return count;
}

map group_traffic(arena *a, const group *g, const int64_t *tile) {
    map most = {0};
    vec_each (at, &g->stages) {
        map sum = {0};
        vec_each (use, &(*at)->accesses) {
            double count = reach(g, *at, use, tile), whole = (double)use->array->count;
            int64_t *here = &map_slot(a, &sum, (uint64_t)use->array->id)->number;
            *here = min64(*here + (int64_t)(count < whole ? count : whole), use->array->count);
            int64_t *bytes = &map_slot(a, &most, (uint64_t)use->array->id)->number;
            *bytes = max64(*bytes, *here * dtype_size(use->array->dtype));
        }
    }
    return most;
}

double group_footprint(arena *a, const group *g, const int64_t *tile) {
    map traffic = group_traffic(a, g, tile);
    double total = 0;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            if (!(use->index->vars & (BIT(g->rank) - 1)))
                continue;
            int64_t *bytes = &map_find(&traffic, (uint64_t)use->array->id)->number;
            total += (double)*bytes;
            *bytes = 0;
        }
    return total;
}

static int64_t elements_used(const stage *s, const array_use *use) {
    return min64(use->array->count, stage_count(s, use->index->vars));
}

uint64_t group_contiguous_vars(const group *g, int64_t least_bytes) {
    int64_t most = 0;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses)
            most = max64(most, elements_used(*s, use));
    uint64_t vars = 0;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            int64_t count = elements_used(*s, use);
            if (count * dtype_size(use->array->dtype) < least_bytes || count < most / 8 ||
                group_is_private(g, use->array))
                continue;
            each_bit (v, use->index->vars & (BIT(g->rank) - 1))
                vars |= (uint64_t)(abs64(i_stride(use->index, v)) == 1) << v;
        }
    return vars;
}

static bool all_can_join(const group *g, int outer, int inner) {
    vec_each (s, &g->stages)
        if (!stage_can_join(*s, outer, inner))
            return false;
    return true;
}

void group_join_vars(pool *p, group *g) {
    for (int outer = 0; outer < g->rank; outer++)
        for (int inner = 0; inner < g->rank; inner++) {
            if (outer == inner || !all_can_join(g, outer, inner))
                continue;
            vec_each (s, &g->stages)
                stage_join(p, *s, outer, inner);
            g->rank--;
            outer = (int)min64(outer, inner);
            inner = -1;
        }
    for (int v = 0; v < g->rank; v++)
        g->extent[v] = g->stages.at[0]->extent[v];
    vec_each (s, &g->stages)
        stage_join_all(p, *s, g->rank);
}
