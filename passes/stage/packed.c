// The form is read off the expressions. What holds for a run, or lies side by side, is found by
// substituting `size * whole + part` for a variable and seeing what still depends on the part.
#include "passes/stage/packed.h"

#include "base/integer.h"

enum { WHOLE = MAX_STAGE_VARS, PART };

static bool is_op(const expr *e, op o) { return e->kind == X_OP && e->op == o; }

static const expr *in_pieces(pool *p, const stage *s, const expr *e, int v, int size,
                             const expr *part) {
    const expr *whole = i_var(p, WHOLE, ceil_div(s->extent[v], size));
    return x_substitute(p, e, v, i_mix(p, part, size, whole));
}

static bool holds_for(pool *p, const stage *s, const expr *e, int v, int run) {
    return !e || !(in_pieces(p, s, e, v, run, i_var(p, PART, run))->vars & BIT(PART));
}

// The word of which `level` is a byte, or NULL.
static const expr *word_of(pool *p, const stage *s, const expr *level, int depth) {
    if (level->dtype != FRIT_I32 || !is_op(level, OP_AND) || !x_is(level->in[1], UINT8_MAX) ||
        !is_op(level->in[0], OP_SHR))
        return NULL;
    const expr *word = level->in[0]->in[0], *shift = level->in[0]->in[1];
    for (int64_t byte = 0; byte < QUAD_LEVELS; byte++)
        if (!x_is(in_pieces(p, s, shift, depth, QUAD_LEVELS, i_const(p, byte)), 8 * byte))
            return NULL;
    return holds_for(p, s, word, depth, QUAD_LEVELS) ? word : NULL;
}

// These three take the weight apart from the inside: level - zero, times the scale, plus the
// offset.
static bool find_level(pool *p, const stage *s, const expr *e, packed_product *f) {
    f->zero = is_op(e, OP_SUB) ? e->in[1] : NULL;
    e = f->zero ? e->in[0] : e;
    f->word = is_op(e, OP_CAST) ? word_of(p, s, e->in[0], f->depth) : NULL;
    return f->word;
}

static bool find_scale(pool *p, const stage *s, const expr *e, packed_product *f) {
    for (int side = 0; side < 2 && is_op(e, OP_MUL); side++) {
        f->scale = e->in[!side];
        if (find_level(p, s, e->in[side], f))
            return true;
    }
    return false;
}

static bool find_offset(pool *p, const stage *s, const expr *e, packed_product *f) {
    for (int side = 0; side < 2 && is_op(e, OP_ADD); side++) {
        f->offset = e->in[!side];
        if (find_scale(p, s, e->in[side], f))
            return true;
    }
    f->offset = NULL;
    return find_scale(p, s, e, f);
}

static bool is_signed_byte(const expr *e) {
    return dtype_is_integer(e->dtype) && x_within(e, INT8_MIN, INT8_MAX);
}

static void find_input_level(pool *p, const stage *s, packed_product *f) {
    for (int side = 0; side < 2 && is_op(f->input, OP_MUL); side++) {
        const expr *level = f->input->in[side], *scale = f->input->in[!side];
        if (is_op(level, OP_CAST) && is_signed_byte(level->in[0]) &&
            holds_for(p, s, scale, f->depth, f->run)) {
            f->input_level = level->in[0];
            f->input_scale = scale;
        }
    }
}

static bool find_parts(pool *p, const stage *s, packed_product *f) {
    f->run = BLOCK_LEVELS;
    if (f->weight->dtype == FRIT_I32) {
        f->word = word_of(p, s, f->weight, f->depth);
        f->input_level = f->input;
        return f->word && is_signed_byte(f->input);
    }
    if (f->weight->dtype != FRIT_F32 || !find_offset(p, s, f->weight, f))
        return false;
    for (; f->run >= BLOCK_LEVELS / 2; f->run /= 2)
        if (holds_for(p, s, f->scale, f->depth, f->run) &&
            holds_for(p, s, f->zero, f->depth, f->run) &&
            holds_for(p, s, f->offset, f->depth, f->run)) {
            find_input_level(p, s, f);
            return true;
        }
    return false;
}

// Whether whole vectors of `v` can be read, even where they reach past its end.
static bool is_interleaved(pool *p, const stage *s, const expr *weight, int v) {
    weight = in_pieces(p, s, weight, v, INTERLEAVED_ROWS, i_var(p, PART, INTERLEAVED_ROWS));
    expr_vec exprs = expr_list(p, &weight, 1);
    vec_each (at, &exprs) {
        const expr *e = *at;
        if (!(e->vars & BIT(PART)) || e->kind == X_VAR || e->kind == X_AFFINE)
            continue;
        if (e->kind == X_LOAD ? i_stride(e->in[0], PART) != 1 || !x_is(e->in[1], 1) ||
                                    !x_within(e->in[0], 0, e->array->count - 1)
                              : e->kind != X_OP || dtype_size(e->dtype) > 4)
            return false;
    }
    return true;
}

static bool find_variables(pool *p, const stage *s, packed_product *f) {
    f->column = f->row = -1;
    each_bit (v, f->word->vars & ~f->input->vars & ~s->along)
        f->column = is_interleaved(p, s, f->weight, v) ? v : f->column;
    each_bit (v, stage_vars(s) & ~f->weight->vars & ~s->along)
        f->row = f->row < 0 || s->extent[v] >= s->extent[f->row] ? v : f->row;
    return f->column >= 0;
}

bool find_packed_product(pool *p, const stage *s, packed_product *found) {
    const result *r = &s->results.at[0];
    int depth = next_bit(s->along, 0);
    if (!r->factor || __builtin_popcountll(s->along) != 1 || s->limit[depth] ||
        s->extent[depth] % BLOCK_LEVELS || s->var_count == MAX_STAGE_VARS)
        return false;
    for (int second = 1; second >= 0; second--) {
        *found = (packed_product){.depth = depth,
                                  .weight = second ? r->factor : r->value,
                                  .input = second ? r->value : r->factor};
        if (find_parts(p, s, found) && find_variables(p, s, found))
            return true;
    }
    return false;
}
