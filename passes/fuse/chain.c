// Chains: groups that keep a sheet (sheet.h) out of memory. A chain has some of the sheet's sinks,
// and its own copy of the stages that lead to them. So where a sink has to wait, as attention's
// gradient waits for the rest of the network, the sheet is computed again instead of being stored.
//
// A chain starts at the first sink that is left, and takes each later one that does not have to
// wait for its results. It runs where the last of them did. Whatever needs it and came before that
// is put off until after it.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/fuse/sheet.h"

#include <string.h>

// When an array is ready, beside the chain that is being formed.
typedef enum timing { BEFORE, WITHIN, AFTER } timing;

// What becomes of a group that lies among the chain's members.
typedef enum fate { STAYS, WAITS, JOINS } fate;

typedef struct former {
    pool *pool;
    const target *target;
    stage_uses uses;
    int known_arrays; // that `uses` has
    group_vec groups; // with gaps
    sheet *sheet;
    // The rest is of one chain.
    int column;
    map timings;      // by array id
    stage_vec stages; // with the chain's variables
    map own;          // by id: the arrays of its copies
    map copies;       // those, by the id of the sheet's array
    VEC(const array *) has_columns;
    bool has_peak, is_closed;
} former;

static timing timing_of(const former *f, const array *a) {
    const map_value *found = map_find(&f->timings, (uint64_t)a->id);
    return found ? (timing)found->number : BEFORE;
}

static void set_timing(former *f, const array *a, timing t) {
    if (t != BEFORE)
        map_slot(f->pool->arena, &f->timings, (uint64_t)a->id)->number = t;
}

static timing group_timing(const former *f, const group *g) {
    timing latest = BEFORE;
    vec_each (s, &g->stages) {
        vec_each (use, &(*s)->accesses)
            latest = max64(latest, timing_of(f, use->array));
        latest = (*s)->base ? max64(latest, timing_of(f, (*s)->base)) : latest;
    }
    return latest;
}

// Whether the member still has to write its own array.
static bool is_due(const member *m) { return m && (m->is_sink || m->is_stored) && !m->is_done; }

static member *member_in(const former *f, const group *g) {
    return g && !group_is_chain(g) ? sheet_writer(f->sheet, g->stages.at[0]->array) : NULL;
}

// A mask that is made from positions and short vectors is cheaper to compute than to read across
// its rows, and then needs no memory either.
static const expr *computed_mask(rewriter *r, const expr *e, const expr *const *in) {
    const former *f = r->context;
    uint64_t both = BIT(f->sheet->row) | BIT(f->sheet->column);
    if (e->kind != X_LOAD || (e->vars & both) != both || e->array->id >= f->known_arrays ||
        !x_is(in[1], 1) || sheet_writer(f->sheet, e->array))
        return NULL;
    const stage *s = f->uses.of[e->array->id].writer;
    if (!s || s->kind != STAGE_MAP || s->results.count != 1 || s->has_check || s->cost > CHEAP_MASK)
        return NULL;
    vec_each (use, &s->accesses)
        if (use->load && use->array->count * LITTLE_PART > s->array->count)
            return NULL;
    return stage_value_at(r->pool, s, in[0]);
}

static const expr *from_copy(rewriter *r, const expr *e, const expr *const *in) {
    const former *f = r->context;
    const map_value *copy = e->kind == X_LOAD ? map_find(&f->copies, (uint64_t)e->array->id) : NULL;
    return copy ? x_load(r->pool, copy->constant, in[0], in[1]) : NULL;
}

// Adds `m` after copies of what it needs. It recurses no deeper than a sheet has stages.
static void add_member(former *f, member *m) {
    pool *p = f->pool;
    vec_each (use, &m->aligned->accesses) {
        member *needed = use->load ? sheet_writer(f->sheet, use->array) : NULL;
        if (needed && !needed->is_sink && !needed->is_stored &&
            !map_find(&f->copies, (uint64_t)use->array->id))
            add_member(f, needed);
    }
    stage *s = stage_copy(p, m->aligned);
    m->is_done = is_due(m);
    if (!m->is_done) {
        s->array = array_new(p, SPACE_MEMORY, s->array->dtype, s->array->count);
        map_slot(p->arena, &f->copies, (uint64_t)m->given->array->id)->constant = s->array;
        map_slot(p->arena, &f->own, (uint64_t)s->array->id);
    }
    stage_rewrite(p, s, &(rewriter){p, .rule = computed_mask, .context = f});
    stage_rewrite(p, s, &(rewriter){p, .rule = from_copy, .context = f});
    int first[MAX_STAGE_VARS], count = 0;
    each_bit (v, (BIT(f->sheet->axes) - 1) & ~BIT(f->column))
        first[count++] = v;
    first[count++] = f->column;
    stage_bring_forward(p, s, first, count);
    vec_push(p->arena, &f->stages, s);
    vec_push(p->arena, &f->has_columns, s->array);
}

