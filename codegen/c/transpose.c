// Printing a transpose of a square of registers. It is written out in full, a variable to each
// register, so that nothing rests on the C compiler unrolling a loop. That is long, so general
// kernels call a routine for it.
#include "codegen/c/emitter.h"

#include "base/integer.h"

// A matrix whose address has been given a name.
typedef struct matrix {
    access start;
    const char *row_stride;
} matrix;

static matrix matrix_at(frit_dtype dtype, const char *name, const char *row_stride) {
    access start = {.dtype = dtype, .array = name, .index = "0", .at_start = true, .stride = 1};
    return (matrix){start, row_stride};
}

static matrix name_matrix(emitter *m, const place *p, const char *qualifier, const char *name) {
    access at = c_access(m, p->array, p->index, NULL);
    c_line(m, "%s%s *%s = %s;", qualifier, c_element_type(at.dtype), name, c_address(m, &at));
    return matrix_at(at.dtype, name, c_hole(m, p->row_stride));
}

static access row_of(emitter *m, const matrix *x, int row) {
    access at = x->start;
    at.at_start = row == 0;
    if (row)
        at.index = arena_printf(m->arena, "%d * (i64)%s", row, x->row_stride);
    return at;
}

// How many of a transpose's rows, or of its columns, there are.
typedef struct side {
    operand count;
    const operand *mask; // of the lanes below the count, or NULL if that is all of them
} side;

static side ragged_side(emitter *m, operand count, frit_dtype dtype) {
    operand lane = {.dtype = c_mask_for(dtype), .varying = true};
    lane = c_term(m, lane, "lane_%s", c_type(m, lane));
    side result = {.count = count};
    operand limit = c_convert(m, result.count, lane.dtype);
    operand mask = c_named(m, c_apply(m, OP_LT, (operand[]){lane, limit}));
    result.mask = arena_copy(m->arena, &mask, 1, sizeof mask);
    return result;
}

static side side_of(emitter *m, const expr *count, frit_dtype dtype) {
    return count->low >= m->lanes ? (side){0} : ragged_side(m, c_value(m, count), dtype);
}

// Replaces two rows by shuffles of them. Blocks of `block` lanes are taken from each in turn, out
// of the lower and then the upper half of each group of `group` lanes.
static void interleave(emitter *m, operand a, operand b, int block, int group, operand *low,
                       operand *high) {
    for (int half = 0; half < 2; half++) {
        text order = {.arena = m->arena};
        for (int lane = 0; lane < m->lanes; lane++) {
            int turn = lane % group / block;
            int from = lane - lane % group + half * group / 2 + turn / 2 * block + lane % block;
            text_printf(&order, ", %d", from + turn % 2 * m->lanes);
        }
        *(half ? high : low) = c_named(
            m, c_term(m, a, "shuffle_%s(%s, %s%s)", c_type(m, a), a.text, b.text, order.data));
    }
}

// First transposes the squares of 16 bytes, within which shuffles are cheapest, and then exchanges
// ever larger squares across the diagonal.
static void transpose_registers(emitter *m, operand *rows) {
    int n = m->lanes, square = (int)min64(n, 16 / dtype_size(rows[0].dtype));
    for (int pass = 1; pass < square; pass *= 2) {
        const operand *old = arena_copy(m->arena, rows, (size_t)n, sizeof *rows);
        for (int i = 0; i < n; i += 2) {
            int first = i - i % square + i % square / 2;
            interleave(m, old[first], old[first + square / 2], 1, square, &rows[i], &rows[i + 1]);
        }
    }
    for (int size = square; size < n; size *= 2)
        for (int i = 0; i < n; i++)
            if ((i & size) == 0)
                interleave(m, rows[i], rows[i + size], size, 2 * size, &rows[i], &rows[i + size]);
}

static void store_columns(emitter *m, const matrix *to, const operand *columns, side across,
                          const operand *mask) {
    for (int c = 0; c < m->lanes; c++) {
        access at = row_of(m, to, c);
        at.guard = mask;
        bool doubtful = c > 0 && across.mask;
        if (doubtful)
            c_line(m, "if (%d < %s)", c, c_wrapped(m, across.count));
        m->indent += doubtful;
        c_store_vector(m, &at, columns[c], false);
        m->indent -= doubtful;
    }
}

static void print_square(emitter *m, matrix from, matrix to, side down, side across) {
    operand *rows = NEW_ARRAY(m->arena, operand, m->lanes);
    for (int r = 0; r < m->lanes; r++) {
        access at = row_of(m, &from, r);
        at.guard = across.mask;
        operand row = c_load_vector(m, &at);
        if (r > 0 && down.mask)
            row = c_compound(m, row, "%d < %s ? %s : %s", r, c_wrapped(m, down.count), row.text,
                             rows[0].text);
        rows[r] = c_named(m, row);
    }
    transpose_registers(m, rows);
    if (down.mask) { // masked stores are slow on some processors, so whole tiles avoid them
        c_brace_line(m, "if (%s < %d) {", c_wrapped(m, down.count), m->lanes);
        m->indent++;
        store_columns(m, &to, rows, across, down.mask);
        m->indent--;
        c_brace_line(m, "} else {");
        m->indent++;
    }
    store_columns(m, &to, rows, across, NULL);
    if (down.mask) {
        m->indent--;
        c_brace_line(m, "}");
    }
}

typedef struct transposer {
    routine routine;
    frit_dtype dtype;
} transposer;

static void print_routine(emitter *m, const routine *r) {
    frit_dtype dtype = ((const transposer *)r)->dtype;
    const char *e = c_element_type(dtype);
    c_line(m, "// to[c][r] = from[r][c], for up to %d rows and columns.", m->lanes);
    c_line(m, "static __attribute__((noinline)) void %s(", r->name);
    m->indent++;
    c_line(m, "i64 rows, i64 columns, %s *to, i64 to_stride, const %s *from, i64 from_stride) {", e,
           e);
    side down = ragged_side(m, (operand){"rows", FRIT_I64}, dtype);
    side across = ragged_side(m, (operand){"columns", FRIT_I64}, dtype);
    print_square(m, matrix_at(dtype, "from", "from_stride"), matrix_at(dtype, "to", "to_stride"),
                 down, across);
    m->indent--;
    c_line(m, "}\n");
}

static void print_call(emitter *m, const stmt *s) {
    access from = c_access(m, s->from.array, s->from.index, NULL);
    access to = c_access(m, s->to.array, s->to.index, NULL);
    transposer *t = NEW(m->arena, transposer);
    const char *name = arena_printf(m->arena, "transpose_%s", c_vector_type(m, from.dtype));
    *t = (transposer){{name, sizeof *t, m->lanes, print_routine}, from.dtype};
    vec_push(m->arena, &m->source->routines, &t->routine);
    c_line(m, "%s(%s, %s, %s, %s, %s, %s);", name, c_value(m, s->rows).text,
           c_value(m, s->columns).text, c_address(m, &to), c_hole(m, s->to.row_stride),
           c_address(m, &from), c_hole(m, s->from.row_stride));
}

void c_transpose(emitter *m, const stmt *s) {
    if (m->kernel->general) {
        print_call(m, s);
        return;
    }
    c_line(m, "{ // transpose");
    m->indent++;
    matrix from = name_matrix(m, &s->from, "const ", "from"), to = name_matrix(m, &s->to, "", "to");
    side down = side_of(m, s->rows, from.start.dtype);
    print_square(m, from, to, down, side_of(m, s->columns, from.start.dtype));
    m->indent--;
    c_brace_line(m, "}");
}
