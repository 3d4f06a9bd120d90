// A sheet grows from one contraction, through the stages that use its arrays. Each is given the
// contraction's variables, so that all of them address one element of an array in the same way.
#include "passes/fuse/sheet.h"

#include "base/integer.h"
#include "ir/loop/index.h"

#include <string.h>

static bool is_plain(const stage *s) {
    return !s->shares_array && !s->begin && s->results.count == 1;
}

stage_uses find_stage_uses(pool *p, const stage_vec *stages) {
    stage_uses uses = {NEW_ARRAY(p->arena, struct array_uses, p->arrays)};
    vec_each (at, stages) {
        const stage *s = *at;
        struct array_uses *own = &uses.of[s->array->id];
        own->writer = s->shares_array ? NULL : s;
        own->follows_product = s->kind == STAGE_CONTRACT;
        if (s->base)
            uses.of[s->base->id].is_base = true;
        vec_each (use, &s->accesses) {
            struct array_uses *read = &uses.of[use->array->id];
            if (!use->load || (read->readers.count && vec_last(&read->readers) == s))
                continue;
            vec_push(p->arena, &read->readers, s);
            own->follows_product |= s->kind == STAGE_MAP && read->follows_product &&
                                    use->array->count == s->array->count;
        }
    }
    return uses;
}

stage *stage_aligned(pool *p, const stage *s, const stage *model, int count, const array *through) {
    group frame = {.stages = {(stage **)&model, 1, 1}, .rank = count};
    memcpy(frame.extent, model->extent, sizeof frame.extent);
    stage *copy = group_to_match(p, s, &frame, through)->stages.at[0];
    const expr *theirs = stage_address(model, through), *own = stage_address(copy, through);
    int first[MAX_STAGE_VARS];
    for (int v = 0; v < count; v++) {
        first[v] = -1;
        each_bit (u, own->vars)
            if (i_stride(own, u) == i_stride(theirs, v) && copy->extent[u] == model->extent[v])
                first[v] = u;
        for (int earlier = 0; earlier < v; earlier++)
            first[v] = first[v] == first[earlier] ? -1 : first[v];
        if (first[v] < 0)
            return NULL;
    }
    stage_bring_forward(p, copy, first, count);
    return stage_address(copy, through) == theirs ? copy : NULL;
}

member *sheet_writer(const sheet *h, const array *a) {
    vec_each (m, &h->members)
        if (m->given->array == a)
            return m;
    return NULL;
}

static const member *part_in(const sheet *h, const array *a) {
    const member *m = sheet_writer(h, a);
    return m && !m->is_sink ? m : NULL;
}

bool sheet_is_read_by(pool *p, const sheet *h, const expr *e) {
    expr_vec all = expr_list(p, &e, 1);
    vec_each (at, &all)
        if ((*at)->kind == X_LOAD && part_in(h, (*at)->array))
            return true;
    return false;
}

typedef struct grower {
    pool *pool;
    stage_uses *uses;
    sheet *sheet;
    stage *seed;
    bool was_split; // the seed has more axes now, so growing must start again
} grower;

// A stage may have two variables for one axis, as it has for heads that share their keys.
static void split_seed_for(grower *w, const stage *s, const stage *model, const array *through) {
    const expr *theirs = stage_address(model, through), *own = stage_address(s, through);
    for (int v = 0; v < w->sheet->axes && !w->was_split; v++)
        each_bit (u, own->vars) {
            int64_t stride = i_stride(theirs, v), inside = i_stride(own, u);
            if (w->was_split || stride <= 0 || inside <= stride || inside % stride != 0 ||
                inside / stride >= model->extent[v] || w->seed->var_count + 2 > MAX_STAGE_VARS ||
                !stage_can_split(w->seed, v, inside / stride))
                continue;
            stage_split(w->pool, w->seed, v, inside / stride);
            w->was_split = true;
        }
}

static void try_member(grower *w, const stage *s, const stage *model, const array *through) {
    sheet *h = w->sheet;
    if (s->kind > STAGE_CONTRACT || s->in_slabs || !is_plain(s) || sheet_writer(h, s->array) ||
        w->uses->of[s->array->id].is_taken)
        return;
    stage *aligned = stage_aligned(w->pool, s, model, h->axes, through);
    if (!aligned) {
        split_seed_for(w, s, model, through);
        return;
    }
    bool is_sink = s->array != through && s->kind != STAGE_MAP;
    if (aligned->var_count == h->axes + (s->kind == STAGE_CONTRACT) &&
        (aligned->along >> h->axes != 0) == (s->kind == STAGE_CONTRACT && !is_sink))
        vec_push(w->pool->arena, &h->members, (member){s, aligned, is_sink});
}

