// A sheet is the result of a contraction together with everything that is computed from it element
// by element, such as the scores and weights of attention and their gradients. It is often far
// larger than what it is made from, and than the sums that are made of it. Those are its sinks.
#pragma once

#include "passes/fuse/fuse.h"

// Which stages use each array.
typedef struct stage_uses {
    struct array_uses {
        const stage *writer; // NULL if there are several
        VEC(const stage *) readers;
        bool is_base;
        bool follows_product; // a contraction's result, or a map of one
        bool is_taken;        // by a sheet; unless it is a sink, even one that was not worth having
    } * of;                   // by id
} stage_uses;

stage_uses find_stage_uses(pool *p, const stage_vec *stages);

typedef struct member {
    const stage *given;
    stage *aligned; // a copy whose first variables are the sheet's axes
    bool is_sink;
    bool is_stored; // part of the sheet, but something else needs its array
    bool is_done;   // a chain has written its own array
} member;

typedef struct sheet {
    int axes, row, column; // the last two are axes
    VEC(member) members;
} sheet;

typedef VEC(sheet *) sheet_vec;

// Those that are better not stored.
sheet_vec find_sheets(pool *p, const target *t, stage_uses *uses, const stage_vec *stages);
// The member that writes `a`, or NULL.
member *sheet_writer(const sheet *h, const array *a);
// Whether `e` reads an array of the sheet.
bool sheet_is_read_by(pool *p, const sheet *h, const expr *e);

// sheet_scale.c
void sheet_fold_scales(pool *p, sheet *h);

// A copy of `s` whose first `count` variables are those of `model`, going by their addresses in
// `through`; or NULL.
stage *stage_aligned(pool *p, const stage *s, const stage *model, int count, const array *through);