// Whether `s` reads each row result of the chain only at its own row.
static bool reads_own_rows(const former *f, const stage *s) {
    vec_each (use, &s->accesses) {
        const member *m = sheet_writer(f->sheet, use->array);
        if (!use->load || timing_of(f, use->array) != WITHIN || (m && !m->is_sink))
            continue;
        vec_each (writer, &f->stages)
            if ((*writer)->array == use->array && (*writer)->results.at[0].index != use->index)
                return false;
    }
    return true;
}

static bool reads_chain(const former *f, const expr *e) {
    expr_vec all = expr_list(f->pool, &e, 1);
    vec_each (at, &all)
        if ((*at)->kind == X_LOAD && timing_of(f, (*at)->array) != BEFORE)
            return true;
    return false;
}

// Whether a member that uses results of the chain finds them in its tile.
static bool can_follow(const former *f, const member *m) {
    const result *r = &m->aligned->results.at[0];
    int axes = f->sheet->axes;
    if (m->given->kind == STAGE_CONTRACT &&
        (!m->is_sink || reads_chain(f, r->value->vars >> axes ? r->value : r->factor)))
        return false;
    return reads_own_rows(f, stage_with_last(f->pool, m->aligned, BIT(f->column)));
}

// A GPU sums only along the columns. A chain that starts with a maximum ends with its first
// contraction, because that much can be rescaled, and then takes one pass.
static bool suits_gpu(former *f, const member *m) {
    if (f->is_closed || (m->is_sink && m->aligned->along != BIT(f->column)))
        return false;
    f->has_peak |= !f->stages.count && m->aligned->combine == OP_MAX;
    f->is_closed = f->has_peak && m->given->kind == STAGE_CONTRACT;
    return true;
}

static bool take_row_map(former *f, const stage *given) {
    int rank = f->sheet->axes - 1;
    if (given->kind != STAGE_MAP || given->shares_array || given->results.count != 1 ||
        f->stages.count >= MOST_SHEET_STAGES || given->size > ROW_MAP_SIZE ||
        given->accesses.count > ROW_MAP_ACCESSES || f->uses.of[given->array->id].is_taken)
        return false;
    const stage *model = NULL;
    vec_each (use, &given->accesses)
        vec_each (s, &f->stages)
            if ((*s)->array == use->array) {
                if ((*s)->array->count != given->array->count)
                    return false;
                model = *s;
            }
    stage *s = model ? stage_aligned(f->pool, given, model, rank, model->array) : NULL;
    if (!s || s->var_count != rank || !reads_own_rows(f, s))
        return false;
    vec_push(f->pool->arena, &f->stages, s);
    return true;
}

// Whether the chain takes `g`. Notes when its arrays will be ready.
static bool take(former *f, const group *g, bool *waits) {
    timing t = group_timing(f, g);
    member *m = member_in(f, g);
    bool taken = false;
    if (m && t == WITHIN && !can_follow(f, m))
        t = AFTER;
    if (is_due(m)) {
        taken = t != AFTER && (f->target->isa != ISA_CUDA || suits_gpu(f, m));
        if (taken)
            add_member(f, m);
        bool is_whole =
            !m->is_sink || (m->given->kind == STAGE_REDUCE && m->aligned->along == BIT(f->column));
        t = taken && is_whole ? WITHIN : AFTER;
    } else if (!m && t == WITHIN) {
        taken = !group_is_chain(g) && !f->is_closed && take_row_map(f, g->stages.at[0]);
        t = taken ? WITHIN : AFTER;
    }
    vec_each (s, &g->stages)
        set_timing(f, (*s)->array, t);
    *waits = t != BEFORE;
    return taken;
}

static group *finish_chain(former *f) {
    group *g = NEW(f->pool->arena, group);
    *g = (group){f->stages, f->sheet->axes - 1};
    memcpy(g->extent, f->stages.at[0]->extent, sizeof g->extent);
    vec_each (a, &f->has_columns)
        vec_push(f->pool->arena, &g->has_columns, *a);
    if (f->target->isa != ISA_CUDA)
        chain_separate_factors(f->pool, g, &f->own);
    return g;
}