static bool only_members_read(const grower *w, const array *a, bool or_reductions) {
    const struct array_uses *uses = &w->uses->of[a->id];
    vec_each (reader, &uses->readers) {
        const member *m = sheet_writer(w->sheet, (*reader)->array);
        if ((!m || m->given != *reader) && !(or_reductions && (*reader)->kind == STAGE_REDUCE))
            return false;
    }
    return !a->is_output && !uses->is_base;
}

// Adds the writers of what `m` reads. One that owes nothing to a contraction, such as the mask of
// a dropout, is only worth computing again if that spares its array. A reduction can fuse with it.
static void add_writers(grower *w, member m, bool others) {
    vec_each (use, &m.aligned->accesses) {
        const struct array_uses *uses = &w->uses->of[use->array->id];
        if (use->load && uses->writer && use->array->count == w->seed->array->count &&
            use->index->vars == BIT(w->sheet->axes) - 1 &&
            (uses->follows_product ||
             (others && uses->writer->kind == STAGE_MAP && only_members_read(w, use->array, true))))
            try_member(w, uses->writer, m.aligned, use->array);
    }
}

static void grow(grower *w, const stage *given) {
    sheet *h = w->sheet;
    w->seed = stage_with_last(w->pool, w->seed, w->seed->along);
    *h = (sheet){w->seed->var_count - 1};
    vec_push(w->pool->arena, &h->members, (member){given, stage_copy(w->pool, w->seed)});
    w->was_split = false;
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < h->members.count && i <= MOST_SHEET_STAGES && !w->was_split; i++) {
            member m = h->members.at[i];
            const struct array_uses *uses = &w->uses->of[m.given->array->id];
            for (int k = 0; !m.is_sink && uses->follows_product && k < uses->readers.count; k++)
                try_member(w, uses->readers.at[k], m.aligned, m.given->array);
            add_writers(w, m, round);
        }
}

// Whether every array is read where it was written, and one kernel could hold all the stages.
static bool is_coherent(arena *a, const sheet *h) {
    int size = 0, inputs = 0;
    map seen = {0};
    vec_each (m, &h->members) {
        size += m->aligned->size;
        vec_each (use, &m->aligned->accesses) {
            const member *writer = part_in(h, use->array);
            if (!writer && map_slot(a, &seen, (uint64_t)use->array->id)->number++ == 0)
                inputs += use->array->space == SPACE_VALUE ? 1 : ARRAY_INPUTS;
            if (writer && (use->index != writer->aligned->results.at[0].index ||
                           (use->load && m->given->kind == STAGE_CONTRACT && !m->is_sink)))
                return false;
        }
    }
    return h->members.count <= MOST_SHEET_STAGES && size <= MAX_STAGE_SIZE &&
           inputs <= MAX_STAGE_INPUTS;
}

// Whether `m` reduces one axis, and the sheet is then computed from that, as in a softmax.
static bool feeds_back(const grower *w, const member *m) {
    if (m->given->kind != STAGE_REDUCE || __builtin_popcountll(m->aligned->along) != 1)
        return false;
    const array *a = m->given->array;
    for (int steps = 0; steps < 4 && w->uses->of[a->id].readers.count; steps++) {
        vec_each (reader, &w->uses->of[a->id].readers)
            if (sheet_writer(w->sheet, (*reader)->array))
                return true;
        a = w->uses->of[a->id].readers.at[0]->array;
        if (a->count != m->given->array->count)
            break;
    }
    return false;
}

// The columns are what a sum that feeds back runs along, or else the first contraction.
static bool orient(const grower *w, bool *normalises) {
    sheet *h = w->sheet;
    uint64_t along = 0;
    vec_each (m, &h->members) {
        bool feeds = feeds_back(w, m);
        if (feeds ? !*normalises : !along && m->is_sink && m->given->kind == STAGE_CONTRACT)
            along = m->aligned->along;
        *normalises |= feeds;
    }
    for (int second = 0; second < 2; second++) {
        if (__builtin_popcountll(along) != 1 || stage_side(w->seed, second) != along)
            continue;
        h->column = next_bit(along, 0);
        h->row = stage_longest_var(w->seed, stage_side(w->seed, !second));
        return h->row >= 0;
    }
    return false;
}

