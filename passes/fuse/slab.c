// Which stages share their slabs. A *line* is a run of stages, each read by the next alone: in a
// network, everything from one branch to the next. It is cut into kernels where that is cheapest,
// by dynamic programming. What is left with no sum in it goes to ordinary fusion.
//
// Prices change with the sizes. So where those may change, each sum has a kernel of its own, which
// the next sizes will find again.
#include "passes/fuse/slab.h"

#include "base/integer.h"
#include "ir/target/cpu_tuning.h"
#include "passes/fuse/fuse.h"

#include <math.h>

// Where lines are cut decides how ordinary fusion goes, and so must not hang on the real number.
enum { ASSUMED_THREADS = 2 };

typedef struct array_users {
    int writer, reader; // groups, plus one
    bool has_others;
} array_users;

typedef struct slabber {
    pool *pool;
    const target *target;
    group_vec groups; // those that have joined a later one become NULL
    array_users *arrays;
    slab_stage **members; // by group; NULL for those that cannot be
} slabber;

static void find_users(const slabber *f) {
    for (int i = 0; i < f->groups.count; i++)
        vec_each (at, &f->groups.at[i]->stages) {
            const stage *s = *at;
            vec_each (use, &s->accesses) {
                array_users *users = &f->arrays[use->array->id];
                users->has_others |= use->load && users->reader && users->reader != i + 1;
                *(use->load ? &users->reader : &users->writer) = i + 1;
            }
            if (s->base)
                f->arrays[s->base->id].has_others = true;
        }
}

// The stage that `number` would best keep in scratch: the last of those with the most elements.
static int main_source(const slabber *f, int number) {
    const slab_stage *reader = f->members[number];
    const stage *s = reader->stage;
    int best = -1;
    vec_each (use, &s->accesses) {
        const array_users *users = &f->arrays[use->array->id];
        bool is_weights = s->kind != STAGE_MAP && s->results.at[0].factor &&
                          use->array != s->results.at[0].value->array;
        if (!use->load || !users->writer || users->has_others || !f->members[users->writer - 1] ||
            is_weights || users->writer > number || use->array->count * SLIGHT < s->array->count)
            continue;
        int64_t most = best < 0 ? 0 : f->members[best]->stage->array->count;
        if (use->array->count > most || (use->array->count == most && users->writer > best))
            best = users->writer - 1;
    }
    if (best >= 0)
        slab_link(f->pool, f->members[best], s);
    return best >= 0 && f->members[best]->reader ? best : -1;
}

static void find_packing(const slabber *f, slab_stage *product) {
    const array_users *users = &f->arrays[product->stage->results.at[0].factor->array->id];
    slab_stage *writer = users->writer && !users->has_others ? f->members[users->writer - 1] : NULL;
    if (!writer || writer->stage->kind != STAGE_MAP || writer->reader ||
        writer->stage->array == product->stage->results.at[0].value->array)
        return;
    slab_link(f->pool, writer, product->stage);
    product->packing = writer->reader ? writer : NULL;
}

// The stages of `line` from `first` up to `end`, which go from readers to writers.
static slab slab_of(const slabber *f, const int *line, int first, int end, bool packs) {
    slab s = {0};
    for (int packings = 0; end > first;) {
        const slab_stage *member = f->members[line[--end]];
        if (packs && member->packing && packings++ < MOST_SLAB_PRODUCTS)
            s.stages[s.count++] = member->packing;
        s.stages[s.count++] = member;
    }
    return s;
}

static int count_sums(const slab *s) {
    int sums = 0;
    for (int i = 0; i < s->count; i++)
        sums += s->stages[i]->stage->kind != STAGE_MAP;
    return sums;
}

static int count_products(const slab *s) {
    int products = 0;
    for (int i = 0; i < s->count; i++)
        products += s->stages[i]->product.piece != 0;
    return products;
}

// Its sums must all have the same lanes.
static bool fits_one_kernel(const slab *s) {
    int size = 0;
    uint64_t widths = 0;
    for (int i = 0; i < s->count; i++) {
        const stage *own = s->stages[i]->stage;
        size += own->size;
        widths |= own->kind == STAGE_MAP ? 0 : BIT(dtype_size(own->results.at[0].value->dtype));
    }
    return s->count == 1 || (__builtin_popcountll(widths) == 1 &&
                             count_products(s) <= MOST_SLAB_PRODUCTS && size <= 2 * MAX_STAGE_SIZE);
}

// Products cost most to compile, and a kernel with two is seldom needed twice.
static double price_of(const slabber *f, slab *s) {
    if (!fits_one_kernel(s))
        return INFINITY;
    return slab_choose_size(s, f->target, ASSUMED_THREADS) *
           (count_products(s) > 1 ? JOINING_PRICE : 1);
}

