// A stage goes in the first pass that has all it needs. A task takes several strips where that
// saves packing the same columns again, or leaves fewer partial results.
#include "passes/cpu/chain_choice.h"
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/product_shape.h"

chain_product chain_product_of(const group *g, const stage *s) {
    const result *r = &s->results.at[0];
    int column = g->rank, last = column + 1;
    chain_role role = s->along == BIT(last) ? OPENS : s->along == BIT(column) ? CLOSES : CROSSES;
    bool second = r->factor->vars & BIT(role == OPENS ? column : last);
    const expr *outer = second ? r->factor : r->value, *other = second ? r->value : r->factor;
    return role == OPENS    ? (chain_product){role, NULL, other, outer}
           : role == CLOSES ? (chain_product){role, other, NULL, outer}
                            : (chain_product){role, other, outer, NULL};
}

bool chain_is_turned(const group *g, const stage *s, const product_choice *how) {
    const result *r = &s->results.at[0];
    return chain_product_of(g, s).with_columns == (how->second_across ? r->factor : r->value);
}

// Whether that many strips can read a factor with columns where it lies. Lines that lie far apart
// share few sets of the cache, so they would not stay there.
static bool reads_in_place(const stage *s, const expr *factor, bool as_panel, int64_t strips) {
    if (!is_unguarded_load(factor))
        return false;
    int last = s->var_count - 1;
    int64_t down = i_stride(factor->in[0], last - 1), across = i_stride(factor->in[0], last);
    return down > 0 && down != IRREGULAR && across > 0 && across != IRREGULAR &&
           (across == 1 || !as_panel) && (strips == 1 || (across == 1 && down == s->extent[last]));
}

static int choose_strip(const group *g) {
    uint64_t rows = BIT(g->rank) - 1;
    vec_each (s, &g->stages)
        if ((*s)->kind == STAGE_CONTRACT) {
            chain_product shape = chain_product_of(g, *s);
            rows &= shape.role == CROSSES ? (*s)->along : ~shape.with_columns->vars;
        }
    return stage_longest_var(g->stages.at[0], rows);
}

static bool reads(const stage *s, const array *a) { return s->array != a && stage_address(s, a); }

static void choose_passes(const group *g, uint8_t *pass_of) {
    stage *const *stages = g->stages.at;
    for (int i = 0; i < g->stages.count; i++) {
        int pass = 0;
        for (int k = 0; k < i; k++)
            if (reads(stages[i], stages[k]->array))
                pass = (int)max64(pass, pass_of[k] + (stages[k]->along == BIT(g->rank)));
        pass_of[i] = (uint8_t)(pass + (is_column_pass(pass) != group_has_columns(g, stages[i])));
    }
    // What reads nothing of the sheet may as well wait for its first reader, and is then not kept.
    for (int i = g->stages.count - 1; i >= 0; i--) {
        bool is_free = is_column_pass(pass_of[i]) && group_is_private(g, stages[i]->array) &&
                       !(stages[i]->along & BIT(g->rank));
        int first_read = UINT8_MAX;
        for (int k = 0; k < g->stages.count; k++) {
            is_free &= !is_column_pass(pass_of[k]) || !reads(stages[i], stages[k]->array);
            first_read = reads(stages[k], stages[i]->array) ? (int)min64(first_read, pass_of[k])
                                                            : first_read;
        }
        pass_of[i] = is_free && first_read < UINT8_MAX ? (uint8_t)first_read : pass_of[i];
    }
}

// In a pass the contractions that open come first and the others last, so that all the maps and
// sums between them can share a sweep.
static void choose_chain_sweeps(const chooser *c) {
    const group *g = c->group;
    cpu_schedule *schedule = c->schedule;
    sweep_vec sweeps = {0};
    for (int pass = 0, placed = 0; placed < g->stages.count; pass++)
        for (int turn = 0; turn < 3; turn++)
            for (int i = 0, first = sweeps.count; i < g->stages.count; i++) {
                const stage *s = g->stages.at[i];
                int own = s->kind != STAGE_CONTRACT              ? 1
                          : chain_product_of(g, s).role == OPENS ? 0
                                                                 : 2;
                if (schedule->pass_of[i] != pass || own != turn)
                    continue;
                choose_sweep_for(c, &sweeps, i, first);
                placed++;
                if (own == 1 && is_column_pass(pass))
                    schedule->sweeps[schedule->sweep_of[i]].loops.axis =
                        schedule->columns_across ? g->rank : schedule->strip;
            }
}