// Forms the chain that starts with the group at `first`.
static void form_chain(former *f, int first) {
    const member *start = member_in(f, f->groups.at[first]);
    bool turns = f->target->isa == ISA_CUDA && start->aligned->along == BIT(f->sheet->row);
    *f = (former){f->pool,
                  f->target,
                  f->uses,
                  f->known_arrays,
                  f->groups,
                  f->sheet,
                  turns ? f->sheet->row : f->sheet->column};
    int due = 0, end = first, kept = first;
    vec_each (m, &f->sheet->members)
        due += is_due(m);
    VEC(fate) fates = {0};
    for (int i = first; due > 0; i++) {
        bool waits = false;
        due -= is_due(member_in(f, f->groups.at[i]));
        bool joins = f->groups.at[i] && take(f, f->groups.at[i], &waits);
        vec_push(f->pool->arena, &fates, joins ? JOINS : waits ? WAITS : STAYS);
        end = joins ? i + 1 : end;
    }
    group **old =
        arena_copy(f->pool->arena, &f->groups.at[first], (size_t)(end - first), sizeof(group *));
    for (fate turn = STAYS; turn <= WAITS; turn++) {
        if (turn == WAITS)
            f->groups.at[kept++] = finish_chain(f);
        for (int i = 0; i < end - first; i++)
            if (fates.at[i] == turn)
                f->groups.at[kept++] = old[i];
    }
    while (kept < end)
        f->groups.at[kept++] = NULL;
}

// Masks that chains compute for themselves may now be unused.
static group_vec without_unused(pool *p, const group_vec *groups) {
    bool *used = NEW_ARRAY(p->arena, bool, p->arrays);
    for (int i = groups->count - 1; i >= 0; i--) {
        const group *g = groups->at[i];
        const stage *first = g ? g->stages.at[0] : NULL;
        if (!g || !(group_is_chain(g) || used[first->array->id] || first->array->is_output ||
                    first->has_check)) {
            groups->at[i] = NULL;
            continue;
        }
        vec_each (s, &g->stages) {
            vec_each (use, &(*s)->accesses)
                used[use->array->id] = true;
            if ((*s)->base)
                used[(*s)->base->id] = true;
        }
    }
    group_vec kept = {0};
    vec_each (g, groups)
        if (*g)
            vec_push(p->arena, &kept, *g);
    return kept;
}

// Takes the stages of the sheet out, once the chains have their copies.
static void drop_sheet(former *f) {
    vec_each (g, &f->groups)
        if (member_in(f, *g) && f->uses.of[(*g)->stages.at[0]->array->id].follows_product)
            *g = NULL;
}

group_vec form_chains(pool *p, const stage_vec *stages, const target *t) {
    former f = {p, t, find_stage_uses(p, stages), p->arrays};
    sheet_vec sheets = find_sheets(p, t, &f.uses, stages);
    vec_each (s, stages)
        vec_push(p->arena, &f.groups, group_of(p, *s));
    vec_each (h, &sheets) {
        f.sheet = *h;
        if (t->isa != ISA_CUDA) // tensor cores want the factors as they are stored
            sheet_fold_scales(p, f.sheet);
        for (int i = 0; i < f.groups.count; i++)
            while (is_due(member_in(&f, f.groups.at[i])))
                form_chain(&f, i);
        drop_sheet(&f);
    }
    if (!sheets.count)
        return f.groups;
    group_vec groups = without_unused(p, &f.groups);
    lay_out_chain_results(p, &groups);
    return groups;
}

group *chain_union(pool *p, const target *t, const group *earlier, const group *later,
                   const array *through) {
    bool leads = group_is_chain(earlier);
    const group *chain = leads ? earlier : later, *maps = leads ? later : earlier;
    if (!through || !group_writer(earlier, through) || group_is_chain(maps) ||
        (!leads && t->isa == ISA_CUDA))
        return NULL;
    vec_each (s, &maps->stages) {
        if ((*s)->kind != STAGE_MAP)
            return NULL;
        vec_each (use, &(*s)->accesses) {
            const stage *writer = group_writer(chain, use->array);
            if (writer && group_has_columns(chain, writer) && writer->along != BIT(chain->rank))
                return NULL;
        }
    }
    if (maps->stages.count == 1)
        maps = group_to_match(p, maps->stages.at[0], chain, through);
    vec_each (s, &maps->stages)
        if (!leads &&
            stage_count(*s, stage_vars(*s)) >
                WIDEST_SHEET_FACTOR * stage_count(chain->stages.at[0], BIT(chain->rank) - 1))
            return NULL;
    group *both = group_union(p, leads ? chain : maps, leads ? maps : chain, through);
    both->has_columns = chain->has_columns;
    return both->rank == chain->rank ? both : NULL;
}
