// Fusion: which stages share a kernel. The stages of a group have their first variables in common,
// the grid, and a point of the grid reads only what the group wrote at that same point. So any tile
// of the grid can run all the stages by itself, with what passes between them in scratch.
//
// chain.c makes the first groups. Then fuse.c chooses what to try, pair.c finds the common grid,
// cost.c says whether the result is an improvement, and group.c has the rest.
#pragma once

#include "ir/target/target.h"
#include "passes/stage/stage.h"

typedef struct group {
    stage_vec stages; // writers before readers
    // Variables 0 up to `rank` of every stage. A grid variable may be reduced by a STAGE_REDUCE
    // that nothing in the group reads; other `along` variables are never in the grid. A scatter is
    // alone in its group unless the rank is 0, and then the group is small.
    int rank;
    int64_t extent[MAX_STAGE_VARS];
    VEC(const array *) private_arrays; // written here and read nowhere else, so needing no memory
    const char *boundary;              // why the kernel ends here
    // In a chain (chain.c), the arrays of the stages whose variable `rank` is the sheet's columns.
    // There a contraction may reduce the grid too.
    VEC(const array *) has_columns;
    const struct slab *slab; // if set, the rank is 0: see slab.h
} group;

typedef VEC(group *) group_vec;

// Groups in an order in which they can run. `early_checks` is as in cut_options.
group_vec fuse_stages(pool *p, const staged_graph *g, const target *t, bool early_checks);

// `groups`, which are in an order in which they can run, with those of one stage gathered in slabs.
group_vec form_slabs(pool *p, group_vec groups, const target *t, bool fixed_shapes);

bool group_is_private(const group *g, const array *a);
static inline bool group_is_chain(const group *g) { return g->has_columns.count > 0; }
bool group_has_columns(const group *g, const stage *s);
// The first stage that writes `a`, or NULL.
stage *group_writer(const group *g, const array *a);
// A group of `s` alone, with every variable that can be in its grid.
group *group_of(pool *p, stage *s);
// A group of a copy of `s`, with its variables split to match those by which `later` addresses
// `through`, which may be NULL.
group *group_to_match(pool *p, const stage *s, const group *later, const array *through);
// Both groups' stages, on the part of their grids by which they address `through` alike.
group *group_union(pool *p, const group *earlier, const group *later, const array *through);
// Why the group is worse than its parts, or NULL.
const char *group_refusal(pool *p, const target *t, const group *g);
// Joins the variables that can be joined, in the grid and in each stage.
void group_join_vars(pool *p, group *g);

bool group_has_limits(const group *g);
// How far any of the stages goes along a variable of the grid, or NULL if one has no limit there.
const expr *group_limit(pool *p, const group *g, int v);

// Vector instructions times elements, with every variable at its extent.
double group_work(const group *g);
// The bytes of each array, by id, that a tile of the grid touches.
map group_traffic(arena *a, const group *g, const int64_t *tile);
// Their sum, but for arrays that every tile shares.
double group_footprint(arena *a, const group *g, const int64_t *tile);
// The grid variables along which memory is streamed, from or to arrays of at least `least_bytes`.
uint64_t group_contiguous_vars(const group *g, int64_t least_bytes);

// The variables of `s` that could be in a grid.
uint64_t stage_grid_vars(const stage *s);
// The one of `vars` with the largest extent, or -1.
int stage_longest_var(const stage *s, uint64_t vars);
// The first address of `s` in `a`, or NULL.
const expr *stage_address(const stage *s, const array *a);
// What a map with one result, and an array to itself, stores at `address`.
const expr *stage_value_at(pool *p, const stage *s, const expr *address);
// Renumbers so that `first` come first, and the others keep their order.
void stage_bring_forward(pool *p, stage *s, const int *first, int count);

// chain.c
// The chains, and a group for each other stage, in an order in which they can run.
group_vec form_chains(pool *p, const stage_vec *stages, const target *t);

// The union of a chain and the maps before or after it, or NULL if they do not fit its grid.
group *chain_union(pool *p, const target *t, const group *earlier, const group *later,
                   const array *through);

// chain_layout.c
// Puts the axes of the chains' results in the order that suits their readers.
void lay_out_chain_results(pool *p, const group_vec *groups);

// chain_factors.c
// Leaves each contraction of a chain only multiplying. A factor that comes from
// the sheet is then one of `own`, the arrays that nothing outside reads, and so is any result but
// a sum over the rows.
void chain_separate_factors(pool *p, group *g, map *own);