// Whether a contraction is a product of matrices in which the sheet is the result or one factor.
static bool is_matrix_of(pool *p, const sheet *h, const member *m) {
    const result *r = &m->aligned->results.at[0];
    uint64_t row = BIT(h->row), column = BIT(h->column), along = m->aligned->along;
    if (!m->is_sink) {
        uint64_t left = r->value->vars & (row | column), right = r->factor->vars & (row | column);
        return left && right && !(left & right);
    }
    bool second = r->factor->vars >> h->axes;
    const expr *own = second ? r->value : r->factor, *other = second ? r->factor : r->value;
    if (own->vars >> h->axes || sheet_is_read_by(p, h, other) ||
        m->aligned->extent[h->axes] > WIDEST_SHEET_FACTOR)
        return false;
    return along == column ? !(other->vars & row)
                           : along & row && !(along & column) && !(other->vars & column);
}

// A GPU's block has no cheap way to add to what other blocks write.
static bool suits(pool *p, const target *t, const sheet *h, const member *m) {
    const stage *s = m->aligned;
    if (t->isa == ISA_CUDA && m->is_sink && s->along != BIT(h->row) && s->along != BIT(h->column))
        return false;
    if (s->kind == STAGE_REDUCE)
        return s->array->dtype == s->results.at[0].value->dtype;
    return s->kind == STAGE_MAP || is_matrix_of(p, h, m);
}

// Weights are better served by the tiles of an ordinary product, and they are the same for a whole
// batch. So with no batch the sheet must dwarf its factors.
static bool is_worth_it(const target *t, const stage *seed, int64_t rows, int64_t columns,
                        bool normalises) {
    int64_t depth = stage_count(seed, seed->along);
    if (depth > (normalises ? WIDEST_SHEET_FACTOR : NARROW_PRODUCT))
        return false;
    if (stage_vars(seed) & ~seed->along & ~stage_side(seed, false) & ~stage_side(seed, true))
        return normalises || columns >= LONG_SHEET * depth;
    if (!normalises || depth > NARROW_PRODUCT)
        return min64(rows, columns) >= (normalises ? VAST_SHEET / 2 : VAST_SHEET) * depth;
    return columns >= LONG_SHEET * depth &&
           (rows >= columns || columns * depth * dtype_size(seed->array->dtype) <= 4 * t->l2_bytes);
}

static bool settle(grower *w, const target *t) {
    sheet *h = w->sheet;
    bool normalises = false, contracts = false;
    if (!is_coherent(w->pool->arena, h) || !orient(w, &normalises))
        return false;
    uint64_t sides = stage_side(w->seed, false) | stage_side(w->seed, true);
    int kept = 0;
    double work = 0;
    member *all = arena_copy(w->pool->arena, h->members.at, (size_t)h->members.count, sizeof *all);
    for (int i = 0; i < h->members.count; i++) {
        const member *m = &h->members.at[i];
        if (suits(w->pool, t, h, m)) {
            all[kept++] = *m;
            work += stage_work(m->aligned);
            contracts |= m->is_sink && m->given->kind == STAGE_CONTRACT;
        } else if (!m->is_sink) {
            return false;
        }
    }
    h->members.at = all;
    h->members.count = h->members.capacity = kept;
    vec_each (m, &h->members)
        m->is_stored = !m->is_sink && w->uses->of[m->given->array->id].follows_product &&
                       !only_members_read(w, m->given->array, false);
    return contracts && work > SMALL_WORK &&
           is_worth_it(t, w->seed, stage_count(w->seed, sides & ~BIT(h->column)),
                       w->seed->extent[h->column], normalises);
}

static sheet *find_sheet(pool *p, const target *t, stage_uses *uses, const stage *seed) {
    if (seed->kind != STAGE_CONTRACT || seed->in_slabs || !is_plain(seed) ||
        uses->of[seed->array->id].is_taken)
        return NULL;
    int64_t left = stage_count(seed, stage_side(seed, false)),
            right = stage_count(seed, stage_side(seed, true));
    if (!is_worth_it(t, seed, left, right, true) && !is_worth_it(t, seed, right, left, true))
        return NULL;
    grower w = {p, uses, NEW(p->arena, sheet), stage_with_last(p, seed, seed->along)};
    stage_join_all(p, w.seed, seed->var_count - __builtin_popcountll(seed->along));
    if (__builtin_popcountll(w.seed->along) != 1)
        return NULL;
    do
        grow(&w, seed);
    while (w.was_split);
    bool is_good = settle(&w, t);
    vec_each (m, &w.sheet->members)
        uses->of[m->given->array->id].is_taken |= is_good || !m->is_sink;
    return is_good ? w.sheet : NULL;
}

sheet_vec find_sheets(pool *p, const target *t, stage_uses *uses, const stage_vec *stages) {
    sheet_vec sheets = {0};
    vec_each (s, stages) {
        sheet *h = find_sheet(p, t, uses, *s);
        if (h)
            vec_push(p->arena, &sheets, h);
    }
    return sheets;
}