// Sums along the columns come out in their own order if they are turned, and few rows then waste
// no lanes. Either way they have the same bits.
static product_choice choose_register_tile(const chooser *c, const stage *s, int64_t strips) {
    const cpu_schedule *schedule = c->schedule;
    chain_product shape = chain_product_of(c->group, s);
    int64_t rows = schedule->size[schedule->strip], width = s->extent[s->var_count - 1];
    int lanes = c->m.lanes, most = (c->m.target->vector_registers >= 32 ? 2 : 1) * TILE_VECTORS;
    bool fills_tile = width % lanes == 0 && width >= min64(rows, (int64_t)most * lanes);
    bool turned =
        shape.role != CROSSES && (schedule->columns_across || (shape.role == CLOSES && fills_tile));
    const expr *panel = turned            ? shape.with_columns
                        : shape.with_rows ? shape.with_rows
                                          : shape.sheet;
    int64_t across = shape.role == CROSSES ? width
                     : !turned             ? rows
                     : shape.role == OPENS ? schedule->block
                                           : width;
    int vectors = (int)min64(ceil_div(across, lanes), most);
    bool packs = shape.with_columns && (!reads_in_place(s, shape.with_columns, turned, strips) ||
                                        (turned && (shape.role == OPENS || width % lanes != 0)));
    // The panel of one that opens is read for every few columns, so it should stay in L1.
    int64_t depth =
        width > 2 * (int64_t)OPENING_DEPTH && !s->limit[s->var_count - 1] ? OPENING_DEPTH : width;
    return (product_choice){.second_across = panel != s->results.at[0].value,
                            .tile_rows = vectors == 1 ? NARROW_ROWS
                                         : turned     ? (int)min64(rows, TILE_ROWS)
                                                      : TILE_ROWS,
                            .vectors = vectors,
                            .block_depth = (int)(shape.role == OPENS    ? depth
                                                 : shape.role == CLOSES ? schedule->block
                                                                        : rows),
                            .chunk_rows = (int)(turned                 ? rows
                                                : shape.role == CLOSES ? width
                                                                       : schedule->block),
                            .packs_panel = turned ? packs : shape.role != CLOSES,
                            .packs_rows = turned ? shape.role == OPENS : packs};
}

static bool crosses_strips(const group *g) {
    vec_each (s, &g->stages)
        if ((*s)->along & (BIT(g->rank) - 1))
            return true;
    return false;
}

// The strips that a task takes. Where sums cross them, the number of threads has no say.
static int64_t choose_span(const chooser *c, int64_t strips) {
    const group *g = c->group;
    int strip = c->schedule->strip;
    bool packs = false;
    vec_each (s, &g->stages)
        if ((*s)->kind == STAGE_CONTRACT) {
            product_choice how = choose_register_tile(c, *s, strips);
            packs |= chain_is_turned(g, *s, &how) ? how.packs_panel : how.packs_rows;
        }
    int64_t others = stage_count(g->stages.at[0], (BIT(g->rank) - 1) & ~BIT(strip));
    if (crosses_strips(g))
        return ceil_div(strips, min64(ceil_div(PARTIAL_TASKS, others), MOST_CHAIN_PARTS));
    int64_t span = ceil_div(strips, ceil_div(CHAIN_TASKS * max64(c->m.target->threads, 2), others));
    return !packs ? 1 : group_limit(c->m.pool, g, strip) ? min64(span, LIMITED_SPAN) : span;
}

void choose_chain(const chooser *c) {
    const group *g = c->group;
    cpu_schedule *schedule = c->schedule;
    int strip = schedule->strip = choose_strip(g);
    schedule->kind = CPU_CHAIN;
    schedule->columns_across = 2 * g->extent[strip] <= c->m.lanes && !crosses_strips(g);
    schedule->block = schedule->columns_across ? TURNED_BLOCK : CHAIN_BLOCK;
    for (int v = 0; v < g->rank; v++)
        schedule->size[v] = schedule->span[v] = 1;
    schedule->size[strip] = min64(g->extent[strip], STRIP_VECTORS * (int64_t)c->m.lanes);
    int64_t strips = ceil_div(g->extent[strip], schedule->size[strip]);
    schedule->span[strip] = schedule->size[strip] * choose_span(c, strips);
    choose_passes(g, schedule->pass_of);
    choose_chain_sweeps(c);
    for (int i = 0; i < g->stages.count; i++)
        if (g->stages.at[i]->kind == STAGE_CONTRACT)
            schedule->sweeps[schedule->sweep_of[i]] = (sweep_choice){
                SWEEP_PRODUCT, .product = choose_register_tile(c, g->stages.at[i], strips)};
}