// The cheaper of packing panels in each slab, and in a kernel before.
static double best_slab(const slabber *f, const int *line, int first, int end, slab *s) {
    *s = slab_of(f, line, first, end, false);
    slab packing = slab_of(f, line, first, end, true);
    double cycles = price_of(f, s);
    if (packing.count == s->count)
        return cycles;
    for (int i = 0; i < s->count; i++)
        if (s->stages[i]->packing)
            cycles += price_of(f, &(slab){1, {s->stages[i]->packing}});
    double together = price_of(f, &packing);
    *s = together < cycles ? packing : *s;
    return fmin(together, cycles);
}

// Puts a group for `chosen` in the place of its last stage.
static void add_slab(const slabber *f, const slab *chosen) {
    arena *a = f->pool->arena;
    slab *s = arena_copy(a, chosen, 1, sizeof *s);
    slab_choose_size(s, f->target, (int)max64(f->target->threads, ASSUMED_THREADS));
    group *g = NEW(a, group);
    g->slab = s;
    for (int i = 0; i < s->count; i++) {
        vec_push(a, &g->stages, s->stages[i]->stage);
        f->groups.at[s->stages[i]->place] = i + 1 < s->count ? NULL : g;
    }
}

static void cut_by_price(const slabber *f, const int_vec *line) {
    arena *a = f->pool->arena;
    double *least = NEW_ARRAY(a, double, line->count + 1); // for the first so many stages
    int *start = NEW_ARRAY(a, int, line->count + 1);
    slab s;
    for (int end = 1; end <= line->count; end++) {
        least[end] = INFINITY;
        for (int first = end - 1; first >= max64(end - LONGEST_RUN_OF_STAGES, 0); first--) {
            double cycles = least[first] + best_slab(f, line->at, first, end, &s);
            start[end] = cycles <= least[end] ? first : start[end];
            least[end] = fmin(least[end], cycles);
        }
    }
    for (int end = line->count; end; end = start[end]) {
        best_slab(f, line->at, start[end], end, &s);
        if (count_sums(&s))
            add_slab(f, &s);
    }
}

static const stage *stage_on(const slabber *f, const int_vec *line, int i) {
    return f->members[line->at[i]]->stage;
}

// A sum takes the maps that lead to it, as long as they are not themselves unrolled after a sum.
// The last sum also takes two that follow.
static void cut_by_rule(const slabber *f, const int_vec *line) {
    for (int sum = 0, first = 0; sum < line->count; sum++) {
        if (stage_on(f, line, sum)->kind == STAGE_MAP)
            continue;
        int end = sum + 1;
        first = (int)max64(first, sum - 2);
        while (end < line->count && end < sum + 4 && stage_on(f, line, end)->kind == STAGE_MAP)
            end++;
        if (end > sum + 1 && end < line->count && stage_on(f, line, end)->kind != STAGE_MAP)
            end -= stage_on(f, line, end - 1)->results.count > 1;
        slab s = slab_of(f, line->at, first, end, false);
        if (!fits_one_kernel(&s))
            s = slab_of(f, line->at, sum, sum + 1, false);
        add_slab(f, &s);
        first = end;
    }
}

group_vec form_slabs(pool *p, group_vec groups, const target *t, bool fixed_shapes) {
    arena *a = p->arena;
    bool any = false;
    vec_each (g, &groups)
        any |= (*g)->stages.at[0]->in_slabs;
    if (!any)
        return groups;
    slabber f = {p, t, groups, NEW_ARRAY(a, array_users, p->arrays),
                 NEW_ARRAY(a, slab_stage *, groups.count)};
    find_users(&f);
    for (int i = 0; i < groups.count; i++)
        if (!group_is_chain(groups.at[i]) &&
            (f.members[i] = slab_stage_of(p, groups.at[i]->stages.at[0], t)))
            f.members[i]->place = i;
    for (int last = groups.count - 1; last >= 0; last--) {
        int_vec line = {0};
        bool sums = false;
        for (int i = f.members[last] && !f.members[last]->reader ? last : -1; i >= 0;
             i = main_source(&f, i)) {
            vec_push(a, &line, i);
            if (f.members[i]->product.piece)
                find_packing(&f, f.members[i]);
            sums |= f.members[i]->stage->kind != STAGE_MAP;
        }
        if (sums)
            (fixed_shapes ? cut_by_price : cut_by_rule)(&f, &line);
    }
    group_vec left = {0};
    vec_each (g, &groups)
        if (*g)
            vec_push(a, &left, *g);
    return left;
}
